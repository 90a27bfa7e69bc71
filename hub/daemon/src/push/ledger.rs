//! What one service has been told. It is kept on disk, so a restart of the hub repeats nothing.

use muster_executor::digest::digest;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use muster_platform::atomic_file::replace_file;
use muster_protocol::messages::InboxItem;
use muster_protocol::{TaskKey, WorkspaceId};
use muster_views::inbox;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// A digest of the address that was told.
    pub address: String,
    /// The waits in each message that has not been withdrawn.
    pub told: BTreeMap<String, BTreeSet<String>>,
    /// Workspaces whose team has worked while the user was away, and whose summary is yet to be sent.
    pub owed_summaries: BTreeSet<WorkspaceId>,
    /// The tasks that a summary of this time away has counted. Another summary needs another task.
    pub summed_up: BTreeMap<WorkspaceId, BTreeSet<TaskKey>>,
}

/// It is another when the same task waits anew, or for something else.
pub fn wait_of(item: &InboxItem) -> String {
    match &item.prompt {
        Some(prompt) => format!("{} {}", item.id, prompt.id),
        None => format!("{} {:?} {}", item.id, item.since, inbox::discreetly(&item.cause)),
    }
}

impl Ledger {
    /// One that is missing, damaged or of another address starts empty.
    pub fn load(file: &Path, address: &str) -> Self {
        let address = digest(address);
        let saved = std::fs::read(file).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        saved.filter(|saved| saved.address == address).unwrap_or(Self { address, ..Self::default() })
    }

    pub fn save(&self, file: &Path) {
        if let Err(error) = replace_file(file, &serde_json::json!(self).to_string()) {
            tracing::warn!("A restart may repeat push messages, since {} was not written: {error}", file.display());
        }
    }

    pub fn news<'a>(&self, inbox: &'a [InboxItem]) -> Vec<&'a InboxItem> {
        let told: BTreeSet<_> = self.told.values().flatten().collect();
        inbox.iter().filter(|item| !told.contains(&wait_of(item))).collect()
    }

    /// Forgets the waits that are over, and gives the messages that have none left.
    pub fn settle(&mut self, inbox: &[InboxItem]) -> Vec<String> {
        let open: BTreeSet<_> = inbox.iter().map(wait_of).collect();
        self.told.values_mut().for_each(|waits| waits.retain(|wait| open.contains(wait)));
        self.told.iter().filter(|(_, waits)| waits.is_empty()).map(|(id, _)| id.clone()).collect()
    }
}
