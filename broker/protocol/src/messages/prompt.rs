//! What an agent asks of the user, and the answer.

use serde::{Deserialize, Serialize};

/// Something that an agent asks the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// Unique within the agent, across its launches.
    pub id: String,
    #[serde(flatten)]
    pub ask: Asked,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Asked {
    /// `detail` is the command, or the tool's input, as the user needs to judge it.
    Permission {
        tool: String,
        detail: String,
    },
    Questions {
        questions: Vec<Question>,
    },
}

impl std::fmt::Display for Asked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Permission { tool, detail } => write!(f, "May I use {tool}? {detail}"),
            Self::Questions { questions } => {
                f.write_str(&questions.iter().map(|question| question.text.as_str()).collect::<Vec<_>>().join(" "))
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub options: Vec<String>,
    /// What each option means, in the same order, where the agent has said so.
    #[serde(default)]
    pub descriptions: Vec<String>,
}

impl Question {
    /// Each option with its description, which may be empty.
    pub fn described_options(&self) -> impl Iterator<Item = (&str, &str)> {
        let descriptions = self.descriptions.iter().map(String::as_str).chain(std::iter::repeat(""));
        self.options.iter().map(String::as_str).zip(descriptions)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Answer {
    Allow,
    /// Allows this and every later use of the tool by this agent. A runner only ever gets `Allow`.
    AllowForAgent,
    Deny {
        reason: String,
    },
    /// One answer for each question, in order.
    Reply {
        answers: Vec<String>,
    },
}
