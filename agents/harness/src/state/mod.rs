//! Gives each agent state folders of its own, so that nothing it writes reaches the user's sessions or another agent.

mod login;

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use muster_platform::disk;
use muster_platform::sandbox::{Mount, Sandbox, user_folder};
use muster_protocol::messages::Launch;
use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, openat, renameat, unlinkat};

pub use self::login::Logins;
use crate::descriptor::{CONFIG, DATA, STATE, StateFolder};

/// How deep in its state folder a harness keeps a conversation.
const CONVERSATION_DEPTH: usize = 5;

fn folders(launch: &Launch) -> &'static [StateFolder] {
    crate::of_program(&launch.harness, &launch.program, launch.acp_arguments.is_some()).map_or(&[], |known| known.state)
}

/// What the agent sees in the place of the user's folder. `None` if it has the user's own.
pub fn own_folder(launch: &Launch, state: &StateFolder) -> Option<PathBuf> {
    let is_opened = launch.sandbox.as_ref()?.own_mount(&state.path(&launch.env)?) == Some(Mount::Writable);
    (!is_opened).then(|| launch.paths.agent_dir(&launch.agent).join("state").join(state.base.0.to_lowercase()))
}

/// Where a path that the harness has named lies for those outside its sandbox.
pub fn outside(launch: &Launch, inside: &Path) -> PathBuf {
    let moved = |state: &StateFolder| {
        Some(own_folder(launch, state)?.join(inside.strip_prefix(state.path(&launch.env)?).ok()?))
    };
    folders(launch).iter().find_map(moved).unwrap_or(inside.into())
}

/// The launch's sandbox, if it has one, opened for its harness and for the `images` of its first message.
pub fn sandbox(launch: &Launch, images: &[PathBuf]) -> io::Result<Option<Sandbox>> {
    let Some(mut sandbox) = launch.sandbox.clone() else { return Ok(None) };
    let agent_dir = launch.paths.agent_dir(&launch.agent);
    images.iter().chain([&agent_dir, &launch.paths.broker_dir()]).for_each(|path| sandbox.show(path));
    for state in folders(launch) {
        let Some((users, own)) = state.path(&launch.env).zip(own_folder(launch, state)) else { continue };
        if !own.exists() {
            muster_protocol::paths::create_private_dir(&own)?;
            take_conversation(launch, &users, &own, Path::new(""))?;
        }
        sandbox.replace(&users, own, Mount::Writable);
        for setting in state.settings.split_whitespace().map(|name| users.join(name)) {
            let Ok(real) = setting.canonicalize() else { continue };
            // People link single skills and commands from a repository of their own.
            disk::entries(&real)
                .iter()
                .filter_map(|it| it.read_link().ok())
                .for_each(|target| sandbox.show(real.join(target)));
            sandbox.replace(&setting, real, Mount::ReadOnly);
        }
    }
    let (home, name) = (("HOME", ""), launch.program.file_name().unwrap_or_default().to_string_lossy());
    let in_base = |(variable, usual), name: &str| Some(user_folder(&launch.env, variable, usual)?.join(name));
    match crate::of_program(&launch.harness, &launch.program, launch.acp_arguments.is_some()) {
        Some(known) => known.beside_state.iter().filter_map(|name| in_base(home, name)).for_each(|it| sandbox.show(it)),
        None => {
            in_base(CONFIG, &name).into_iter().for_each(|settings| sandbox.show(settings));
            let usual = [in_base(home, &format!(".{name}")), in_base(DATA, &name), in_base(STATE, &name)];
            usual.into_iter().flatten().for_each(|folder| sandbox.allow(folder));
        }
    }
    Ok(Some(sandbox))
}

/// Copies the conversation to resume, if it began among the user's own.
fn take_conversation(launch: &Launch, users: &Path, own: &Path, below: &Path) -> io::Result<()> {
    let Some(session) = launch.resume.as_ref().filter(|session| session.id.len() > 16) else { return Ok(()) };
    for entry in disk::entries(&users.join(below)) {
        let path = below.join(entry.file_name().unwrap_or_default());
        if entry.is_file() && path.to_string_lossy().contains(&session.id) {
            write_below(own, &path, &std::fs::read(entry)?)?;
        } else if disk::is_real_folder(&entry) && path.iter().count() < CONVERSATION_DEPTH {
            take_conversation(launch, users, own, &path)?;
        }
    }
    Ok(())
}

/// Opens the folder of `file` below `own`. It follows no link there, since the agent could aim one at anything.
fn folder_below(own: &Path, file: &Path) -> io::Result<OwnedFd> {
    std::fs::create_dir_all(own)?;
    let mut folder = OwnedFd::from(std::fs::File::open(own)?);
    for part in file.parent().into_iter().flatten() {
        // It usually exists, and otherwise the next line fails.
        let _ = mkdirat(&folder, part, Mode::RWXU);
        folder = openat(&folder, part, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
    }
    Ok(folder)
}

pub(crate) fn write_below(own: &Path, file: impl AsRef<Path>, content: &[u8]) -> io::Result<()> {
    let (file, draft) = (file.as_ref(), ".muster-draft");
    let folder = folder_below(own, file)?;
    let _ = unlinkat(&folder, draft, AtFlags::empty());
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    std::fs::File::from(openat(&folder, draft, flags, Mode::RUSR | Mode::WUSR)?).write_all(content)?;
    Ok(renameat(&folder, draft, &folder, file.file_name().unwrap_or_default())?)
}
