//! The board actor: the one owner of state and journal.
//!
//! It takes requests in batches. Each command is decided and applied in turn; then the batch is synced once, and only
//! then does anything leave: messages, events, orders and answers.

mod answered;
mod asks;
mod batch;
mod chat_messages;
mod moves;
mod place;
mod workspaces;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt};
use jiff::{Timestamp, Zoned};
use muster_broker::Runners;
use muster_bus::{Bus, Incoming};
use muster_config::Settings;
use muster_pages::{Damaged, HasPages, Pages};
use muster_protocol::messages::{Orders, Process};
use muster_protocol::paths::WorkspaceDir;
use muster_protocol::{AgentId, Kind, Refusal, WorkspaceId};
use muster_rules::state::{Event, State};
use muster_rules::{self as rules, Context};
use muster_store::{DataDirLock, Store, StoreError};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use self::answered::{Answer, Answered};
use self::batch::Batch;
use crate::host::Host;

const TOPICS: &[&str] =
    &["task", "agent", "workspace", "team", "run", "inbox", "usage", "job", "runner", "pipeline", "setup", "limit"];
const MAX_BATCH: usize = 256;
/// After a change that could not be saved, the rules are run again this much later.
const RETRY_AFTER: Duration = Duration::from_secs(20);
/// After this long without a request, the memory that the last ones used goes back to the system.
const QUIET: Duration = Duration::from_secs(1);
/// A quiet hub that holds more than these takes a snapshot, to be rid of them.
const MAX_UNSAVED_PAGES: usize = 32;
/// Timers stand still while a laptop sleeps, so the clock is read at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(900);

/// One command with all that followed from it: the unit that is wholly on disk or not at all.
#[derive(Debug, Serialize, Deserialize)]
struct Record {
    at: Timestamp,
    workspace: WorkspaceId,
    events: Vec<Event>,
    answer: Option<Answer>,
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    state: State,
    answered: Answered,
}

impl HasPages for Saved {
    fn maps(&mut self) -> Vec<&mut dyn Pages> {
        self.state.maps()
    }
}

impl Saved {
    fn runners(&self) -> impl Iterator<Item = (Process, AgentId)> {
        let teams = self.state.teams.values();
        let agents = teams.flat_map(|team| team.live_agents.iter().map(|id| &team.agents[id]));
        agents.filter_map(|record| Some((record.runtime.runner.as_ref()?.process?, record.agent.id.clone())))
    }

    fn replay(&mut self, record: Record) {
        record.events.into_iter().for_each(|event| self.state.apply(&record.workspace, event));
        if let Some(answer) = record.answer {
            self.answered.remember(record.at, answer);
        }
    }
}

/// The state that the whole journal in `data` leads to, and the number of its records.
pub fn replay(data: &Path) -> Result<(State, u64), StoreError> {
    Store::check(data, Saved::replay).map(|(saved, records)| (saved.state, records))
}

/// The store, before it serves anyone.
pub struct Opened {
    store: Store<Record, Saved>,
    saved: Saved,
}

impl Opened {
    pub fn open(data: DataDirLock) -> Result<Self, StoreError> {
        let (mut store, mut saved) = Store::open(data, Saved::replay, muster_platform::process::THIS_PROGRAM.into())?;
        // `runners` reads these pages before anyone could start the hub again.
        if Damaged::catch(|| saved.runners().count()).is_none() {
            saved = store.rebuild()?;
        }
        Ok(Self { store, saved })
    }

    /// The runners that an earlier hub started.
    pub fn runners(&self) -> impl Iterator<Item = (Process, AgentId)> {
        self.saved.runners()
    }

    /// Subscribes, and gives the actor to run. It ends on `stop`, or when the journal can no longer be trusted.
    pub async fn serve(
        self,
        bus: Bus,
        host: Arc<Host>,
        runners: Runners,
        stop: CancellationToken,
    ) -> Result<impl Future<Output = Result<(), StoreError>>, Refusal> {
        let requests = bus.serve(TOPICS).await?;
        let Self { store, saved } = self;
        let board = Board {
            store,
            saved,
            bus,
            host,
            runners,
            unsaved: None,
            has_snapshot_failed: false,
            settings: HashMap::new(),
            orders: HashMap::new(),
            alarms: BTreeMap::new(),
        };
        Ok(board.run(requests, stop))
    }
}

struct Board {
    store: Store<Record, Saved>,
    saved: Saved,
    bus: Bus,
    host: Arc<Host>,
    /// Tells the broker which agent a process belongs to.
    runners: Runners,
    /// Why the last change could not be saved.
    unsaved: Option<String>,
    /// The next one then waits until it is due.
    has_snapshot_failed: bool,
    /// What each workspace was last decided under, to notice a change.
    settings: HashMap<WorkspaceId, Arc<Settings>>,
    /// What each runner was last told.
    orders: HashMap<AgentId, Orders>,
    /// When time alone next changes something in each workspace.
    alarms: BTreeMap<WorkspaceId, Timestamp>,
}

impl Board {
    async fn run(
        mut self,
        mut requests: impl Stream<Item = Incoming> + Unpin,
        stop: CancellationToken,
    ) -> Result<(), StoreError> {
        let mut settings_changed = self.host.changes();
        self.mend_chats();
        self.saved.state.teams.values().for_each(|team| place::note_place(&team.info.path));
        self.tick().await?;
        let mut has_rested = false;
        loop {
            tokio::select! {
                () = tokio::time::sleep(QUIET), if !has_rested => {
                    if self.saved.forget_saved_pages() > MAX_UNSAVED_PAGES && !self.has_snapshot_failed {
                        self.snapshot();
                        self.saved.forget_saved_pages();
                    }
                    self.saved.answered.compact();
                    muster_platform::memory::give_back();
                    has_rested = true;
                }
                Some(first) = requests.next() => {
                    let waiting = std::iter::from_fn(|| requests.next().now_or_never().flatten());
                    let batch = std::iter::once(first).chain(waiting).take(MAX_BATCH).collect();
                    self.answer(batch).await?;
                    has_rested = false;
                }
                Ok(()) = settings_changed.changed() => self.tick().await?,
                () = sleep_or_rest(self.time_to_alarm()) => self.tick().await?,
                () = stop.cancelled() => break,
            }
            if self.store.snapshot_due() {
                self.snapshot();
            }
        }
        // The runners go on without the hub, so they must know of a cap that was lowered a moment ago.
        self.tick().await?;
        self.snapshot();
        Ok(())
    }

    async fn answer(&mut self, requests: Vec<Incoming>) -> Result<(), StoreError> {
        let (commands, asks): (Vec<_>, Vec<_>) = requests.into_iter().partition(|request| request.kind == Kind::Cmd);
        let mut batch = Batch::default();
        asks.iter().for_each(|ask| self.follow_moves(&mut batch, ask));
        for command in commands {
            self.take_command(&mut batch, command);
        }
        self.commit(batch).await?;
        // Read only now, so that no answer shows what is not on disk.
        for ask in asks {
            self.read(&ask).reply().await;
        }
        Ok(())
    }

    async fn tick(&mut self) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        loop {
            for workspace in self.saved.state.teams.keys().cloned().collect::<Vec<_>>() {
                self.bring_up_to_date(&mut batch, &workspace);
            }
            if !std::mem::take(&mut batch.has_freed_slot) {
                break;
            }
        }
        self.commit(batch).await
    }

    fn time_to_alarm(&self) -> Option<Duration> {
        let left = self.alarms.values().min()?.duration_since(Timestamp::now());

        Some(Duration::try_from(left).unwrap_or_default().min(LONGEST_SLEEP))
    }

    fn snapshot(&mut self) {
        self.saved.answered.forget_old(Timestamp::now());
        let saved = tokio::task::block_in_place(|| self.store.snapshot(&mut self.saved));
        self.has_snapshot_failed = saved.is_err();
        if let Err(error) = saved {
            tracing::warn!("No snapshot was saved, which only slows the next start: {error}");
        }
    }
}

async fn sleep_or_rest(time: Option<Duration>) {
    match time {
        Some(time) => tokio::time::sleep(time).await,
        None => std::future::pending().await,
    }
}

fn with_context<T>(root: &Path, store: WorkspaceDir, settings: &Settings, use_it: impl FnOnce(&Context) -> T) -> T {
    let folder = std::cell::LazyCell::new(|| workspaces::kind_of_folder(root));
    use_it(&rules::Context { now: Zoned::now(), settings, store, folder: &|| *folder })
}
