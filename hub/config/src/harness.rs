//! What the configuration knows about each built-in harness, and how an engine is fitted to one.

use muster_protocol::{Code, Harness, Refusal};

use super::Engine;
use super::schema::Rule;

/// Lowest first.
pub const EFFORTS: &[&str] = &["low", "medium", "high", "xhigh", "max", "ultra"];
pub const DEFAULT_EFFORT: &str = "medium";
const CLAUDE_MODELS: &[&str] = &["opus", "sonnet", "haiku", "fable"];

pub const SOME_TOOL_RULES: &str =
    "Of allowed_tools and disallowed_tools, only Bash, Bash(…), Edit, Write, WebFetch and WebSearch apply.";

pub struct KnownHarness {
    pub id: &'static str,
    pub title: &'static str,
    /// Its key under `[commands]`.
    pub command: &'static str,
    /// Empty leaves the choice to the harness.
    pub default_model: &'static str,
    pub models: &'static [&'static str],
    pub efforts: &'static [&'static str],
    /// What it cannot do, a sentence each.
    pub limits: &'static [&'static str],
}

const fn efforts(count: usize) -> &'static [&'static str] {
    EFFORTS.split_at(count).0
}

pub const KNOWN_HARNESSES: &[KnownHarness] = &[
    KnownHarness {
        id: Harness::CLAUDE_CODE,
        title: "Claude Code",
        command: "claude",
        default_model: "opus",
        models: CLAUDE_MODELS,
        efforts: efforts(5),
        limits: &[],
    },
    KnownHarness {
        id: Harness::CODEX,
        title: "Codex",
        command: "codex",
        default_model: "",
        models: &["gpt-6.3-astra", "gpt-6.2-sol", "gpt-6.1-terra", "gpt-6-luna", "gpt-5.5"],
        efforts: EFFORTS,
        limits: &[
            "Codex cannot ask for permission: what its sandbox does not allow is refused.",
            "Codex does not apply allowed_tools or disallowed_tools.",
            "Codex reports no cost, so the token caps apply.",
        ],
    },
    KnownHarness {
        id: Harness::GEMINI,
        title: "Gemini CLI",
        command: "gemini",
        default_model: "",
        models: &["gemini-3.8-flash"],
        efforts: efforts(3),
        limits: &[
            "In `auto` mode Gemini CLI runs any command that passes the guard, with no sandbox.",
            "Gemini CLI takes an effort only with a named model of Gemini 3 or later.",
            SOME_TOOL_RULES,
            "Gemini CLI reports no cost, so the token caps apply.",
        ],
    },
    KnownHarness {
        id: Harness::OPENCODE,
        title: "OpenCode",
        command: "opencode",
        default_model: "",
        models: &[],
        efforts: efforts(5),
        limits: &["OpenCode cannot ask for permission, and has no sandbox of its own.", SOME_TOOL_RULES],
    },
    KnownHarness {
        id: Harness::ANTIGRAVITY,
        title: "Antigravity",
        command: "antigravity",
        default_model: "gemini-3.8-flash-medium",
        models: &["gemini-3.8-flash-medium"],
        efforts: efforts(3),
        limits: &[
            "Antigravity cannot ask for permission, so it runs commands only with bypassPermissions.",
            "Antigravity does not apply allowed_tools or disallowed_tools.",
            "Antigravity reports no cost, so the token caps apply.",
        ],
    },
];

pub fn known_harness(id: &str) -> Option<&'static KnownHarness> {
    KNOWN_HARNESSES.iter().find(|known| known.id == id)
}

pub fn harness_title(harness: &Harness) -> &str {
    known_harness(harness.as_str()).map_or(harness.as_str(), |known| known.title)
}

/// A harness's id from its id, title or program as people type them.
pub fn harness_id(typed: &str) -> String {
    let id = typed.trim().to_lowercase().replace([' ', '_'], "-");
    match id.replace('-', "").trim_end_matches("cli") {
        "claude" | "claudecode" => Harness::CLAUDE_CODE.into(),
        "agy" => Harness::ANTIGRAVITY.into(),
        letters => known_harness(letters).map_or(id, |known| known.id.into()),
    }
}

/// `None` for what could not be a model's name, or would read as an option on a command line.
pub fn model_name(typed: &str) -> Option<String> {
    let is_word = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\'' | '\\');
    let valid = typed.len() <= 200 && !typed.starts_with('-') && typed.chars().all(is_word);
    valid.then(|| Some(typed.to_lowercase()).filter(|lower| is_claude_model(lower)).unwrap_or_else(|| typed.into()))
}

pub fn is_claude_model(model: &str) -> bool {
    let alias = model.trim_end_matches("[1m]");
    model.starts_with("claude-") || alias == "opusplan" || CLAUDE_MODELS.contains(&alias)
}

/// Antigravity's model names end in their effort.
pub fn split_effort(model: &str) -> Option<(&str, &str)> {
    model.rsplit_once('-').filter(|(_, effort)| EFFORTS.contains(effort))
}

impl Engine {
    /// This engine with a task's own model and effort. A Claude model's name moves it to Claude Code.
    pub fn with(&self, model: Option<&str>, effort: Option<&str>) -> Result<Engine, Refusal> {
        let model = checked(model, Rule::Model, "a model")?;
        let effort = checked(effort, Rule::Choice(EFFORTS), "an effort")?;
        let mut engine = self.clone();
        if let Some(model) = model {
            if is_claude_model(&model) {
                engine.harness = Harness::claude_code();
            } else if let (Harness::ANTIGRAVITY, Some((_, effort))) = (engine.harness.as_str(), split_effort(&model)) {
                engine.effort = effort.into();
            }
            engine.model = model;
        }
        engine.effort = effort.unwrap_or(engine.effort);
        Ok(engine.fitted())
    }

    /// Lowers the effort to the nearest that the harness has.
    pub(super) fn fitted(mut self) -> Self {
        let available = match (self.harness.as_str(), self.model.as_str()) {
            // Codex sends any effort on unchecked, and `codex debug models` lists fewer for these.
            (Harness::CODEX, "gpt-5.5") => efforts(4),
            (Harness::CODEX, model) if model.ends_with("-luna") => efforts(5),
            (harness, _) => match known_harness(harness) {
                Some(known) => known.efforts,
                // An ACP agent says which efforts it has only once it runs.
                None => return self,
            },
        };
        let wanted = if self.effort.is_empty() { DEFAULT_EFFORT } else { &self.effort };
        let at_most = EFFORTS.iter().rev().skip_while(|effort| **effort != wanted);
        self.effort = at_most.copied().find(|effort| available.contains(effort)).unwrap_or_default().into();
        if let (Harness::ANTIGRAVITY, Some((name, _))) = (self.harness.as_str(), split_effort(&self.model)) {
            self.model = format!("{name}-{}", self.effort);
        }
        self
    }
}

/// A typed value in its clean form. A blank one is none.
pub fn checked(typed: Option<&str>, rule: Rule, what: &str) -> Result<Option<String>, Refusal> {
    let Some(typed) = typed.filter(|typed| !typed.trim().is_empty()) else { return Ok(None) };
    match rule.read(muster_protocol::messages::SettingValue::Text(typed.into())) {
        Ok(value) => Ok(Some(value.to_string())),
        Err(hint) => Err(Refusal::new(Code::Invalid, format!("\"{typed:.80}\" is not {what}."), hint)),
    }
}
