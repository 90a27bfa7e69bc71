//! The names of things: workspaces, tasks, agents, roles, harnesses and senders.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Code, Refusal};

/// Defines a name that is safe as one token of a subject and as a file name.
macro_rules! token {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Refusal;

            fn from_str(text: &str) -> Result<Self, Refusal> {
                parse_token(text, $what).map(Self)
            }
        }

        impl TryFrom<String> for $name {
            type Error = Refusal;

            fn try_from(text: String) -> Result<Self, Refusal> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

fn parse_token(text: &str, what: &str) -> Result<String, Refusal> {
    let token = text.trim().to_ascii_lowercase().replace([' ', '_'], "-");
    if (1..=64).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Ok(token);
    }
    Err(Refusal::new(Code::Invalid, format!("{text:.80?} is not {what}."), "Use up to 64 letters, digits and dashes."))
}

/// Lower-case letters, digits and single dashes from any text, at most `max` long.
pub fn slug(text: &str, max: usize) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug.truncate(max);
    slug.trim_end_matches('-').to_owned()
}

token!(
    /// A folder that Muster works in, such as `my-app-1`.
    WorkspaceId,
    "a workspace id"
);
token!(
    /// One conversation with a harness: its role and a number that is never reused, such as `coder-12`.
    AgentId,
    "an agent id"
);
token!(
    /// What an agent is for. It selects the skill and the harness.
    Role,
    "a role"
);
token!(
    /// An agent CLI, such as `claude-code`.
    Harness,
    "a harness"
);
token!(
    /// A paired browser: its name and a number that is never reused, such as `iphone-2`.
    DeviceId,
    "a device"
);

token!(
    /// Another machine that lends its cores, by the name that the user gave it.
    MachineId,
    "a machine's name"
);

impl WorkspaceId {
    /// Stands in a subject for a request that is about no workspace in particular.
    pub fn all() -> Self {
        Self("all".into())
    }

    pub fn new(folder_name: &str, number: usize) -> Self {
        Self(slug(&format!("{} {number}", slug(folder_name, 40)), 64))
    }
}

impl AgentId {
    pub fn new(role: &Role, number: u64) -> Self {
        Self(format!("{role:.40}-{number}"))
    }
}

impl Role {
    pub const COORDINATOR: &str = "coordinator";
    pub const CODER: &str = "coder";
    pub const REVIEWER: &str = "reviewer";
    pub const GIT_CODER: &str = "git-coder";
    pub const SCOUT: &str = "scout";

    pub fn coordinator() -> Self {
        Self(Self::COORDINATOR.into())
    }

    pub fn coder() -> Self {
        Self(Self::CODER.into())
    }

    pub fn reviewer() -> Self {
        Self(Self::REVIEWER.into())
    }

    pub fn git_coder() -> Self {
        Self(Self::GIT_CODER.into())
    }

    pub fn scout() -> Self {
        Self(Self::SCOUT.into())
    }

    pub fn built_in() -> [Self; 5] {
        [Self::coordinator(), Self::coder(), Self::reviewer(), Self::git_coder(), Self::scout()]
    }

    pub fn is_coordinator(&self) -> bool {
        self.0 == Self::COORDINATOR
    }
}

impl Harness {
    pub const CLAUDE_CODE: &str = "claude-code";
    pub const CODEX: &str = "codex";
    pub const GEMINI: &str = "gemini";
    pub const OPENCODE: &str = "opencode";
    pub const ANTIGRAVITY: &str = "antigravity";

    pub fn claude_code() -> Self {
        Self(Self::CLAUDE_CODE.into())
    }
}

/// Defines the id of a git object, so that a tree cannot be passed for a commit.
macro_rules! object_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(id: impl fmt::Display) -> Self {
                Self(id.to_string())
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

object_id!(
    /// The content of all of a project's files.
    TreeId
);
object_id!(CommitId);

/// `T-7`. Read as people type it: `t-7`, `T7`, `#7`, `7`, or a JSON number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "TypedKey")]
pub struct TaskKey(pub u64);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a task key such as T-1")]
enum TypedKey {
    // First, as it is the usual one, and each variant that is tried in vain words an error.
    Text(String),
    Number(u64),
}

impl TaskKey {
    /// `t-7`, as in branch names, folders and subjects.
    pub fn lower(self) -> String {
        format!("t-{}", self.0)
    }
}

impl FromStr for TaskKey {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let number = text.trim().trim_start_matches(['t', 'T', '#']).trim_start_matches(['-', ' ']);
        number.parse().map(Self).map_err(|_| {
            Refusal::new(Code::Invalid, format!("{text:.80?} is not a task key."), "Keys look like T-1, T-2, …")
        })
    }
}

impl TryFrom<TypedKey> for TaskKey {
    type Error = Refusal;

    fn try_from(key: TypedKey) -> Result<Self, Refusal> {
        match key {
            TypedKey::Number(number) => Ok(Self(number)),
            TypedKey::Text(text) => text.parse(),
        }
    }
}

impl From<TaskKey> for String {
    fn from(key: TaskKey) -> Self {
        key.to_string()
    }
}

impl fmt::Display for TaskKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("T-{}", self.0))
    }
}

/// Who sent a request. The broker lets a login publish only under its own name, so the subject proves this.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Who {
    User,
    /// The hub's own actors.
    Hub,
    /// Anything else that Muster started: tests, set-up commands, git hooks, orphans. It may only read.
    #[default]
    Reader,
    Agent(AgentId),
    Runner(AgentId),
    /// The user in a paired browser, with fewer rights.
    Device(DeviceId),
    /// The executor of a joined machine.
    Machine(MachineId),
}

impl Who {
    pub fn is_person(&self) -> bool {
        matches!(self, Self::User | Self::Device(_))
    }
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.pad("user"),
            Self::Hub => f.pad("hub"),
            Self::Reader => f.pad("reader"),
            Self::Agent(id) => id.fmt(f),
            // No agent id holds an underscore.
            Self::Runner(id) => f.pad(&format!("runner_{id}")),
            Self::Device(id) => f.pad(&format!("device_{id}")),
            Self::Machine(id) => f.pad(&format!("machine_{id}")),
        }
    }
}

impl FromStr for Who {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        Ok(match (text, text.split_once('_')) {
            ("user", _) => Self::User,
            ("hub", _) => Self::Hub,
            ("reader", _) => Self::Reader,
            (_, Some(("runner", agent))) => Self::Runner(agent.parse()?),
            (_, Some(("device", device))) => Self::Device(device.parse()?),
            (_, Some(("machine", machine))) => Self::Machine(machine.parse()?),
            (agent, _) => Self::Agent(agent.parse()?),
        })
    }
}

impl TryFrom<String> for Who {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        text.parse()
    }
}

impl From<Who> for String {
    fn from(who: Who) -> Self {
        who.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_as_people_type_them() {
        for typed in ["T-3", "t-3", "3", " t3 ", "#3", "T 3"] {
            assert_eq!(typed.parse(), Ok(TaskKey(3)), "{typed}");
        }
        assert_eq!(serde_json::from_str::<TaskKey>("3").unwrap(), TaskKey(3));
        for wrong in ["", "T-", "X-3", "T-3.*"] {
            assert!(wrong.parse::<TaskKey>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn no_name_can_widen_a_subject_or_leave_a_folder() {
        for wrong in ["", "a.b", "*", ">", "../x", "é"] {
            assert!(wrong.parse::<AgentId>().is_err(), "{wrong}");
        }
        assert_eq!(WorkspaceId::new("My App.v2", 3).as_str(), "my-app-v2-3");
        assert_eq!(WorkspaceId::new("日本", 3).as_str(), "3");
    }

    #[test]
    fn a_sender_survives_its_subject_token() {
        let id = AgentId::new(&Role::git_coder(), 4);
        for who in [
            Who::User,
            Who::Hub,
            Who::Reader,
            Who::Agent(id.clone()),
            Who::Runner(id),
            Who::Device("phone-1".parse().unwrap()),
        ] {
            assert_eq!(who.to_string().parse(), Ok(who));
        }
    }
}
