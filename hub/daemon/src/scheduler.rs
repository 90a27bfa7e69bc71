//! The usage-limit scheduler. It hears of each limit from the board, and tells the board when that is over.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use jiff::Timestamp;
use muster_bus::Bus;
use muster_bus::listener::{Heard, Listener};
use muster_protocol::messages::{Fact, LiftLimit, Limit, ListSchedule, ListWorkspaces, Resumption, Workspace};
use muster_protocol::{Refusal, WorkspaceId};

use crate::host::Host;

/// Timers stand still while a laptop sleeps, so the clock is read at least this often while a limit lasts.
const LONGEST_SLEEP: Duration = Duration::from_secs(20);

struct Scheduler {
    bus: Bus,
    host: Arc<Host>,
    /// A limit holds in every workspace, so any one can be told of its end.
    workspace: WorkspaceId,
    limits: Vec<Limit>,
}

pub async fn start(bus: Bus, host: Arc<Host>) -> Result<(), Refusal> {
    let (mut listener, mut requests) = (Listener::start(&bus).await?, bus.serve(&["schedule"]).await?);
    let mut settings_changed = host.changes();
    let mut scheduler = Scheduler { bus, host, workspace: WorkspaceId::all(), limits: Vec::new() };
    tokio::spawn(async move {
        loop {
            let alarm = OptionFuture::from(scheduler.time_to_next().map(tokio::time::sleep));
            tokio::select! {
                Some(heard) = listener.next() => scheduler.hear(heard).await,
                Some(request) = requests.next() => {
                    request.route().on(|ListSchedule {}| Ok(scheduler.schedule())).reply().await;
                }
                Some(()) = alarm => scheduler.lift_what_is_over().await,
                Ok(()) = settings_changed.changed() => {}
                else => break,
            }
        }
    });
    Ok(())
}

impl Scheduler {
    async fn hear(&mut self, heard: Heard) {
        let workspace = match heard {
            Heard::Event(event) => match &event.fact {
                Fact::Workspace(workspace) => Some(Workspace::clone(workspace)),
                _ => None,
            },
            Heard::Behind => self.bus.insist(&WorkspaceId::all(), &ListWorkspaces {}).await.unwrap_or_default().pop(),
        };
        if let Some(Workspace { id, limits, .. }) = workspace {
            (self.workspace, self.limits) = (id, limits);
        }
    }

    fn schedule(&self) -> Vec<Resumption> {
        let resumption = |limit: &Limit| {
            let grace = self.host.user_layers().timeouts().limit_grace;
            Resumption { at: limit.resets_at.checked_add(grace).unwrap_or(Timestamp::MAX), limit: limit.clone() }
        };
        let mut schedule: Vec<_> = self.limits.iter().map(resumption).collect();
        schedule.sort_by_key(|resumption| resumption.at);
        schedule
    }

    fn time_to_next(&self) -> Option<Duration> {
        let left = self.schedule().first()?.at.duration_since(Timestamp::now());
        Some(Duration::try_from(left).unwrap_or_default().min(LONGEST_SLEEP))
    }

    async fn lift_what_is_over(&mut self) {
        for Resumption { limit, .. } in self.schedule().into_iter().filter(|it| it.at <= Timestamp::now()) {
            self.limits.retain(|other| *other != limit);
            let lift = LiftLimit { harness: limit.harness, resets_at: limit.resets_at };
            if let Err(refusal) = self.bus.insist(&self.workspace, &lift).await {
                tracing::error!("The limit on {} was not lifted: {refusal}", lift.harness);
            }
        }
    }
}
