//! A view of the machine in which only some paths can be written, and the bubblewrap command line that makes it.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

pub use muster_protocol::sandbox::{Mount, Sandbox};

use super::process;

/// The same program, arguments, folder and variables, inside the sandbox. No variable is inherited.
///
/// All that it starts is killed when it ends, and when the thread that spawns it does.
pub fn wrap(sandbox: &Sandbox, inner: &Command) -> Command {
    let mut command = Command::new(&sandbox.bubblewrap);
    command.args(["--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]);
    if rustix::process::geteuid().is_root() {
        // Without it root cannot be root in a nested sandbox.
        command.args(["--cap-add", "CAP_SETFCAP"]);
    }
    command.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    for (path, mount) in sandbox.pinned_mounts() {
        let source = sandbox.source_of(path);
        clear_the_way(sandbox, path);
        match mount {
            Mount::ReadOnly => command.arg("--ro-bind-try").args([source, path]),
            Mount::Writable if path.starts_with("/dev") => command.arg("--dev-bind-try").args([path, path]),
            Mount::Writable => command.arg("--bind-try").args([source, path]),
            Mount::Hidden if path.is_dir() => command.args(["--perms", "0700", "--tmpfs"]).arg(path),
            Mount::Hidden if path.exists() => command.args(["--ro-bind", "/dev/null"]).arg(path),
            Mount::Hidden => continue,
        };
    }
    for (link, target) in sandbox.hidden_links() {
        command.arg("--symlink").args([target, link]);
    }
    if let Some(folder) = inner.get_current_dir() {
        command.current_dir(folder).arg("--chdir").arg(folder);
    }
    command.arg("--").arg(inner.get_program()).args(inner.get_args());
    command.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    // Landlock would take its privileges from a bubblewrap that is installed setuid.
    if !sandbox.bubblewrap.metadata().is_ok_and(|about| about.mode() & libc::S_ISUID != 0) {
        process::shut_out_abstract_sockets(&mut command);
    }
    command
}

/// In a folder that an earlier run could write, a link would lead the mount at `place` somewhere else.
fn clear_the_way(sandbox: &Sandbox, place: &Path) {
    let Some((above, Mount::Writable)) = place.parent().and_then(|parent| sandbox.mount_of(parent)) else { return };
    let mut step = sandbox.source_of(above).to_owned();
    for part in place.strip_prefix(above).into_iter().flatten().filter(|_| sandbox.source_of(above) != above) {
        step.push(part);
        if step.is_symlink() {
            // If it stays, the mount fails or is misplaced inside the sandbox.
            let _ = std::fs::remove_file(&step);
        }
    }
}

/// The status of the program inside. bubblewrap tells of a signal as a shell does, by exiting with 128 more.
pub fn inner_status(status: ExitStatus) -> ExitStatus {
    match status.code() {
        Some(code @ 129..=159) => ExitStatus::from_raw(code - 128),
        _ => status,
    }
}

/// The folder that `variable` names, else `usual` in the home folder.
pub fn user_folder(variables: &BTreeMap<String, String>, variable: &str, usual: &str) -> Option<PathBuf> {
    let named = |name| variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    named(variable).or_else(|| Some(named("HOME")?.join(usual)))
}

#[cfg(test)]
mod tests {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
    use std::os::unix::process::CommandExt;

    use super::*;

    #[test]
    fn a_link_that_an_agent_could_have_made_opens_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let [cache, project] = ["cache", "project"].map(|name| folder.path().canonicalize().unwrap().join(name));
        let mut sandbox = Sandbox::new("bwrap".into());
        std::fs::create_dir_all(project.join("hooks")).unwrap();
        sandbox.set(&project, Mount::ReadOnly);
        std::fs::create_dir(&cache).unwrap();
        sandbox.allow(&cache);
        std::os::unix::fs::symlink(project.join("hooks"), cache.join("tool")).unwrap();
        sandbox.allow(cache.join("tool"));
        sandbox.allow(&project);
        assert_eq!(sandbox.pinned_mounts(), BTreeMap::from([(&*cache, Mount::Writable), (&*project, Mount::ReadOnly)]));
    }

    #[test]
    fn an_abstract_socket_outside_is_out_of_reach_where_the_kernel_can_do_that() {
        let address = SocketAddr::from_abstract_name(uuid::Uuid::new_v4().to_string()).unwrap();
        let _listener = UnixListener::bind_addr(&address).unwrap();
        let mut command = wrap(&Sandbox::new("/bin/true".into()), &Command::new("unused"));
        // SAFETY: connecting makes two system calls and allocates nothing.
        unsafe { command.pre_exec(move || UnixStream::connect_addr(&address).map(drop)) };
        // SAFETY: with no rules and this flag, the call only gives Landlock's version.
        let landlock = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1) };
        let refusal = command.status().err().map(|error| error.kind());
        assert_eq!(refusal, (landlock >= 6).then_some(std::io::ErrorKind::PermissionDenied));
    }
}
