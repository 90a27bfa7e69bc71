//! Ties each request type to its subject and to the type of its answer.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Changes something: `muster.cmd.…`.
    Cmd,
    /// Only reads: `muster.ask.…`.
    Ask,
}

/// A message sent to `muster.<kind>.<who>.<workspace>.<topic>.<verb>`.
pub trait Request: Serialize + DeserializeOwned + Send + Sync {
    const KIND: Kind;
    const TOPIC: &'static str;
    const VERB: &'static str;
    type Reply: Serialize + DeserializeOwned + Send;

    /// The `next` of a reply that is a page.
    fn next_page(_: &Self::Reply) -> Option<u64> {
        None
    }
}

/// Part of a long answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page<T> {
    /// The `from` that gives the next page, if there is one.
    pub next: Option<u64>,
    pub items: Vec<T>,
    /// The number of the workspace's last event when this page was read.
    pub seq: u64,
}

/// A request whose answer comes in pages.
pub trait Paged: Request<Reply = Page<Self::Item>> {
    type Item: DeserializeOwned + Send;

    fn continue_from(&mut self, from: u64);
}

/// A request that has arrived, whose type is yet to be found out.
pub trait Received {
    /// `None` if it is another request than `R`.
    fn read<R: Request>(&self) -> Option<Result<R, crate::Refusal>>;
    /// The answer if it is of no known type.
    fn refuse_as_unknown(&self) -> crate::Refusal;
}

/// `request!(Cmd "task" "create": CreateTask => Task)`, or `… => [Task]` for a paged one with a `from` field.
#[macro_export]
macro_rules! request {
    ($kind:ident $topic:literal $verb:literal: $request:ty => [$item:ty]) => {
        $crate::request!($kind $topic $verb: $request => $crate::Page<$item>,
            fn next_page(page: &Self::Reply) -> Option<u64> {
                page.next
            }
        );

        impl $crate::Paged for $request {
            type Item = $item;

            fn continue_from(&mut self, from: u64) {
                self.from = from;
            }
        }
    };
    ($kind:ident $topic:literal $verb:literal: $request:ty => $reply:ty $(, $more:item)?) => {
        impl $crate::Request for $request {
            const KIND: $crate::Kind = $crate::Kind::$kind;
            const TOPIC: &'static str = $topic;
            const VERB: &'static str = $verb;
            type Reply = $reply;
            $($more)?
        }
    };
}
