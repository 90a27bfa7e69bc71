//! `muster runner`: the process that owns one launch of one agent.
//!
//! It outlives hubs. It tells the hub its whole status and hears the hub's whole orders, so neither minds a lost message.

mod attached;
mod conversation;
mod hub_files;
mod link;
mod mailbox;
mod markers;
mod phase;
mod signals;
mod silence;
mod tree;
mod withholding;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use muster_protocol::messages::Launch;

/// Reads a [`Launch`] as JSON from stdin and runs it to its ending.
pub fn main() -> ExitCode {
    crate::block_on(async {
        let mut launches = serde_json::Deserializer::from_reader(std::io::stdin().lock()).into_iter::<Launch>();
        let launch = launches.next().context("`muster runner` is started by the hub, which sends it a launch.")?;
        let launch = Arc::new(launch.context("the launch on stdin cannot be read")?);
        match launch.terminal.clone() {
            Some(terminal) => attached::run(launch, terminal).await,
            None => conversation::run(launch).await,
        }
    })
}
