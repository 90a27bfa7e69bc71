//! Tells from a failed command's output whether the sandbox may be the cause, and which setting would help.

use std::path::Path;

pub const TEMPORARY_FOLDERS: [&str; 2] = ["/tmp/", "/var/tmp/"];
const READ_ONLY: &str = "`[sandbox] writable` lets it write in more places.";
const HIDDEN: &str = "The home folder is hidden there, as is /tmp. `[sandbox] readable` shows a part of either.";
const PRIVATE: &str = "Your credentials are withheld there. For a private registry, name the file that holds its login in \
    `[sandbox] readable`, or its variable in `[sandbox] test_env`.";
const REFUSED_LOGIN: [&str; 10] = [
    "e401",
    "e403",
    "eneedauth",
    "401 unauthorized",
    "403 forbidden",
    "error 401",
    "got 401",
    "permission denied (publickey",
    "could not read username",
    "no token found",
];

pub fn for_failure(output: &str, home: &str) -> Option<&'static str> {
    let lower = output.to_lowercase();
    let is_missing = ["no such file", "enoent", "not found", "cannot open", "can't open", "does not exist"];
    let names_hidden_file = |line: &str| {
        let words = line.split(|c: char| c.is_whitespace() || "'\"`:,()".contains(c));
        let paths = words.map(|word| word.strip_prefix('~').map_or(word.into(), |rest| format!("{home}{rest}")));
        let mut outside =
            paths.filter(|path| TEMPORARY_FOLDERS.iter().chain([&home]).any(|hidden| path.starts_with(hidden)));
        outside.any(|path| Path::new(&path).exists() && !path.contains("/checkouts/") && !path.contains("/worktrees/"))
    };
    let is_hidden =
        |line: &str| is_missing.iter().any(|words| line.to_lowercase().contains(words)) && names_hidden_file(line);
    if lower.contains("read-only file system") {
        Some(READ_ONLY)
    } else if output.lines().any(is_hidden) {
        Some(HIDDEN)
    } else {
        REFUSED_LOGIN.iter().any(|words| lower.contains(words)).then_some(PRIVATE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failure_that_looks_like_the_sandboxs_gets_a_remedy() {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("data.csv"), "").unwrap();
        let home = home.path().to_str().unwrap();
        let remedy = |output: &str| for_failure(output, home);
        assert_eq!(remedy(&format!("ENOENT: no such file or directory, open '{home}/data.csv'")), Some(HIDDEN));
        let temporary = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        assert_eq!(remedy(&format!("cat: {}: No such file", temporary.path().display())), Some(HIDDEN));
        assert_eq!(remedy("npm error code E401"), Some(PRIVATE));
        assert_eq!(remedy("mkdir: Read-only file system"), Some(READ_ONLY));
        assert_eq!([remedy("cat: ~/other.csv: No such file or directory"), remedy("1 test failed")], [None, None]);
    }
}
