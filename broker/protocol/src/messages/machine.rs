//! Other machines that run agents and tests: the requests of the topic `machine`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Ack;
use crate::{AgentId, Harness, MachineId, TaskKey, WorkspaceId, request};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub name: MachineId,
    pub state: MachineState,
    #[serde(flatten)]
    pub offer: Offer,
    /// The tasks that hold its slots.
    pub tasks: Vec<PlacedTask>,
    /// The workspaces whose code it may get.
    pub workspaces: BTreeSet<WorkspaceId>,
    /// Those of them whose `.worktreeinclude` files it may get too.
    pub included_files: BTreeSet<WorkspaceId>,
    pub seen_at: Option<Timestamp>,
    /// Why it gets no work, with the next step.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MachineState {
    /// Its token has yet to be used.
    Invited,
    Online,
    /// It does not answer. Its work stays its own until `[machines] give_up_secs` have passed.
    CutOff,
    Offline,
}

impl MachineState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Invited => "invited",
            Self::Online => "online",
            Self::CutOff => "cut off",
            Self::Offline => "offline",
        }
    }
}

/// What a machine says of itself. Every field is optional, so that another release can be refused by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    pub version: String,
    /// How many tasks it takes at once.
    pub slots: u32,
    pub harnesses: BTreeSet<Harness>,
    pub cores: u32,
    /// The system's load average over a minute.
    pub load: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlacedTask {
    pub workspace: WorkspaceId,
    pub key: TaskKey,
    pub title: String,
}

request!(Ask "machine" "list": ListMachines => Vec<Machine>);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListMachines {}

request!(Cmd "machine" "invite": InviteMachine => Invitation);
/// The machine may get the code of the workspace that this is sent to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InviteMachine {
    pub name: MachineId,
    #[serde(default)]
    pub included_files: bool,
}

/// A token that works once.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Invitation {
    pub token: String,
    pub expires_at: Timestamp,
}

request!(Cmd "machine" "allow": AllowMachine => Machine);
/// Sets what the machine may get of the workspace that this is sent to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AllowMachine {
    pub name: MachineId,
    pub code: bool,
    #[serde(default)]
    pub included_files: bool,
}

request!(Cmd "machine" "remove": RemoveMachine => Machine);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoveMachine {
    pub name: MachineId,
}

request!(Cmd "machine" "join": JoinHub => Ack);
/// Sent under the token's password, which it replaces with one that only the machine knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JoinHub {
    pub password_hash: String,
    pub offer: Offer,
}

request!(Cmd "machine" "heartbeat": Heartbeat => NextHeartbeat);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeat {
    pub offer: Offer,
    /// It has stopped, so its tasks need not wait for it.
    pub is_last: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextHeartbeat {
    pub in_millis: u64,
}

request!(Ask "machine" "login": GetAgentLogin => AgentLogin);
/// For an agent that runs on the machine that asks, or for its runner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetAgentLogin {
    pub agent: AgentId,
    pub is_runner: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentLogin {
    pub password: String,
}

request!(Ask "job" "placed": ListPlaced => Vec<(MachineId, PlacedTask)>);
/// The tasks of all workspaces that hold a slot on another machine. Only the hub may ask.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListPlaced {}

request!(Ask "work" "image": GetImage => Image);
/// From a runner on another machine, for an image in a message to its agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetImage {
    pub path: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub base64: String,
}
