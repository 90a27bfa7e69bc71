//! Keeps from a worktree's readers the instructions that a coder has left where no diff shows them.

use std::io;
use std::path::Path;

use muster_platform::sandbox::{Mount, Sandbox};

use crate::machine::Machine;

pub fn hide_ignored(machine: &Machine, sandbox: &mut Sandbox, worktree: &Path) -> io::Result<()> {
    let mut git = machine.command(machine.program("git").map_err(io::Error::other)?);
    git.args([
        "-c",
        "core.fsmonitor=false",
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ]);
    let listing = git.current_dir(worktree).as_std_mut().output()?.stdout;
    for path in String::from_utf8_lossy(&listing).split('\0').map(Path::new) {
        let full = worktree.join(path);
        if !muster_harness::loads_unasked(path) {
            continue;
        }
        if full.is_symlink() {
            // Nothing can be mounted on a link, and it holds no work.
            std::fs::remove_file(full)?;
        } else if full.is_dir() {
            sandbox.set(full, Mount::Hidden);
        } else {
            let is_json = path.extension().is_some_and(|ending| ending == "json" || ending == "jsonc");
            sandbox.replace(&full, machine.sandbox_file(if is_json { "{}" } else { "" })?, Mount::ReadOnly);
        }
    }
    Ok(())
}
