//! The many places where a Python project lists dependencies, and the choice of those that its tests need.

use std::sync::LazyLock;

use regex::Regex;
use toml_edit::Item;

use super::requirements::{from_table_entry, included_file, is_requirements_file, name_of, read_file};
use crate::project::recipe::folder::{Folder, Toml, strings};

/// A named list of dependencies.
pub struct Source {
    pub kind: Kind,
    pub name: String,
    pub requirements: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// What the project itself needs, which installing it brings along.
    Runtime,
    Extra,
    /// A PEP 735 dependency group.
    Group,
    PoetryGroup,
    /// A requirements file, whose name is its path.
    File,
    /// A list in the settings of another tool.
    List,
    /// What tox or Hatch puts into its test environment: requirements, `-r FILE` and `.[EXTRA]`.
    Environment,
}

/// What a list is for, going by its name.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Base,
    Test,
    Development,
    Other,
}

impl Source {
    fn new(kind: Kind, name: &str, requirements: Vec<String>) -> Self {
        Self { kind, name: name.to_owned(), requirements }
    }

    pub fn has(&self, package: &str) -> bool {
        self.requirements.iter().any(|requirement| name_of(requirement) == package)
    }

    /// A plugin of pytest brings pytest along.
    pub fn has_pytest(&self) -> bool {
        self.requirements.iter().map(|it| name_of(it)).any(|name| name == "pytest" || name.starts_with("pytest-"))
    }

    fn purpose(&self) -> Purpose {
        let name = self.name.to_lowercase();
        let words = name.split(['/', '-', '_', '.']).filter(|word| !["requirements", "txt", "pip"].contains(word));
        match (self.kind, words.collect::<Vec<_>>().as_slice()) {
            (Kind::Runtime, _) | (Kind::File, [] | ["base" | "common" | "main"]) => Purpose::Base,
            (Kind::Environment, _) => Purpose::Other,
            (
                _,
                ["test" | "tests" | "testing" | "pytest"] | ["test" | "tests", "unit"] | ["unit", "test" | "tests"],
            ) => Purpose::Test,
            (_, ["dev" | "develop" | "development" | "devel"]) | (Kind::File, ["local"]) => Purpose::Development,
            _ => Purpose::Other,
        }
    }
}

/// The lists that the tests need. Development lists are large and often fail to install, so they come second.
pub fn for_tests<'a>(sources: &[&'a Source]) -> Vec<&'a Source> {
    let with = |purpose: Purpose| sources.iter().copied().filter(move |source| source.purpose() == purpose);
    let has_pytest = |chosen: &[&Source]| chosen.iter().any(|source| source.has_pytest());
    let mut chosen: Vec<_> = with(Purpose::Test).collect();
    let environment = sources.iter().copied().find(|source| source.kind == Kind::Environment);
    if !has_pytest(&chosen) {
        let is_first_choice = chosen.is_empty() && !environment.is_some_and(Source::has_pytest);
        let lacks_runner = !chosen.is_empty() || environment.is_none();
        chosen.extend(with(Purpose::Development).filter(|it| is_first_choice || (lacks_runner && it.has_pytest())));
    }
    if !has_pytest(&chosen) {
        chosen.extend(environment);
    }
    chosen.splice(0..0, with(Purpose::Base));
    if !has_pytest(&chosen) {
        chosen.extend(with(Purpose::Other).find(|source| source.has_pytest()));
    }
    chosen
}

pub fn all(folder: &Folder, pyproject: &Toml) -> Vec<Source> {
    let mut sources = from_pyproject(pyproject);
    sources.extend(from_setuptools(folder));
    let pipfile = folder.toml("Pipfile");
    sources.push(Source::new(Kind::Runtime, "", table_requirements(pipfile.get("packages"))));
    sources.push(Source::new(Kind::List, "dev", table_requirements(pipfile.get("dev-packages"))));
    sources.extend(requirement_files(folder));
    sources.extend(tox(folder, pyproject));
    sources.extend(hatch(pyproject));
    sources.retain(|source| !source.requirements.is_empty() || source.kind == Kind::Extra);
    sources
}

fn from_pyproject(pyproject: &Toml) -> Vec<Source> {
    let poetry = |table: &str| table_requirements(pyproject.get(&format!("tool.poetry.{table}")));
    let mut sources = vec![
        Source::new(Kind::Runtime, "", pyproject.strings("project.dependencies")),
        Source::new(Kind::Runtime, "", poetry("dependencies")),
        Source::new(Kind::PoetryGroup, "dev", poetry("dev-dependencies")),
        Source::new(Kind::Group, "dev", pyproject.strings("tool.uv.dev-dependencies")),
        Source::new(Kind::List, "dev", pyproject.strings("tool.rye.dev-dependencies")),
    ];
    for (kind, table) in [
        (Kind::Extra, "project.optional-dependencies"),
        (Kind::Extra, "tool.setuptools.dynamic.optional-dependencies"),
        (Kind::Extra, "tool.poetry.extras"),
        (Kind::Extra, "tool.flit.metadata.requires-extra"),
        (Kind::List, "tool.pdm.dev-dependencies"),
    ] {
        sources.extend(pyproject.entries(table).map(|(name, list)| Source::new(kind, name, strings(list))));
    }
    for (name, _) in pyproject.entries("dependency-groups") {
        sources.push(Source::new(Kind::Group, name, expand_group(pyproject, name, &mut Vec::new())));
    }
    for (name, group) in pyproject.entries("tool.poetry.group") {
        sources.push(Source::new(Kind::PoetryGroup, name, table_requirements(group.get("dependencies"))));
    }
    sources
}

fn table_requirements(table: Option<&Item>) -> Vec<String> {
    let entries = table.and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter());
    entries.filter_map(|(name, entry)| from_table_entry(name, entry)).collect()
}

/// A dependency group's requirements, with those of the groups that it includes. pip reads groups only since 25.1.
fn expand_group(pyproject: &Toml, name: &str, seen: &mut Vec<String>) -> Vec<String> {
    let name = name_of(name);
    if seen.contains(&name) {
        return Vec::new();
    }
    let group = pyproject.entries("dependency-groups").find(|(key, _)| name_of(key) == name);
    seen.push(name);
    let mut requirements = Vec::new();
    for entry in group.and_then(|(_, group)| group.as_array()).into_iter().flatten() {
        match entry.as_inline_table().and_then(|table| table.get("include-group")?.as_str()) {
            Some(included) => requirements.extend(expand_group(pyproject, included, seen)),
            None => requirements.extend(entry.as_str().map(str::to_owned)),
        }
    }
    requirements
}

/// Reads `setup.cfg`, and as much of `setup.py` as can be told without running it.
fn from_setuptools(folder: &Folder) -> Vec<Source> {
    const LIST: &str = r#"(\[(?:"[^"\n]*"|'[^'\n]*'|[^\]"'])*\])?"#;
    static EXTRA: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r#"(?:["']|[(,]\s*)(tests?|testing|dev|develop)(?:["']\s*:|["']\]\s*=|=)\s*{LIST}"#))
    });
    static TESTS_REQUIRE: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?i)\b(tests?_require(?:ments|s)?)\s*=\s*{LIST}")));
    static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#"#.*|"([^"\n]*)"|'([^'\n]*)'"#));
    let listed = |found: &regex::Captures| {
        let literals = STRING.captures_iter(found.get(2).map_or("", |list| list.as_str()));
        literals.filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str().to_owned())).collect()
    };

    let setup_cfg = folder.read("setup.cfg");
    let extras = ini_section(&setup_cfg, "options.extras_require").into_iter();
    let mut sources: Vec<_> = extras.map(|(name, list)| Source::new(Kind::Extra, &name, list)).collect();
    let options = ini_section(&setup_cfg, "options").into_iter();
    sources
        .extend(options.filter(|(key, _)| key == "tests_require").map(|(_, it)| Source::new(Kind::List, "test", it)));
    let setup_py = folder.read("setup.py");
    if setup_py.contains("extras_require") {
        sources.extend(EXTRA.captures_iter(&setup_py).map(|found| Source::new(Kind::Extra, &found[1], listed(&found))));
    }
    sources.extend(TESTS_REQUIRE.captures_iter(&setup_py).map(|it| Source::new(Kind::List, "test", listed(&it))));
    sources
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

fn requirement_files(folder: &Folder) -> Vec<Source> {
    let is_ours = |path: &&String| {
        let home = path.split_once('/').map(|(home, _)| home);
        matches!(home, None | Some("requirements" | "tests" | "test")) && is_requirements_file(path)
    };
    let files = folder.files(1);
    // An `.in` file is the input from which the `.txt` file beside it was compiled.
    let files = files.iter().filter(is_ours).filter(|path| !path.ends_with(".in") && !path.contains("constraints"));
    files.map(|path| Source::new(Kind::File, path, read_file(folder, path))).collect()
}

fn tox(folder: &Folder, pyproject: &Toml) -> Option<Source> {
    let embedded = pyproject.get("tool.tox.legacy_tox_ini").and_then(Item::as_str).unwrap_or_default();
    let ini = ini_section(&format!("{}\n{embedded}", folder.read("tox.ini")), "testenv");
    let tox_toml = folder.toml("tox.toml");
    let setting = |key: &str| {
        let mut lines: Vec<_> = ini.iter().filter(|(name, _)| name == key).flat_map(|(_, it)| it.clone()).collect();
        lines.extend(pyproject.strings(&format!("tool.tox.env_run_base.{key}")));
        lines.extend(tox_toml.strings(&format!("env_run_base.{key}")));
        if key == "extras" {
            lines = lines.iter().map(|line| optional_feature(line).unwrap_or(line).to_owned()).collect();
        }
        let lines = lines.into_iter().map(|line| line.replace("{toxinidir}/", "").replace("{tox_root}/", ""));
        // Lines with a condition (`py38: mock`) or a substitution apply to some environments only.
        lines.filter(|line| !line.contains('{') && !line.replace("://", "").contains(':')).collect::<Vec<_>>()
    };
    let names = |key: &str| setting(key).join(",").split(',').map(|it| it.trim().to_owned()).collect::<Vec<_>>();
    let mut requirements = setting("deps");
    requirements.retain(|line| included_file(line).is_none_or(|file| folder.has(file)));
    requirements.extend(names("extras").iter().filter(|it| !it.is_empty()).map(|extra| format!(".[{extra}]")));
    requirements.extend(names("dependency_groups").iter().flat_map(|it| expand_group(pyproject, it, &mut Vec::new())));
    (!requirements.is_empty()).then(|| Source::new(Kind::Environment, "tox", requirements))
}

/// The extras in a line such as `crypto: crypto`. Without them, the tests of that feature would skip themselves.
fn optional_feature(line: &str) -> Option<&str> {
    let (condition, extras) = line.split_once(':')?;
    let is_for_checks = ["doc", "lint", "typ", "mypy", "style", "bench"].iter().any(|word| condition.contains(word));
    (!is_for_checks || condition.contains('!')).then(|| extras.trim())
}

fn hatch(pyproject: &Toml) -> Option<Source> {
    ["hatch-test", "test", "tests", "default"].into_iter().find_map(|name| {
        let setting = |key: &str| pyproject.strings(&format!("tool.hatch.envs.{name}.{key}"));
        let mut requirements = [setting("dependencies"), setting("extra-dependencies")].concat();
        requirements.retain(|requirement| !requirement.contains('{'));
        requirements.extend(setting("features").iter().map(|extra| format!(".[{extra}]")));
        (!requirements.is_empty()).then(|| Source::new(Kind::Environment, "hatch", requirements))
    })
}

/// The keys of an INI file's section, each with the lines of its value.
pub fn ini_section(text: &str, name: &str) -> Vec<(String, Vec<String>)> {
    let heading = format!("[{name}]");
    let lines = text.lines().skip_while(|line| line.trim() != heading).skip(1);
    let lines = lines.take_while(|line| !line.trim_start().starts_with('['));
    let mut entries: Vec<(String, Vec<String>)> = Vec::new();
    let mut key_indent = None;
    for line in lines.filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';'])) {
        let indent = line.len() - line.trim_start().len();
        let mut value = line.split(" #").next().unwrap_or_default();
        if let Some((key, rest)) = value.split_once('=').filter(|_| indent <= *key_indent.get_or_insert(indent)) {
            entries.push((key.trim().to_owned(), Vec::new()));
            value = rest;
        }
        if let Some((_, lines)) = entries.last_mut().filter(|_| !value.trim().is_empty()) {
            lines.push(value.trim().to_owned());
        }
    }
    entries
}
