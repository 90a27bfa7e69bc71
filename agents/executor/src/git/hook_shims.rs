//! Runs hooks with the variables that they get in an ordinary checkout.
//!
//! In a linked worktree git passes hooks an absolute `GIT_DIR` and `GIT_INDEX_FILE`. A hook whose tests run `git init`
//! or `git config` in a scratch folder would then change the user's repository instead.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use muster_platform::disk;
use tempfile::TempDir;

/// A folder inside `place` with a script for each hook in `hooks`, which drops those variables and runs the hook.
pub fn make(hooks: &Path, place: &Path) -> Result<TempDir> {
    let shims = TempDir::with_prefix_in("muster-hooks-", place)?;
    let is_run = |hook: &Path| hook.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    for hook in disk::entries(hooks).iter().filter(|hook| hook.extension().is_none() && is_run(hook)) {
        let quoted = shell_words::quote(hook.to_str().context("The path of the hooks is not text.")?);
        let shim = shims.path().join(hook.file_name().unwrap_or_default());
        let unset = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG_PARAMETERS";
        fs::write(&shim, format!("#!/bin/sh\nunset {unset}\nexec {quoted} \"$@\"\n"))?;
        fs::set_permissions(&shim, fs::Permissions::from_mode(0o700))?;
    }
    Ok(shims)
}
