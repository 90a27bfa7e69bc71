//! Rewrites a journal of an earlier format, once. The old one stays beside the new.

mod format_1;

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rmp_serde::decode::Error;

use crate::error::StoreError;
use crate::journal::{FORMAT, Journal, NewJournal};

/// Gives each of a journal's batches, in order, in today's format.
pub struct Upgrade(Option<format_1::Translator>);

impl Upgrade {
    pub fn of(journal: &Journal) -> Self {
        Self((journal.format == 1).then(Default::default))
    }

    pub fn batch<'b>(&mut self, batch: &'b [u8]) -> Result<Cow<'b, [u8]>, Error> {
        self.0.as_mut().map_or(Ok(batch.into()), |translator| translator.batch(batch).map(Into::into))
    }
}

/// Until the last step, a rename, the journal is the old one. So a crash at any point only has this begin again.
pub fn bring_up_to_date(old: Journal) -> Result<Journal, StoreError> {
    if old.format == FORMAT {
        return Ok(old);
    }
    let rewritten = rewrite(&old);
    if rewritten.is_err() {
        // On a full disk the room is needed.
        let _ = fs::remove_file(old.path.with_extension("new"));
    }
    rewritten.and_then(|()| Journal::open(old.path))
}

fn rewrite(old: &Journal) -> Result<(), StoreError> {
    let failed = StoreError::io("migrate", &old.path);
    let (mut new, mut upgrade, mut written) =
        (NewJournal::begin(&old.path).map_err(&failed)?, Upgrade::of(old), Ok(()));
    old.read(old.start(), |batch| {
        if written.is_ok() {
            written = new.push(&upgrade.batch(batch)?);
        }
        Ok(())
    })?;
    let kept = written.and_then(|()| keep(old)).map_err(&failed)?;
    new.finish().map_err(&failed)?;
    tracing::info!("The journal now has format {FORMAT}. The old one is kept as {}.", kept.display());
    Ok(())
}

/// A copy from an earlier migration, as before a backup was restored, is not replaced.
fn keep(old: &Journal) -> io::Result<PathBuf> {
    let (content, stem) = (fs::read(&old.path)?, format!("format-{}", old.format));
    let names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
    let is_free = |path: &Path| fs::read(path).map_or(true, |there| content.starts_with(&there));
    let kept = names.map(|name| old.path.with_extension(name)).find(|path| is_free(path)).expect("names never run out");
    fs::copy(&old.path, &kept)?;
    File::open(&kept)?.sync_all().map(|()| kept)
}
