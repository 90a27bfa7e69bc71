//! `--host`: runs the same command on another machine, and there finds the project that it is about.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use muster_bus::{Bus, ssh};
use muster_protocol::messages::ListWorkspaces;
use muster_protocol::{Code, Paths, Refusal, WorkspaceId};

/// Set on the other machine, to the project's folder that the user was in.
const ASKED_FROM: &str = "MUSTER_ASKED_FROM";

pub fn asked_from() -> Option<PathBuf> {
    std::env::var_os(ASKED_FROM).map(Into::into)
}

pub fn run_on(host: &str) -> Result<ExitCode> {
    let here = std::env::current_dir().unwrap_or_default();
    let project = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).to_string_lossy();
    let typed: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let words: Vec<_> = [&*project].into_iter().chain(typed.iter().map(String::as_str)).collect();
    let script = format!(r#"export {ASKED_FROM}="$1"; shift; {}"#, ssh::MUSTER);
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let mut command = Command::new("ssh");
    command.args([if has_terminal { "-t" } else { "-T" }, "-oClearAllForwardings=yes", "-oLogLevel=ERROR"]);
    let status = command.args(ssh::arguments(host, &script, &words)).status().context("`ssh` cannot be run")?.code();
    match ssh::failure(host, status, "") {
        Some(refusal) => Err(refusal.into()),
        None => Ok(ExitCode::from(status.and_then(|code| code.try_into().ok()).unwrap_or(1))),
    }
}

/// The other end of a window's connection.
pub async fn relay() -> Result<()> {
    let (paths, mut started) = (Paths::from_env(), Ok(()));
    if std::env::args().any(|word| word == ssh::MAY_START) {
        started = Bus::connect_or_start(&paths, &muster_platform::process::own_program()?).await.map(drop);
    }
    Ok(ssh::relay(&paths, started).await?)
}

/// The project that a command from `theirs` means: the one of the same name, or else the repository at the same path.
pub async fn project_for(bus: &Bus, theirs: &Path) -> Result<PathBuf, Refusal> {
    let all = bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
    let named: Vec<_> = all.iter().filter(|workspace| workspace.path.file_name() == theirs.file_name()).collect();
    match &named[..] {
        [one] => Ok(one.path.clone()),
        _ if theirs.join(".git/HEAD").exists() => Ok(theirs.into()),
        _ => {
            let known = muster_protocol::words::some_of(all.iter().map(|workspace| workspace.path.display()));
            let known = if all.is_empty() { String::new() } else { format!(" It has {known}.") };
            Err(Refusal::new(
                Code::NotFound,
                format!("No project on that host is known to be this one.{known}"),
                "Name its folder there with `--workspace DIR`.",
            ))
        }
    }
}
