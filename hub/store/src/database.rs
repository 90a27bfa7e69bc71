//! One value in a sled database, written whole and read whole.
//!
//! Once sled has been opened, seven threads of its own wake each second for as long as the process lives, and it frees
//! its buffers late. So the hub opens it in a child that ends at once.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::panic;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use muster_platform::process;

/// The first argument of `muster` that leads to [`main`].
pub const COMMAND: &str = "snapshot-io";
/// Another release may fold the same records into another state, so it finds nothing under its own key. The last number
/// counts the layouts of the state.
const KEY: &str = concat!("state/", env!("CARGO_PKG_VERSION"), "/5");

/// The program that runs sled.
pub(super) struct Sled(pub PathBuf);

impl Sled {
    pub fn get(&self, path: &Path) -> io::Result<Vec<u8>> {
        in_child(&self.0, "get", path, &[])
    }

    pub fn put(&self, path: &Path, value: Vec<u8>) -> io::Result<()> {
        in_child(&self.0, "put", path, &value).map(drop)
    }
}

/// `muster snapshot-io get|put FOLDER`, with the value on stdout or stdin.
pub fn main() -> ExitCode {
    let done = match &std::env::args_os().skip(2).collect::<Vec<_>>()[..] {
        [verb, path] if verb == "get" => get(path.as_ref()).and_then(|value| {
            // Not through `stdout()` itself, which would search the value for line ends.
            std::fs::File::from(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?).write_all(&value)
        }),
        [verb, path] if verb == "put" => {
            let mut value = Vec::new();
            io::stdin().read_to_end(&mut value).and_then(|_| put(path.as_ref(), value))
        }
        _ => Err(io::Error::other(format!("`muster {COMMAND}` is started by the hub."))),
    };
    done.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn in_child(program: &Path, verb: &str, path: &Path, input: &[u8]) -> io::Result<Vec<u8>> {
    let mut command = Command::new(program);
    command.arg0("muster").args([COMMAND, verb]).arg(path).env_clear();
    // Most of its time would go to page faults, as sled copies the value.
    command.env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Ctrl-C must not cost the hub its last snapshot, and a killed hub's child must not write beside the next hub.
    process::detach(&mut command);
    process::die_with_this_thread(&mut command);
    let mut child = command.spawn()?;
    let sent = child.stdin.take().expect("stdin is piped").write_all(input);
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "{} ({})",
            String::from_utf8_lossy(&output.stderr).trim(),
            output.status
        )));
    }
    sent.map(|()| output.stdout)
}

fn get(path: &Path) -> io::Result<sled::IVec> {
    with_database(path, |database| database.get(KEY))?
        .ok_or_else(|| io::Error::other("it holds no state of this version"))
}

fn put(path: &Path, value: Vec<u8>) -> io::Result<()> {
    with_database(path, |database| database.insert(KEY, value).and_then(|_| database.flush()).map(drop))
}

fn with_database<T>(path: &Path, work: impl FnOnce(sled::Db) -> sled::Result<T> + panic::UnwindSafe) -> io::Result<T> {
    let done = panic::catch_unwind(|| work(sled::Config::new().path(path).flush_every_ms(None).open()?));
    Ok(done.map_err(|_| io::Error::other("sled cannot use its files"))??)
}
