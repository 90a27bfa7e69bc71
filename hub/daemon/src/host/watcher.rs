//! Tells the actors when the configuration may have changed.
//!
//! Folders are watched, not files, since editors save by replacing the file.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use muster_protocol::messages::Scope;
use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::watch;

use super::lock;

/// An editor empties or moves the file before it writes it, and that moment must not be read as the user's settings.
const SETTLE: Duration = Duration::from_millis(100);

pub struct Watcher {
    shared: Arc<Shared>,
    folders: Option<Mutex<RecommendedWatcher>>,
}

#[derive(Default)]
struct Shared {
    generation: AtomicU64,
    changes: watch::Sender<()>,
    wanted: Mutex<HashSet<PathBuf>>,
}

impl Shared {
    fn signal(&self) {
        self.generation.fetch_add(1, Ordering::SeqCst);
        self.changes.send_replace(());
    }
}

impl Watcher {
    pub fn start() -> Self {
        let shared = Arc::new(Shared::default());
        let (edits, edited) = mpsc::channel();
        let (filter, debounce) = (shared.clone(), shared.clone());
        let folders = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let is_edit = |event: notify::Event| {
                let is_wanted = |path| lock(&filter.wanted).contains(path);
                event.need_rescan() || !event.kind.is_access() && event.paths.iter().any(is_wanted)
            };
            if event.is_ok_and(is_edit) {
                // The receiver lives for as long as this sender does.
                let _ = edits.send(());
            }
        });
        std::thread::spawn(move || {
            while edited.recv().is_ok() {
                while edited.recv_timeout(SETTLE).is_ok() {}
                debounce.signal();
            }
        });
        let folders = folders.inspect_err(|error| tracing::warn!("edited settings apply at the next command: {error}"));
        Self { shared, folders: folders.ok().map(Mutex::new) }
    }

    pub fn watch(&self, file: &Path, scope: Scope) {
        // A link's target changes with no event beside the link, and a project's `.team` may not be there yet.
        let target = file.canonicalize().ok();
        let team_folder = file.parent().filter(|_| scope == Scope::Project);
        for path in [Some(file), target.as_deref(), team_folder].into_iter().flatten() {
            lock(&self.shared.wanted).insert(path.into());
            if let Some((folders, folder)) = self.folders.as_ref().zip(path.parent().filter(|folder| folder.is_dir()))
                && let Err(error) = lock(folders).watch(folder, RecursiveMode::NonRecursive)
            {
                tracing::warn!("an edit of {} applies at the next command: {error}", file.display());
            }
        }
    }

    /// Counts the signals.
    pub fn generation(&self) -> u64 {
        self.shared.generation.load(Ordering::SeqCst)
    }

    pub fn signal(&self) {
        self.shared.signal();
    }

    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }
}
