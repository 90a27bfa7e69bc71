//! Works out what each role runs on: harness, model and effort as one unit, and its permissions field by field.

use std::collections::BTreeMap;

use muster_harness::claude::is_claude_model;
use muster_harness::{BUILT_IN, built_in as known_harness, title as harness_title};
use muster_protocol::messages::{Origin, SettingValue};
use muster_protocol::{Harness, Role};

use super::layer::Layer;
use super::resolve::{Installed, Layers};
use super::schema::closest;
use super::{Engine, RoleSettings};
use crate::engine::split_effort;
use crate::key::number;

pub const BYPASS: &str = "bypassPermissions";

pub struct ResolvedRole {
    pub settings: RoleSettings,
    pub sources: BTreeMap<String, Origin>,
    /// The first choice, while the role runs on its fallback.
    pub instead_of: Option<Engine>,
}

/// What one layer says about an engine.
#[derive(Clone, Copy)]
struct Unit<'a> {
    harness: &'a str,
    model: Option<&'a str>,
    effort: Option<&'a str>,
    origin: Origin,
}

const fn built_in(harness: &'static str, model: &'static str, effort: &'static str) -> Unit<'static> {
    Unit { harness, model: Some(model), effort: Some(effort), origin: Origin::BuiltIn }
}

const fn on(harness: &str) -> Unit<'_> {
    Unit { harness, model: None, effort: None, origin: Origin::BuiltIn }
}

/// An engine, with the origins of its harness, model and effort.
type Choice = (Engine, [Origin; 3]);

impl Layers {
    pub(super) fn role(&self, role: &Role, installed: Installed) -> ResolvedRole {
        let mut sources = BTreeMap::new();
        let mut field = |name: &str| {
            let (value, origin) = match self.value(&format!("team.skills.{role}.{name}")) {
                (value, Origin::Project) => (value, Origin::ProjectRole),
                (value, Origin::User) => (value, Origin::UserRole),
                _ => self.value(&format!("team.{name}")),
            };
            sources.insert(name.to_owned(), origin);
            value
        };
        let list = |value| if let Some(SettingValue::List(items)) = value { items } else { Vec::new() };
        let permission_mode = field("permission_mode").map(|mode| mode.to_string()).unwrap_or_default();
        let (allowed_tools, disallowed_tools) = (list(field("allowed_tools")), list(field("disallowed_tools")));
        let compact_window = number(field("compact_window").as_ref()) as u32;

        let (first, origins) = self.first_choice(role);
        let fallback = self.second_choice(role, "fallback").filter(|fallback| fallback.harness != first.harness);
        // A role only prefers its harness, unless the user chose it.
        let is_preference = matches!(origins[0], Origin::BuiltIn | Origin::Default);
        let stand_in = || {
            let team = Some(choose(self.team_units().collect()).0).filter(|team| installed(&team.harness));
            team.into_iter().chain(self.installed(installed)).find(|it| is_preference && !is_antigravity(it))
        };
        let fallback = fallback.clone().filter(|it| installed(&it.harness)).or_else(stand_in).or(fallback);
        let fallback = fallback.and_then(|fallback| {
            let reason = if !installed(&first.harness) {
                format!("{} is not installed", harness_title(&first.harness))
            } else if origins[0] == Origin::BuiltIn && is_antigravity(&first) && permission_mode != BYPASS {
                format!("Antigravity cannot run commands with permission_mode = \"{permission_mode}\"")
            } else {
                return None;
            };
            let note = format!("{reason}, so the {role} runs on its fallback: {}.", describe(&fallback));
            Some((fallback, note))
        });
        let (engine, origins, fallback_note, instead_of) = match fallback {
            Some((fallback, note)) => (fallback, [Origin::Fallback; 3], Some(note), Some(first)),
            None => (first, origins, None, None),
        };
        sources.extend(["harness", "model", "effort"].map(String::from).into_iter().zip(origins));
        let on_limit = self.second_choice(role, "on_limit");
        let on_limit = on_limit.filter(|second| {
            (&second.harness, &second.model) != (&engine.harness, &engine.model) && installed(&second.harness)
        });
        let servers = self.mcp_servers(role);
        sources.extend(servers.iter().map(|(name, (_, origin))| (format!("mcp_servers.{name}"), *origin)));
        let settings = RoleSettings {
            engine,
            fallback_note,
            on_limit,
            permission_mode,
            allowed_tools,
            disallowed_tools,
            compact_window,
            mcp_servers: servers.into_iter().map(|(name, (server, _))| (name, server)).collect(),
        };
        ResolvedRole { settings, sources, instead_of }
    }

    pub(super) fn first_choice(&self, role: &Role) -> Choice {
        let own = match role.as_str() {
            Role::COORDINATOR | Role::REVIEWER => Some(built_in(Harness::CLAUDE_CODE, "opus", "medium")),
            Role::CODER => Some(built_in(Harness::ANTIGRAVITY, "gemini-3.8-flash-medium", "medium")),
            Role::GIT_CODER => Some(built_in(Harness::CLAUDE_CODE, "sonnet", "low")),
            Role::SCOUT => Some(built_in(Harness::CLAUDE_CODE, "sonnet", "medium")),
            "backend" => Some(on(Harness::CODEX)),
            "qa" => Some(on(Harness::GEMINI)),
            _ => None,
        };
        let units = self.role_units(&format!("team.skills.{role}")).chain(own).chain(self.team_units());
        choose(units.collect())
    }

    /// The role's `fallback` or `on_limit`, if it has that table.
    fn second_choice(&self, role: &Role, table: &str) -> Option<Engine> {
        let own = (role.as_str() == Role::CODER && table == "fallback").then_some(built_in(
            Harness::CLAUDE_CODE,
            "sonnet",
            "medium",
        ));
        let units: Vec<_> = self.role_units(&format!("team.skills.{role}.{table}")).chain(own).collect();
        let exists = !(units.is_empty() || (role.is_coordinator() && table == "on_limit"));
        exists.then(|| choose(units.into_iter().chain(self.team_units()).collect()).0)
    }

    fn role_units(&self, table: &str) -> impl Iterator<Item = Unit<'_>> + use<'_> {
        [self.unit(&self.project, table, Origin::ProjectRole), self.unit(&self.user, table, Origin::UserRole)]
            .into_iter()
            .flatten()
    }

    fn team_units(&self) -> impl Iterator<Item = Unit<'_>> {
        [self.unit(&self.project, "team", Origin::Project), self.unit(&self.user, "team", Origin::User)]
            .into_iter()
            .flatten()
    }

    fn unit<'a>(&self, layer: &'a Layer, table: &str, origin: Origin) -> Option<Unit<'a>> {
        let [harness, model, effort] = ["harness", "model", "effort"].map(|key| layer.text(&format!("{table}.{key}")));
        let harness = match harness {
            Some(harness) if self.has_harness(harness) => harness,
            // The model was meant for the unknown harness, so only a Claude model can stay.
            Some(_) => model.filter(|model| is_claude_model(model)).and(Some(Harness::CLAUDE_CODE))?,
            None => model.or(effort).and(Some(Harness::CLAUDE_CODE))?,
        };
        Some(Unit { harness, model, effort, origin })
    }

    /// Each harness that can be found, as a role that names only the harness would run on it.
    pub(super) fn installed(&self, installed: Installed) -> impl Iterator<Item = Engine> {
        let engines = self.harness_ids().map(|id| choose([on(id)].into_iter().chain(self.team_units()).collect()).0);
        engines.filter(move |engine| installed(&engine.harness))
    }

    /// The ACP agents that the user named.
    pub fn acp_agents(&self) -> impl Iterator<Item = Harness> {
        self.harness_ids().skip(BUILT_IN.len()).flat_map(str::parse)
    }

    pub(super) fn harness_ids(&self) -> impl Iterator<Item = &str> {
        let named = self.user.acp_agents().filter(|id| known_harness(id).is_none());
        BUILT_IN.iter().map(|known| known.id).chain(named)
    }

    pub fn has_harness(&self, id: &str) -> bool {
        self.harness_ids().any(|known| known == id)
    }

    pub(super) fn unknown_harness_hint(&self, typed: &str) -> String {
        match closest(typed, self.harness_ids()) {
            Some(meant) => format!("Did you mean \"{meant}\"?"),
            None => format!("Use one of {}.", self.harness_ids().collect::<Vec<_>>().join(", ")),
        }
    }

    /// What only both layers together can show to be wrong.
    pub(super) fn engine_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for layer in [&self.user, &self.project] {
            for path in layer.values.keys().filter(|path| path.ends_with(".harness")) {
                let Some(harness) = layer.text(path).filter(|harness| !self.has_harness(harness)) else { continue };
                let (typed, hint) = (harness.escape_debug().to_string(), self.unknown_harness_hint(harness));
                let problem =
                    format!("is \"{typed:.60}\", which is not a harness, and is replaced by the next layer's. {hint}");
                warnings.push(layer.warning(path, &problem));
            }
        }
        for id in self.user.acp_agents().filter(|id| known_harness(id).is_some()) {
            let problem = "is ignored: that harness is built in. Choose another name, or set its path in [commands].";
            warnings.push(self.user.warning(&format!("harnesses.{id}"), problem));
        }
        warnings
    }
}

/// The first unit names the harness. What it leaves unset comes from the next one on that same harness.
fn choose(units: Vec<Unit>) -> Choice {
    let (id, harness_from) =
        units.first().map_or((Harness::CLAUDE_CODE, Origin::Default), |unit| (unit.harness, unit.origin));
    let same = || units.iter().filter(|unit| unit.harness == id);
    let default_model = known_harness(id).map_or("", |known| known.default_model);
    let (model, model_from) =
        same().find_map(|unit| Some((unit.model?, unit.origin))).unwrap_or((default_model, Origin::Default));
    let (effort, effort_from) = same()
        .find_map(|unit| {
            let in_name = unit.model.and_then(|model| split_effort(id, model));
            Some((unit.effort.or(in_name.map(|(_, effort)| effort))?, unit.origin))
        })
        .unwrap_or(("", Origin::Default));
    let harness = id.parse().expect("a layer keeps only well-formed harness ids");
    (Engine { harness, model: model.into(), effort: effort.into() }.fitted(), [harness_from, model_from, effort_from])
}

fn is_antigravity(engine: &Engine) -> bool {
    engine.harness.as_str() == Harness::ANTIGRAVITY
}

fn describe(engine: &Engine) -> String {
    let parts = [harness_title(&engine.harness), &engine.model, &engine.effort];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}
