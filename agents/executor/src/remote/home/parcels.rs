//! The files that machines are about to read.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use muster_protocol::{Code, MachineId, Refusal};
use serde_bytes::ByteBuf;
use tempfile::TempDir;

use crate::remote::messages::{CHUNK_BYTES, ReadParcel};

/// A machine that comes back later has the parcel packed anew.
const KEPT_UNREAD: Duration = Duration::from_secs(120);

struct Packed {
    machine: MachineId,
    files: Vec<PathBuf>,
    read_at: Instant,
    _folder: TempDir,
}

#[derive(Clone, Default)]
pub struct Parcels(Arc<Mutex<HashMap<String, Packed>>>);

impl Parcels {
    fn packed(&self) -> MutexGuard<'_, HashMap<String, Packed>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the parcel's id. `folder` goes when the parcel does.
    pub fn add(&self, machine: &MachineId, files: Vec<PathBuf>, folder: TempDir) -> String {
        let id = uuid::Uuid::new_v4().to_string();
        self.packed()
            .insert(id.clone(), Packed { machine: machine.clone(), files, read_at: Instant::now(), _folder: folder });
        let (parcels, expiring) = (self.clone(), id.clone());
        tokio::spawn(async move {
            while parcels.packed()[&expiring].read_at.elapsed() < KEPT_UNREAD {
                tokio::time::sleep(KEPT_UNREAD / 4).await;
            }
            parcels.packed().remove(&expiring);
        });
        id
    }

    pub fn read(
        &self,
        machine: &MachineId,
        ReadParcel { parcel, file, offset }: ReadParcel,
    ) -> Result<ByteBuf, Refusal> {
        let path = self.packed().get_mut(&parcel).filter(|packed| packed.machine == *machine).and_then(|packed| {
            packed.read_at = Instant::now();
            packed.files.get(file).cloned()
        });
        let path =
            path.ok_or_else(|| Refusal::new(Code::Expired, "There is no such parcel.", "Have it packed anew."))?;
        let read = || {
            let (mut file, mut piece) = (File::open(&path)?, Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            file.take(CHUNK_BYTES as u64).read_to_end(&mut piece).map(|_| ByteBuf::from(piece))
        };
        tokio::task::block_in_place(read).map_err(|error| Refusal::of_file(&path, &error))
    }
}
