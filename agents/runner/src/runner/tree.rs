//! The harness's process and everything below it.
//!
//! The runner is a subreaper, so its descendants are exactly the harness's, however they detach. Its own calls of git
//! block its one thread, and are over before it looks.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use muster_harness::adapter::Exit;
use muster_platform::process::{self, OsProcess, Process, Signal};
use muster_platform::sandbox::{self, Sandbox};
use muster_protocol::secrets::Scrubber;
use muster_protocol::text::tail;
use rustix::process::WaitOptions;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::signal::unix::{self, SignalKind};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

/// A longer line of stdout is skipped.
pub const MAX_LINE_BYTES: usize = 8 << 20;
const MAX_ERROR_LINE_BYTES: usize = 64 << 10;
/// No more of one process's stderr goes into the log.
const MAX_LOGGED_BYTES: usize = 4 << 20;
const STDERR_TAIL_BYTES: usize = 4 << 10;
/// From SIGTERM to SIGKILL for the harness, which saves its conversation meanwhile.
const HARNESS_GRACE: Duration = Duration::from_secs(2);
/// The same for what it leaves behind.
const LEFTOVER_GRACE: Duration = Duration::from_millis(300);
/// A process that SIGKILL has not ended by then is stuck in the kernel, or not ours to kill.
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(10);

pub enum Output {
    Line(String),
    ErrorLine(String),
    Oversized,
    /// Always the last. No process of the tree is left.
    Exit(Exit),
}

pub struct Tree {
    pid: u32,
    /// Then `pid` is bubblewrap's.
    sandboxed: bool,
    pub output: mpsc::Receiver<Output>,
    input: Option<mpsc::UnboundedSender<String>>,
    stop: mpsc::Sender<()>,
}

impl Tree {
    pub fn spawn(command: Command, sandbox: Option<Sandbox>) -> io::Result<Self> {
        let sandboxed = sandbox.is_some();
        let (mut command, deaths) = contain(command, sandbox)?;
        // `supervise` reaps it together with the orphans, which tokio's own `Child` would race with.
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three were piped")
        };
        let (stdout, stderr) = (ChildStdout::from_std(stdout)?, ChildStderr::from_std(stderr)?);
        let (input, lines) = mpsc::unbounded_channel();
        tokio::spawn(feed(ChildStdin::from_std(stdin)?, lines));
        // With room for one line, a flood waits in the harness's pipe and not in our memory.
        let (sink, output) = mpsc::channel(1);
        let (stop, stop_order) = mpsc::channel(1);
        let pid = child.id();
        tokio::spawn(async move {
            let stdout = tokio::spawn(read_stdout(stdout, sink.clone()));
            let stderr = tokio::spawn(read_stderr(stderr, sink.clone()));
            let status = supervise(pid, sandboxed, deaths, stop_order).await;
            let readers = [stdout.abort_handle(), stderr.abort_handle()];
            let drained = timeout(GIVE_UP_AFTER, async { tokio::join!(stdout, stderr).1.ok() }).await;
            readers.iter().for_each(|reader| reader.abort());
            // Nobody listens only if the runner is exiting.
            let _ = sink.send(Output::Exit(Exit { status, stderr: drained.ok().flatten().unwrap_or_default() })).await;
        });
        Ok(Self { pid, sandboxed, output, input: Some(input), stop })
    }

    /// The harness's own process.
    pub fn harness(&self) -> u32 {
        // Below bubblewrap comes the sandbox's init, and its first child is the harness.
        let inside = if self.sandboxed { process::descendants(self.pid) } else { Vec::new() };
        inside.into_iter().skip(1).min_by_key(|process| process.started).map_or(self.pid, |process| process.pid)
    }

    /// As `spawn`, but all its input and output are on `terminal`, so only [`Output::Exit`] comes.
    pub fn spawn_on(terminal: File, command: Command, sandbox: Option<Sandbox>) -> io::Result<Self> {
        let sandboxed = sandbox.is_some();
        let (mut command, deaths) = contain(command, sandbox)?;
        process::run_on_terminal(&mut command, terminal)?;
        let pid = command.spawn()?.id();
        let ((sink, output), (stop, stop_order)) = (mpsc::channel(1), mpsc::channel(1));
        tokio::spawn(async move {
            let status = supervise(pid, sandboxed, deaths, stop_order).await;
            // Nobody listens only if the runner is exiting.
            let _ = sink.send(Output::Exit(Exit { status, stderr: String::new() })).await;
        });
        Ok(Self { pid, sandboxed, output, input: None, stop })
    }

    pub fn write(&self, line: String) {
        // A harness that has stopped reading is judged by its exit.
        let _ = self.input.as_ref().map(|input| input.send(line));
    }

    /// Closes stdin after what was written.
    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Ends the whole tree. [`Output::Exit`] follows.
    pub fn stop(&self) {
        // It fails only when the tree is ending already.
        let _ = self.stop.try_send(());
    }
}

/// The command as the runner starts it, and the signal of each end of a child.
fn contain(command: Command, sandbox: Option<Sandbox>) -> io::Result<(Command, unix::Signal)> {
    let mut command = sandbox.map(|sandbox| muster_platform::sandbox::wrap(&sandbox, &command)).unwrap_or(command);
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let deaths = unix::signal(SignalKind::child())?;
    // A harness whose parent has died would finish its turn, unwatched and unpaid for.
    process::die_with_this_thread(&mut command);
    process::detach(&mut command);
    Ok((command, deaths))
}

async fn supervise(
    pid: u32,
    sandboxed: bool,
    mut deaths: unix::Signal,
    mut stop_order: mpsc::Receiver<()>,
) -> ExitStatus {
    let mut status = reap(pid);
    while status.is_none() {
        tokio::select! {
            _ = deaths.recv() => status = reap(pid),
            _ = stop_order.recv() => break,
        }
    }
    let began = Instant::now();
    // bubblewrap is spared, since its end would kill the harness before it had saved anything.
    signal(&process::descendants(if sandboxed && status.is_none() { pid } else { std::process::id() }), Signal::TERM);
    loop {
        status = reap(pid).or(status);
        if !has_children() {
            break;
        }
        if began.elapsed() > GIVE_UP_AFTER {
            tracing::warn!("SIGKILL did not end {:?}.", process::descendants(std::process::id()));
            break;
        }
        if began.elapsed() > if status.is_some() { LEFTOVER_GRACE } else { HARNESS_GRACE } {
            signal(&process::descendants(std::process::id()), Signal::KILL);
        }
        sleep(POLL).await;
    }
    let status = status.unwrap_or(ExitStatus::from_raw(Signal::KILL.as_raw()));
    if sandboxed { sandbox::inner_status(status) } else { status }
}

fn signal(processes: &[Process], signal: Signal) {
    for process in processes {
        // One that cannot be signalled is logged when the time is up.
        let _ = process.signal(signal);
    }
}

/// Collects every child that has ended, and gives the harness's status if it is among them.
fn reap(harness: u32) -> Option<ExitStatus> {
    let ended = std::iter::from_fn(|| rustix::process::wait(WaitOptions::NOHANG).ok().flatten());
    let harness = ended.filter(|(pid, _)| pid.as_raw_nonzero().get().unsigned_abs() == harness).last();
    harness.map(|(_, status)| ExitStatus::from_raw(status.as_raw()))
}

/// The kernel's word, which a process that keeps forking cannot slip past as it can a scan of `/proc`.
fn has_children() -> bool {
    use rustix::process::{WaitId, WaitIdOptions, waitid};
    waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
}

async fn feed(mut stdin: ChildStdin, mut lines: mpsc::UnboundedReceiver<String>) {
    while let Some(line) = lines.recv().await {
        if stdin.write_all((line + "\n").as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn read_stdout(stdout: ChildStdout, sink: mpsc::Sender<Output>) {
    let mut stdout = BufReader::new(stdout);
    while let Some((line, whole)) = read_line(&mut stdout, MAX_LINE_BYTES).await {
        if sink.send(if whole { Output::Line(line) } else { Output::Oversized }).await.is_err() {
            return;
        }
    }
}

/// Copies stderr to the runner's log, and gives its end.
async fn read_stderr(stderr: ChildStderr, sink: mpsc::Sender<Output>) -> String {
    let (mut stderr, mut end, mut logged) = (BufReader::new(stderr), String::new(), 0);
    let mut scrubber = Scrubber::default();
    while let Some((line, _)) = read_line(&mut stderr, MAX_ERROR_LINE_BYTES).await {
        let line = scrubber.scrub(&line);
        logged += line.len() + 1;
        if logged < MAX_LOGGED_BYTES {
            // A log that cannot be written has nowhere to say so.
            let _ = writeln!(io::stderr(), "{line}");
        }
        end = tail(&format!("{end}{line}\n"), STDERR_TAIL_BYTES).to_owned();
        if sink.send(Output::ErrorLine(line)).await.is_err() {
            break;
        }
    }
    end
}

/// The first `max` bytes of the next line, and whether that is all of it.
async fn read_line(reader: &mut (impl AsyncBufRead + Unpin), max: usize) -> Option<(String, bool)> {
    let mut line = Vec::new();
    reader.take(max as u64).read_until(b'\n', &mut line).await.ok().filter(|read| *read > 0)?;
    let whole = line.len() < max || line.ends_with(b"\n");
    let mut rest = Vec::new();
    while !whole && !rest.ends_with(b"\n") {
        rest.clear();
        if reader.take(64 << 10).read_until(b'\n', &mut rest).await.ok()? == 0 {
            break;
        }
    }
    Some((String::from_utf8_lossy(line.trim_ascii_end()).into_owned(), whole))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_long_or_invalid_line_does_not_spoil_the_next() {
        let mut output = b"0123456789abcdef\na\xffb\r\n\nlast".as_slice();
        let mut lines = Vec::new();
        while let Some((line, whole)) = read_line(&mut output, 8).await {
            lines.push(format!("{line} {whole}"));
        }
        assert_eq!(lines, ["01234567 false", "a\u{fffd}b true", " true", "last true"]);
    }
}
