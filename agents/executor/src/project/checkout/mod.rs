//! The hub's own checkouts. Each is lent to one job at a time, and then holds what a fresh clone of its tree would.

pub mod spare;

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use muster_platform::disk;

use super::decoy::{self, Revision};
use super::installed::{self, Installed};
use super::listing::Listing;
use crate::git::included;
use crate::git::worktree::{NOT_SPARSE, Worktree};
use crate::shell::{Call, end_commands_in, open_lock};

/// With these, git notices every changed file and writes every file, whatever the user has set.
const PLAIN_GIT: [&str; 8] = [
    NOT_SPARSE,
    "index.sparse=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.trustCtime=true",
    "core.checkStat=default",
    "submodule.recurse=false",
];

pub struct Checkout {
    /// Holds the files' folder, and beside it what the hub knows of them.
    home: PathBuf,
    pub path: PathBuf,
    /// It is lent for as long as any process has this open.
    pub lock: File,
    listing: Listing,
}

impl Checkout {
    /// Takes a free checkout in `pool`, at best one that was set up from the same manifests, and puts `revision` in it.
    pub fn lease(main: &Worktree, pool: &Path, revision: Revision) -> Result<Self> {
        let listing = Listing::of(main, revision.tree)?;
        let mut homes: Vec<_> = disk::entries(pool).into_iter().filter(|home| home.is_dir()).collect();
        homes.retain(|home| !home.ends_with(spare::HOME));
        homes.sort_by_key(|home| !was_filled_from(home, &listing));
        for home in homes.into_iter().chain((1..).map(|number: u32| pool.join(number.to_string()))) {
            if let Some(lock) = try_lock(&home)? {
                let checkout = Self { path: home.join("project"), home, lock, listing };
                end_commands_in(&checkout.path);
                // An earlier run may have left it in any state.
                checkout.fill(main, revision).or_else(|_| {
                    main.shell.unless_cancelled()?;
                    empty(&checkout.home).and_then(|()| checkout.fill(main, revision))
                })?;
                return Ok(checkout);
            }
        }
        unreachable!("the numbers do not run out")
    }

    fn fill(&self, main: &Worktree, revision: Revision) -> Result<()> {
        fs::create_dir_all(&self.path).with_context(|| format!("Cannot make {}", self.path.display()))?;
        // git does not mend a folder's mode.
        let is_closed =
            |folder: PathBuf| folder.symlink_metadata().is_ok_and(|it| it.is_dir() && it.mode() & 0o700 != 0o700);
        let mut folders = self.listing.folders.iter().map(|folder| self.path.join(folder)).chain([self.path.clone()]);
        ensure!(!folders.any(is_closed), "A folder in {} is closed to its owner.", self.path.display());
        disk::remove(&self.path.join(".git"))?;
        if !was_filled_from(&self.home, &self.listing) {
            // Without its index git writes every file again, by the present attributes.
            ["manifests", "installed.json", "index", "modules"]
                .iter()
                .try_for_each(|it| disk::remove(&self.home.join(it)))?;
        }
        self.git(main, ["read-tree", "--reset", "-u", &revision.tree.to_string()]).run()?;
        fs::write(self.home.join("manifests"), &self.listing.digest)?;
        self.remove_untracked(main)?;
        decoy::make(&main.repo, &self.path, revision, &self.home.join("index"))?;
        self.fill_submodules(main, revision).context("The submodules could not be checked out")?;
        included::copy(&included::for_tests(main)?, &main.path, &self.path).map(drop)
    }

    fn remove_untracked(&self, main: &Worktree) -> Result<()> {
        let untracked = self.untracked(main)?;
        let is_whole = |it: &Installed| it.paths.iter().all(|path| untracked.contains(path)) && it.reset(&self.path);
        let kept = self.installed().filter(is_whole).map(|installed| installed.paths);
        if kept.is_none() {
            disk::remove(&self.home.join("installed.json"))?;
        }
        let manifests: Vec<_> = self.listing.cargo_manifests.iter().map(|path| self.path.join(path)).collect();
        for path in untracked.iter().filter(|path| !kept.iter().any(|kept| kept.contains(path))) {
            match self.path.join(path) {
                target if installed::is_cargo_target(&target) => installed::reset_cargo_target(&target, &manifests)?,
                other => disk::remove(&other)?,
            }
        }
        Ok(())
    }

    /// Their repositories are kept beside the checkout, out of reach of what runs in it.
    fn fill_submodules(&self, main: &Worktree, revision: Revision) -> Result<()> {
        for folder in self.listing.submodules.iter().map(|path| self.path.join(path)) {
            disk::remove(&folder)?;
            fs::create_dir(&folder)?;
        }
        if !self.listing.submodules.is_empty() && self.path.join(".gitmodules").exists() {
            fs::create_dir_all(self.home.join("modules"))?;
            std::os::unix::fs::symlink(self.home.join("modules"), self.path.join(".git/modules"))?;
            let update = ["submodule", "update", "--init", "--recursive", "--force"];
            let update = main.shell.git(&self.path, update).interruptible();
            let list =
                |tree| main.repo.find_tree(tree).map(|tree| tree.get_name(".gitmodules").map(|entry| entry.id()));
            let is_bases = list(revision.tree)? == list(main.tree_of(revision.commit)?)?;
            if is_bases { update } else { update.without_credentials() }.run()?;
        }
        Ok(())
    }

    /// Takes back what the set-up, which is the change's own code, has written into the agents' instructions.
    pub fn restore_instructions(&self, main: &Worktree) -> Result<()> {
        let mut edited = self.git(main, ["ls-files", "-z", "--modified"]).paths()?;
        edited.retain(|path| muster_harness::loads_unasked(path));
        self.git(main, ["checkout-index", "--force", "--"]).args(&edited).run()?;
        let mut added = self.untracked(main)?.into_iter().filter(|path| muster_harness::loads_unasked(path));
        added.try_for_each(|path| disk::remove(&self.path.join(path)))?;
        included::copy(&included::for_tests(main)?, &main.path, &self.path).map(drop)
    }

    fn git<'m, 'a>(&self, main: &'m Worktree, args: impl IntoIterator<Item = &'a str>) -> Call<'m> {
        git_in_home(main, &self.home, args)
    }

    fn untracked(&self, main: &Worktree) -> Result<Vec<PathBuf>> {
        let paths = self.git(main, ["ls-files", "-z", "--others", "--directory"]).paths()?;
        Ok(paths.iter().map(|path| path.components().collect()).collect())
    }

    fn installed(&self) -> Option<Installed> {
        serde_json::from_slice(&fs::read(self.home.join("installed.json")).ok()?).ok()
    }

    /// Whether it holds what `command` installs. Whatever another command installed is removed.
    pub fn keep_installed_by(&self, command: Option<&str>) -> Result<bool> {
        let Some(installed) = self.installed() else { return Ok(false) };
        if Some(installed.command.as_str()) == command {
            return Ok(true);
        }
        disk::remove(&self.home.join("installed.json"))?;
        installed.paths.iter().try_for_each(|path| disk::remove(&self.path.join(path)))?;
        Ok(false)
    }

    /// uv takes its earlier build of a folder again unless a manifest there is newer, whatever became of the code.
    pub fn outdate_cached_builds(&self) -> Result<()> {
        let manifests = self.listing.python_manifests.iter().map(|path| self.path.join(path));
        Ok(manifests
            .filter(|it| !it.is_symlink())
            .try_for_each(|it| File::open(it)?.set_modified(SystemTime::now()))?)
    }

    /// Keeps what `command` has just installed for the next tree with the same manifests.
    pub fn note_installed_by(&self, main: &Worktree, command: &str) -> Result<()> {
        let changed_tracked = !self.git(main, ["ls-files", "-z", "--modified"]).paths()?.is_empty();
        if changed_tracked || !self.listing.submodules.is_empty() {
            return Ok(());
        }
        let (mut paths, copied) = (self.untracked(main)?, included::for_tests(main)?);
        paths.retain(|path| !installed::is_cargo_target(&self.path.join(path)));
        paths.retain(|path| !copied.iter().any(|copy| Path::new(copy).starts_with(path)));
        let installed = serde_json::to_vec(&Installed::note(&self.path, command, paths)?)?;
        Ok(fs::write(self.home.join("installed.json"), installed)?)
    }
}

/// The user's repository does the writing, so that its filters, keys and lazy fetches apply.
fn git_in_home<'m, 'a>(main: &'m Worktree, home: &Path, args: impl IntoIterator<Item = &'a str>) -> Call<'m> {
    let files = home.join("project");
    let git = main.shell.git(&files, PLAIN_GIT.iter().flat_map(|setting| ["-c", setting]));
    let git = git.env("GIT_DIR", main.repo.path()).env("GIT_WORK_TREE", &files);
    git.env("GIT_INDEX_FILE", home.join("index")).args(args)
}

fn was_filled_from(home: &Path, listing: &Listing) -> bool {
    fs::read_to_string(home.join("manifests")).is_ok_and(|digest| digest == listing.digest)
}

fn try_lock(home: &Path) -> Result<Option<File>> {
    let lock = open_lock(&home.join("lock"))?;
    Ok(lock.try_lock().is_ok().then_some(lock))
}

fn empty(home: &Path) -> Result<()> {
    disk::entries(home).iter().filter(|entry| !entry.ends_with("lock")).try_for_each(|entry| disk::remove(entry))
}

/// Empties the checkouts that are not lent.
pub fn free_all(pool: &Path) -> Result<()> {
    for home in disk::entries(pool).iter().filter(|home| home.is_dir()) {
        if let Some(_lock) = try_lock(home)? {
            empty(home)?;
        }
    }
    Ok(())
}
