//! The way to a hub on another machine: the user's own `ssh` runs `muster relay` there, which logs in and then carries
//! the bus over its standard input and output.

use std::io::{self, Read, Seek};
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use muster_protocol::paths::BUS_SOCKET;
use muster_protocol::text::one_line;
use muster_protocol::{Code, Paths, Refusal};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Join};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::login::{Login, dial};

pub const RELAY: &str = "relay";
/// The relay's argument that lets it start a hub.
pub const MAY_START: &str = "--start";
/// A shell's profile may print anything before the line that starts with this.
const GREETING: &str = "muster-greeting ";
const PATIENCE: Duration = Duration::from_secs(90);
pub(crate) const LONGEST_REDIAL: Duration = PATIENCE.saturating_add(LONGEST_PAUSE);
/// The pause doubles up to this, since a server bans whoever fails to log in too often.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// No terminal can answer a question, and a dead line must be noticed.
const UNATTENDED: [&str; 5] =
    ["-T", "-oBatchMode=yes", "-oConnectTimeout=15", "-oServerAliveInterval=10", "-oServerAliveCountMax=2"];

/// Starts `ssh`'s arguments for one command there, whatever the user's configuration has for a login.
pub fn arguments(host: &str, script: &str, words: &[&str]) -> [String; 4] {
    let line = shell_words::join(["sh", "-c", script, "sh"].iter().chain(words));
    ["-oRemoteCommand=none".into(), "--".into(), host.into(), line]
}

/// Runs `muster`. The PATH of a command over SSH lacks the folders that a profile adds.
pub const MUSTER: &str = r#"PATH="$PATH:$HOME/.local/bin:$HOME/.cargo/bin"; exec muster "$@""#;

/// What the status of `ssh` means, if it is not that of `muster`.
pub fn failure(host: &str, status: Option<i32>, said: &str) -> Option<Refusal> {
    let (message, hint) = match status? {
        127 => (format!("There is no `muster` on {host}."), "Install it there, on PATH or in ~/.local/bin.".into()),
        255 => (format!("ssh did not reach {host}. {said}"), format!("Check that `ssh {host}` logs in with a key.")),
        _ => return None,
    };
    Some(Refusal::new(Code::Unavailable, message.trim_end(), hint))
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    login: Result<Login, Refusal>,
    now: Timestamp,
}

/// The far end. `started` is how starting a hub went, if that was asked for.
pub async fn relay(paths: &Paths, started: Result<(), Refusal>) -> io::Result<()> {
    let login = async { started.and(Login::fetch(paths).await) }.await;
    let greeting = serde_json::to_string(&Greeting { login, now: Timestamp::now() })?;
    let (mut input, mut output) = (tokio::io::stdin(), tokio::io::stdout());
    output.write_all(format!("\n{GREETING}{greeting}\n").as_bytes()).await?;
    output.flush().await?;
    let (mut from_hub, mut to_hub) = dial(paths, BUS_SOCKET).await?.into_split();
    // The end of either direction ends `ssh`, which is how the other machine learns of it.
    tokio::select! {
        ended = tokio::io::copy(&mut input, &mut to_hub) => ended.map(drop),
        ended = tokio::io::copy(&mut from_hub, &mut output) => ended.map(drop),
    }
}

/// One `ssh`, which ends when this is dropped.
pub struct Line {
    pub(crate) stream: Join<BufReader<ChildStdout>, ChildStdin>,
    _ssh: Child,
}

impl Line {
    /// Gives the rest of the line that starts with `GREETING`.
    async fn open(host: &str, option: &str, script: &str, words: &[&str]) -> Result<(Self, String), Refusal> {
        let open = async {
            let mut errors = tempfile::tempfile()?;
            let mut ssh = Command::new("ssh");
            ssh.args(UNATTENDED).arg(option).args(arguments(host, script, words)).kill_on_drop(true);
            let mut ssh = ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?).spawn()?;
            let (output, input) = ssh.stdout.take().zip(ssh.stdin.take()).expect("both are piped");
            let (mut output, mut line) = (BufReader::new(output), Vec::new());
            while output.read_until(b'\n', &mut line).await? > 0 {
                if let Some(rest) = String::from_utf8_lossy(&std::mem::take(&mut line)).strip_prefix(GREETING) {
                    return Ok(Ok((Self { stream: tokio::io::join(output, input), _ssh: ssh }, rest.into())));
                }
            }
            let (status, mut said) = (ssh.wait().await?.code(), Vec::new());
            errors.rewind()?;
            errors.read_to_end(&mut said)?;
            let said = one_line(&String::from_utf8_lossy(&said), 600);
            let other = || {
                Refusal::new(
                    Code::Unavailable,
                    format!("{host} answered: {said}"),
                    "Install the same version of Muster there.",
                )
            };
            io::Result::Ok(Err(failure(host, status, &said).unwrap_or_else(other)))
        };
        let opened = tokio::time::timeout(PATIENCE, open).await.unwrap_or_else(|late| Err(late.into()));
        opened.map_err(|error| {
            Refusal::new(
                Code::Unavailable,
                format!("`ssh {host}` failed: {error}."),
                "Check that it works in a terminal.",
            )
        })?
    }

    /// Leads `local` on this machine's loopback to `port` on that of `host`. It also ends with this process.
    pub async fn forward(host: &str, local: u16, port: u16) -> Result<Self, Refusal> {
        let script = format!("echo; echo '{GREETING}'; exec cat");
        Ok(Self::open(host, &format!("-L127.0.0.1:{local}:localhost:{port}"), &script, &[]).await?.0)
    }
}

/// A host, and what its relay last said.
#[derive(Clone)]
pub struct Tunnel {
    host: Arc<str>,
    latest: Arc<Mutex<(Login, SignedDuration)>>,
    /// The first line, until it is used, and the pause before the next. The lock also lets only one `ssh` dial at a time.
    unused: Arc<tokio::sync::Mutex<(Option<Line>, Duration)>>,
}

impl Tunnel {
    /// Starts a hub there if none runs.
    pub async fn open(host: &str) -> Result<Self, Refusal> {
        let (line, latest) = greet(host, &[RELAY, MAY_START]).await?;
        Ok(Self {
            host: host.into(),
            latest: Arc::new(latest.into()),
            unused: Arc::new((Some(line), FIRST_PAUSE).into()),
        })
    }

    pub(crate) async fn line(&self) -> Result<Line, Refusal> {
        let (unused, pause) = &mut *self.unused.lock().await;
        if let Some(line) = unused.take() {
            return Ok(line);
        }
        tokio::time::sleep(*pause).await;
        *pause = LONGEST_PAUSE.min(*pause * 2);
        let (line, latest) = greet(&self.host, &[RELAY]).await?;
        *pause = FIRST_PAUSE;
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = latest;
        Ok(line)
    }

    pub fn login(&self) -> Login {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).0.clone()
    }

    /// How far the hub's clock is ahead of this machine's.
    pub(crate) fn clock_lead(&self) -> SignedDuration {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).1
    }
}

async fn greet(host: &str, words: &[&str]) -> Result<(Line, (Login, SignedDuration)), Refusal> {
    let (line, greeting) = Line::open(host, "-oClearAllForwardings=yes", MUSTER, words).await?;
    let Greeting { login, now } = serde_json::from_str(&greeting).map_err(|_| {
        Refusal::new(Code::OtherVersion, format!("{host} has another version of Muster."), "Install the same on both.")
    })?;
    Ok((line, (login?, now.duration_since(Timestamp::now()))))
}
