//! The local analyzer and its models: the topic `analyzer`. All of it is sent to `all`, and only by the user.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Ack;
use crate::request;

/// What the analyzer makes of an agent's last words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Question,
    Completion,
    InProgress,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Question => "question",
            Self::Completion => "completion",
            Self::InProgress => "in_progress",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AnalyzerBackend {
    #[default]
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
    #[serde(rename = "ollama")]
    Ollama,
}

impl fmt::Display for AnalyzerBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LlamaCpp => "llama.cpp",
            Self::Ollama => "ollama",
        })
    }
}

request!(Ask "analyzer" "status": GetAnalyzer => AnalyzerStatus);
/// Looks for the back end and the model, and runs neither. The settings are the keys `analyzer.*`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetAnalyzer {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AnalyzerStatus {
    pub enabled: bool,
    pub backend: AnalyzerBackend,
    pub model: String,
    /// Why it could not run, and the fix. `None` when it is ready, switched on or not.
    pub problem: Option<String>,
}

request!(Ask "analyzer" "models": ListModels => Vec<LocalModel>);
/// The models that the chosen back end can run, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListModels {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LocalModel {
    /// As `analyzer.model` takes it.
    pub name: String,
    pub bytes: u64,
    /// It is the one that `analyzer.model` names.
    pub chosen: bool,
}

request!(Cmd "analyzer" "pull": PullModel => Ack);
/// Has Ollama download a model. The answer comes at the end, so allow `PullModel::WAIT`. Meanwhile `PullProgress` goes
/// out on `subject::live_pull()`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullModel {
    pub model: String,
}

impl PullModel {
    pub const WAIT: Duration = Duration::from_secs(12 * 3600);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PullProgress {
    pub model: String,
    /// Ollama's words for the step, or why the pull failed.
    pub status: String,
    /// Over all the parts that are known so far.
    pub completed_bytes: u64,
    pub total_bytes: u64,
    /// The last message of this pull, whether it worked or not.
    pub ended: bool,
}

request!(Cmd "analyzer" "delete": DeleteModel => Ack);
/// Has Ollama delete one of its models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeleteModel {
    pub model: String,
}

request!(Ask "analyzer" "try": TryAnalyzer => Trial);
/// Runs the model on a text, even while the analyzer is off, so allow `TryAnalyzer::WAIT`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TryAnalyzer {
    pub text: String,
    /// With a task's text, a question is also answered, as in full auto.
    #[serde(default)]
    pub task: Option<String>,
}

impl TryAnalyzer {
    /// Two runs at the highest `analyzer.timeout_secs`.
    pub const WAIT: Duration = Duration::from_secs(1210);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub verdict: Verdict,
    pub answer: Option<String>,
    pub took_ms: u64,
}
