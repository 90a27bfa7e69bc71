//! The file of pages. It only grows, until most of it is out of date and it is written anew.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Below this size, rewriting the file would free too little.
const MIN_COMPACTED_BYTES: u64 = 4 << 20;

/// Where a page lies: its offset, its length and its checksum.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Spot(u64, u64, u32);

/// The payload with which the thread unwinds when a page cannot be read. Its owner must build the state anew.
pub struct Damaged;

impl Damaged {
    /// `None` if `work` met a damaged page. Any other panic goes on.
    pub fn catch<T>(work: impl FnOnce() -> T) -> Option<T> {
        match catch_unwind(AssertUnwindSafe(work)) {
            Err(panic) if !panic.is::<Self>() => resume_unwind(panic),
            done => done.ok(),
        }
    }
}

impl Spot {
    pub(crate) fn read(self, file: Option<&File>) -> Option<Vec<u8>> {
        let mut bytes = vec![0; self.1 as usize];
        file?.read_exact_at(&mut bytes, self.0).ok()?;
        (crc32fast::hash(&bytes) == self.2).then_some(bytes)
    }
}

/// A `PagedMap` of any type.
pub trait Pages {
    /// Each page's spot, or `None` if it has changed since it was saved.
    fn spots(&self) -> Vec<Option<Spot>>;
    fn encoded(&self, page_position: usize) -> io::Result<Vec<u8>>;
    /// From now on its pages lie at these spots of `file`.
    fn settle(&mut self, file: &Arc<File>, spots: Vec<Spot>);
    /// Frees the memory of the pages that can be read again.
    fn forget(&mut self);
}

/// A state whose maps are `PagedMap`.
pub trait HasPages {
    fn maps(&mut self) -> Vec<&mut dyn Pages> {
        Vec::new()
    }

    /// Frees what can be read again, and gives the number of pages that must be saved first.
    fn forget_saved_pages(&mut self) -> usize {
        self.maps().iter_mut().for_each(|map| map.forget());
        self.maps().iter().flat_map(|map| map.spots()).filter(Option::is_none).count()
    }
}

/// A plain list has none.
impl<T> HasPages for Vec<T> {}

pub struct PageFile {
    path: PathBuf,
    file: Option<Arc<File>>,
}

impl PageFile {
    /// For a state that has no saved page. The first save replaces whatever lies at `path`.
    pub fn unused(path: &Path) -> Self {
        Self { path: path.into(), file: None }
    }

    /// For a state that has just been decoded, and holds only spots.
    pub fn open(path: &Path, state: &mut impl HasPages) -> io::Result<Self> {
        let file = Arc::new(File::options().read(true).write(true).open(path)?);
        let length = file.metadata()?.len();
        for map in state.maps() {
            let spots = map.spots().into_iter().map(|spot| spot.filter(|it| it.0 + it.1 <= length));
            map.settle(&file, spots.collect::<Option<_>>().ok_or(io::ErrorKind::UnexpectedEof)?);
        }
        Ok(Self { path: path.into(), file: Some(file) })
    }

    /// Writes the pages that have changed, and gives their size. A failure leaves the state and the file as they were.
    pub fn save(&mut self, state: &mut impl HasPages) -> io::Result<u64> {
        let mut maps = state.maps();
        let in_use: u64 = maps.iter().flat_map(|map| map.spots()).flatten().map(|spot| spot.1).sum();
        let length = self.file.as_ref().map(|file| file.metadata()).transpose()?.map(|it| it.len());
        let (file, start, spots) = match self.file.clone().zip(length) {
            Some((file, length)) if length <= MIN_COMPACTED_BYTES.max(2 * in_use) => {
                let spots = append(&file, length, &maps, true).inspect_err(|_| drop(file.set_len(length)))?;
                (file, length, spots)
            }
            _ => {
                let draft = self.path.with_extension("new");
                let file =
                    File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
                let written = append(&file, 0, &maps, false).and_then(|it| fs::rename(&draft, &self.path).map(|()| it));
                (Arc::new(file), 0, written.inspect_err(|_| drop(fs::remove_file(&draft)))?)
            }
        };
        maps.iter_mut().zip(spots).for_each(|(map, spots)| map.settle(&file, spots));
        let written = file.metadata()?.len() - start;
        self.file = Some(file);
        Ok(written)
    }
}

fn append(file: &File, mut end: u64, maps: &[&mut dyn Pages], keeps_saved: bool) -> io::Result<Vec<Vec<Spot>>> {
    let mut writer = BufWriter::new(file);
    writer.seek(SeekFrom::Start(end))?;
    let mut all = Vec::new();
    for map in maps {
        let mut spots = Vec::new();
        for (position, saved) in map.spots().into_iter().enumerate() {
            let mut write = || -> io::Result<Spot> {
                let bytes = map.encoded(position)?;
                writer.write_all(&bytes)?;
                let spot = Spot(end, bytes.len() as u64, crc32fast::hash(&bytes));
                end += spot.1;
                Ok(spot)
            };
            spots.push(saved.filter(|_| keeps_saved).map_or_else(&mut write, Ok)?);
        }
        all.push(spots);
    }
    writer.flush().map(|()| all)
}
