//! The registry packages that a project's manifests name. Those from a path or a repository may be private, and are
//! left out.

use std::path::Path;

use serde_json::Value;
use toml_edit::{DocumentMut, Item};

/// The root, and folders such as `packages/web`.
const MAX_DEPTH: usize = 3;
const MAX_MANIFESTS: usize = 200;
const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const NOT_THE_PROJECTS: [&str; 3] = ["node_modules", "vendor", "target"];

type Parser = fn(&str) -> Option<Vec<String>>;

/// A manifest that cannot be read or parsed names none.
pub fn dependencies(worktree: &Path) -> Vec<Library> {
    let mut walk = ignore::WalkBuilder::new(worktree);
    // A worktree lies in a folder that its parent repository ignores.
    walk.parents(false).max_depth(Some(MAX_DEPTH)).max_filesize(Some(MAX_MANIFEST_BYTES)).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| !NOT_THE_PROJECTS.iter().any(|name| entry.file_name() == *name));
    let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.filter_map(|file| read(file.path())).take(MAX_MANIFESTS).flatten().collect()
}

fn read(file: &Path) -> Option<Vec<Library>> {
    let (language, parse): (_, Parser) = match file.file_name()?.to_str()? {
        "Cargo.toml" => ("Rust", cargo),
        "package.json" => ("JavaScript", |text| json_names(text, &["dependencies", "devDependencies"])),
        "composer.json" => ("PHP", |text| json_names(text, &["require"])),
        "pyproject.toml" => ("Python", pyproject),
        "requirements.txt" => ("Python", |text| Some(text.lines().filter_map(requirement).collect())),
        "go.mod" => ("Go", go_mod),
        "Gemfile" => ("Ruby", gemfile),
        _ => return None,
    };
    let names = parse(std::fs::read_to_string(file).ok()?.trim_start_matches('\u{feff}'))?;
    Some(names.into_iter().filter(|name| is_package_name(name)).map(|name| Library { name, language }).collect())
}

/// A name goes into a request, a file's name and a heading.
fn is_package_name(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "@/._-".contains(c))
}

fn cargo(text: &str) -> Option<Vec<String>> {
    let manifest: DocumentMut = text.parse().ok()?;
    let shared = manifest.get("workspace").and_then(|workspace| workspace.get("dependencies"));
    Some([manifest.get("dependencies"), shared].into_iter().flat_map(registry_names).collect())
}

/// From a table of Cargo's or Poetry's.
fn registry_names(table: Option<&Item>) -> Vec<String> {
    let is_elsewhere = |about: &Item| {
        ["path", "git", "url", "registry", "source", "workspace"].iter().any(|key| about.get(key).is_some())
    };
    let entries = table.and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter());
    entries.filter(|(name, about)| *name != "python" && !is_elsewhere(about)).map(|(name, _)| name.into()).collect()
}

fn json_names(text: &str, tables: &[&str]) -> Option<Vec<String>> {
    let manifest: Value = serde_json::from_str(text).ok()?;
    let entries = tables.iter().filter_map(|table| manifest.get(table)?.as_object()).flatten();
    let is_version = |version: &Value| version.as_str().is_some_and(|it| it != "*" && !it.contains([':', '/']));
    Some(entries.filter(|(_, version)| is_version(version)).map(|(name, _)| name.clone()).collect())
}

fn pyproject(text: &str) -> Option<Vec<String>> {
    let manifest: DocumentMut = text.parse().ok()?;
    let listed = manifest.get("project").and_then(|project| project.get("dependencies")?.as_array());
    let poetry = manifest.get("tool").and_then(|tool| tool.get("poetry")?.get("dependencies"));
    let listed = listed.into_iter().flatten().filter_map(|line| requirement(line.as_str()?));
    Some(listed.chain(registry_names(poetry)).collect())
}

fn requirement(line: &str) -> Option<String> {
    let line = line.split('#').next()?.trim();
    let name = line.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).next()?;
    (name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !line.contains(['@', '/'])).then(|| name.into())
}

fn go_mod(text: &str) -> Option<Vec<String>> {
    let required = text.lines().filter_map(|line| {
        match line.trim().trim_start_matches("require ").split_whitespace().collect::<Vec<_>>()[..] {
            [module, version] if module.contains('.') && version.starts_with('v') => Some(module.to_owned()),
            _ => None,
        }
    });
    Some(required.collect())
}

fn gemfile(text: &str) -> Option<Vec<String>> {
    let public = text.lines().filter(|line| !["path:", "git:", "github:"].iter().any(|key| line.contains(key)));
    Some(public.filter_map(|line| Some(line.trim().strip_prefix("gem ")?.split(['"', '\'']).nth(1)?.into())).collect())
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Library {
    pub name: String,
    pub language: &'static str,
}
