//! Holds the product's source to what `docs/architecture.md` says of its modules.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

type Module = Vec<String>;

#[test]
fn no_two_modules_import_each_other_and_none_imports_all_of_its_parent() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let nested = ["broker", "hub", "agents", "desktop"].into_iter().flat_map(|folder| entries(&root.join(folder)));
    let crates: Vec<_> = nested.chain([root.join("cli")]).map(|it| it.join("src")).filter(|it| it.is_dir()).collect();
    assert!(crates.len() > 10, "{crates:?}");
    let mut faults = Vec::new();
    for folder in crates {
        let mut sources = BTreeMap::new();
        read(&folder, Module::new(), &mut sources);
        let with_glob = sources.iter().filter(|(_, source)| source.contains("use super::*"));
        faults.extend(with_glob.map(|(module, _)| format!("{}: {module:?} has `use super::*`", folder.display())));
        faults.extend(cycles(&sources).into_iter().map(|cycle| format!("{}: {cycle}", folder.display())));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_cycle_is_found_through_a_re_export_too() {
    let sources =
        [("", "pub use self::a::Thing;"), ("a", "use crate::b::{self, c};"), ("b", ""), ("b/c", "crate::Thing::new()")];
    let module = |path: &str| path.split_terminator('/').map(String::from).collect();
    let sources = sources.map(|(path, source)| (module(path), source.to_owned())).into();
    assert_eq!(cycles(&sources), ["a imports b, which leads back", "b imports a, which leads back"]);
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Each module's source, without its tests and its comments.
fn read(folder: &Path, module: Module, sources: &mut BTreeMap<Module, String>) {
    for path in entries(folder) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let own =
            module.iter().cloned().chain((!["mod", "lib", "main"].contains(&name)).then(|| name.into())).collect();
        if path.is_dir() && name != "tests" {
            read(&path, own, sources);
        } else if path.extension().is_some_and(|it| it == "rs")
            && !["tests", "properties", "random_damage"].contains(&name)
        {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            sources
                .insert(own, lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"));
        }
    }
}

/// Among siblings, each with all that lies below it. A module and its own parts may know each other.
fn cycles(sources: &BTreeMap<Module, String>) -> Vec<String> {
    let mut imports = BTreeSet::new();
    for from in sources.keys() {
        for to in paths(sources, from).into_iter().map(|path| home(sources, path)) {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            if shared < from.len().min(to.len()) {
                imports.insert((from[..=shared].join("::"), to[..=shared].join("::")));
            }
        }
    }
    let leads = |start: &String, goal: &String| {
        let (mut seen, mut open) = (BTreeSet::new(), vec![start]);
        while let Some(module) = open.pop() {
            open.extend(imports.iter().filter(|(from, to)| from == module && seen.insert(to)).map(|(_, to)| to));
        }
        seen.contains(goal)
    };
    let in_cycle = imports.iter().filter(|(from, to)| leads(to, from));
    in_cycle.map(|(from, to)| format!("{from} imports {to}, which leads back")).collect()
}

/// All that a module names in its own crate, from the crate's root.
fn paths(sources: &BTreeMap<Module, String>, module: &Module) -> Vec<Module> {
    let source = &sources[module];
    let used = source.split("use ").skip(1).flat_map(|rest| flatten(rest.split(';').next().unwrap()));
    let words = source.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
    let inline = words.filter(|word| word.starts_with("crate::") || word.starts_with("super::")).map(String::from);
    let from_root = |path: String| {
        let mut whole = module.clone();
        for part in path.split("::") {
            match part.split(' ').next().unwrap() {
                "crate" => whole.clear(),
                "super" => drop(whole.pop()),
                "self" => {}
                name => whole.push(name.into()),
            }
        }
        whole
    };
    used.chain(inline).map(from_root).collect()
}

/// `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn flatten(tree: &str) -> Vec<String> {
    let (mut open, mut paths) = (vec![String::new()], Vec::new());
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let path =
            format!("{}{}", open.last().cloned().unwrap_or_default(), piece.trim_end_matches(['{', '}', ',']).trim());
        if piece.ends_with('{') {
            open.push(path);
        } else {
            paths.push(path);
            open.truncate(open.len().saturating_sub(usize::from(piece.ends_with('}'))));
        }
    }
    paths
}

/// The module that defines what `path` names, past any re-export.
fn home(sources: &BTreeMap<Module, String>, path: Module) -> Module {
    let length = (0..=path.len()).rfind(|length| sources.contains_key(&path[..*length])).unwrap();
    let (module, Some(name)) = (path[..length].to_vec(), path.get(length)) else { return path };
    let defines = |module: &[String]| {
        let is_defined = |source: &String| {
            ["struct", "enum", "type", "fn"]
                .iter()
                .any(|kind| [" ", "(", "<", ";"].iter().any(|end| source.contains(&format!("pub {kind} {name}{end}"))))
        };
        sources.get(module).is_some_and(is_defined)
    };
    let is_source = |import: &Module| match import.split_last() {
        Some((last, from)) => {
            let is_a_part = from.len() > length && sources.contains_key(&from[..=length]);
            is_a_part && (last == name || (last == "*" && defines(from)))
        }
        None => false,
    };
    let source = paths(sources, &module).into_iter().find(is_source);
    source.map_or(module, |source| home(sources, [&source[..source.len() - 1], std::slice::from_ref(name)].concat()))
}
