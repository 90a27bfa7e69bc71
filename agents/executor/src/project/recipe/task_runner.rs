//! Make and just, whose `test` target serves where no manifest says how to test.

use super::folder::Folder;
use super::plan::Plan;

pub const TOOLS: &[&str] = &["make", "just"];

pub fn plan(folder: &Folder) -> Option<Plan> {
    let (tool, target) = find_target(folder, &["test", "tests"])?;
    // Beside a folder of its name, a rule that is not declared phony counts as up to date, and passes unrun.
    let always = if tool == "make" && folder.has(target) { " --always-make" } else { "" };
    Some(Plan::test_only(format!("{tool}{always} {target}"), &[tool]))
}

pub fn formatter(folder: &Folder) -> Option<String> {
    find_target(folder, &["fmt", "format"]).map(|(tool, target)| format!("{tool} {target}"))
}

fn find_target(folder: &Folder, targets: &[&'static str]) -> Option<(&'static str, &'static str)> {
    // Each tool reads only the first of its files that exists.
    let read_first = |names: &[&str]| names.iter().find(|name| folder.has(name)).map(|name| folder.read(name));
    let makefile = read_first(&["GNUmakefile", "makefile", "Makefile"]).unwrap_or_default();
    let justfile = read_first(&["justfile", "Justfile", ".justfile"]).unwrap_or_default();
    targets.iter().find_map(|&target| {
        let in_make =
            rule_heads(&makefile).any(|head| !head.contains('=') && head.split_whitespace().any(|it| it == target));
        let in_just = rule_heads(&justfile).any(|head| is_just_recipe(head, target));
        in_make.then_some(("make", target)).or(in_just.then_some(("just", target)))
    })
}

/// The text before the colon of each line that starts a rule.
fn rule_heads(text: &str) -> impl Iterator<Item = &str> {
    let rules = text.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
    rules.filter(|(_, rest)| !rest.trim_start_matches(':').starts_with('=')).map(|(head, _)| head)
}

/// Whether `head` starts the recipe `name`, and that recipe runs without arguments.
fn is_just_recipe(head: &str, name: &str) -> bool {
    let words = shell_words::split(head.trim_start_matches('@')).unwrap_or_default();
    let is_optional = |parameter: &String| parameter.starts_with('*') || parameter.contains('=');
    !head.starts_with(' ') && words.first().is_some_and(|it| it == name) && words[1..].iter().all(is_optional)
}
