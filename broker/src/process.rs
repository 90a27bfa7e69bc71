//! What Muster asks of Linux about processes: who they are, whom they descend from, and when they end.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use rustix::io::Errno;
pub use rustix::process::Signal;
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub use crate::messages::Process;

/// The mark of a child whose parent has no limit.
const FIRST_MARK: u64 = 1 << 30;

/// What Linux can tell of a `Process`, and do to it.
pub trait OsProcess: Sized {
    /// The process that has this pid now, even if it is a zombie.
    fn of(pid: u32) -> Option<Self>;
    fn all() -> impl Iterator<Item = Self>;
    /// The values that it was started with, as `NAME=value`. Another user's process shows none.
    fn environment(&self) -> Vec<Vec<u8>>;
    /// A zombie is not.
    fn is_alive(&self) -> bool;
    fn parent(&self) -> Option<Self>;
    /// Returns once it has ended, whether or not it is our child.
    fn exited(&self) -> impl Future<Output = ()> + Send;
    /// Never reaches another process that was given the same pid. One that is gone counts as signalled.
    fn signal(&self, signal: Signal) -> io::Result<()>;
    /// Its hard limit on file locks, which `mark` lowers. No limit is `u64::MAX`.
    fn mark_level(&self) -> Option<u64>;
}

impl OsProcess for Process {
    fn of(pid: u32) -> Option<Self> {
        Stat::read(pid).map(|stat| stat.process)
    }

    fn all() -> impl Iterator<Item = Self> {
        Stat::all().map(|stat| stat.process)
    }

    fn environment(&self) -> Vec<Vec<u8>> {
        let all = fs::read(format!("/proc/{}/environ", self.pid)).unwrap_or_default();
        all.split(|byte| *byte == 0).map(Vec::from).collect()
    }

    fn is_alive(&self) -> bool {
        stat(self).is_some_and(|stat| !stat.ended)
    }

    fn parent(&self) -> Option<Self> {
        Self::of(stat(self)?.parent).filter(|parent| parent.started <= self.started)
    }

    async fn exited(&self) {
        loop {
            // SAFETY: an `OwnedFd` stays open and the same for as long as the `AsyncFd` owns it.
            let register = |pidfd| Ok(unsafe { AsyncFd::register_with_interest(pidfd, Interest::READABLE) }?);
            match pidfd(self).and_then(|pidfd| pidfd.map(register).transpose()) {
                Ok(None) => return,
                Ok(Some(pidfd)) if pidfd.readable().await.is_ok() => return,
                _ if !self.is_alive() => return,
                // Out of file descriptors, which may pass.
                _ => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
    }

    fn signal(&self, signal: Signal) -> io::Result<()> {
        match pidfd(self)?.map(|pidfd| rustix::process::pidfd_send_signal(pidfd, signal)) {
            Some(Err(error)) if error != Errno::SRCH => Err(error.into()),
            _ => Ok(()),
        }
    }

    fn mark_level(&self) -> Option<u64> {
        let limits = fs::read_to_string(format!("/proc/{}/limits", self.pid)).ok()?;
        let hard = limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?.split_whitespace().nth(1)?;
        let level = if hard == "unlimited" { u64::MAX } else { hard.parse().ok()? };
        stat(self).map(|_| level)
    }
}

fn stat(process: &Process) -> Option<Stat> {
    Stat::read(process.pid).filter(|stat| stat.process == *process)
}

fn pidfd(process: &Process) -> io::Result<Option<OwnedFd>> {
    let Some(pid) = i32::try_from(process.pid).ok().and_then(Pid::from_raw) else { return Ok(None) };
    match rustix::process::pidfd_open(pid, PidfdFlags::empty()) {
        // Checked after opening, so the descriptor cannot be a successor's.
        Ok(pidfd) => Ok(stat(process).map(|_| pidfd)),
        // The pid is free, or now a thread's.
        Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// The living processes below `pid`, parents first.
pub fn descendants(pid: u32) -> Vec<Process> {
    let mut children: HashMap<u32, Vec<Stat>> = HashMap::new();
    for stat in Stat::all() {
        children.entry(stat.parent).or_default().push(stat);
    }
    let (mut found, mut parents) = (Vec::new(), vec![pid]);
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            parents.push(child.process.pid);
            found.extend((!child.ended).then_some(child.process));
        }
    }
    found
}

/// Marks the child, and all that it ever starts, as not the user.
///
/// The mark is a hard `RLIMIT_LOCKS` below our own. Linux no longer enforces that limit, but it is inherited, survives
/// daemonizing and cannot be raised without privilege.
pub fn mark(command: &mut Command) {
    mark_as(command, FIRST_MARK);
}

/// A mark by which this child's descendants can be told from all others, unless we have a limit ourselves.
pub fn mark_as(command: &mut Command, level: u64) {
    let own = rustix::process::getrlimit(Resource::Locks).maximum;
    let level = Some(own.map_or(level, |own| own.saturating_sub(1)));
    let lower = move || Ok(rustix::process::setrlimit(Resource::Locks, Rlimit { current: level, maximum: level })?);
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(lower) };
}

/// Gives the child a session of its own, out of reach of the terminal's signals.
pub fn detach(command: &mut Command) {
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// A new pseudo-terminal: the end that stands for keyboard and screen, and the device that a program runs on.
pub fn open_terminal() -> io::Result<(fs::File, fs::File)> {
    let outer = fs::File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx")?;
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: both calls take only a descriptor that is open, and the second gives a new one that nothing else owns.
    unsafe {
        let unlocked = libc::unlockpt(outer.as_raw_fd()) == 0;
        match if unlocked { libc::ioctl(outer.as_raw_fd(), libc::TIOCGPTPEER, flags) } else { -1 } {
            -1 => Err(io::Error::last_os_error()),
            device => Ok((outer, fs::File::from_raw_fd(device))),
        }
    }
}

/// Runs the child on this terminal, which becomes that of its session. It must come after [`detach`].
pub fn run_on_terminal(command: &mut Command, device: fs::File) -> io::Result<()> {
    command.stdin(device.try_clone()?).stdout(device.try_clone()?).stderr(device.try_clone()?);
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe { command.pre_exec(move || Ok(rustix::process::ioctl_tiocsctty(&device)?)) };
    Ok(())
}

/// Has the child killed when the *thread* that spawns it ends.
pub fn die_with_this_thread(command: &mut Command) {
    let parent = rustix::process::getpid();
    let arm = move || {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if rustix::process::getppid() == Some(parent) { Ok(()) } else { Err(Errno::SRCH.into()) }
    };
    // SAFETY: the closure makes two system calls and allocates nothing.
    unsafe { command.pre_exec(arm) };
}

/// The path that this program was started from, where by now an upgrade may have put another.
pub fn own_program() -> io::Result<std::path::PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), Into::into))
}

/// Keeps the child from the abstract sockets of other processes, such as X11's and some session buses', which have no
/// file to hide. It takes Landlock from Linux 6.12 on, and does nothing on older ones.
pub fn shut_out_abstract_sockets(command: &mut Command) {
    const SCOPE_ABSTRACT_UNIX_SOCKET: u64 = 1;
    let restrict = || {
        // `struct landlock_ruleset_attr`: file rights, network rights, scopes.
        let rules = [0, 0, SCOPE_ABSTRACT_UNIX_SOCKET];
        // SAFETY: the kernel only reads `rules`, within the size given. The descriptor closes on exec.
        unsafe {
            let ruleset = libc::syscall(libc::SYS_landlock_create_ruleset, rules.as_ptr(), size_of_val(&rules), 0);
            // Landlock asks this of an ordinary user.
            if ruleset >= 0 && libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 {
                libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0);
            }
        }
        Ok(())
    };
    // SAFETY: the closure makes three system calls and allocates nothing.
    unsafe { command.pre_exec(restrict) };
}

/// Differs after each start of the machine.
pub fn boot_id() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
}

struct Stat {
    process: Process,
    parent: u32,
    ended: bool,
}

impl Stat {
    fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(entry.file_name().to_str()?.parse().ok()?))
    }

    fn read(pid: u32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The program's name comes before these fields, in brackets, and may hold anything.
        let fields: Vec<_> = text.rsplit_once(')')?.1.split_whitespace().collect();
        let (state, parent, threads, started) = (fields.first()?, fields.get(1)?, fields.get(17)?, fields.get(19)?);
        // A process whose first thread has ended shows as a zombie while its other threads run.
        let ended = matches!(*state, "Z" | "X") && matches!(*threads, "0" | "1");
        Some(Self { process: Process { pid, started: started.parse().ok()? }, parent: parent.parse().ok()?, ended })
    }
}
