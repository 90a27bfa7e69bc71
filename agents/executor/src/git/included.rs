//! The files that Muster copies from the user's checkout, since git does not bring them.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::ignored::is_in_build_output;
use super::stamps::{Stamps, stamp};
use super::worktree::{TEAM_DIR, Worktree};

const INCLUDE_FILE: &str = ".worktreeinclude";
const SKILLS_DIR: &str = ".claude/skills";

/// The files of the main checkout that a worktree needs and git does not bring: the ignored ones that
/// `.worktreeinclude` names, untracked hooks, and untracked skills.
pub fn for_worktree(main: &Worktree) -> Result<Vec<String>> {
    let mut files = named(main)?;
    let untracked = |folder: &Path| main.git(["--literal-pathspecs", "ls-files", "-z", "--others", "--"]).arg(folder);
    if main.path.join(SKILLS_DIR).is_dir() {
        files.extend(untracked(SKILLS_DIR.as_ref()).paths()?);
    }
    // git looks for a relative `core.hooksPath`, such as husky's, in each worktree, and runs nothing if it is missing.
    let hooks = main.repo.config()?.get_path("core.hooksPath").unwrap_or_default();
    if hooks.file_name().is_some()
        && hooks.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        files.extend(untracked(&hooks).paths()?);
    }
    Ok(copyable(&files))
}

/// What `.worktreeinclude` names, less installed dependencies and build output, which belong to another tree.
pub fn for_tests(main: &Worktree) -> Result<Vec<String>> {
    Ok(copyable(&named(main)?))
}

fn named(main: &Worktree) -> Result<Vec<PathBuf>> {
    if !main.path.join(INCLUDE_FILE).is_file() {
        return Ok(Vec::new());
    }
    let mut files = main.git(["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE_FILE]).paths()?;
    files.retain(|path| main.repo.is_path_ignored(path).unwrap_or(false) && !is_in_build_output(&main.path, path));
    Ok(files)
}

fn copyable(files: &[PathBuf]) -> Vec<String> {
    let files = files.iter().filter(|path| !path.starts_with(TEAM_DIR)).filter_map(|path| path.to_str());
    // A name that ends in a slash is a repository of its own.
    files.filter(|path| !path.ends_with('/')).map(String::from).collect()
}

/// Copies the files that `to` lacks, and gives their stamps.
pub fn copy(files: &[String], from: &Path, to: &Path) -> Result<Stamps> {
    let mut stamps = Stamps::new();
    for file in files {
        let (source, target) = (from.join(file), to.join(file));
        // A link in the worktree could lead anywhere.
        if stamp(&target).is_some() || target.ancestors().take_while(|&up| up != to).any(Path::is_symlink) {
            continue;
        }
        let copy = || {
            fs::create_dir_all(target.parent().unwrap_or(to))?;
            match fs::read_link(&source) {
                // A link that leaves the checkout would point elsewhere from the worktree.
                Ok(link) => match source.canonicalize() {
                    Ok(outside) if !outside.starts_with(from) => std::os::unix::fs::symlink(outside, &target),
                    _ => std::os::unix::fs::symlink(link, &target),
                },
                Err(_) => fs::copy(&source, &target).map(drop),
            }
        };
        copy().with_context(|| format!("Cannot copy {file} into the worktree"))?;
        stamps.extend(stamp(&target).map(|stamp| (file.clone(), stamp)));
    }
    Ok(stamps)
}
