//! A task's log, which is kept for good and seldom read, as MessagePack.

use muster_protocol::messages::Activity;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Log(ByteBuf);

impl Log {
    pub fn push(&mut self, activity: Activity) {
        rmp_serde::encode::write_named(&mut *self.0, &activity).expect("a line of the log is plain data");
    }

    pub fn iter(&self) -> impl Iterator<Item = Activity> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            (!rest.is_empty()).then(|| rmp_serde::from_read(&mut rest).expect("it holds only what `push` wrote"))
        })
    }
}
