//! How an actor follows the board: event by event, and by reading the state again whenever it may have missed one.

use std::collections::HashMap;
use std::sync::Arc;

use muster_protocol::messages::Event;
use muster_protocol::{Refusal, WorkspaceId};
use tokio::sync::{mpsc, watch};

use crate::Bus;

pub struct Listener {
    events: mpsc::Receiver<Arc<Event>>,
    connection: watch::Receiver<bool>,
    last_seq: HashMap<WorkspaceId, u64>,
    is_behind: bool,
}

pub enum Heard {
    Event(Arc<Event>),
    /// At the start, after a reconnect, and after the event that showed a gap.
    Behind,
}

impl Listener {
    pub async fn start(bus: &Bus) -> Result<Self, Refusal> {
        Ok(Self {
            events: bus.shared_events().await?,
            connection: bus.connection(),
            last_seq: HashMap::new(),
            is_behind: true,
        })
    }

    /// `None` once the bus is closed.
    pub async fn next(&mut self) -> Option<Heard> {
        while !std::mem::take(&mut self.is_behind) {
            tokio::select! {
                event = self.events.recv() => {
                    let event = event?;
                    let last = self.last_seq.insert(event.workspace.clone(), event.seq);
                    self.is_behind = last.is_some_and(|last| last + 1 != event.seq);
                    return Some(Heard::Event(event));
                }
                changed = self.connection.changed() => {
                    changed.ok()?;
                    self.is_behind = *self.connection.borrow();
                }
            }
        }
        Some(Heard::Behind)
    }
}
