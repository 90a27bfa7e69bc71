//! Everything that the hub knows, as the journal's events have built it.

mod agent;
mod events;
mod fields;
mod log;
mod phase;
mod pipeline;
mod queue;
mod setup;
mod task;

use jiff::Zoned;
use muster_pages::{HasPages, PagedMap, Pages};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::Date;
use muster_protocol::messages::{Away, Limit, Message, Run, Usage};
use muster_protocol::{AgentId, Harness, Role, TaskKey, WorkspaceId};
use serde::{Deserialize, Serialize};

pub use agent::*;
pub use events::Event;
pub use fields::Fields;
pub use log::Log;
pub use phase::*;
pub use pipeline::*;
pub use queue::QueueIndex;
pub use setup::SetupRecord;
pub use task::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub shared: Shared,
    pub teams: BTreeMap<WorkspaceId, Team>,
}

/// What all workspaces have in common: one bill, and one account for each harness.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shared {
    pub last_agent: u64,
    pub last_message: u64,
    /// By harness, or by `harness/model`. Another machine's have `@machine` after the harness.
    pub limits: BTreeMap<String, Limit>,
    /// Until when the user has allowed paid overage.
    pub overage_until: Option<Timestamp>,
    /// Limits hit since the harness last finished a turn, for the back-off.
    pub limit_strikes: BTreeMap<Harness, u32>,
    pub spending: Spending,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    pub day: Date,
    /// The midnight of the time zone in which the day began. A change of zone does not end the day.
    pub ends_at: Option<Timestamp>,
    pub usage: Usage,
    /// What had been spent when the user last allowed another cap's worth.
    pub allowed: Usage,
}

impl Shared {
    pub fn spending_at(&self, now: &Zoned) -> Spending {
        if self.spending.ends_at.map_or(now.date() <= self.spending.day, |end| now.timestamp() < end) {
            return self.spending.clone();
        }
        let midnight = now.tomorrow().and_then(|tomorrow| tomorrow.start_of_day());
        Spending { day: now.date(), ends_at: midnight.ok().map(|it| it.timestamp()), ..Spending::default() }
    }
}

/// One workspace: its board and its agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Team {
    pub info: TeamInfo,
    pub counters: Counters,
    /// Boxed, since a map that grows at its end stays half empty.
    pub tasks: PagedMap<TaskKey, Box<TaskRecord>>,
    pub agents: PagedMap<AgentId, AgentRecord>,
    pub runs: PagedMap<String, Run>,
    pub logs: PagedMap<TaskKey, Log>,
    pub usage: PagedMap<(Date, Option<TaskKey>, Role, Harness), Usage>,
    /// `Counters::spent` at the end of each minute in which it grew.
    pub spent_by_minute: PagedMap<i64, Usage>,
    /// The user's latest messages, which the Coordinator may cite.
    pub said: VecDeque<Message>,
    /// The number of the last event published.
    pub seq: u64,
    /// The rest are indexes, which spare each command a walk over the whole board.
    pub queue: QueueIndex,
    pub live_tasks: BTreeSet<TaskKey>,
    pub live_agents: BTreeSet<AgentId>,
    pub unarchived_done: PagedMap<(Timestamp, TaskKey), ()>,
    /// Neither archived nor deleted.
    pub tasks_on_board: PagedMap<TaskKey, ()>,
    pub tasks_with_worktree: BTreeSet<TaskKey>,
    pub agents_with_mail: BTreeSet<AgentId>,
    pub unarchived_agents: BTreeSet<AgentId>,
    pub agents_by_run: PagedMap<String, BTreeSet<AgentId>>,
    pub open_runs: BTreeSet<String>,
    /// The last to have finished, whose records a crash may have left unwritten.
    pub recent_runs: VecDeque<String>,
}

impl HasPages for State {
    fn maps(&mut self) -> Vec<&mut dyn Pages> {
        self.teams.values_mut().flat_map(Team::maps).collect()
    }
}

impl Team {
    fn maps(&mut self) -> [&mut dyn Pages; 9] {
        let Self {
            tasks,
            agents,
            runs,
            logs,
            usage,
            spent_by_minute,
            unarchived_done,
            tasks_on_board,
            agents_by_run,
            ..
        } = self;
        [tasks, agents, runs, logs, usage, spent_by_minute, unarchived_done, tasks_on_board, agents_by_run]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TeamInfo {
    pub path: PathBuf,
    pub coordinator: Option<AgentId>,
    pub paused: bool,
    pub away: Option<Away>,
    pub last_leaving: Option<Leaving>,
    pub pinned: bool,
    pub opened_at: Timestamp,
    /// The lines of the project's own configuration that the user has trusted.
    pub trusted: Vec<String>,
    /// The open run that belongs to no task.
    pub open_run: Option<String>,
    pub setup: Box<SetupRecord>,
    pub removed: bool,
    /// How much the Coordinator has set going since the user last wrote to it, by task. See `rounds`.
    pub rounds: BTreeMap<String, u32>,
}

/// When the user went away.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leaving {
    pub at: Timestamp,
    /// `Counters::spent` then, and when the budget was last set or renewed.
    pub spent: Usage,
    pub allowed: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub key: u64,
    pub rank: u64,
    pub run: u64,
    /// The checksum of the `queue::Gates` under which the parked tasks were last looked at.
    pub queue_gates: u32,
    /// All that the workspace has spent, and the minute since the epoch in which that last grew.
    pub spent: Usage,
    pub spent_minute: i64,
}
