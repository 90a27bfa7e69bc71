//! Tells an open page that it should read itself again. The stream carries nothing else.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::{Extension, Query};
use axum::response::sse::{Event, Sse};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use muster_protocol::messages::LiveChat;
use muster_protocol::{AgentId, WorkspaceId, subject};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::visitor::{Refused, Visitor};

/// A burst of events is told once.
const GATHER: Duration = Duration::from_millis(250);
/// A page that hears nothing for twice as long takes its connection for dead.
const PULSE: Duration = Duration::from_secs(15);

/// The chat that the page shows.
#[derive(Deserialize)]
pub struct Wanted {
    workspace: Option<WorkspaceId>,
    agent: Option<AgentId>,
}

pub async fn stream(
    Extension(visitor): Extension<Visitor>,
    Query(wanted): Query<Wanted>,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>, Refused> {
    let mut sources = vec![visitor.bus.subscribe::<IgnoredAny>(subject::events(None)).await?.map(drop).boxed()];
    if let Some((workspace, agent)) = wanted.workspace.zip(wanted.agent) {
        let chat = visitor.bus.subscribe(subject::live_chat(&workspace, &agent)).await?;
        sources.push(chat.filter_map(|it| std::future::ready(matches!(it, LiveChat::Line(_)).then_some(()))).boxed());
    }
    // Events are lost while the broker restarts.
    sources.push(
        stream::unfold(visitor.bus.connection(), |mut up| async { up.changed().await.ok().map(|()| ((), up)) }).boxed(),
    );
    let later = stream::unfold(stream::select_all(sources), |mut news| async {
        let Ok(heard) = tokio::time::timeout(PULSE, news.next()).await else { return Some(("pulse", news)) };
        heard?;
        tokio::time::sleep(GATHER).await;
        while let Some(Some(())) = news.next().now_or_never() {}
        Some(("changed", news))
    });
    let words =
        stream::iter(["changed"]).chain(later).take_until(visitor.paired.session.revoked.clone().cancelled_owned());
    Ok(Sse::new(words.map(|word| Ok(Event::default().data(word)))))
}
