//! The paired devices, and the links that wait to pair one. Only digests of their secrets are kept.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::{SignedDuration, Timestamp};
use muster_bus::Bus;
use muster_platform::atomic_file::replace_file;
use muster_protocol::ids::slug;
use muster_protocol::messages::Device;
use muster_protocol::{Code, DeviceId, Refusal, cli};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

const LINK_LASTS: SignedDuration = SignedDuration::from_mins(5);
const SEEN_EVERY: SignedDuration = SignedDuration::from_hours(1);

pub fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

/// 122 random bits.
fn secret() -> String {
    Uuid::new_v4().simple().to_string()
}

pub struct Devices {
    file: PathBuf,
    known: Mutex<Known>,
}

#[derive(Default, Serialize, Deserialize)]
struct Known {
    /// How many have ever been paired.
    count: u64,
    /// By the digest of the token.
    devices: BTreeMap<String, Paired>,
    /// A name and an end, by the digest of the link's code.
    #[serde(skip)]
    invited: BTreeMap<String, (String, Timestamp)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Paired {
    pub device: Device,
    /// The digest of a second secret, which its browser keeps for one port alone. A cookie goes to every port of a host,
    /// and so also to a server that an agent has written.
    pub key: Option<String>,
    #[serde(skip)]
    pub session: Arc<Session>,
}

/// What a device has for as long as the hub runs.
#[derive(Default)]
pub struct Session {
    pub bus: OnceCell<Bus>,
    pub revoked: CancellationToken,
    /// The ids of its latest forms that took effect, each with the page that followed.
    pub sent: tokio::sync::Mutex<VecDeque<(String, String)>>,
}

impl Devices {
    /// A damaged file lets nobody in.
    pub fn load(file: PathBuf) -> Self {
        let known = std::fs::read(&file).ok().and_then(|bytes| {
            serde_json::from_slice(&bytes)
                .inspect_err(|error| tracing::error!("{} pairs no device: {error}", file.display()))
                .ok()
        });
        Self { file, known: Mutex::new(known.unwrap_or_default()) }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn save(&self, known: &Known) -> Result<(), Refusal> {
        replace_file(&self.file, &serde_json::json!(known).to_string()).map_err(|error| {
            Refusal::new(
                Code::Failed,
                format!("The list of devices was not saved: {error}."),
                "Free some disk space, and do it again.",
            )
        })
    }

    pub fn list(&self) -> Vec<Device> {
        let mut devices: Vec<_> = self.known().devices.values().map(|paired| paired.device.clone()).collect();
        devices.sort_by_key(|device| device.paired_at);
        devices
    }

    /// Gives a link's code, and its end.
    pub fn invite(&self, name: &str, now: Timestamp) -> (String, Timestamp) {
        let (code, end, mut known) = (secret(), now + LINK_LASTS, self.known());
        known.invited.retain(|_, (_, end)| *end > now);
        known.invited.insert(digest(&code), (slug(name, 40), end));
        (code, end)
    }

    /// Uses the code up, and gives the new device's token. `system` names a device that the user has not.
    pub fn pair(&self, code: &str, system: &str, now: Timestamp) -> Result<Option<String>, Refusal> {
        let (token, mut known) = (secret(), self.known());
        let Some((name, _)) = known.invited.remove(&digest(code)).filter(|(_, end)| *end > now) else {
            return Ok(None);
        };
        known.count += 1;
        let id = format!("{}-{}", if name.is_empty() { system } else { &name }, known.count).parse()?;
        tracing::info!("Paired {id}");
        let device = Device { id, paired_at: now, seen_at: now };
        known.devices.insert(digest(&token), Paired { device, key: None, session: Arc::default() });
        self.save(&known).inspect_err(|_| drop(known.devices.remove(&digest(&token))))?;
        Ok(Some(token))
    }

    pub fn find(&self, token: &str, now: Timestamp) -> Option<Paired> {
        let mut known = self.known();
        let paired = known.devices.get_mut(&digest(token))?;
        let found = paired.clone();
        if now.duration_since(paired.device.seen_at) > SEEN_EVERY {
            paired.device.seen_at = now;
            // A full disk must not keep the user from reading that it is full.
            let _ = self.save(&known);
        }
        Some(found)
    }

    /// A device keeps its first key. Tells whether `key` is that one.
    pub fn bind(&self, id: &DeviceId, key: &str) -> Result<bool, Refusal> {
        let mut known = self.known();
        match known.devices.values_mut().find(|paired| paired.device.id == *id).map(|paired| &mut paired.key) {
            Some(unset @ None) => *unset = Some(digest(key)),
            bound => return Ok(bound.is_some_and(|bound| *bound == Some(digest(key)))),
        }
        self.save(&known).map(|()| true)
    }

    pub fn revoke(&self, id: &DeviceId) -> Result<Device, Refusal> {
        let mut known = self.known();
        let unknown = || {
            Refusal::new(Code::NotFound, format!("No device is called {id}."), cli("`muster web devices` lists them."))
        };
        let (token, paired) = known.devices.iter().find(|(_, paired)| paired.device.id == *id).ok_or_else(unknown)?;
        let (token, paired) = (token.clone(), paired.clone());
        paired.session.revoked.cancel();
        known.devices.remove(&token);
        // Unsaved, it is locked out until the hub stops, and stays listed to be revoked again.
        self.save(&known).inspect_err(|_| drop(known.devices.insert(token, paired.clone())))?;
        tracing::info!("Revoked {id}");
        Ok(paired.device)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_pairs_once_within_five_minutes_and_no_secret_is_stored() {
        let folder = tempfile::tempdir().unwrap();
        let (file, now) = (folder.path().join("devices.json"), Timestamp::UNIX_EPOCH);
        let devices = Devices::load(file.clone());
        let [late, code] = ["", "Ada's phone"].map(|name| devices.invite(name, now).0);
        assert_eq!(devices.pair(&late, "linux", now + LINK_LASTS), Ok(None));
        let token = devices.pair(&code, "linux", now + SignedDuration::from_secs(299)).unwrap().unwrap();
        assert_eq!(devices.pair(&code, "linux", now), Ok(None));

        let devices = Devices::load(file.clone());
        let id = devices.find(&token, now).unwrap().device.id;
        assert_eq!(id.as_str(), "ada-s-phone-1");
        assert_eq!(["own-key", "other", "own-key"].map(|key| devices.bind(&id, key).unwrap()), [true, false, true]);
        let stored = std::fs::read_to_string(&file).unwrap();
        assert!([&*token, &code, "own-key"].iter().all(|secret| !stored.contains(secret)), "{stored}");
        devices.revoke(&id).unwrap();
        assert!(Devices::load(file).find(&token, now).is_none());
    }
}
