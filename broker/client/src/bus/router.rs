//! Hands a request to the handler of its type, and checks that the answer is of the type that the request names.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use muster_protocol::{Code, Page, Paged, Refusal, Request, Who};
use serde::Serialize;

use super::Incoming;
use crate::wire::Answer;

#[must_use]
pub struct Router<'a> {
    incoming: &'a Incoming,
    /// Why the sender may not use the routes that are added from now on.
    ban: Option<Refusal>,
    answer: Option<BoxFuture<'a, Answer>>,
}

impl Incoming {
    pub fn route(&self) -> Router<'_> {
        Router { incoming: self, ban: None, answer: None }
    }
}

impl<'a> Router<'a> {
    /// The routes after this are for the user, and for a device as far as the broker lets it send them. `action` follows "Only the user may".
    pub fn only_user(self, action: &str) -> Self {
        let ban = || Refusal::new(Code::Forbidden, format!("Only the user may {action}."), "Ask them to do it.");
        Self { ban: (!self.incoming.who.is_person()).then(ban), ..self }
    }

    /// The routes after this are for the senders of which `is_allowed` holds.
    pub fn only_if(self, is_allowed: bool) -> Self {
        Self { ban: (!is_allowed).then(|| self.incoming.unknown()), ..self }
    }

    /// The routes after this are for the hub's own actors.
    pub fn only_hub(self) -> Self {
        let is_hub = self.incoming.who == Who::Hub;
        self.only_if(is_hub)
    }

    pub fn on<R: Request>(self, handle: impl FnOnce(R) -> Result<R::Reply, Refusal>) -> Self {
        let encoding = self.incoming.encoding();
        self.route(|request| ready(answer_of::<R>(encoding, handle(request))))
    }

    pub fn on_async<R: Request, F>(self, handle: impl FnOnce(R) -> F) -> Self
    where
        F: Future<Output = Result<R::Reply, Refusal>> + Send + 'a,
    {
        let encoding = self.incoming.encoding();
        self.route(|request| handle(request).map(move |reply| answer_of::<R>(encoding, reply)).boxed())
    }

    /// For a page whose items are borrowed.
    pub fn on_page<R: Paged, T>(self, handle: impl FnOnce(R) -> Result<Page<T>, Refusal>) -> Self
    where
        T: Serialize + std::borrow::Borrow<R::Item>,
    {
        let encoding = self.incoming.encoding();
        self.route(|request| {
            let page = handle(request);
            let next = page.as_ref().ok().and_then(|page| page.next);
            ready(with_next(encoding.answer(page), next))
        })
    }

    fn route<R: Request>(mut self, handle: impl FnOnce(R) -> BoxFuture<'a, Answer>) -> Self {
        if self.answer.is_none() && self.incoming.is::<R>() {
            let request = self.ban.take().map_or_else(|| self.incoming.decode(), Err);
            self.answer = Some(request.map_or_else(|refusal| ready(self.incoming.encoding().refusal(refusal)), handle));
        }
        self
    }

    pub async fn reply(self) {
        let answer = match self.answer {
            Some(answer) => answer.await,
            None => self.incoming.encoding().refusal(self.incoming.unknown()),
        };
        self.incoming.reply(answer).await;
    }
}

fn answer_of<R: Request>(encoding: crate::wire::Encoding, reply: Result<R::Reply, Refusal>) -> Answer {
    let next = reply.as_ref().ok().and_then(R::next_page);
    with_next(encoding.answer(reply), next)
}

fn with_next(mut answer: Answer, next: Option<u64>) -> Answer {
    answer.next = next;
    answer
}

fn ready<'a>(answer: Answer) -> BoxFuture<'a, Answer> {
    std::future::ready(answer).boxed()
}

/// Runs a handler that blocks.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| {
        Err(Refusal::new(Code::Failed, format!("The hub failed at this: {error}."), "This is a bug. Please report it."))
    })
}
