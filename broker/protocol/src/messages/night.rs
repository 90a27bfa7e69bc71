//! The user's time away, in which the team settles by itself what needs no judgement.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::request;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Away {
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    /// Dollars that the workspace may spend before the user is back.
    pub budget: Option<f64>,
    /// `until` has passed, and only the budget still holds.
    pub is_over: bool,
    /// Work is under way, or will go on by itself, so the machine should not sleep.
    pub is_busy: bool,
}

request!(Ask "night" "plan": GetNightPlan => NightPlan);
/// What `team.away` would mean as things stand. It checks the logins, so allow `RunDoctor::WAIT`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetNightPlan {}

/// A sentence for each item.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NightPlan {
    pub will: Vec<String>,
    pub will_not: Vec<String>,
    /// What would hold work up until the user is back.
    pub blockers: Vec<String>,
}
