//! Names a task's branch.

use muster_protocol::TaskKey;
use muster_protocol::ids::slug;

/// Leaves room for a number and `.lock` in a file name.
const MAX_BYTES: usize = 200;

/// The name that `pattern` gives, or `muster/{key}` if that is no name for a task's branch.
pub fn from_pattern(pattern: &str, key: TaskKey, title: &str, base: &str) -> String {
    let name = (pattern.trim().replace("{key}", &key.lower()).replace("{slug}", &slug(title, 40)))
        .replace("{title}", &title.split_whitespace().collect::<Vec<_>>().join("-"));
    let reserved = ["main", "master", "HEAD", "@", base].iter().any(|taboo| name.eq_ignore_ascii_case(taboo));
    // git would take these for the base, or for another kind of ref.
    let ambiguous = name.starts_with("refs/") || ["origin", "heads"].iter().any(|up| name == format!("{up}/{base}"));
    let valid = name.len() <= MAX_BYTES && git2::Branch::name_is_valid(&name).unwrap_or(false);
    if valid && !reserved && !ambiguous { name } else { format!("muster/{}", key.lower()) }
}

/// `wanted`, or the nearest name that clashes with none of `taken`.
pub fn free(wanted: &str, taken: &[String]) -> String {
    let taken: Vec<_> = taken.iter().map(|name| name.to_lowercase()).collect();
    // Branches are files, so `a` and `a/b` cannot both exist.
    let is_below = |name: &str, folder: &str| name.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
    let blocked = taken.iter().any(|other| is_below(&wanted.to_lowercase(), other));
    let stem = if blocked { wanted.replace('/', "-") } else { wanted.to_owned() };
    first_free(&stem, |name| {
        let name = name.to_lowercase();
        !taken.iter().any(|other| *other == name || is_below(other, &name))
    })
}

/// The first of `stem`, `stem-2`, `stem-3`, … that is free.
pub fn first_free(stem: &str, is_free: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number: u64| format!("{stem}-{number}"));
    std::iter::once(stem.to_owned()).chain(numbered).find(|name| is_free(name)).expect("the numbers do not run out")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_gives_a_safe_name_or_the_default() {
        for (pattern, title, expected) in [
            ("", "Fix it", "muster/t-7"),
            ("fix/{key}-{slug}", "Fix: the Average!", "fix/t-7-fix-the-average"),
            ("{title}", " Fix  the average", "Fix-the-average"),
            ("{slug}", &"long ".repeat(20), "long-long-long-long-long-long-long-long"),
            ("{slug}", "日本", "muster/t-7"),
            ("{title}", "what? a..b", "muster/t-7"),
            ("{title}", "--force", "muster/t-7"),
            ("{title}", "{key}", "{key}"),
            ("{slug}", "Main", "muster/t-7"),
            ("master", "", "muster/t-7"),
            ("HEAD", "", "muster/t-7"),
            ("{title}", "trunk", "muster/t-7"),
            ("origin/trunk", "", "muster/t-7"),
            ("refs/heads/trunk", "", "muster/t-7"),
        ] {
            assert_eq!(from_pattern(pattern, TaskKey(7), title, "trunk"), expected, "{pattern} {title}");
        }
    }

    #[test]
    fn a_name_in_use_is_passed_over() {
        for (taken, expected) in [
            (&["muster/t-10"][..], "muster/t-1"),
            (&["muster/t-1", "Muster/T-1-2"], "muster/t-1-3"),
            (&["muster"], "muster-t-1"),
            (&["muster/t-1/old"], "muster/t-1-2"),
        ] {
            let taken: Vec<_> = taken.iter().map(|&name| name.to_owned()).collect();
            assert_eq!(free("muster/t-1", &taken), expected);
        }
    }
}
