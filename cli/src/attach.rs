//! `muster attach`: makes a pseudo-terminal for the agent's runner, and relays between it and the user's own.
//!
//! The harness never holds the user's terminal, so it can leave nothing behind on it, and ends when this command does.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use anyhow::{Context, Result};
use muster_platform::process::{self, OsProcess};
use muster_protocol::messages::{Agent, AttachAgent, Attachment, GetAgent, Process, Terminal};
use muster_protocol::{AgentId, Code, Refusal};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::output::aside;
use crate::session::Session;

const POLL: Duration = Duration::from_millis(100);
/// Ctrl-Z, plain and in the two extended keyboard protocols. No shell could wake a harness that suspended itself.
const SUSPEND_KEYS: [&[u8]; 3] = [b"\x1a", b"\x1b[122;5u", b"\x1b[27;5;122~"];
/// Undoes what a harness that was killed leaves on: keyboard protocols, mouse and focus reports, bracketed paste, the
/// other screen and a hidden cursor.
const RESET: &str = "\x1b[<u\x1b[>4m\x1b[?1000;1002;1003;1004;1006;2004l\x1b[?1047l\x1b[?25h\x1b[0m\r\n";

pub async fn run(session: &Session, agent: Option<AgentId>) -> Result<()> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        let hint = "Run it in one, with nothing redirected. `muster say` sends a message from a script.";
        return Err(Refusal::new(Code::Invalid, "`muster attach` needs a terminal.", hint).into());
    }
    let no_coordinator = || Refusal::new(Code::NotFound, "There is no Coordinator.", "`muster start` starts one.");
    let id = agent.or(session.workspace().await?.coordinator.clone()).ok_or_else(no_coordinator)?;
    let (ours, theirs) = process::open_terminal().context("No pseudo-terminal could be made")?;
    copy_size(&ours);
    let terminal = Terminal {
        device: std::ffi::OsString::from_vec(termios::ttyname(&theirs, Vec::new())?.into_bytes()).into(),
        owner: Process::of(std::process::id()).context("/proc cannot be read")?,
        variables: Terminal::VARIABLES
            .iter()
            .filter_map(|&name| Some((name.into(), std::env::var(name).ok()?)))
            .collect(),
    };
    let agent = session.request(&AttachAgent { agent: id.clone(), terminal }).await?;
    aside(&format!("Handing {id} to {}. Quit there to give it back.", agent.harness));

    // Until the harness draws, Ctrl-C still ends this command.
    let (ready, first_output) = oneshot::channel();
    let mut screen = ours.try_clone()?;
    std::thread::spawn(move || {
        let mut start = vec![0; 4096];
        let length = screen.read(&mut start).unwrap_or_default();
        start.truncate(length);
        // Nobody listens if the harness never started.
        let _ = ready.send(start);
    });
    tokio::select! {
        biased;
        Ok(start) = first_output => {
            // Reading our end now fails once the harness's processes are gone, even while the hub is away.
            drop(theirs);
            if !relay(ours, start).await? {
                return Ok(());
            }
        }
        agent = given_back(session, &id) => return conclude(session, agent?),
    }
    conclude(session, given_back(session, &id).await?)
}

/// False if this command was told to end first.
async fn relay(ours: File, start: Vec<u8>) -> Result<bool> {
    let [mut resized, mut terminated, mut hung_up] =
        [signal(SignalKind::window_change())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
    let _raw = RawMode::enter()?;
    copy_size(&ours);
    let (mut keyboard, mut screen) = (ours.try_clone()?, start);
    std::thread::spawn(move || {
        let mut keys = [0; 4096];
        while let Ok(length @ 1..) = io::stdin().read(&mut keys) {
            if !SUSPEND_KEYS.contains(&&keys[..length]) && keyboard.write_all(&keys[..length]).is_err() {
                break;
            }
        }
    });
    let (drawing, mut drawn) = oneshot::channel::<()>();
    let mut output = ours.try_clone()?;
    std::thread::spawn(move || {
        let _until_the_end = drawing;
        while !screen.is_empty() && io::stdout().write_all(&screen).and_then(|()| io::stdout().flush()).is_ok() {
            screen.resize(16 << 10, 0);
            let length = output.read(&mut screen).unwrap_or_default();
            screen.truncate(length);
        }
    });
    loop {
        tokio::select! {
            _ = &mut drawn => return Ok(true),
            _ = resized.recv() => copy_size(&ours),
            _ = terminated.recv() => return Ok(false),
            _ = hung_up.recv() => return Ok(false),
        }
    }
}

async fn given_back(session: &Session, id: &AgentId) -> Result<Agent> {
    loop {
        let agent = session.request(&GetAgent { agent: id.clone() }).await?;
        if agent.attachment != Attachment::Attached {
            return Ok(agent);
        }
        tokio::time::sleep(POLL).await;
    }
}

fn conclude(session: &Session, agent: Agent) -> Result<()> {
    if let Attachment::Cut { why } = agent.attachment {
        return Err(Refusal::new(Code::Failed, why, format!("See `muster logs {}`.", agent.id)).into());
    }
    session.output.show(&agent, |agent| format!("{} is back with Muster, and {}.", agent.id, agent.state.label()))
}

fn copy_size(to: &File) {
    // Without a size, a harness draws for 80 by 24.
    let _ = termios::tcgetwinsize(io::stdout()).and_then(|size| termios::tcsetwinsize(to, size));
}

/// Holds the terminal's settings from before, and restores them when dropped.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // Both fail only if the terminal is gone.
        let _ = write!(io::stdout(), "{RESET}").and_then(|()| io::stdout().flush());
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Flush, &self.0);
    }
}
