//! The machines that a workspace's work can run on, as the rules are told of them.

use std::collections::BTreeSet;

use muster_protocol::messages::MachineState;
use muster_protocol::{Harness, MachineId, WorkspaceId};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fleet {
    pub machines: Vec<Lender>,
    /// `None` sets no limit.
    pub local_slots: Option<u32>,
    /// The harnesses that only other machines have.
    pub missing_at_home: BTreeSet<Harness>,
    /// Why no other machine could make a true checkout of this project.
    pub why_code_stays: Option<String>,
}

/// A joined machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Lender {
    pub name: MachineId,
    pub state: MachineState,
    pub slots: u32,
    pub harnesses: BTreeSet<Harness>,
    pub workspaces: BTreeSet<WorkspaceId>,
}
