//! A subject's messages as a stream of values.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use async_nats::{Message, Subscriber};
use futures_util::{Stream, StreamExt};

use super::Bus;

pub(super) type Reader<T> = fn(&Message) -> Result<T, String>;

/// Messages are lost while the connection is down, and when 65,536 lie unread.
pub struct Subscription<T> {
    subscriber: Subscriber,
    read: Reader<T>,
    _connection: Bus,
}

impl<T> Subscription<T> {
    pub(super) fn new(connection: Bus, subscriber: Subscriber, read: Reader<T>) -> Self {
        Self { subscriber, read, _connection: connection }
    }
}

impl<T> Stream for Subscription<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        while let Some(message) = ready!(self.subscriber.poll_next_unpin(context)) {
            match (self.read)(&message) {
                Ok(value) => return Poll::Ready(Some(value)),
                Err(why) => tracing::warn!("Skipped an unreadable message on {}: {why:.300}", message.subject),
            }
        }
        Poll::Ready(None)
    }
}
