//! The links between a repository and its worktrees, which are paths and so break when either moves.

use std::fs;
use std::path::{Path, PathBuf};

use git2::Config;

/// Where git's note of a worktree says that its `.git` file is.
pub fn known_at(note: &Path) -> Option<PathBuf> {
    Some(note.join(fs::read_to_string(note.join("gitdir")).ok()?.trim_end()))
}

/// As `git worktree repair`, and for submodules too. A note that belongs to another folder is left alone.
pub fn repair(common_dir: &Path, worktree: &Path) -> Option<()> {
    let git_file = worktree.join(".git");
    let link = fs::read_to_string(&git_file).ok()?;
    let note = common_dir.join("worktrees").join(Path::new(link.trim_end()).file_name()?);
    let known = known_at(&note)?;
    if known.exists() && known.canonicalize().ok() != git_file.canonicalize().ok() {
        return None;
    }
    fs::write(note.join("gitdir"), format!("{}\n", git_file.display())).ok()?;
    fs::write(git_file, format!("gitdir: {}\n", note.display())).ok()?;
    repair_submodules(&note, worktree)
}

fn repair_submodules(git_dir: &Path, checkout: &Path) -> Option<()> {
    let listed = Config::open(&checkout.join(".gitmodules")).ok()?;
    let mut paths = listed.entries(Some(r"^submodule\..*\.path$")).ok()?;
    while let Some(Ok(entry)) = paths.next() {
        let name = entry.name().ok()?.strip_prefix("submodule.")?.strip_suffix(".path")?;
        let (own_dir, folder) = (git_dir.join("modules").join(name), checkout.join(entry.value().ok()?));
        // An agent may have written that list.
        let is_inside = |path: &Path, top: &Path| path.canonicalize().is_ok_and(|path| path.starts_with(top));
        let has_link = folder.join(".git").symlink_metadata().is_ok_and(|about| about.is_file());
        if has_link && is_inside(&own_dir, git_dir) && is_inside(&folder, checkout) {
            fs::write(folder.join(".git"), format!("gitdir: {}\n", own_dir.display())).ok()?;
            Config::open(&own_dir.join("config")).ok()?.set_str("core.worktree", folder.to_str()?).ok()?;
            repair_submodules(&own_dir, &folder);
        }
    }
    Some(())
}
