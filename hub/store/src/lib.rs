//! The hub's memory: a journal that is the truth, and a snapshot that only saves replaying all of it.

pub mod database;
mod error;
mod journal;
mod migration;
#[cfg(test)]
mod random_damage;
mod snapshot;
#[cfg(test)]
mod tests;

use muster_pages::{Damaged, HasPages, PageFile};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use muster_protocol::paths::{create_private_dir, hub_lock};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::database::Sled;
pub use self::error::StoreError;
use self::journal::Journal;
pub use self::journal::path as journal_path;
pub use self::snapshot::{discard as discard_snapshot, path as snapshots_path};

/// A tail shorter than this replays faster than sled opens.
const MIN_SNAPSHOT_INTERVAL_BYTES: u64 = 1024 * 1024;

/// Records of type `R`, which `apply` folds into a state `S`.
pub struct Store<R, S> {
    folder: PathBuf,
    journal: Journal,
    apply: fn(&mut S, R),
    sled: Sled,
    pages: PageFile,
    /// The journal's length when the last snapshot was taken or tried.
    snapshot_at: u64,
    snapshot_bytes: u64,
    _lock: File,
}

/// A data folder that no other hub can use while this lives.
pub struct DataDirLock {
    folder: PathBuf,
    lock: File,
}

impl DataDirLock {
    pub fn take(data_dir: &Path) -> Result<Self, StoreError> {
        create_private_dir(data_dir).map_err(StoreError::io("create", data_dir))?;
        Ok(Self { folder: data_dir.into(), lock: lock(data_dir)? })
    }
}

impl<R: Serialize + DeserializeOwned, S: Serialize + DeserializeOwned + Default + HasPages> Store<R, S> {
    /// Gives the state that all acknowledged records lead to. `muster` is the program that opens sled.
    pub fn open(
        DataDirLock { folder, lock }: DataDirLock,
        apply: fn(&mut S, R),
        muster: PathBuf,
    ) -> Result<(Self, S), StoreError> {
        let data_dir = folder.as_path();
        let path = journal::path(data_dir);
        if !path.try_exists().map_err(StoreError::io("read", &path))? {
            let is_used = |folder: &PathBuf| folder.read_dir().is_ok_and(|mut entries| entries.next().is_some());
            if [snapshot::path(data_dir), data_dir.join("agents")].iter().any(is_used) {
                return Err(StoreError::Missing { path, folder });
            }
            Journal::create(&path).map_err(StoreError::io("create", &path))?;
        }
        let (journal, sled) = (migration::bring_up_to_date(Journal::open(path)?)?, Sled(muster));
        let pages = PageFile::unused(&snapshot::pages_path(data_dir));
        let mut store = Self {
            folder: data_dir.into(),
            journal,
            apply,
            sled,
            pages,
            snapshot_at: 0,
            snapshot_bytes: 0,
            _lock: lock,
        };
        let state = store.reload()?;
        Ok((store, state))
    }

    /// Saves all of the records or none, with one write and one sync.
    pub fn append(&mut self, records: &[R]) -> Result<(), StoreError> {
        if records.is_empty() {
            return Ok(());
        }
        self.journal.append(&rmp_serde::to_vec_named(records)?)
    }

    /// The state as it is on disk, for a caller that applied records and then failed to append them.
    pub fn reload(&mut self) -> Result<S, StoreError> {
        Damaged::catch(|| self.load()).unwrap_or_else(|| self.rebuild())
    }

    /// The state from the journal alone, for when a page of the snapshot has proved damaged.
    pub fn rebuild(&mut self) -> Result<S, StoreError> {
        discard_snapshot(&self.folder).and_then(|()| self.load())
    }

    fn load(&mut self) -> Result<S, StoreError> {
        let snapshot = snapshot::load::<S>(&self.folder, &self.sled).filter(|snapshot| {
            let belongs = self.journal.holds(snapshot.position);
            if !belongs {
                tracing::warn!("The snapshot is of a longer or different journal, so the board is rebuilt without it.");
            }
            belongs
        });
        let (mut state, from, pages) = match snapshot {
            Some(snapshot) => (snapshot.state, snapshot.position, snapshot.pages),
            None => (S::default(), self.journal.start(), PageFile::unused(&snapshot::pages_path(&self.folder))),
        };
        self.journal.recover(from, |batch| {
            rmp_serde::from_slice::<Vec<R>>(batch)?.into_iter().for_each(|record| (self.apply)(&mut state, record));
            Ok(())
        })?;
        (self.snapshot_at, self.snapshot_bytes, self.pages) = (from.offset, 0, pages);
        Ok(state)
    }

    /// The interval grows with what the last one wrote, so snapshots cost the same per record however large the board is.
    pub fn snapshot_due(&self) -> bool {
        self.journal.end().offset - self.snapshot_at >= MIN_SNAPSHOT_INTERVAL_BYTES.max(self.snapshot_bytes / 2)
    }

    /// `state` must be the result of exactly the records appended so far. A failure loses nothing.
    pub fn snapshot(&mut self, state: &mut S) -> Result<(), StoreError> {
        self.snapshot_at = self.journal.end().offset;
        self.snapshot_bytes = snapshot::save(&self.folder, &self.sled, &mut self.pages, self.journal.end(), state)?;
        Ok(())
    }

    /// Reads the whole journal, which a start from a snapshot does not, and gives its state and the number of its
    /// records. It changes nothing, and may run beside a hub.
    pub fn check(data_dir: &Path, apply: fn(&mut S, R)) -> Result<(S, u64), StoreError> {
        let journal = Journal::open_with(journal::path(data_dir), File::options().read(true))?;
        let (mut state, mut records) = (S::default(), 0);
        let mut upgrade = migration::Upgrade::of(&journal);
        journal.read(journal.start(), |batch| {
            let batch = rmp_serde::from_slice::<Vec<R>>(&upgrade.batch(batch)?)?;
            records += batch.len() as u64;
            batch.into_iter().for_each(|record| apply(&mut state, record));
            Ok(())
        })?;
        Ok((state, records))
    }
}

fn lock(folder: &Path) -> Result<File, StoreError> {
    let path = hub_lock(folder);
    let file = File::create(&path).map_err(StoreError::io("create", &path))?;
    // A client that looks for a hub holds the lock for an instant, and so does a dying hub's half-started child.
    for _ in 0..20 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            Err(TryLockError::Error(error)) => return Err(StoreError::io("lock", &path)(error)),
        }
    }
    Err(StoreError::Locked { folder: folder.into() })
}
