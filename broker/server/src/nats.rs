//! The embedded nats-server as a program on disk and as a running child.

use std::fs::{self, File};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use flate2::bufread::GzDecoder;
use muster_platform::process::{self, OsProcess, Process, Signal};
use tokio::io::{AsyncBufReadExt, BufReader, Split};
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::oneshot;
use tokio::time::timeout;

static PACKED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/nats-server.gz"));
const NAME: &str = concat!("nats-server-", env!("MUSTER_BROKER_CHECKSUM"));
const LOG_WAIT: Duration = Duration::from_secs(20);
const STOP_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Nats {
    pub pid: u32,
    child: Child,
    log: Split<BufReader<ChildStderr>>,
    /// Keeps alive the thread that the server dies with.
    _parent: mpsc::Sender<()>,
}

/// Gives the program's path. It is written once for each build of the server.
pub(super) fn unpack(folder: &Path) -> io::Result<PathBuf> {
    let program = folder.join(NAME);
    if fs::metadata(&program).is_ok_and(|file| file.len().to_string() == env!("MUSTER_BROKER_BYTES")) {
        return Ok(program);
    }
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"nats-server-") {
            fs::remove_file(entry.path())?;
        }
    }
    let draft = program.with_extension("new");
    let mut file = File::options().write(true).create_new(true).mode(0o700).open(&draft)?;
    io::copy(&mut GzDecoder::new(PACKED), &mut file)?;
    forget_packed();
    file.sync_all()?;
    fs::rename(draft, &program)?;
    Ok(program)
}

/// Its pages would otherwise count as the hub's memory for as long as it runs.
fn forget_packed() {
    /// A whole number of pages, whatever their size.
    const BLOCK: usize = 64 * 1024;
    let inner = &PACKED[PACKED.as_ptr().align_offset(BLOCK).min(PACKED.len())..];
    // SAFETY: these pages are a read-only part of the program's file, from which the kernel would read them again.
    unsafe { libc::madvise(inner.as_ptr().cast_mut().cast(), inner.len() / BLOCK * BLOCK, libc::MADV_DONTNEED) };
}

impl Nats {
    /// Returns once it listens, and tells where.
    pub async fn start(program: &Path, configuration: &Path) -> io::Result<(Self, SocketAddr)> {
        let mut command = Command::new(program);
        command.arg0("nats-server").arg("--config").arg(configuration).env_clear().kill_on_drop(true);
        // One thread carries far more than a hub sends, and hands no message to another. The heap is tiny either way.
        command.env("GOMAXPROCS", "1").env("GOGC", "50");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        // Ctrl-C is for the hub, which still has things to say.
        process::detach(command.as_std_mut());
        process::die_with_this_thread(command.as_std_mut());
        let (mut child, parent) = spawn_from_own_thread(command).await?;
        let log = BufReader::new(child.stderr.take().expect("stderr is piped")).split(b'\n');
        let mut nats = Self { pid: child.id().expect("nobody has waited for it"), child, log, _parent: parent };
        let address = nats.await_line("Listening for client connections on ").await?;
        Ok((nats, address.trim().parse().map_err(io::Error::other)?))
    }

    /// Returns once the rewritten configuration is in force.
    pub async fn reload(&mut self) -> io::Result<()> {
        self.signal(Signal::HUP)?;
        self.await_line("Reloaded server configuration").await.map(drop)
    }

    /// Passes its log on until it ends. It is safe to cancel.
    pub async fn ended(&mut self) {
        while self.next_line().await.is_some() {}
    }

    /// On SIGINT the server first sends its clients what it holds for them.
    pub async fn stop(mut self) {
        if self.signal(Signal::INT).is_ok() {
            // Whether or not it has ended by then, it is killed and reaped.
            let _ = timeout(STOP_WAIT, self.ended()).await;
        }
        if let Err(error) = self.child.kill().await {
            tracing::warn!("The broker could not be ended: {error}");
        }
    }

    fn signal(&self, signal: Signal) -> io::Result<()> {
        Process::of(self.pid).ok_or(io::ErrorKind::NotFound)?.signal(signal)
    }

    /// Gives what follows `marker` in the next line of the log that has it as its message.
    async fn await_line(&mut self, marker: &str) -> io::Result<String> {
        let read = async {
            let mut last = String::from("nothing");
            while let Some(line) = self.next_line().await {
                match line.split_once("[INF] ").and_then(|(_, message)| message.strip_prefix(marker)) {
                    Some(rest) => return Ok(rest.to_owned()),
                    None if line.contains("[ERR] Failed to reload") => return Err(io::Error::other(line)),
                    None => last = line,
                }
            }
            Err(io::Error::other(format!("it ended after saying {last}")))
        };
        timeout(LOG_WAIT, read).await?
    }

    async fn next_line(&mut self) -> Option<String> {
        let line = String::from_utf8_lossy(&self.log.next_segment().await.ok()??).into_owned();
        if !line.contains("[INF]") {
            tracing::warn!("nats-server: {line:.500}");
        }
        Some(line)
    }
}

/// The parent-death signal comes when the spawning *thread* ends, and tokio's threads come and go.
async fn spawn_from_own_thread(mut command: Command) -> io::Result<(Child, mpsc::Sender<()>)> {
    let (keep_alive, released) = mpsc::channel::<()>();
    let (report, spawned) = oneshot::channel();
    let runtime = tokio::runtime::Handle::current();
    std::thread::Builder::new().name("broker-parent".into()).spawn(move || {
        let _context = runtime.enter();
        let mut child = command.spawn();
        // A process that was forked while we unpacked the program holds it open for writing until its own exec.
        for _ in 0..100 {
            if child.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::ExecutableFileBusy) {
                std::thread::sleep(Duration::from_millis(10));
                child = command.spawn();
            }
        }
        if report.send(child).is_ok() {
            // This ends, with an error, when the sender is dropped.
            let _ = released.recv();
        }
    })?;
    Ok((spawned.await.map_err(io::Error::other)??, keep_alive))
}
