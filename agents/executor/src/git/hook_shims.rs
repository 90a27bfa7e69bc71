//! Runs hooks in the sandbox or as the user, with the variables that they get in an ordinary checkout.
//!
//! In a linked worktree git passes hooks an absolute `GIT_DIR` and `GIT_INDEX_FILE`. A hook whose tests run `git init`
//! or `git config` in a scratch folder would then change the user's repository instead.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use muster_platform::disk;
use tempfile::TempDir;

use super::describe;
use crate::machine::entrance::Entrance;
use crate::shell::Cancelled;

/// The hooks that judge a change or its message.
const REFUSING_HOOKS: [&str; 3] = ["pre-commit", "commit-msg", "pre-push"];
/// The file in which a shim names its hook if that fails. git's own exit status does not say so.
const REFUSED_BY: &str = "refused.txt";

#[derive(Debug, thiserror::Error)]
#[error("{output}")]
pub struct HookRefusal {
    pub hook: String,
    pub output: String,
}

/// The failure of a git command that ran with these shims, as a `HookRefusal` if it is one.
pub fn blame(shims: &TempDir, failure: anyhow::Error) -> anyhow::Error {
    match fs::read_to_string(shims.path().join(REFUSED_BY)) {
        Ok(hook) if !failure.is::<Cancelled>() => {
            HookRefusal { hook: hook.trim().into(), output: describe(&failure) }.into()
        }
        _ => failure,
    }
}

/// A folder inside `place` with a script for each hook in `hooks`, which drops those variables and runs the hook.
pub fn make(hooks: &Path, place: &Path, sandbox: Option<&Entrance>) -> Result<TempDir> {
    let shims = TempDir::with_prefix_in("muster-hooks-", place)?;
    for hook in active(hooks) {
        let (path, name) = (
            hook.to_str().context("The path of the hooks is not text.")?,
            hook.file_name().unwrap_or_default().to_string_lossy(),
        );
        let quoted = match sandbox {
            // Git LFS uploads with the user's credentials. It is called directly, so nothing in the file runs.
            Some(_) if is_of_lfs(&hook, &name) => shell_words::join(["git", "lfs", &name]),
            Some(entrance) => entrance.hook_line(path),
            None => shell_words::quote(path).into(),
        };
        let shim = shims.path().join(hook.file_name().unwrap_or_default());
        let unset = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG_PARAMETERS";
        let run = match REFUSING_HOOKS.contains(&&*name) && !is_of_lfs(&hook, &name) {
            true => {
                format!("{quoted} \"$@\" || {{ status=$?; echo {name} >\"${{0%/*}}/{REFUSED_BY}\"; exit $status; }}")
            }
            false => format!("exec {quoted} \"$@\""),
        };
        fs::write(&shim, format!("#!/bin/sh\nunset {unset}\n{run}\n"))?;
        fs::set_permissions(&shim, fs::Permissions::from_mode(0o700))?;
    }
    Ok(shims)
}

pub fn active(hooks: &Path) -> impl Iterator<Item = PathBuf> {
    let is_run = |hook: &Path| hook.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    disk::entries(hooks).into_iter().filter(move |hook| hook.extension().is_none() && is_run(hook))
}

/// Whether it is as `git lfs install` writes it: a check that Git LFS is there, and the call.
fn is_of_lfs(hook: &Path, name: &str) -> bool {
    let text = fs::read_to_string(hook).unwrap_or_default();
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#') && !line.is_empty()).collect();
    matches!(lines[..], [check, call] if check.starts_with("command -v git-lfs") && call == format!("git lfs {name} \"$@\""))
}
