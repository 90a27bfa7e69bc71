//! The settings in force in each workspace, from the files and from the programs that this machine has.

mod definitions;
mod doctor;
mod folders;
mod forge;

mod files;

mod logins;

mod saving;
mod service;
mod team_snapshot;
mod watcher;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use muster_config::{Fleet, Layers, Lender, Settings, project_file};
use muster_executor::git::bundle;
use muster_executor::machine::Machine;
use muster_protocol::Role;
use muster_protocol::messages::{Check, Scope, SettingsView};
use muster_protocol::paths::expand_home;
use muster_protocol::{Harness, Paths};
use tokio::sync::watch;

use self::files::ConfigFiles;

pub use self::saving::migrate_settings;
pub use self::service::start;
pub use self::team_snapshot::write_team_snapshot;
use self::watcher::Watcher;
use crate::team_folder;

/// Settings are asked for at every command, and looking for a program costs a system call per folder of PATH.
const PROGRAMS_TRUSTED_FOR: Duration = Duration::from_secs(1);

pub struct Host {
    pub paths: Paths,
    pub machine: Arc<Machine>,
    files: Arc<Mutex<ConfigFiles>>,
    resolved: Mutex<HashMap<PathBuf, Resolved>>,
    /// Held from reading a file to replacing it.
    saving: Mutex<()>,
    installing: tokio::sync::Mutex<()>,
    /// How the web pages and each push service stand, by the name of their check.
    outlets: Arc<Mutex<BTreeMap<&'static str, Check>>>,
    lenders: Arc<Mutex<Vec<Lender>>>,
    watcher: Arc<Watcher>,
}

struct Resolved {
    settings: Arc<Settings>,
    /// `Watcher::generation` and `ConfigFiles::generation` when they were worked out.
    generations: [u64; 2],
    at: Instant,
}

/// Each lock guards a cache that is whole between any two statements, so a panic elsewhere leaves it usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Host {
    pub fn new(paths: Paths, muster: PathBuf) -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self::with_environment(paths, muster, std::env::vars_os().filter_map(text).collect())
    }

    pub fn with_environment(paths: Paths, muster: PathBuf, variables: BTreeMap<String, String>) -> Self {
        // It must exist to be watched. If it cannot be made, a save reports why.
        let _ = std::fs::create_dir_all(&paths.config);
        Self::from_parts(paths, muster, variables, Arc::default(), Arc::new(Watcher::start()))
    }

    /// The same settings in another environment. It blocks.
    fn under(&self, variables: BTreeMap<String, String>) -> Self {
        let (paths, muster) = (self.paths.clone(), self.machine.muster.clone());
        let other = Self::from_parts(paths, muster, variables.clone(), self.files.clone(), self.watcher.clone());
        other.machine.take_environment(variables);
        Self { outlets: self.outlets.clone(), lenders: self.lenders.clone(), ..other }
    }

    fn from_parts(
        paths: Paths,
        muster: PathBuf,
        variables: BTreeMap<String, String>,
        files: Arc<Mutex<ConfigFiles>>,
        watcher: Arc<Watcher>,
    ) -> Self {
        let own_setting = {
            let (file, files, watcher) = (paths.config_file(), files.clone(), watcher.clone());
            move |key: &str| lock(&files).read(&file, Scope::User, &watcher).text(key).map(String::from)
        };
        let machine = Arc::new(Machine::new(paths.clone(), muster, variables, Box::new(own_setting)));
        Self {
            paths,
            machine,
            files,
            watcher,
            resolved: Mutex::default(),
            saving: Mutex::default(),
            installing: Default::default(),
            outlets: Arc::default(),
            lenders: Arc::default(),
        }
    }

    /// Takes over a newer environment of the user's, in which other programs may be found. It blocks.
    pub fn refresh(&self, variables: BTreeMap<String, String>, keep_logins: bool) {
        self.machine.refresh(variables, keep_logins);
        self.watcher.signal();
    }

    /// The settings of the workspace at `root`. It is the same `Arc` for as long as they are the same.
    pub fn settings(&self, root: &Path) -> Arc<Settings> {
        let watched = self.watcher.generation();
        // Reading the layers is what notices a changed file.
        self.layers(Some(root));
        let generations = [watched, lock(&self.files).generation()];
        let known = lock(&self.resolved).get(root).map(|known| {
            (known.settings.clone(), known.generations == generations && known.at.elapsed() < PROGRAMS_TRUSTED_FOR)
        });
        let settings = match known {
            Some((settings, true)) => return settings,
            known => {
                let fresh = self.resolve(Some(root)).1;
                known.map(|(settings, _)| settings).filter(|known| **known == fresh).unwrap_or_else(|| Arc::new(fresh))
            }
        };
        let resolved = Resolved { settings: settings.clone(), generations, at: Instant::now() };
        lock(&self.resolved).insert(root.into(), resolved);
        settings
    }

    /// The user's own settings, for the keys that no project sets.
    pub fn user_layers(&self) -> Layers {
        self.layers(None)
    }

    /// Has the next `settings` read every file and look for every program again.
    pub fn read_anew(&self, root: &Path) {
        lock(&self.resolved).get_mut(root).into_iter().for_each(|known| known.generations = [u64::MAX; 2]);
    }

    /// Each value and its source. Without a `root`, the user's own settings alone.
    pub fn view(&self, root: Option<&Path>) -> SettingsView {
        let (layers, settings) = self.resolve(root);
        layers.view(&self.is_installed(&layers), settings.warnings)
    }

    /// What `doctor` says of the web pages or a push service from now on. `None` for one that is off.
    pub fn report(&self, name: &'static str, check: Option<Check>) {
        let mut outlets = lock(&self.outlets);
        outlets.remove(name);
        outlets.extend(check.map(|check| (name, Check { name: name.into(), ..check })));
    }

    /// The joined machines from now on.
    pub fn set_lenders(&self, lenders: Vec<Lender>) {
        if std::mem::replace(&mut *lock(&self.lenders), lenders.clone()) != lenders {
            self.watcher.signal();
        }
    }

    pub fn reported(&self, name: &str) -> Option<Check> {
        lock(&self.outlets).get(name).cloned()
    }

    /// Signals after a save, a refresh, or an edit of a file that `settings` has read.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.watcher.subscribe()
    }

    fn layers(&self, root: Option<&Path>) -> Layers {
        let mut files = lock(&self.files);
        let user = files.read(&self.paths.config_file(), Scope::User, &self.watcher);
        let project = root.map(|root| {
            let own = files.read(&project_file(root), Scope::Project, &self.watcher);
            team_folder::surviving_config(root).map_or(own, |copy| files.read(&copy, Scope::Project, &self.watcher))
        });
        Layers { user, project: project.unwrap_or_default(), ..Layers::default() }
    }

    fn resolve(&self, root: Option<&Path>) -> (Layers, Settings) {
        if let Some(Err(error)) = root.map(team_folder::back_up) {
            tracing::warn!("The project's settings were not copied: {error}");
        }
        let layers = self.defined_layers(root);
        let mut settings = layers.resolve(&self.is_installed(&layers));
        if !lock(&self.lenders).is_empty() {
            let mut at_home = layers.resolve(&|harness| self.is_at_home(harness)).roles;
            settings.roles.extend(at_home.remove_entry(&Role::coordinator()));
        }
        settings.team.worktree_dir = settings.team.worktree_dir.map(|typed| self.typed_path(root, &typed));
        self.add_lenders(root, &mut settings.fleet);
        for layer in [&layers.project, &layers.user] {
            if let Some(fault) = lock(&self.files).fault(&layer.file) {
                settings.warnings.insert(0, fault.warning);
                settings.broken = fault.fatal_cause.or(settings.broken);
            }
        }
        if let Some(root) = root.filter(|_| !settings.needs_trust.is_empty()) {
            let own = self.lines_saved_by_user().remove(root).unwrap_or_default();
            settings.needs_trust.retain(|line| !own.values().any(|own| own == line));
        }
        (layers, settings)
    }

    /// A path as people type it in their settings: from `/`, from `~`, or from the project's folder.
    fn typed_path(&self, root: Option<&Path>, typed: &Path) -> PathBuf {
        let path = root.unwrap_or(Path::new("")).join(expand_home(typed, self.machine.variable("HOME")));
        let real = path.ancestors().find_map(|up| Some(up.canonicalize().ok()?.join(path.strip_prefix(up).ok()?)));
        real.unwrap_or(path).components().collect()
    }

    fn add_lenders(&self, root: Option<&Path>, fleet: &mut Fleet) {
        fleet.machines.clone_from(&lock(&self.lenders));
        fleet.missing_at_home = fleet.machines.iter().flat_map(|lender| lender.harnesses.iter().cloned()).collect();
        fleet.missing_at_home.retain(|harness| !self.is_at_home(harness));
        fleet.why_code_stays = root.filter(|_| !fleet.machines.is_empty()).and_then(bundle::obstacle).map(String::from);
    }

    fn is_at_home(&self, harness: &Harness) -> bool {
        self.machine.harness_without_asking(harness).is_ok()
    }

    /// A role falls back on another machine's harness only if no worker can run here.
    fn is_installed(&self, layers: &Layers) -> impl Fn(&Harness) -> bool {
        let runs_nothing = LazyCell::new(|| {
            layers.machines().local_slots == Some(0) || layers.resolve(&|it| self.is_at_home(it)).installed.is_empty()
        });
        let is_lent = |harness: &Harness| lock(&self.lenders).iter().any(|lender| lender.harnesses.contains(harness));
        move |harness| self.is_at_home(harness) || (is_lent(harness) && *runs_nothing)
    }
}

#[cfg(test)]
mod tests;
