//! What came of setting a tree up and testing it.

use serde::{Deserialize, Serialize};

use super::recipe::Recipe;

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub verdict: Verdict,
    pub recipe: Recipe,
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    /// Also if there is no test command.
    Passed,
    Failed,
    /// The tests ran too long, or printed too much.
    Stopped,
    NotSetUp,
}
