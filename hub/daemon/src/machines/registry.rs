//! The invited and joined machines, and when each was last heard. Only hashes of their passwords are kept.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use muster_config::Lender;
use muster_platform::atomic_file::replace_file;
use muster_protocol::messages::{Machine, MachineState, Offer};
use muster_protocol::{Code, MachineId, Refusal, WorkspaceId, cli};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::host::Host;

pub const INVITATION_LASTS: SignedDuration = SignedDuration::from_hours(24);
const HEARTBEAT: Duration = Duration::from_secs(4);
/// A machine is cut off once it has missed this many.
const MISSED_HEARTBEATS: u32 = 3;

pub struct Registry {
    file: PathBuf,
    saved: Saved,
    /// Why the file cannot be read. It is then never written.
    damage: Option<String>,
    /// A machine that has not been heard since counts from the hub's start, as it does not age while a laptop sleeps.
    started: Instant,
    heard: BTreeMap<MachineId, Heard>,
    pub give_up: Duration,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Saved {
    /// The hub's certificate and its key.
    pub certificate: Option<(Vec<u8>, Vec<u8>)>,
    pub machines: BTreeMap<MachineId, Entry>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub password_hash: String,
    /// Set until it has joined.
    pub invited_until: Option<Timestamp>,
    pub workspaces: BTreeSet<WorkspaceId>,
    pub included_files: BTreeSet<WorkspaceId>,
    pub offer: Offer,
    pub has_left: bool,
}

struct Heard {
    at: Instant,
    time: Timestamp,
    load: f64,
}

impl Registry {
    /// Also tells `host` of the machines.
    pub fn load(host: &Host) -> Self {
        let file = host.paths.data.join("machines.json");
        let read = match std::fs::read(&file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Saved::default()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let damage = read.as_ref().err().map(|error| format!("{} cannot be read: {error}.", file.display()));
        let (saved, give_up) = (read.unwrap_or_default(), host.user_layers().machines().give_up);
        let registry = Self { file, saved, damage, started: Instant::now(), heard: BTreeMap::new(), give_up };
        host.set_lenders(registry.lenders());
        registry
    }

    pub fn saved(&self) -> &Saved {
        &self.saved
    }

    /// Nothing changes unless it is on disk.
    pub fn change<T>(&mut self, change: impl FnOnce(&mut Saved) -> Result<T, Refusal>) -> Result<T, Refusal> {
        if let Some(damage) = &self.damage {
            return Err(Refusal::new(
                Code::Failed,
                damage,
                "Remove it, restart the hub, and invite the machines again.",
            ));
        }
        let mut saved = self.saved.clone();
        let outcome = change(&mut saved)?;
        replace_file(&self.file, &serde_json::json!(saved).to_string())
            .map_err(|error| Refusal::of_file(&self.file, &error))?;
        self.saved = saved;
        self.heard.retain(|name, _| self.saved.machines.contains_key(name));
        Ok(outcome)
    }

    pub fn hear(&mut self, name: &MachineId, offer: Offer, has_left: bool) -> Result<(), Refusal> {
        let entry =
            self.saved.machines.get(name).filter(|entry| entry.invited_until.is_none()).ok_or_else(|| unknown(name))?;
        let (load, offer) = (offer.load, Offer { load: 0.0, ..offer });
        let is_news = (&entry.offer, entry.has_left) != (&offer, has_left);
        self.heard.insert(name.clone(), Heard { at: Instant::now(), time: Timestamp::now(), load });
        match is_news {
            true => {
                self.change(|saved| saved.entry(name).map(|entry| (entry.offer, entry.has_left) = (offer, has_left)))
            }
            false => Ok(()),
        }
    }

    pub fn heartbeat(&self) -> Duration {
        HEARTBEAT.min(self.give_up / (2 * MISSED_HEARTBEATS))
    }

    /// The state, and when it changes unless the machine is heard.
    fn standing(&self, name: &MachineId, entry: &Entry) -> (MachineState, Option<Instant>) {
        let heard_at = self.heard.get(name).map(|heard| heard.at);
        let cut_off_at = heard_at.map_or(self.started, |at| at + self.heartbeat() * MISSED_HEARTBEATS);
        let (given_up_at, now) = (heard_at.unwrap_or(self.started) + self.give_up, Instant::now());
        match entry {
            Entry { invited_until: Some(_), .. } => (MachineState::Invited, None),
            _ if entry.has_left || entry.offer.version != muster_bus::VERSION || now >= given_up_at => {
                (MachineState::Offline, None)
            }
            _ if now >= cut_off_at => (MachineState::CutOff, Some(given_up_at)),
            _ => (MachineState::Online, Some(cut_off_at)),
        }
    }

    pub fn next_change(&self) -> Option<Instant> {
        self.saved.machines.iter().filter_map(|(name, entry)| self.standing(name, entry).1).min()
    }

    pub fn lenders(&self) -> Vec<Lender> {
        let joined = self.saved.machines.iter().filter(|(_, entry)| entry.invited_until.is_none());
        let lender = |(name, entry): (&MachineId, &Entry)| Lender {
            name: name.clone(),
            state: self.standing(name, entry).0,
            slots: entry.offer.slots,
            harnesses: entry.offer.harnesses.clone(),
            workspaces: entry.workspaces.clone(),
        };
        joined.map(lender).collect()
    }

    pub fn password_hashes(&self) -> BTreeMap<MachineId, String> {
        self.saved.machines.iter().map(|(name, entry)| (name.clone(), entry.password_hash.clone())).collect()
    }

    /// Without its tasks.
    pub fn view(&self, name: &MachineId) -> Result<Machine, Refusal> {
        let (entry, heard) = (self.saved.machines.get(name).ok_or_else(|| unknown(name))?, self.heard.get(name));
        let problem = match entry.invited_until {
            Some(end) => (end < Timestamp::now()).then(|| "Its invitation has run out. Invite it again.".into()),
            None if entry.offer.version != muster_bus::VERSION => Some(other_version(name, &entry.offer).to_string()),
            None if entry.workspaces.is_empty() => Some("It may get the code of no workspace.".into()),
            None => entry.offer.harnesses.is_empty().then(|| "It has no harness, so it can only run tests.".into()),
        };
        Ok(Machine {
            name: name.clone(),
            state: self.standing(name, entry).0,
            offer: Offer { load: heard.map_or(0.0, |heard| heard.load), ..entry.offer.clone() },
            tasks: Vec::new(),
            workspaces: entry.workspaces.clone(),
            included_files: entry.included_files.clone(),
            seen_at: heard.map(|heard| heard.time),
            problem,
        })
    }
}

impl Saved {
    pub fn entry(&mut self, name: &MachineId) -> Result<&mut Entry, Refusal> {
        self.machines.get_mut(name).ok_or_else(|| unknown(name))
    }
}

fn unknown(name: &MachineId) -> Refusal {
    Refusal::new(Code::NotFound, format!("No machine is called {name}."), cli("`muster machine list` shows them."))
}

pub fn other_version(name: &MachineId, offer: &Offer) -> Refusal {
    let message = format!(
        "{name} runs Muster {:.40}, and the hub runs {}.",
        offer.version.escape_debug().to_string(),
        muster_bus::VERSION
    );
    Refusal::new(Code::OtherVersion, message, "Install the same version on both.")
}
