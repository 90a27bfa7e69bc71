//! One subscription to every event for all the actors of a process, so that each event is carried and decoded once.

use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use muster_protocol::messages::Event;
use muster_protocol::{Refusal, subject};
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::TrySendError;

use super::{Bus, DEFAULT_WAIT, Task};
use crate::wire::Encoding;

/// Beyond this a listener loses events, and sees the gap.
const MAX_UNREAD: usize = 65_536;

type Listeners = Arc<Mutex<Vec<mpsc::Sender<Arc<Event>>>>>;

pub(super) struct SharedEvents {
    listeners: Listeners,
    _passing: Task,
}

impl Bus {
    /// The events of all workspaces from now on, for as long as this connection is kept.
    pub async fn shared_events(&self) -> Result<mpsc::Receiver<Arc<Event>>, Refusal> {
        let start = || async {
            let subscriber = self.subscriber(subject::events(None)).await?;
            self.round_trip(DEFAULT_WAIT).await?;
            let listeners = Listeners::default();
            Ok::<_, Refusal>(SharedEvents {
                _passing: Task(tokio::spawn(pass_on(subscriber, listeners.clone()))),
                listeners,
            })
        };
        let shared = self.0.shared.get_or_try_init(start).await?;
        let (listener, events) = mpsc::channel(MAX_UNREAD);
        shared.listeners.lock().expect("no panic under this lock").push(listener);
        Ok(events)
    }
}

async fn pass_on(mut subscriber: async_nats::Subscriber, listeners: Listeners) {
    while let Some(message) = subscriber.next().await {
        match Encoding::of(&message).decode::<Event>(&message.payload).map(Arc::new) {
            Ok(event) => (listeners.lock().expect("no panic under this lock"))
                .retain(|listener| !matches!(listener.try_send(event.clone()), Err(TrySendError::Closed(_)))),
            Err(why) => tracing::warn!("Skipped an unreadable message on {}: {why:.300}", message.subject),
        }
    }
}
