//! What Muster asks of Linux about processes: who they are, whom they descend from, and when they end.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use landlock::{Ruleset, RulesetAttr, Scope};
use procfs::process::LimitValue;
use rustix::io::Errno;
use rustix::pty::{self, OpenptFlags};

pub use rustix::process::Signal;
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub use muster_protocol::messages::Process;

/// The file that this process runs, even after an upgrade has replaced it.
pub const THIS_PROGRAM: &str = "/proc/self/exe";

/// The mark of a child whose parent has no limit.
const FIRST_MARK: u64 = 1 << 30;

/// What Linux can tell of a `Process`, and do to it.
pub trait OsProcess: Sized {
    /// The process that has this pid now, even if it is a zombie.
    fn of(pid: u32) -> Option<Self>;
    fn all() -> impl Iterator<Item = Self>;
    /// The values that it was started with, as `NAME=value`. Another user's process shows none.
    fn environment(&self) -> Vec<Vec<u8>>;
    /// Its command line, with the program first.
    fn arguments(&self) -> Vec<String>;
    /// The clock ticks that it has used itself, and those of the children that it has waited for.
    fn cpu_ticks(&self) -> Option<(u64, u64)>;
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

    fn arguments(&self) -> Vec<String> {
        entry(self.pid).and_then(|entry| entry.cmdline().ok()).unwrap_or_default()
    }

    fn cpu_ticks(&self) -> Option<(u64, u64)> {
        let stat = entry(self.pid)?.stat().ok()?;
        Some((stat.utime + stat.stime, (stat.cutime + stat.cstime).unsigned_abs()))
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
        let level = match entry(self.pid)?.limits().ok()?.max_file_locks.hard_limit {
            LimitValue::Unlimited => u64::MAX,
            LimitValue::Value(level) => level,
        };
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
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let outer = pty::openpt(flags)?;
    pty::unlockpt(&outer)?;
    let device = pty::ioctl_tiocgptpeer(&outer, flags)?;
    Ok((outer.into(), device.into()))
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
    let mut rules = Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create).ok();
    let restrict =
        move || rules.take().map_or(Ok(()), |rules| rules.restrict_self().map(drop).map_err(|_| Errno::PERM.into()));
    // SAFETY: the closure only makes system calls, and allocates nothing.
    unsafe { command.pre_exec(restrict) };
}

/// Over the last minute.
pub fn load_average() -> f64 {
    <procfs::LoadAverage as procfs::Current>::current()
        .map_or(0.0, |load| (f64::from(load.one) * 100.0).round() / 100.0)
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
        procfs::process::all_processes().into_iter().flatten().flatten().filter_map(Self::of)
    }

    fn read(pid: u32) -> Option<Self> {
        Self::of(entry(pid)?)
    }

    fn of(entry: procfs::process::Process) -> Option<Self> {
        let stat = entry.stat().ok()?;
        // A process whose first thread has ended shows as a zombie while its other threads run.
        let ended = matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1;
        Some(Self {
            process: Process { pid: stat.pid as u32, started: stat.starttime },
            parent: stat.ppid as u32,
            ended,
        })
    }
}

fn entry(pid: u32) -> Option<procfs::process::Process> {
    procfs::process::Process::new(pid.try_into().ok()?).ok()
}
