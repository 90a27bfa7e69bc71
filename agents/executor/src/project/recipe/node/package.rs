//! A `package.json`, and the workspace that it belongs to.

use serde_json::Value;

use crate::project::recipe::folder::{Folder, MEMBER_DEPTH, is_member};
use crate::project::recipe::shell::{mentions, split_commands};

const DEPENDENCY_LISTS: [&str; 4] = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];

#[derive(Clone)]
pub struct Package {
    pub folder: Folder,
    pub manifest: Value,
}

impl Package {
    pub fn read(folder: &Folder) -> Option<Self> {
        folder
            .has_any(&["package.json", "pnpm-workspace.yaml"])
            .then(|| Self { folder: folder.clone(), manifest: folder.json("package.json") })
    }

    pub fn name(&self) -> Option<&str> {
        self.manifest["name"].as_str()
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest["scripts"][name].as_str().filter(|script| !is_placeholder(script))
    }

    pub fn scripts(&self) -> impl Iterator<Item = &str> {
        self.manifest["scripts"].as_object().into_iter().flat_map(|it| it.values()).filter_map(Value::as_str)
    }

    pub fn has_placeholder_test(&self) -> bool {
        self.manifest["scripts"]["test"].as_str().is_some_and(is_placeholder)
    }

    pub fn depends_on(&self, name: &str) -> bool {
        DEPENDENCY_LISTS.iter().any(|list| self.manifest[list].get(name).is_some())
    }

    /// Whether installing runs a script of the project's own that does more than add git hooks.
    pub fn builds_on_install(&self) -> bool {
        let only_adds_hooks = |(command, _): (&str, char)| {
            is_placeholder(command) || ["husky", "lefthook", "hooks"].iter().any(|tool| mentions(command, tool))
        };
        let scripts = ["preinstall", "install", "postinstall", "prepublish", "prepare"].map(|name| self.script(name));
        self.folder.has("binding.gyp") || !scripts.into_iter().flatten().flat_map(split_commands).all(only_adds_hooks)
    }

    /// Whether a dependency comes from the repository as a copy, which does not follow an edit.
    pub fn installs_copies(&self) -> bool {
        let lists = DEPENDENCY_LISTS.iter().filter_map(|list| self.manifest[list].as_object());
        let is_local = |source: &str| ["file:", "./", "../"].iter().any(|start| source.starts_with(start));
        lists.flat_map(|list| list.values()).filter_map(Value::as_str).any(is_local)
            || self.manifest["dependenciesMeta"].to_string().contains("injected")
    }

    /// The root of the workspace that lists this package, or else this package.
    pub fn workspace_root(&self) -> Self {
        let mut above = self.folder.ancestors().skip(1).filter_map(|folder| Self::read(&folder));
        let root = above.find(|root| is_member(&root.member_patterns(), &root.folder.path_to(&self.folder)));
        root.unwrap_or_else(|| self.clone())
    }

    pub fn members(&self) -> Vec<Self> {
        let patterns = self.member_patterns();
        if patterns.is_empty() {
            return Vec::new();
        }
        let files = self.folder.files(MEMBER_DEPTH);
        let paths = files.iter().filter_map(|file| file.strip_suffix("/package.json"));
        paths
            .filter(|path| is_member(&patterns, path))
            .filter_map(|path| Self::read(&self.folder.child(path)))
            .collect()
    }

    fn member_patterns(&self) -> Vec<String> {
        if self.folder.has("pnpm-workspace.yaml") {
            return pnpm_patterns(&self.folder.read("pnpm-workspace.yaml"));
        }
        let workspaces = &self.manifest["workspaces"];
        let patterns = workspaces.as_array().or(workspaces["packages"].as_array());
        patterns.into_iter().flatten().filter_map(|pattern| pattern.as_str().map(str::to_owned)).collect()
    }
}

/// `npm init` writes a test script that only fails, and people replace it with one that only prints.
fn is_placeholder(script: &str) -> bool {
    let does_nothing =
        |command: &str| matches!(command.split_whitespace().next(), None | Some("echo" | "exit" | "true"));
    split_commands(script).into_iter().all(|(command, _)| does_nothing(command))
}

/// The `packages` list of `pnpm-workspace.yaml`, in block or flow style.
fn pnpm_patterns(yaml: &str) -> Vec<String> {
    let lines = yaml.lines().map(|line| line.split('#').next().unwrap_or_default());
    let mut lines = lines.skip_while(|line| !line.starts_with("packages:"));
    let first = lines.next().unwrap_or_default().trim_start_matches("packages:");
    let rest = lines.take_while(|line| !line.starts_with(char::is_alphabetic));
    let items = std::iter::once(first).chain(rest).flat_map(|line| match line.trim().strip_prefix("- ") {
        Some(item) => vec![item],
        None => line.split(['[', ',', ']']).collect(),
    });
    items.map(|item| item.trim().trim_matches(['\'', '"']).to_owned()).filter(|item| !item.is_empty()).collect()
}
