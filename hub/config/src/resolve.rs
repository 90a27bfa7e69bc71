//! Puts a project's layer over the user's, and both over the defaults.

use std::collections::BTreeSet;
use std::sync::Arc;

use muster_protocol::messages::{Definitions, Origin, SettingValue};
use muster_protocol::{Harness, Role};

use super::layer::Layer;
use crate::fleet::Fleet;
use crate::key::{Key, number};
use crate::rule::Rule;
use crate::settings::{Settings, Terms};
use crate::tables::*;

/// More would only bury the first, and must fit in one message with the rest of a workspace.
const MAX_WARNINGS: usize = 30;

#[derive(Clone, Debug, Default)]
pub struct Layers {
    pub user: Arc<Layer>,
    pub project: Arc<Layer>,
    pub definitions: Arc<Definitions>,
}

/// Says whether a harness's program can be found.
pub type Installed<'a> = &'a dyn Fn(&Harness) -> bool;

impl Layers {
    pub fn resolve(&self, installed: Installed) -> Settings {
        let mut warnings = [&self.user.warnings[..], &self.project.warnings, &self.engine_warnings()].concat();
        warnings.extend(self.definitions.warnings.iter().cloned());
        warnings.extend(self.definitions.roles.iter().filter_map(|file| file.mistake.clone()));
        warnings.extend(self.mcp_server_warnings());
        if warnings.len() > MAX_WARNINGS {
            let more = warnings.split_off(MAX_WARNINGS).len();
            warnings.push(format!("There are {more} more warnings. Mend these to see them."));
        }
        let set = |path: &str| self.value(path).0;
        Settings {
            team: Team::read(set),
            project_terms: self.project.file.is_file().then(|| self.project_terms()),
            git: Git::read(set),
            timeouts: self.timeouts(),
            analyzer: self.analyzer(),
            library_docs: LibraryDocsSettings::read(set),
            sandbox: SandboxSettings::read(set),
            roles: self.roles().into_iter().map(|role| (role.clone(), self.role(&role, installed).settings)).collect(),
            installed: self.installed(installed).map(|engine| (engine.harness.clone(), engine)).collect(),
            definitions: self.definitions.clone(),
            warnings,
            needs_trust: self.needs_trust(installed),
            broken: None,
            fleet: Fleet { local_slots: self.machines().local_slots, ..Fleet::default() },
        }
    }

    /// The built-in roles, then the others by name.
    pub(super) fn roles(&self) -> Vec<Role> {
        let with_prompt = self.definitions.roles.iter().map(|file| &file.role);
        let named: BTreeSet<_> = self.user.roles.union(&self.project.roles).chain(with_prompt).cloned().collect();
        let built_in = Role::built_in();
        built_in.iter().cloned().chain(named.into_iter().filter(|role| !built_in.contains(role))).collect()
    }

    /// The value in force at a dotted path, and where it comes from.
    pub(super) fn value(&self, path: &str) -> (Option<SettingValue>, Origin) {
        [(&self.project, Origin::Project), (&self.user, Origin::User)]
            .into_iter()
            .find_map(|(layer, origin)| Some((Some(layer.values.get(path)?.clone()), origin)))
            .unwrap_or_else(|| (Key::at(path).and_then(Key::default), Origin::Default))
    }

    pub(super) fn switch(&self, path: &str) -> bool {
        self.value(path).0 == Some(SettingValue::Switch(true))
    }

    pub(super) fn text(&self, path: &str) -> Option<String> {
        self.value(path).0.map(|value| value.to_string()).filter(|text| !text.is_empty())
    }

    pub(super) fn number(&self, path: &str) -> f64 {
        number(self.value(path).0.as_ref())
    }

    pub fn timeouts(&self) -> Timeouts {
        Timeouts::read(|path| self.value(path).0)
    }

    pub fn analyzer(&self) -> AnalyzerSettings {
        AnalyzerSettings::read(|path| self.value(path).0)
    }

    pub fn web(&self) -> WebSettings {
        WebSettings::read(|path| self.value(path).0)
    }

    pub fn machines(&self) -> MachineSettings {
        MachineSettings::read(|path| self.value(path).0)
    }

    pub fn notify(&self) -> NotifySettings {
        NotifySettings::read(|path| self.value(path).0)
    }

    fn project_terms(&self) -> Terms {
        let text = |path| self.project.text(path).filter(|text| !text.is_empty()).map(String::from);
        let cap = |path| self.project.values.get(path).map(|cap| number(Some(cap)));
        Terms {
            test_command: text("team.test_command"),
            setup_command: text("team.setup_command"),
            max_task_cost: cap("team.max_task_cost"),
            max_task_tokens: cap("team.max_task_tokens").map(|cap| cap as u64),
        }
    }

    fn needs_trust(&self, installed: Installed) -> Vec<String> {
        let users_own = Self { user: self.user.clone(), ..Self::default() };
        let ceiling = |cap: f64| if cap > 0.0 { cap } else { f64::INFINITY };
        // A model or an effort without a harness means Claude Code, and so may change who is billed.
        let changes_harness = |path: &str| {
            let named = path.strip_prefix("team.skills.").and_then(|rest| rest.split('.').next());
            let harness = |layers: &Self, role: &Role| layers.role(role, installed).settings.engine.harness;
            let mut roles = self.roles().into_iter().filter(|role| named.is_none_or(|name| name == role.as_str()));
            let table = path.rsplit_once('.').map_or("", |(table, _)| table);
            self.project.text(&format!("{table}.harness")).is_none()
                && roles.any(|role| harness(self, &role) != harness(&users_own, &role))
        };
        let needs_trust = |path: &str, value| match Key::at(path) {
            Some(Key { rule: Rule::Dollars | Rule::Tokens, .. }) => {
                ceiling(number(Some(value))) > ceiling(users_own.number(path))
            }
            Some(Key { name: "model" | "effort", .. }) => changes_harness(path),
            Some(Key { name: "compact_window" | "wip_limit" | "max_attempts", .. }) => false,
            _ => true,
        };
        let values = self.project.values.iter();
        let lines =
            values.filter(|(path, value)| needs_trust(path, value)).map(|(path, value)| trust_line(path, value));
        lines.chain(crate::definitions::trust_lines(&self.definitions).map(|(_, line)| line)).collect()
    }
}

/// One line that shows the whole value. Control characters are escaped, so none can hide a part of it.
pub fn trust_line(path: &str, value: &SettingValue) -> String {
    match value {
        SettingValue::Text(text) => format!("{path} = {text:?}"),
        SettingValue::List(items) => format!("{path} = {items:?}"),
        plain => format!("{path} = {plain}"),
    }
}

#[cfg(test)]
mod tests;
