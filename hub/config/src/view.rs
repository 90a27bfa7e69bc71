//! The settings as the user sees them: each value with where it comes from.

use muster_harness::descriptor::{EFFORTS, SOME_TOOL_RULES};
use muster_harness::{built_in as known_harness, title as harness_title};
use muster_protocol::messages::{DesktopSettings, EngineView, HarnessChoice, RoleView, Scope, Setting, SettingsView};
use muster_protocol::{Harness, Role};

use super::Engine;
use super::resolve::{Installed, Layers};
use super::roles::{BYPASS, ResolvedRole};
use super::schema::{closest, listed_keys, may_set, usual_scope};
use crate::rule::PERMISSION_MODES;

const ACP_LIMITS: &[&str] = &[
    "An ACP agent may report no tokens or cost, and then no cap can stop it.",
    "In `auto` mode an ACP agent runs any command that passes the guard.",
    SOME_TOOL_RULES,
];

impl Layers {
    pub fn view(&self, installed: Installed, warnings: Vec<String>) -> SettingsView {
        let settings = listed_keys().map(|(path, key)| {
            let (value, source) = self.value(&path);
            let (usual_scope, may_be_projects) = (usual_scope(&path), may_set(Scope::Project, &path));
            Setting {
                key: path,
                kind: key.rule.kind(),
                value,
                source,
                usual_scope,
                may_be_projects,
                about: key.about.into(),
            }
        });
        SettingsView {
            user_file: self.user.file.clone(),
            project_file: Some(self.project.file.clone()).filter(|file| !file.as_os_str().is_empty()),
            roles: self.roles().into_iter().map(|role| self.role_view(role, installed)).collect(),
            settings: settings.collect(),
            desktop: DesktopSettings {
                theme: self.text("desktop.theme").unwrap_or_default(),
                left_bar_collapsed: self.switch("desktop.left_bar_collapsed"),
                right_bar_collapsed: self.switch("desktop.right_bar_collapsed"),
                editor: self.text("desktop.editor").unwrap_or_default(),
                terminal: self.text("desktop.terminal").unwrap_or_default(),
            },
            warnings,
            harnesses: self.harness_ids().flat_map(str::parse).map(|id| harness_choice(id, installed)).collect(),
            permission_modes: owned(PERMISSION_MODES),
        }
    }

    fn role_view(&self, role: Role, installed: Installed) -> RoleView {
        let ResolvedRole { settings, sources, instead_of } = self.role(&role, installed);
        let Engine { harness, model, effort } = settings.engine;
        let title = harness_title(&harness);
        let mut warnings = Vec::from_iter(settings.fallback_note);
        if !installed(&harness) {
            warnings.push(format!(
                "{title} is not installed, so this role cannot start. Install it, or choose another harness."
            ));
        }
        warnings.extend(unknown_model(&harness, &model));
        if settings.permission_mode == BYPASS {
            warnings.push("Permissions are skipped: this role runs any command without asking you.".into());
        }
        warnings.extend(owned(known_harness(harness.as_str()).map_or(ACP_LIMITS, |known| known.limits)));
        if !known_harness(harness.as_str()).is_some_and(|known| known.joins_turn) && !role.is_coordinator() {
            warnings.push(format!("{title} takes no message mid-turn, so steering interrupts and resumes it."));
        }
        let engine_view = |Engine { harness, model, effort }| EngineView { harness, model, effort };
        RoleView {
            chosen_by: Some(self.first_choice(&role).1[0]),
            role,
            harness,
            model,
            effort,
            permission_mode: settings.permission_mode,
            allowed_tools: settings.allowed_tools,
            disallowed_tools: settings.disallowed_tools,
            compact_window: settings.compact_window,
            mcp_servers: settings.mcp_servers,
            sources,
            instead_of: instead_of.map(engine_view),
            on_limit: settings.on_limit.map(engine_view),
            warnings,
        }
    }
}

/// Providers add models all the time, so any name is passed on. A model's full name holds its short one.
fn unknown_model(harness: &Harness, model: &str) -> Option<String> {
    let known = known_harness(harness.as_str())?.models;
    if model.is_empty() || known.is_empty() || known.iter().any(|name| model.contains(name)) {
        return None;
    }
    let hint = closest(model, known.iter().copied()).map(|meant| format!(" Did you mean `{meant}`?"));
    let (title, hint) = (harness_title(harness), hint.unwrap_or_default());
    Some(format!("Muster knows no model `{model}` of {title}, and passes the name on as it is.{hint}"))
}

fn harness_choice(harness: Harness, installed: Installed) -> HarnessChoice {
    let known = known_harness(harness.as_str());
    HarnessChoice {
        name: harness_title(&harness).into(),
        installed: installed(&harness),
        models: known.map(|known| owned(known.models)).unwrap_or_default(),
        efforts: owned(known.map_or(EFFORTS, |known| known.efforts)),
        harness,
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}
