//! Runs `git`, `gh`, `glab` and the project's commands so that none can prompt, run for ever or be left behind.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use muster_config::WorkSettings;
use muster_platform::process::{OsProcess, descendants};
use muster_protocol::messages::Process;
use muster_protocol::{Refusal, secrets};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::machine::entrance::{self, Entrance};
use crate::machine::{Containment, Machine, Place, Tenant, home, remedy};

/// How much of a program's output goes into a message.
const TAIL_BYTES: u64 = 16 * 1024;
/// A program that prints more than this is stopped before it fills the disk.
const MAX_OUTPUT_BYTES: u64 = 256 * 1024 * 1024;
/// The time between SIGTERM, on which git removes its locks, and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// Inherited by all that a project's command starts, so that what leaves its process group is found too.
const COMMAND_MARK: &str = "MUSTER_COMMAND_OF";
/// The same for `git` and `gh`, whose daemons (a credential cache, `git gc`) are left to run.
const TOOL_MARK: &str = "MUSTER_TOOL_OF";
/// Names the folder that a project's command was started in.
const FOLDER_MARK: &str = "MUSTER_COMMAND_IN";

/// The error of work that ended early because it is no longer wanted.
#[derive(Debug, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

#[derive(Clone)]
pub struct Shell {
    pub machine: Arc<Machine>,
    pub settings: Arc<WorkSettings>,
    pub runtime: Handle,
    /// The user's checkout of the project.
    root: PathBuf,
    /// The filters and merge drivers that must run in the sandbox, by their keys. Read when first needed.
    drivers: Arc<OnceLock<Vec<(String, String)>>>,
    cancel: CancellationToken,
    turn: Option<Arc<FileLock>>,
}

/// A lock on an empty file, which each program gets as its stdin. If the hub dies, the lock lasts until they have
/// ended, and so the next hub can wait for them.
struct FileLock {
    file: File,
    path: PathBuf,
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing the file unlocks it too, unless a daemon has kept its stdin.
        let _ = self.file.unlock();
    }
}

impl Shell {
    pub fn new(
        machine: Arc<Machine>,
        root: &Path,
        settings: WorkSettings,
        runtime: Handle,
        cancel: CancellationToken,
    ) -> Self {
        Self {
            machine,
            settings: Arc::new(settings),
            runtime,
            root: root.into(),
            drivers: Arc::default(),
            cancel,
            turn: None,
        }
    }

    /// Waits until nothing else works under the lock file `path`. A dead hub's tests are ended; its git may finish.
    pub fn take_turn(&self, path: &Path) -> Result<Self> {
        let file = open_lock(path)?;
        let started = Instant::now();
        end_marked(COMMAND_MARK, path);
        while file.try_lock().is_err() {
            if started.elapsed() > self.settings.timeouts.git + GRACE {
                bail!("A program from an earlier step still holds {}. End it, then retry.", path.display());
            }
            if started.elapsed() > self.settings.timeouts.git {
                end_marked(TOOL_MARK, path);
            }
            self.pause(Duration::from_millis(50))?;
        }
        Ok(Self { turn: Some(Arc::new(FileLock { file, path: path.into() })), ..self.clone() })
    }

    /// Sleeps, unless the work is cancelled first.
    pub fn pause(&self, time: Duration) -> Result<()> {
        self.wait_for(async { tokio::time::sleep(time).await })
    }

    /// Blocks until `event`, unless the work is cancelled first.
    pub fn wait_for<T>(&self, event: impl Future<Output = T>) -> Result<T> {
        Ok(self.runtime.block_on(self.cancel.run_until_cancelled(event)).ok_or(Cancelled)?)
    }

    /// The last exit before something that cannot be taken back.
    pub fn unless_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Cancelled.into()) } else { Ok(()) }
    }

    /// It runs no hook and no file monitor and stays out of submodules, unless a later argument says otherwise.
    pub fn git<'a>(&self, dir: &Path, args: impl IntoIterator<Item = &'a str>) -> Call<'_> {
        let safely = [
            "core.hooksPath=/dev/null",
            "core.fsmonitor=false",
            "submodule.recurse=false",
            "fetch.recurseSubmodules=no",
        ];
        Call {
            uses_drivers: true,
            ..self.call("git", dir, safely.into_iter().flat_map(|setting| ["-c", setting]).chain(args))
        }
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GCM_INTERACTIVE", "never")
        .env("GIT_EDITOR", "true")
        .env("GIT_OPTIONAL_LOCKS", "0")
    }

    /// The sandbox for what git starts in `folder`. The user's own checkout stays read-only.
    pub fn contain(&self, folder: &Path) -> Result<Containment> {
        let tenant = if folder == self.root { Tenant::Reader } else { Tenant::Editor };
        Ok(self.machine.contain_project(
            Place { root: &self.root, folder, package: "" },
            tenant,
            &self.settings.sandbox,
        )?)
    }

    /// Settings by which each filter and merge driver runs in the sandbox, since it may be a script that an agent has
    /// edited. They hold for as long as the entrance lives.
    fn contain_drivers(&self, folder: &Path) -> Result<Option<(Entrance, Vec<String>)>> {
        if self.drivers.get().is_none() {
            let listing =
                self.call("git", &self.root, ["config", "-z", "--get-regexp", entrance::DRIVER_KEYS]).output()?.text();
            let drivers = listing.split('\0').filter_map(|entry| entry.split_once('\n'));
            let drivers: BTreeMap<_, _> = drivers.collect();
            let untrusted =
                drivers.into_iter().filter(|(_, line)| !line.is_empty() && !entrance::is_trusted_driver(line));
            self.drivers.get_or_init(|| untrusted.map(|(key, line)| (key.into(), line.into())).collect());
        }
        let Some(drivers) = self.drivers.get().filter(|it| !it.is_empty() && self.settings.sandbox.enabled) else {
            return Ok(None);
        };
        let mut containment = self.contain(folder)?;
        if let Some(sandbox) = &mut containment.sandbox {
            drivers.iter().for_each(|(_, line)| home::show_named_programs(sandbox, line, folder));
        }
        let entrance = Entrance::to(&containment, &self.machine)?;
        let settings = drivers
            .iter()
            .flat_map(|(key, line)| ["-c".into(), format!("{key}={}", entrance.driver_line(line))])
            .collect();
        Ok(Some((entrance, settings)))
    }

    pub fn find(&self, program: &str) -> Result<PathBuf, Refusal> {
        self.machine.program(program)
    }

    pub fn project_has(&self, root: &Path, program: &str) -> bool {
        self.machine.project_has(root, program)
    }

    pub fn call<'a>(&self, program: &'static str, dir: &Path, args: impl IntoIterator<Item = &'a str>) -> Call<'_> {
        let args = args.into_iter().map(OsString::from).collect();
        Call {
            shell: self,
            program,
            dir: dir.into(),
            args,
            env: Vec::new(),
            interruptible: false,
            uses_drivers: false,
            sandboxed_in: None,
        }
    }

    /// Runs a command line of the project's, writes all its output to `log`, and ends whatever it leaves running.
    pub fn project_command(
        &self,
        line: &str,
        (place, tenant): (Place, Tenant),
        env: &[(&str, String)],
        timeout: Duration,
        log: &Path,
    ) -> Result<Ran> {
        let (mut command, sandboxed) = self.machine.project_shell(place, tenant, line, &self.settings.sandbox)?;
        command.envs(env.iter().map(|(name, value)| (name, value))).env(FOLDER_MARK, place.folder);
        let output = File::options().read(true).write(true).create(true).truncate(true).open(log);
        let output = output.with_context(|| format!("Cannot write {}", log.display()))?;
        let (end, group) = self.supervise(command, COMMAND_MARK, [&output, &output], timeout, true, sandboxed)?;
        // The group is usually gone already.
        let _ = kill_process_group(group, Signal::KILL);
        end_commands_in(place.folder);
        let tail = tail(&output)?;
        scrub_log(&output, log).with_context(|| format!("Cannot write {}", log.display()))?;
        let (passed, was_stopped) = (matches!(end, End::Exited(it) if it.success()), !matches!(end, End::Exited(_)));
        let output = match end {
            End::Exited(_) if passed => tail,
            End::Exited(status) if sandboxed => {
                let remedy = self.machine.variable("HOME").and_then(|home| remedy::for_failure(&tail, &home));
                format!(
                    "{tail}\n[{status}{}]",
                    remedy.map(|it| format!(". It ran in Muster's sandbox. {it}")).unwrap_or_default()
                )
            }
            End::Exited(status) => format!("{tail}\n[{status}]"),
            End::TimedOut => {
                format!("{tail}\n[Stopped after {} seconds: the limit is `[timeouts] test_secs`.]", timeout.as_secs())
            }
            End::Flooded => format!("{tail}\n[Stopped: it {}.]", flooded()),
            End::Cancelled => return Err(Cancelled.into()),
        };
        Ok(Ran { passed, was_stopped, output })
    }

    /// Output goes to files: a pipe would end the program if the hub died, and a daemon could hold it open.
    fn supervise(
        &self,
        mut command: Command,
        mark: &str,
        [stdout, stderr]: [&File; 2],
        timeout: Duration,
        interruptible: bool,
        sandboxed: bool,
    ) -> Result<(End, Pid)> {
        command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).kill_on_drop(false);
        if let Some(turn) = &self.turn {
            command.stdin(turn.file.try_clone()?).env(mark, &turn.path);
        }
        // A session of its own has no terminal, so ssh, gpg and hooks cannot open one to ask a question.
        muster_platform::process::detach(command.as_std_mut());
        self.runtime.block_on(async {
            let program = command.as_std().get_program().to_owned();
            let mut child = command.spawn().with_context(|| format!("Cannot start {}", program.display()))?;
            let group = child.id().and_then(|id| Pid::from_raw(id as i32)).context("The program has no process id")?;
            let flood = async {
                while [stdout, stderr].iter().all(|file| file.metadata().is_ok_and(|it| it.len() <= MAX_OUTPUT_BYTES)) {
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
            };
            let end = tokio::select! {
                status = child.wait() => return Ok((End::Exited(status?), group)),
                () = tokio::time::sleep(timeout) => End::TimedOut,
                () = flood => End::Flooded,
                () = self.cancel.cancelled(), if interruptible => End::Cancelled,
            };
            // Either signal fails only if the group has ended by itself.
            let _ = match child.id().filter(|_| sandboxed) {
                // bubblewrap is in the group too, and its end would leave the others no time to clean up.
                Some(sandbox) => descendants(sandbox).iter().try_for_each(|inside| inside.signal(Signal::TERM)),
                None => kill_process_group(group, Signal::TERM).map_err(Into::into),
            };
            let _ = tokio::time::timeout(GRACE, child.wait()).await;
            let _ = kill_process_group(group, Signal::KILL);
            child.wait().await?;
            Ok((end, group))
        })
    }
}

enum End {
    Exited(ExitStatus),
    TimedOut,
    Flooded,
    Cancelled,
}

fn flooded() -> String {
    format!("printed more than {} MB", MAX_OUTPUT_BYTES >> 20)
}

/// How a project's command went.
pub struct Ran {
    pub passed: bool,
    /// It ran too long, or printed too much.
    pub was_stopped: bool,
    /// The end of what it printed, with secrets masked.
    pub output: String,
}

/// One run of `git` or `gh`.
#[must_use]
pub struct Call<'a> {
    shell: &'a Shell,
    program: &'static str,
    dir: PathBuf,
    args: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
    interruptible: bool,
    uses_drivers: bool,
    /// The worktree in whose sandbox the program itself runs.
    sandboxed_in: Option<PathBuf>,
}

impl Call<'_> {
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name, value.as_ref().into()));
        self
    }

    /// For git in a repository whose settings an agent may have written.
    pub fn sandboxed_in(self, worktree: &Path) -> Self {
        Self { sandboxed_in: Some(worktree.into()), uses_drivers: false, ..self }
    }

    /// For a fetch from an address that an agent has chosen.
    pub fn without_credentials(self) -> Self {
        let args =
            ["-c", "credential.helper=", "-c", "http.extraHeader="].map(OsString::from).into_iter().chain(self.args);
        let call =
            Self { args: args.collect(), ..self }.env("HOME", "/nonexistent").env("GIT_CONFIG_GLOBAL", "/dev/null");
        call.env("GIT_SSH_COMMAND", "false").env("GIT_ASKPASS", "false")
    }

    /// For a call that is safe to stop halfway, such as a fetch.
    pub fn interruptible(self) -> Self {
        Self { interruptible: true, ..self }
    }

    /// What it printed, trimmed. Any exit status but 0 is an error that quotes the program.
    pub fn run(self) -> Result<String> {
        Ok(self.output()?.checked()?.text())
    }

    /// The paths that a `-z` listing prints.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        let listing = self.output()?.checked()?.stdout;
        let names = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    pub fn output(self) -> Result<Output> {
        let shell = self.shell;
        let mut command = shell.machine.command(shell.find(self.program)?);
        // These are set if the hub was first started from a git hook, and would aim every call at that repository.
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GH_FORCE_TTY"] {
            command.env_remove(inherited);
        }
        let drivers = self.uses_drivers.then(|| shell.contain_drivers(&self.dir)).transpose()?.flatten();
        command.args(drivers.iter().flat_map(|(_, settings)| settings));
        command.args(&self.args).envs(self.env.clone()).current_dir(&self.dir);
        if let Some(worktree) = &self.sandboxed_in {
            let mut inner = std::process::Command::new(shell.find(self.program)?);
            inner.args(&self.args).envs(self.env.clone()).current_dir(&self.dir);
            let mut containment = shell.contain(worktree)?;
            // A scratch index lies among the hub's temporary files.
            let index = self.env.iter().find(|(name, _)| *name == "GIT_INDEX_FILE");
            if let Some((sandbox, folder)) =
                containment.sandbox.as_mut().zip(index.and_then(|(_, it)| Path::new(it).parent()))
            {
                sandbox.allow(folder);
            }
            let mut contained = containment.command(inner);
            muster_platform::process::mark(contained.stdin(std::process::Stdio::null()));
            command = contained.into();
        }
        let words = self.args.iter().filter_map(|arg| arg.to_str());
        let verbs = words.filter(|word| !word.starts_with('-') && !word.contains('='));
        let name = verbs.take(if self.program == "git" { 1 } else { 2 });
        let name = format!("`{} {}`", self.program, name.collect::<Vec<_>>().join(" "));

        let (mut out, err) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let (end, _) = shell.supervise(
            command,
            TOOL_MARK,
            [&out, &err],
            shell.settings.timeouts.git,
            self.interruptible,
            false,
        )?;
        let said = || Ok::<_, anyhow::Error>(format!("{}\n{}", tail(&out)?, tail(&err)?).trim().to_owned());
        let status = match end {
            End::Exited(status) => status,
            End::Cancelled => return Err(Cancelled.into()),
            End::Flooded => bail!("{name} {} and was stopped.", flooded()),
            End::TimedOut => bail!(
                "{name} was stopped after {} seconds (`[timeouts] git_secs`). It may have been waiting for a password \
                 or a slow hook.\n{}",
                shell.settings.timeouts.git.as_secs(),
                said()?
            ),
        };
        let said = if status.success() { String::new() } else { said()? };
        let mut stdout = Vec::new();
        out.seek(SeekFrom::Start(0))?;
        out.read_to_end(&mut stdout)?;
        Ok(Output { name, status, stdout, said })
    }
}

pub struct Output {
    name: String,
    pub status: ExitStatus,
    stdout: Vec<u8>,
    /// The end of stdout and stderr if it failed, with secrets masked.
    pub said: String,
}

impl Output {
    pub fn checked(self) -> Result<Self> {
        if self.status.success() { Ok(self) } else { Err(self.failure()) }
    }

    pub fn failure(&self) -> anyhow::Error {
        match self.said.as_str() {
            "" => anyhow!("{} failed ({}) and printed nothing.", self.name, self.status),
            said => anyhow!("{} failed:\n{said}", self.name),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim().to_owned()
    }
}

/// The end of a program's output, with secrets masked.
pub fn tail(file: &File) -> Result<String> {
    let length = file.metadata()?.len();
    let mut bytes = vec![0; length.min(TAIL_BYTES) as usize];
    file.read_exact_at(&mut bytes, length.saturating_sub(TAIL_BYTES))?;
    let text = secrets::scrub(plain_text(&bytes).trim_end());
    Ok(if length > TAIL_BYTES { format!("[…]\n{text}") } else { text })
}

/// Without colour codes.
fn plain_text(output: &[u8]) -> String {
    anstream::adapter::strip_str(&String::from_utf8_lossy(output)).to_string()
}

/// Replaces the log with a copy that holds no secrets.
fn scrub_log(mut output: &File, log: &Path) -> Result<()> {
    const PART_BYTES: u64 = 256 * 1024;
    output.rewind()?;
    let mut copy = tempfile::NamedTempFile::new_in(log.parent().unwrap_or(log))?;
    let (mut output, mut scrubber, mut part) = (BufReader::new(output), secrets::Scrubber::default(), Vec::new());
    while output.by_ref().take(PART_BYTES).read_to_end(&mut part)? > 0 {
        output.by_ref().take(PART_BYTES).read_until(b'\n', &mut part)?;
        copy.write_all(scrubber.scrub(&plain_text(&part)).as_bytes())?;
        part.clear();
    }
    copy.persist(log)?;
    Ok(())
}

pub fn open_lock(path: &Path) -> Result<File> {
    let open = || {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        File::options().read(true).append(true).create(true).open(path)
    };
    open().with_context(|| format!("Cannot open {}", path.display()))
}

/// Kills whatever the project's commands have left running in `folder`, those of a dead hub too.
pub fn end_commands_in(folder: &Path) {
    end_marked(FOLDER_MARK, folder);
}

/// Kills every process that has inherited `mark=turn`. Without `/proc` it finds none.
fn end_marked(mark: &str, turn: &Path) {
    /// A process can fork between being listed and being killed.
    const MAX_ROUNDS: usize = 20;
    let wanted = [mark.as_bytes(), b"=", turn.as_os_str().as_bytes()].concat();
    for _ in 0..MAX_ROUNDS {
        let others = Process::all().filter(|process| process.pid != std::process::id());
        let marked = others.filter(|process| process.environment().contains(&wanted));
        if marked.filter(|process| process.signal(Signal::KILL).is_ok()).count() == 0 {
            return;
        }
    }
}
