//! Follows an upgrade. Runners, gateways and hooks are started from the program's path, so once another build lies
//! there, the hub becomes that build too. Agents work on, as they do through any restart.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use muster_platform::process::{self, OsProcess, Process};
use rustix::process::{Pid, WaitOptions};

use crate::host::Host;

/// inotify on a folder such as `/usr/bin` would wake the hub far more often.
const LOOK_EVERY: Duration = Duration::from_secs(3);
const TRIAL_WAIT: Duration = Duration::from_secs(20);

/// Returns once another program that runs lies at `program`.
pub async fn installed(program: &Path) {
    let stamp = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino(), file.size(), file.mode()));
    let mut seen = stamp(Path::new(process::THIS_PROGRAM));
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let now = stamp(program);
        if now == seen {
            continue;
        }
        match version(program).await {
            Ok(version) => return tracing::info!("{version} was installed at {}, and takes over", program.display()),
            // It is still being written.
            Err(error) if error.kind() == std::io::ErrorKind::ExecutableFileBusy => continue,
            Err(error) => tracing::warn!("{} no longer runs, so no agent can start: {error}", program.display()),
        }
        seen = now;
    }
}

async fn version(program: &Path) -> std::io::Result<String> {
    let mut command = tokio::process::Command::new(program);
    let trial = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(TRIAL_WAIT, trial).await??;
    let printed = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    match output.status.success() && printed.starts_with("muster ") {
        true => Ok(printed),
        false => Err(std::io::Error::other(format!("`--version` ended with {}", output.status))),
    }
}

/// Returns only on failure. The pid stays, for a service manager, and so does the user's latest environment.
pub fn hand_over(program: &Path, host: &Host) -> Result<()> {
    let mut command = Command::new(program);
    command.args(["hub", "run"]).env_clear().envs(host.machine.user_variables()).envs(host.paths.variables());
    Err(command.exec()).with_context(|| format!("Cannot start {}", program.display()))
}

/// Collects the children that a hub had before it handed over, as they end. Call it before starting any.
pub fn reap_inherited_children() {
    let own = Process::of(std::process::id());
    for child in process::descendants(std::process::id()).into_iter().filter(|it| it.parent() == own) {
        tokio::spawn(async move {
            child.exited().await;
            // The loop below may have collected it.
            if Process::of(child.pid) == Some(child) {
                let _ = rustix::process::waitpid(Pid::from_raw(child.pid as i32), WaitOptions::NOHANG);
            }
        });
    }
    while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
}
