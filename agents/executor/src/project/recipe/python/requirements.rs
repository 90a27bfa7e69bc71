//! Requirements as pip takes them, and the files that list them.

use toml_edit::Item;

use crate::project::recipe::folder::{Folder, strings};

/// A requirements file may include others, and those beyond this many are not read.
const MAX_INCLUDED_FILES: usize = 20;

pub fn is_requirements_file(path: &str) -> bool {
    let mut parts = path.rsplit('/');
    let name = parts.next().unwrap_or_default();
    let is_list = [".txt", ".in", ".pip"].iter().any(|ending| name.ends_with(ending));
    is_list
        && (name.contains("requirements")
            || name.contains("constraints")
            || parts.any(|it| it.starts_with("requirements")))
}

/// The lines of a requirements file, and of the files that it includes with `-r`.
pub fn read_file(folder: &Folder, path: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut waiting = vec![path.to_owned()];
    for _ in 0..MAX_INCLUDED_FILES {
        let Some(path) = waiting.pop() else { break };
        let home = path.rsplit_once('/').map_or(".", |(home, _)| home);
        for line in folder.read(&path).lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#')) {
            match included_file(line) {
                Some(included) => waiting.push(format!("{home}/{included}")),
                None => lines.push(line.to_owned()),
            }
        }
    }
    lines
}

pub fn included_file(line: &str) -> Option<&str> {
    line.strip_prefix("--requirement").or_else(|| line.strip_prefix("-r"))?.split_whitespace().next()
}

/// The normalised name of the package that a requirement asks for.
pub fn name_of(requirement: &str) -> String {
    let name = requirement.trim().split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next();
    name.unwrap_or_default().to_lowercase().replace(['_', '.'], "-")
}

/// Turns an entry of a Poetry or Pipenv table into a requirement. Gives nothing for what pip should not install.
pub fn from_table_entry(name: &str, entry: &Item) -> Option<String> {
    let field = |key: &str| entry.get(key).and_then(Item::as_str);
    if name == "python" || entry.get("optional").and_then(Item::as_bool) == Some(true) {
        return None;
    }
    if let Some(path) = field("path") {
        return Some(if path.starts_with(['.', '/']) { path.to_owned() } else { format!("./{path}") });
    }
    let extras = entry.get("extras").map(|extras| format!("[{}]", strings(extras).join(","))).unwrap_or_default();
    if let Some(url) = field("git") {
        let revision = ["rev", "tag", "branch", "ref"].into_iter().find_map(field).map(|it| format!("@{it}"));
        return Some(format!("{name}{extras} @ git+{url}{}", revision.unwrap_or_default()));
    }
    let versions = entry.as_str().or(field("version")).map(version_range).unwrap_or_default();
    let python = field("python").map(version_range).unwrap_or_default();
    let python = python.split(',').filter_map(|bound| {
        let (operator, version) = bound.split_at(bound.find(|c: char| c.is_ascii_digit())?);
        Some(format!("python_version {operator} \"{version}\""))
    });
    let markers: Vec<_> = python.chain(field("markers").map(|markers| format!("({markers})"))).collect();
    let markers = if markers.is_empty() { String::new() } else { format!("; {}", markers.join(" and ")) };
    Some(format!("{name}{extras}{versions}{markers}"))
}

/// Poetry's version constraint in pip's notation. pip has no "or", so a constraint with one allows any version.
fn version_range(constraint: &str) -> String {
    if constraint.contains('|') {
        return String::new();
    }
    let bounds = constraint.split(',').map(|bound| bound.replace(' ', "")).filter(|it| it != "*" && !it.is_empty());
    let bounds = bounds.map(|bound| {
        let version = bound.trim_start_matches(['^', '~']);
        let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
        let Some(last) = numbers.len().checked_sub(1) else {
            return if version.starts_with('=') && bound.starts_with('~') { bound.clone() } else { version.to_owned() };
        };
        let raised = match bound.chars().next() {
            Some('^') => numbers.iter().position(|number| *number != 0).unwrap_or(last),
            Some('~') => last.min(1),
            _ => return format!("=={version}"),
        };
        let kept: String = numbers[..raised].iter().map(|number| format!("{number}.")).collect();
        format!(">={version},<{kept}{}", u64::from(numbers[raised]) + 1)
    });
    bounds.collect::<Vec<_>>().join(",")
}
