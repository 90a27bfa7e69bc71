//! A harness with a model and an effort that fit it.

use muster_harness::built_in;
use muster_harness::claude::is_claude_model;
use muster_harness::descriptor::EFFORTS;
use muster_protocol::{Code, Harness, Refusal};
use serde::{Deserialize, Serialize};

use crate::rule::Rule;

const DEFAULT_EFFORT: &str = "medium";

/// Harness, model and effort, which are always chosen together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Engine {
    pub harness: Harness,
    /// Empty leaves the choice to the harness, for model and effort alike.
    pub model: String,
    pub effort: String,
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
            } else if let Some((_, effort)) = split_effort(engine.harness.as_str(), &model) {
                engine.effort = effort.into();
            }
            engine.model = model;
        }
        engine.effort = effort.unwrap_or(engine.effort);
        Ok(engine.fitted())
    }

    /// Lowers the effort to the nearest that the harness has.
    pub(super) fn fitted(mut self) -> Self {
        // An ACP agent says which efforts it has only once it runs.
        let Some(known) = built_in(self.harness.as_str()) else { return self };
        let available = (known.efforts_of)(&self.model).unwrap_or(known.efforts);
        let wanted = if self.effort.is_empty() { DEFAULT_EFFORT } else { &self.effort };
        let at_most = EFFORTS.iter().rev().skip_while(|effort| **effort != wanted);
        self.effort = at_most.copied().find(|effort| available.contains(effort)).unwrap_or_default().into();
        if let Some((name, _)) = split_effort(known.id, &self.model) {
            self.model = format!("{name}-{}", self.effort);
        }
        self
    }
}

/// A model's name and its effort, on a harness whose models have one in their name.
pub fn split_effort<'m>(harness: &str, model: &'m str) -> Option<(&'m str, &'m str)> {
    built_in(harness).filter(|known| known.has_effort_in_model)?;
    model.rsplit_once('-').filter(|(_, effort)| EFFORTS.contains(effort))
}

/// A typed value in its clean form. A blank one is none.
pub fn checked(typed: Option<&str>, rule: Rule, what: &str) -> Result<Option<String>, Refusal> {
    let Some(typed) = typed.filter(|typed| !typed.trim().is_empty()) else { return Ok(None) };
    match rule.read(muster_protocol::messages::SettingValue::Text(typed.into())) {
        Ok(value) => Ok(Some(value.to_string())),
        Err(hint) => Err(Refusal::new(Code::Invalid, format!("\"{typed:.80}\" is not {what}."), hint)),
    }
}
