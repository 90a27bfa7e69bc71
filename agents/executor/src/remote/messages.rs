//! The requests of the topic `work`, which only a joined machine sends.

use std::path::PathBuf;
use std::time::Duration;

use muster_config::{LaunchSettings, WorkSettings};
use muster_protocol::messages::{Ack, ChatEntry, RunnerIntent, Task};
use muster_protocol::{AgentId, CommitId, TaskKey, TreeId, request};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::project::trials::{OpenTrial, TrialResult};

/// Each piece of a file is acknowledged before the next is sent.
pub const CHUNK_BYTES: usize = 512 * 1024;
/// For a request that has git pack or unpack a whole repository, or that carries a piece over a slow line.
pub const LONG_WAIT: Duration = Duration::from_secs(900);

pub const BUNDLE: &str = "bundle";
/// The folders of a parcel's other files.
pub const RUN_FILES: &str = "run";
pub const INCLUDED_FILES: &str = "included";

request!(Ask "work" "list": ListWork => Assignments);
#[derive(Serialize, Deserialize)]
pub struct ListWork {}

#[derive(Serialize, Deserialize)]
pub struct Assignments {
    pub runners: Vec<RunnerIntent>,
    pub trials: Vec<OpenTrial>,
}

request!(Ask "work" "pack": Pack => Box<Parcel>);
#[derive(Serialize, Deserialize)]
pub struct Pack {
    pub work: Assignment,
    /// The commits whose history the machine has.
    pub known: Vec<CommitId>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Assignment {
    Launch(AgentId),
    Trial(String),
}

/// All that a machine needs for one assignment. It then reads the files.
#[derive(Serialize, Deserialize)]
pub struct Parcel {
    pub id: String,
    pub files: Vec<ParcelFile>,
    /// `None` for a finished worker, which only answers.
    pub snapshot: Option<Snapshot>,
    /// A stand-in with the key 0 for work on the base.
    pub task: Task,
    pub settings: WorkSettings,
    pub launch: Option<LaunchSettings>,
    pub has_included_files: bool,
    pub hub_data: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ParcelFile {
    pub name: PathBuf,
    pub bytes: u64,
    pub is_executable: bool,
}

/// A worktree as it is at home.
#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    /// Its tree is the worktree's content.
    pub commit: CommitId,
    pub head: CommitId,
    pub merging: Option<CommitId>,
    pub base: String,
    pub base_commit: CommitId,
    /// The repository's `shallow` file, if it has one.
    pub shallow: Option<String>,
    /// What the user has git ignore, outside the project's own files.
    pub excludes: String,
}

request!(Ask "work" "read": ReadParcel => ByteBuf);
#[derive(Serialize, Deserialize)]
pub struct ReadParcel {
    pub parcel: String,
    pub file: usize,
    pub offset: u64,
}

request!(Cmd "work" "write": WriteBundle => Ack);
#[derive(Serialize, Deserialize)]
pub struct WriteBundle {
    pub agent: AgentId,
    pub offset: u64,
    pub bytes: ByteBuf,
}

request!(Cmd "work" "hand_in": HandIn => Ack);
/// The bundle that was just written holds the agent's worktree as it is now.
#[derive(Serialize, Deserialize)]
pub struct HandIn {
    pub agent: AgentId,
    pub launch: u32,
    pub commit: CommitId,
    pub head: CommitId,
    /// The last content on which both machines agreed.
    pub from: TreeId,
}

request!(Cmd "work" "chat": RelayChat => Ack);
#[derive(Serialize, Deserialize)]
pub struct RelayChat {
    pub agent: AgentId,
    /// Where the first entry starts in the machine's own chat file, and where the last one ends.
    pub span: [u64; 2],
    pub entries: Vec<ChatEntry>,
}

impl RelayChat {
    pub const MAX_ENTRIES: usize = 64;
}

request!(Cmd "work" "tested": FinishTrial => Ack);
#[derive(Serialize, Deserialize)]
pub struct FinishTrial {
    pub id: String,
    pub result: TrialResult,
}

request!(Ask "work" "cold": ListCold => Vec<TaskKey>);
/// Which of these tasks no longer need their worktree on the machine.
#[derive(Serialize, Deserialize)]
pub struct ListCold {
    pub tasks: Vec<TaskKey>,
}
