//! The one shape of "no": what went wrong, and the next step.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Travels as `{"error": {"code", "message", "hint"}}`. People and agents both read it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub code: Code,
    pub message: String,
    pub hint: String,
    /// The hint names a `muster` command, so the window leaves it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hint_is_for_cli: bool,
}

/// The next step after a refusal.
pub struct Hint {
    text: String,
    is_for_cli: bool,
}

impl<T: Into<String>> From<T> for Hint {
    fn from(text: T) -> Self {
        Self { text: text.into(), is_for_cli: false }
    }
}

/// A hint that is of use only in a terminal, since the window has a control for the same.
pub fn cli(text: impl Into<String>) -> Hint {
    Hint { text: text.into(), is_for_cli: true }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The request is malformed, or a value in it is.
    Invalid,
    NotFound,
    /// This sender may not do it.
    Forbidden,
    /// It cannot be done in the present state.
    Conflict,
    TooLarge,
    /// The sender is over its request rate. Nothing was changed.
    TooFrequent,
    /// The hub is of another release than this client, so nothing was sent.
    OtherVersion,
    /// It arrived after its deadline and changed nothing.
    Expired,
    /// The hub could not be reached, or did not answer in time. The request may still have been carried out.
    Unavailable,
    /// The disk or another program failed.
    #[serde(other)]
    Failed,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        let Hint { text, is_for_cli } = hint.into();
        Self { code, message: message.into(), hint: text, hint_is_for_cli: is_for_cli }
    }

    pub fn of_file(path: &std::path::Path, error: &std::io::Error) -> Self {
        Self::new(
            Code::Failed,
            format!("{}: {error}.", path.display()),
            "Check its permissions and the free disk space.",
        )
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.hint.as_str() {
            "" => f.write_str(&self.message),
            hint => write!(f, "{} {hint}", self.message),
        }
    }
}

impl std::error::Error for Refusal {}
