//! The journal file: a header, then one checksummed frame for each append. `docs/storage.md` has the layout.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::StoreError;

const MAGIC: &[u8; 8] = b"MUSTER\0J";
pub(super) const FORMAT: u32 = 2;
const HEADER_BYTES: usize = 32;
/// A frame's length and the checksum of that length.
const HEAD_BYTES: u64 = 8;
const CHECKSUM_BYTES: u64 = 4;
const SECTOR_BYTES: u64 = 512;

pub(super) struct Journal {
    pub path: PathBuf,
    pub format: u32,
    file: File,
    start: Position,
    end: Position,
    /// Bytes of a failed append may lie after `end`.
    ragged: bool,
}

/// The end of a frame. Each checksum continues the one before, so it stands for the whole journal up to there.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    pub offset: u64,
    checksum: u32,
}

enum Frame {
    Whole(Position),
    /// Never completely written, so never acknowledged.
    Torn,
    Damaged,
}

pub fn path(folder: &Path) -> PathBuf {
    folder.join("journal")
}

impl Journal {
    pub fn create(path: &Path) -> io::Result<()> {
        NewJournal::begin(path)?.finish()
    }

    /// Reads only the header. `recover` finds the end.
    pub fn open(path: PathBuf) -> Result<Self, StoreError> {
        Self::open_with(path, File::options().read(true).write(true))
    }

    pub fn open_with(path: PathBuf, options: &fs::OpenOptions) -> Result<Self, StoreError> {
        let file = options.open(&path).map_err(StoreError::io("open", &path))?;
        let mut header = Vec::new();
        (&file).take(HEADER_BYTES as u64).read_to_end(&mut header).map_err(StoreError::io("read", &path))?;
        let (fields, checksum) = header.split_at(header.len().saturating_sub(CHECKSUM_BYTES as usize));
        if header.len() < HEADER_BYTES || !fields.starts_with(MAGIC) || crc32fast::hash(fields) != number(checksum) {
            return Err(StoreError::NotAJournal { path });
        }
        let found = number(&fields[MAGIC.len()..]);
        if found > FORMAT {
            return Err(StoreError::NewerFormat { path, found, known: FORMAT });
        }
        let start = Position { offset: HEADER_BYTES as u64, checksum: number(checksum) };
        Ok(Self { path, format: found, file, start, end: start, ragged: false })
    }

    pub fn start(&self) -> Position {
        self.start
    }

    pub fn end(&self) -> Position {
        self.end
    }

    pub fn holds(&self, position: Position) -> bool {
        let mut checksum = [0; CHECKSUM_BYTES as usize];
        let read = self.file.read_exact_at(&mut checksum, position.offset.saturating_sub(CHECKSUM_BYTES));
        read.is_ok() && number(&checksum) == position.checksum
    }

    pub fn append(&mut self, payload: &[u8]) -> Result<(), StoreError> {
        self.write_frame(payload).map_err(|cause| {
            self.ragged = true;
            if let Err(error) = self.trim() {
                tracing::error!("A failed write cannot be taken back from {} yet: {error}", self.path.display());
            }
            StoreError::io("write to", &self.path)(cause)
        })
    }

    /// Visits each frame after `from`, then cuts off a torn one.
    pub fn recover(
        &mut self,
        from: Position,
        visit: impl FnMut(&[u8]) -> Result<(), rmp_serde::decode::Error>,
    ) -> Result<(), StoreError> {
        self.trim().map_err(StoreError::io("repair", &self.path))?;
        self.end = self.read(from, visit)?;
        let torn = self.length()? - self.end.offset;
        if torn > 0 {
            tracing::warn!("Cutting {torn} bytes of an unfinished write off {}.", self.path.display());
            self.ragged = true;
        }
        // A hub that was killed may have written frames that it never synced. From now on they count.
        self.trim().and_then(|()| self.file.sync_data()).map_err(StoreError::io("repair", &self.path))
    }

    /// Visits each frame after `from`, and gives the end of the last whole one.
    pub fn read(
        &self,
        from: Position,
        mut visit: impl FnMut(&[u8]) -> Result<(), rmp_serde::decode::Error>,
    ) -> Result<Position, StoreError> {
        let failed = StoreError::io("read", &self.path);
        let length = self.length()?;
        let mut reader = BufReader::with_capacity(128 * 1024, &self.file);
        reader.seek(SeekFrom::Start(from.offset)).map_err(&failed)?;
        let (mut position, mut payload) = (from, Vec::new());
        loop {
            let offset = position.offset;
            position = match read_frame(&mut reader, position, length, &mut payload).map_err(&failed)? {
                Frame::Whole(next) => next,
                Frame::Torn => return Ok(position),
                Frame::Damaged => return Err(StoreError::Damaged { path: self.path.clone(), offset }),
            };
            visit(&payload).map_err(|cause| StoreError::Unreadable { path: self.path.clone(), offset, cause })?;
        }
    }

    fn write_frame(&mut self, payload: &[u8]) -> io::Result<()> {
        self.trim()?;
        let (frame, next) = self.end.frame(payload)?;
        self.file.write_all_at(&frame, self.end.offset)?;
        self.file.sync_data()?;
        self.end = next;
        Ok(())
    }

    fn trim(&mut self) -> io::Result<()> {
        if self.ragged {
            self.file.set_len(self.end.offset)?;
            self.file.sync_data()?;
            self.ragged = false;
        }
        Ok(())
    }

    fn length(&self) -> Result<u64, StoreError> {
        Ok(self.file.metadata().map_err(StoreError::io("read", &self.path))?.len())
    }
}

/// A journal that takes its name only once it is whole.
pub(super) struct NewJournal {
    path: PathBuf,
    file: BufWriter<File>,
    end: Position,
}

impl NewJournal {
    pub fn begin(path: &Path) -> io::Result<Self> {
        let header = [&MAGIC[..], &FORMAT.to_le_bytes(), uuid::Uuid::new_v4().as_bytes()].concat();
        let checksum = crc32fast::hash(&header);
        let file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(path.with_extension("new"))?;
        let mut file = BufWriter::new(file);
        file.write_all(&[&header[..], &checksum.to_le_bytes()].concat())?;
        Ok(Self { path: path.into(), file, end: Position { offset: HEADER_BYTES as u64, checksum } })
    }

    pub fn push(&mut self, payload: &[u8]) -> io::Result<()> {
        let (frame, next) = self.end.frame(payload)?;
        self.end = next;
        self.file.write_all(&frame)
    }

    pub fn finish(self) -> io::Result<()> {
        self.file.into_inner()?.sync_all()?;
        fs::rename(self.path.with_extension("new"), &self.path)?;
        // The data folder may be new as well.
        std::path::absolute(self.path)?
            .ancestors()
            .skip(1)
            .take(2)
            .try_for_each(|folder| File::open(folder)?.sync_all())
    }
}

impl Position {
    /// The frame that would follow here, and its end.
    fn frame(self, payload: &[u8]) -> io::Result<(Vec<u8>, Self)> {
        let length = u32::try_from(payload.len()).map_err(|_| io::ErrorKind::FileTooLarge)?.to_le_bytes();
        let next = self.after(payload);
        Ok(([&length, &crc32fast::hash(&length).to_le_bytes(), payload, &next.checksum.to_le_bytes()].concat(), next))
    }

    fn after(self, payload: &[u8]) -> Self {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(payload);
        Self { offset: self.offset + HEAD_BYTES + payload.len() as u64 + CHECKSUM_BYTES, checksum: hasher.finalize() }
    }
}

fn read_frame(reader: &mut BufReader<&File>, at: Position, length: u64, payload: &mut Vec<u8>) -> io::Result<Frame> {
    let head_end = at.offset + HEAD_BYTES;
    if head_end > length {
        return Ok(Frame::Torn);
    }
    let mut head = [0; HEAD_BYTES as usize];
    reader.read_exact(&mut head)?;
    if crc32fast::hash(&head[..4]) != number(&head[4..]) {
        return judge(reader, at.offset, head_end);
    }
    let end = head_end + u64::from(number(&head)) + CHECKSUM_BYTES;
    if end > length {
        return Ok(Frame::Torn);
    }
    let mut checksum = [0; CHECKSUM_BYTES as usize];
    payload.resize(number(&head) as usize, 0);
    reader.read_exact(payload)?;
    reader.read_exact(&mut checksum)?;
    match at.after(payload) {
        next if next.checksum == number(&checksum) => Ok(Frame::Whole(next)),
        _ if end < length => Ok(Frame::Damaged),
        _ => judge(reader, at.offset, end),
    }
}

/// Tells why the bytes from `start` to `end` fail their checksum. After a power cut a file can have grown while its
/// last sectors still read as zeros. Anything else may have been acknowledged.
fn judge(reader: &mut BufReader<&File>, start: u64, end: u64) -> io::Result<Frame> {
    let last_sector = (end - 1) / SECTOR_BYTES * SECTOR_BYTES;
    reader.seek(SeekFrom::Start(last_sector.max(start)))?;
    loop {
        let bytes = reader.fill_buf()?;
        match bytes.len() {
            0 => return Ok(Frame::Torn),
            _ if bytes.iter().any(|byte| *byte != 0) => return Ok(Frame::Damaged),
            zeros => reader.consume(zeros),
        }
    }
}

fn number(bytes: &[u8]) -> u32 {
    u32::from_le_bytes(*bytes.first_chunk().expect("callers pass at least four bytes"))
}
