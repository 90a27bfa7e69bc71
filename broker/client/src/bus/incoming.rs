//! The serving side: requests as an actor receives them, and their answers.

use std::sync::Arc;

use async_nats::{Message, Subject};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use governor::clock::MonotonicClock;
use jiff::Timestamp;
use muster_protocol::{Code, Kind, Refusal, Request, Who, WorkspaceId, subject};
use serde::de::DeserializeOwned;

use super::throttle::Throttle;
use super::{Bus, DEFAULT_WAIT};
use crate::wire::{self, Answer, Encoding};

const MAX_ID_BYTES: usize = 128;

#[derive(Debug)]
pub struct Incoming {
    pub kind: Kind,
    /// Proved by the subject.
    pub who: Who,
    pub workspace: WorkspaceId,
    pub topic: String,
    pub verb: String,
    /// The sender's id for a command, the same on each repeat.
    pub id: Option<String>,
    body: Bytes,
    sender: ReturnAddress,
}

#[derive(Clone, Debug)]
struct ReturnAddress {
    bus: Bus,
    inbox: Option<Subject>,
    encoding: Encoding,
}

impl Bus {
    /// The commands and questions on these topics. Malformed, expired and too frequent ones are answered here.
    pub async fn serve(&self, topics: &[&str]) -> Result<impl Stream<Item = Incoming> + Unpin + Send + use<>, Refusal> {
        let mut subscribers = Vec::new();
        for topic in topics {
            subscribers.push(self.subscriber(format!("muster.*.*.*.{topic}.>")).await?);
        }
        self.round_trip(DEFAULT_WAIT).await?;
        let (bus, throttle) = (self.clone(), Arc::new(Throttle::new(MonotonicClock)));
        let requests = stream::select_all(subscribers);
        Ok(requests.filter_map(move |message| admit(bus.clone(), throttle.clone(), message)).boxed())
    }
}

async fn admit(bus: Bus, throttle: Arc<Throttle<MonotonicClock>>, message: Message) -> Option<Incoming> {
    let mut tokens = message.subject.split('.').skip(1);
    let kind = tokens.next().and_then(|token| [Kind::Cmd, Kind::Ask].into_iter().find(|kind| kind.token() == token))?;
    let who: Who = tokens.next()?.parse().ok()?;
    // The broker does not check reply subjects, so a sender could have the hub publish anywhere in its stead.
    if message.reply.as_ref().is_some_and(|inbox| !is_own_inbox(&who, inbox)) {
        tracing::warn!("Dropped {}: its reply subject is not under {}.", message.subject, subject::inbox(&who));
        return None;
    }
    let sender = ReturnAddress { bus, inbox: message.reply.clone(), encoding: Encoding::of(&message) };
    match throttle.admit(&who).and_then(|()| Incoming::read(kind, who, &message, sender.clone())) {
        Ok(incoming) => Some(incoming),
        Err(refusal) => {
            sender.send(sender.encoding.refusal(refusal)).await;
            None
        }
    }
}

fn is_own_inbox(who: &Who, reply: &str) -> bool {
    let under = |prefix: &str| reply.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('.'));
    // A subject that the server finds too long would cost the hub its connection.
    reply.len() <= 256 && (under(&subject::inbox(who)) || (*who == Who::User && under(subject::STOCK_INBOX)))
}

impl Incoming {
    fn read(kind: Kind, who: Who, message: &Message, sender: ReturnAddress) -> Result<Self, Refusal> {
        let invalid = |message: String, hint| Refusal::new(Code::Invalid, message, hint);
        let [_, _, _, workspace, topic, verb] = message.subject.split('.').collect::<Vec<_>>()[..] else {
            let hint = "Use muster.<cmd|ask>.<who>.<workspace>.<topic>.<verb>.";
            return Err(invalid(format!("{:.200} is not the subject of a request.", message.subject.as_str()), hint));
        };
        let id = wire::header(message, wire::ID_HEADER).filter(|id| !id.is_empty());
        if id.is_some_and(|id| id.len() > MAX_ID_BYTES) {
            return Err(invalid(format!("{} is longer than {MAX_ID_BYTES} bytes.", wire::ID_HEADER), "Use a UUID."));
        }
        if let Some(deadline) = wire::header(message, wire::DEADLINE_HEADER) {
            let deadline: i64 = deadline.parse().map_err(|_| {
                invalid(format!("{} is not a number.", wire::DEADLINE_HEADER), "Give milliseconds since 1970.")
            })?;
            if Timestamp::now().as_millisecond() > deadline {
                return Err(Refusal::new(Code::Expired, "The command arrived after its deadline.", "Send it again."));
            }
        }
        let (workspace, body) = (workspace.parse()?, message.payload.clone());
        Ok(Self { kind, who, workspace, topic: topic.into(), verb: verb.into(), id: id.map(Into::into), body, sender })
    }

    pub fn is<R: Request>(&self) -> bool {
        self.kind == R::KIND && self.topic == R::TOPIC && self.verb == R::VERB
    }

    pub fn decode<R: DeserializeOwned>(&self) -> Result<R, Refusal> {
        self.sender.encoding.decode(&self.body).map_err(|why| {
            let message = format!("The {}.{} request is malformed: {why:.300}.", self.topic, self.verb);
            Refusal::new(Code::Invalid, message, "Send a JSON object with the request's fields; see docs/bus.md.")
        })
    }

    pub fn encoding(&self) -> Encoding {
        self.sender.encoding
    }

    pub async fn reply(&self, answer: Answer) {
        self.sender.send(answer).await;
    }

    /// The answer to a request that the actor does not know.
    pub fn unknown(&self) -> Refusal {
        let message = format!("The hub knows no {} called {}.{:.80}.", self.kind.token(), self.topic, self.verb);
        Refusal::new(Code::NotFound, message, "docs/bus.md lists the requests. After an upgrade, restart the hub.")
    }
}

impl muster_protocol::request::Received for Incoming {
    fn read<R: Request>(&self) -> Option<Result<R, Refusal>> {
        self.is::<R>().then(|| self.decode())
    }

    fn refuse_as_unknown(&self) -> Refusal {
        self.unknown()
    }
}

impl ReturnAddress {
    async fn send(&self, answer: Answer) {
        let (headers, body) = answer.into_parts(self.encoding);
        let Some(inbox) = self.inbox.clone() else { return };
        if let Err(refusal) = self.bus.send(inbox, headers, body).await {
            // The sender lost its connection too, and asks again.
            tracing::debug!("An answer was not sent: {refusal}");
        }
    }
}
