//! The executor of a joined machine. It keeps a copy of each project, and runs there what the hub lists for it.

mod chat;
mod launch;
mod mirror;
mod send_home;
mod transfer;
mod trial;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use muster_bus::Bus;
use muster_protocol::messages::{Ack, Process, RunnerIntent};
use muster_protocol::{AgentId, MachineId, Refusal, TaskKey, WorkspaceId, subject};
use tokio_util::sync::CancellationToken;

use self::launch::{Held, Launches, RunnerEvent};
use self::mirror::Mirrors;
pub use self::mirror::OwnSettings;
use self::trial::TrialRuns;
use super::messages::ListWork;
use crate::executor::Executor;
use crate::machine::Machine;

const LIST_EVERY: Duration = Duration::from_secs(5);
const TIDY_EVERY: Duration = Duration::from_secs(30);

pub struct Joined {
    name: MachineId,
    mirrors: Mirrors,
    launches: Launches,
    /// The latest launch of each agent that has been taken up.
    attended: HashMap<AgentId, Attended>,
    trials: TrialRuns,
}

struct Attended {
    launch: u32,
    task: (WorkspaceId, Option<TaskKey>),
    /// Cancelled once the hub no longer wants it, which ends the runner.
    wanted: CancellationToken,
    /// Cancelled once it is to stop. A runner hears of that by itself, but a set-up does not.
    may_start: CancellationToken,
    /// Cancelled once the hub has heard of its end.
    over: CancellationToken,
}

impl Joined {
    /// `on_runner` is told of each runner before it can log in, and with `None` once it has gone.
    pub fn new(
        name: MachineId,
        bus: Bus,
        machine: Arc<Machine>,
        own_settings: OwnSettings,
        on_runner: impl Fn(Process, Option<AgentId>) + Send + Sync + 'static,
    ) -> Self {
        let mirrors = Mirrors::new(Executor::new(bus, machine), own_settings);
        let on_runner: RunnerEvent = Arc::new(on_runner);
        let launches = Launches::new(mirrors.clone(), on_runner);
        let mut joined = Self { name, mirrors, launches, attended: HashMap::new(), trials: TrialRuns::default() };
        // Runners outlive an executor that is killed.
        joined.launches.left_by_earlier_run().into_iter().for_each(|held| joined.attend(held));
        joined
    }

    /// Does the hub's work for as long as it is polled.
    pub async fn work(&mut self) -> Refusal {
        let bus = self.mirrors.executor.bus.clone();
        let mut wakes = loop {
            match bus.subscribe::<Ack>(subject::wake(&self.name)).await {
                Ok(wakes) => break wakes,
                Err(refusal) if refusal.code == muster_protocol::Code::Unavailable => {}
                Err(refusal) => return refusal,
            }
        };
        let (mut connection, mut next_tidying) = (bus.connection(), Instant::now());
        loop {
            if let Ok(work) = bus.request(&WorkspaceId::all(), &ListWork {}).await {
                self.follow(work.runners);
                self.trials.follow(&self.mirrors, work.trials);
            }
            if Instant::now() >= next_tidying {
                next_tidying = Instant::now() + TIDY_EVERY;
                tokio::spawn(self.launches.clone().remove_cold_worktrees());
            }
            tokio::select! {
                Some(_) = wakes.next() => {}
                Ok(()) = connection.changed() => {}
                () = self.trials.has_news() => {}
                () = tokio::time::sleep(LIST_EVERY) => {}
            }
        }
    }

    /// Ends all work. It returns once the hub has what each worker had written, so the caller bounds the wait.
    pub async fn stop(&mut self) {
        self.trials.stop().await;
        self.attended.values().for_each(|attended| attended.wanted.cancel());
        for attended in self.attended.values() {
            attended.over.cancelled().await;
        }
    }

    fn follow(&mut self, intents: Vec<RunnerIntent>) {
        self.attended.retain(|id, attended| {
            match intents.iter().find(|it| (&it.agent.id, it.agent.launch) == (id, attended.launch)) {
                Some(intent) if intent.is_stopped => attended.may_start.cancel(),
                Some(_) => {}
                None if attended.over.is_cancelled() => return false,
                None => attended.wanted.cancel(),
            }
            true
        });
        for intent in intents {
            if self.attended.get(&intent.agent.id).is_none_or(|attended| attended.launch < intent.agent.launch) {
                self.attend(Held::new(intent));
            }
        }
    }

    fn attend(&mut self, held: Held) {
        let agent = &held.intent.agent;
        let task = (agent.workspace.clone(), agent.task);
        // A worker that the hub has given up may still be writing in the task's worktree.
        let is_before =
            |(id, it): &(&AgentId, &Attended)| **id == agent.id || (it.task == task && it.wanted.is_cancelled());
        let earlier: Vec<_> = self.attended.iter().filter(is_before).map(|(_, it)| it.over.clone()).collect();
        let (wanted, over) = (CancellationToken::new(), CancellationToken::new());
        let (may_start, ends) = (wanted.child_token(), over.clone().drop_guard());
        if held.intent.is_stopped {
            may_start.cancel();
        }
        let attended =
            Attended { launch: agent.launch, task, wanted: wanted.clone(), may_start: may_start.clone(), over };
        self.attended.insert(agent.id.clone(), attended);
        let launches = self.launches.clone();
        tokio::spawn(async move {
            for over in earlier {
                over.cancelled().await;
            }
            launches.attend(held, may_start, wanted).await;
            drop(ends);
        });
    }
}
