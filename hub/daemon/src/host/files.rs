//! The configuration files as last read. One that turns unreadable keeps its last good reading.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use muster_config::Layer;
use muster_protocol::messages::Scope;

use super::watcher::Watcher;

#[derive(Default)]
pub struct ConfigFiles {
    readings: HashMap<PathBuf, Reading>,
    generation: u64,
}

struct Reading {
    stamp: Stamp,
    last_good: Option<Arc<Layer>>,
    error: Option<String>,
}

/// Two writes within one tick of the file system's clock look alike, so the watcher's count is part of it.
#[derive(PartialEq)]
struct Stamp {
    file: Option<(u64, u64, i64, i64)>,
    watched: u64,
}

pub struct Fault {
    pub warning: String,
    /// Set if there is no earlier reading to go on with.
    pub fatal_cause: Option<String>,
}

impl ConfigFiles {
    /// Counts the times that a file was read anew.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    pub fn read(&mut self, file: &Path, scope: Scope, watcher: &Watcher) -> Arc<Layer> {
        let about = std::fs::metadata(file).ok();
        let stamp = Stamp {
            watched: watcher.generation(),
            file: about.map(|about| (about.ino(), about.len(), about.ctime(), about.ctime_nsec())),
        };
        if self.readings.get(file).is_none_or(|reading| reading.stamp != stamp) {
            // Watching comes first, so that no edit falls between the two.
            watcher.watch(file, scope);
            let earlier = self.readings.remove(file).and_then(|reading| reading.last_good);
            let reading = match Layer::read_text(file).and_then(|text| Layer::parse(&text, file, scope)) {
                Ok(layer) => Reading { stamp, last_good: Some(Arc::new(layer)), error: None },
                Err(error) => Reading { stamp, last_good: earlier, error: Some(error) },
            };
            self.readings.insert(file.into(), reading);
            self.generation += 1;
        }
        self.readings[file].last_good.clone().unwrap_or_else(|| Arc::new(Layer::empty(file, scope)))
    }

    pub fn fault(&self, file: &Path) -> Option<Fault> {
        let reading = self.readings.get(file)?;
        let (error, is_fatal) = (reading.error.as_ref()?, reading.last_good.is_none());
        let meanwhile = if is_fatal { "Nothing starts" } else { "The last good settings stay in force" };
        let warning = format!("{error} {meanwhile} until that is mended.");
        Some(Fault { warning, fatal_cause: is_fatal.then(|| error.clone()) })
    }
}
