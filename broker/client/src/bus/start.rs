//! Starts the hub on demand.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use muster_platform::process;
use muster_protocol::paths::{create_private_dir, hub_lock};
use muster_protocol::{Code, Paths, Refusal};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout};

use super::Bus;

/// Enough to rebuild a large board from its journal.
const START_WAIT: Duration = Duration::from_secs(60);
/// How long a hub that holds the data folder gets to finish starting or stopping.
const OTHER_HUB_WAIT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(3);
const MAX_QUOTED_BYTES: u64 = 4000;

impl Bus {
    /// Connects, first starting `muster hub run` in the background if no hub answers. A hub of another version is
    /// refused with `Code::OtherVersion`.
    pub async fn connect_or_start(paths: &Paths, muster_program: &Path) -> Result<Self, Refusal> {
        if let Some(outcome) = answer(paths).await {
            return outcome;
        }
        let log = paths.hub_log();
        match timeout(START_WAIT, start(paths, muster_program)).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => Err(Refusal::new(
                Code::Failed,
                format!("{} cannot start a hub in {}: {error}.", muster_program.display(), paths.data.display()),
                "Check that the program exists and that you can write to the folder.",
            )),
            Err(_) => Err(Refusal::new(
                Code::Unavailable,
                format!("The hub did not start within {START_WAIT:?}."),
                format!("See {}.", log.display()),
            )),
        }
    }
}

/// Nothing while no hub answers.
async fn answer(paths: &Paths) -> Option<Result<Bus, Refusal>> {
    match Bus::connect(paths).await {
        Err(Refusal { code: Code::Unavailable, .. }) => None,
        outcome => Some(outcome.and_then(|bus| bus.check_version().map(|()| bus))),
    }
}

async fn start(paths: &Paths, program: &Path) -> io::Result<Result<Bus, Refusal>> {
    create_private_dir(&paths.data)?;
    // Starters take turns, so the second finds the first one's hub.
    let turn = File::create(paths.data.join("start.lock"))?;
    while let Err(error) = turn.try_lock() {
        if let TryLockError::Error(error) = error {
            return Err(error);
        }
        sleep(POLL).await;
    }
    let patience = Instant::now() + OTHER_HUB_WAIT;
    loop {
        if let Some(outcome) = answer(paths).await {
            return Ok(outcome);
        }
        if !folder_is_taken(paths) || Instant::now() > patience {
            break;
        }
        sleep(POLL).await;
    }

    let log = File::options().create(true).append(true).mode(0o600).open(paths.hub_log())?;
    let logged_before = log.metadata()?.len();
    let mut hub = spawn(paths, program, log)?;
    loop {
        sleep(POLL).await;
        let exit = hub.try_wait()?;
        if let Some(outcome) = answer(paths).await {
            return Ok(outcome);
        }
        if let Some(exit) = exit {
            return last_words(paths, logged_before, exit).map(Err);
        }
    }
}

fn folder_is_taken(paths: &Paths) -> bool {
    File::open(hub_lock(&paths.data)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn spawn(paths: &Paths, program: &Path, log: File) -> io::Result<Child> {
    // The hub leaves our folder, so as not to keep a disk busy. A bare name is still looked up on PATH.
    let program = if program.components().count() > 1 { std::path::absolute(program)? } else { program.into() };
    let mut command = Command::new(program);
    command.args(["hub", "run"]).envs(paths.variables()).current_dir("/");
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    process::detach(command.as_std_mut());
    command.spawn()
}

fn last_words(paths: &Paths, from: u64, exit: ExitStatus) -> io::Result<Refusal> {
    let path = paths.hub_log();
    let mut log = File::open(&path)?;
    log.seek(SeekFrom::Start(from.max(fs::metadata(&path)?.len().saturating_sub(MAX_QUOTED_BYTES))))?;
    let mut printed = Vec::new();
    log.read_to_end(&mut printed)?;
    Ok(match String::from_utf8_lossy(&printed).trim() {
        "" => Refusal::new(
            Code::Failed,
            format!("The hub ended as it started ({exit})."),
            "Its log may be on a full disk. `muster hub run` prints the cause.",
        ),
        printed => Refusal::new(Code::Failed, format!("The hub could not start:\n{printed}"), ""),
    })
}
