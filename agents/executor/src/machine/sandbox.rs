//! What an agent or a project's command may see and write.

use crate::digest::digest;
use muster_protocol::paths::expand_home;
use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use muster_config::SandboxSettings;
use muster_platform::sandbox::{Mount, Sandbox};
use muster_platform::{atomic_file, disk, process};
use muster_protocol::{Code, Refusal, paths};
use serde::{Deserialize, Serialize};

use super::isolation::isolate;
use super::{Machine, Place, credentials, home, keys, remedy};

type Variables = BTreeMap<String, String>;

/// They lead to the desktop, the terminal and the user's own git settings, which the sandbox hides.
const SESSION_VARIABLES: [&str; 7] =
    ["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "TMUX", "TMUX_PANE", "GIT_CONFIG_GLOBAL", "ZDOTDIR"];
/// The sockets of the system bus and of container engines, each of which would run a command outside.
const SERVICES: &str = "/run/dbus /run/docker.sock /run/docker /run/containerd /run/podman /run/libvirt /run/snapd.socket \
    /run/systemd/private /run/screen /var/lib/lxd /var/lib/incus /var/snap/lxd/common/lxd";
/// How the names of local databases' sockets in `/tmp` begin. Tests reach them as they would over loopback.
const DATABASE_SOCKETS: [&str; 4] = [".s.PGSQL.", "mysql", "mongodb-", "redis"];

/// Who runs in a sandbox. Each has caches of its own, so that a coder cannot plant code there for the tests.
#[derive(Clone, Copy, PartialEq)]
pub enum Tenant {
    /// Works in a task's worktree or the user's checkout.
    Editor,
    /// Works in a checkout of the hub's.
    Checker,
    /// Cannot write in its folder.
    Reader,
}

/// How to start an agent or a project's command.
#[derive(Serialize, Deserialize)]
pub struct Containment {
    /// `None` if the user has turned it off.
    pub sandbox: Option<Sandbox>,
    pub variables: Variables,
}

impl Containment {
    pub fn command(&self, mut inner: Command) -> Command {
        let own: Vec<_> =
            inner.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect();
        inner.env_clear().envs(&self.variables).envs(own);
        self.sandbox.as_ref().map(|sandbox| muster_platform::sandbox::wrap(sandbox, &inner)).unwrap_or(inner)
    }
}

impl Machine {
    /// The sandbox and the environment for work in `place`.
    pub fn contain(
        &self,
        place: Place,
        tenant: Tenant,
        variables: Variables,
        settings: &SandboxSettings,
    ) -> Result<Containment, Refusal> {
        let mut variables = isolate(variables, place);
        if !settings.enabled {
            return Ok(Containment { sandbox: None, variables });
        }
        let mut sandbox = self.required_sandbox()?;
        self.lay_out(&mut sandbox, place, tenant, &variables, settings).map_err(cannot_make)?;
        variables.retain(|name, _| !SESSION_VARIABLES.contains(&name.as_str()));
        // The user's own sccache server listens on loopback, and would run the compiler outside.
        let own_server =
            variables.get("HOME").map(|home| ("SCCACHE_SERVER_UDS".into(), format!("{home}/.sccache.sock")));
        variables.extend(own_server);
        Ok(Containment { sandbox: Some(sandbox), variables })
    }

    fn lay_out(
        &self,
        sandbox: &mut Sandbox,
        place: Place,
        tenant: Tenant,
        variables: &Variables,
        settings: &SandboxSettings,
    ) -> io::Result<()> {
        let Place { root, folder, .. } = place;
        let named = |name: &str| variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let typed = |path: &String| root.join(expand_home(path, named("HOME")));
        let is_given = |path: &PathBuf| settings.writable.iter().any(|open| path.starts_with(typed(open)));
        let temporary = named("TMPDIR").filter(|path| path.parent().is_some() && !is_given(path));
        hide_temporary_files(sandbox, temporary.as_deref());
        hide_session(sandbox, variables);
        home::hide(sandbox, variables);
        home::show_toolchains(sandbox, variables, folder);

        [&self.paths.data, &self.paths.config].iter().for_each(|ours| sandbox.hide(ours));
        // Some people keep their whole home folder in git.
        if folder != root && !named("HOME").is_some_and(|home| home.starts_with(root)) {
            sandbox.hide(root);
        }
        let git_dir = git2::Repository::open(root).ok().map(|repository| repository.commondir().to_owned());
        for path in git_dir.iter().cloned().chain([folder.join(".git"), self.paths.runtime.clone()]) {
            sandbox.set(path, Mount::ReadOnly);
        }
        if folder == root {
            sandbox.set(paths::team_dir(root), Mount::ReadOnly);
        }
        if let Some(git_dir) = &git_dir {
            // Git LFS writes there even for `git status`.
            sandbox.set(git_dir.join("lfs"), Mount::Hidden);
            let borrowed = std::fs::read_to_string(git_dir.join("objects/info/alternates")).unwrap_or_default();
            borrowed.lines().for_each(|objects| sandbox.show(git_dir.join("objects").join(objects)));
        }
        sandbox.set(folder, if tenant == Tenant::Reader { Mount::ReadOnly } else { Mount::Writable });
        if tenant == Tenant::Checker {
            // The repositories of the checkout's submodules.
            sandbox.show(folder.with_file_name("modules"));
        }
        self.set_programs().for_each(|program| home::show_program(sandbox, &program));
        // It may lie in a folder that has been hidden since.
        if let Some(temporary) = temporary.filter(|it| sandbox.own_mount(it).is_none()) {
            sandbox.set(temporary, Mount::Hidden);
        }

        for path in settings.readable.iter().map(typed) {
            let is_closed =
                path.canonicalize().is_ok_and(|real| !matches!(sandbox.mount_of(&real), Some((_, Mount::Writable))));
            is_closed.then(|| sandbox.set(path, Mount::ReadOnly));
        }
        settings.writable.iter().for_each(|path| sandbox.allow(typed(path)));

        let pool = match tenant {
            Tenant::Editor => "editors",
            Tenant::Checker => "checkers",
            Tenant::Reader => "readers",
        };
        home::replace_caches(sandbox, variables, &self.caches(root).join(pool))?;
        let mut files: Vec<_> = home::tool_settings(variables).collect();
        files.extend(self.git_settings(sandbox, root, git_dir.as_deref(), named("HOME"))?);
        // A login shell would otherwise keep only the system's PATH.
        let profile = format!("export PATH={}\n", shell_words::quote(variables.get("PATH").map_or("", String::as_str)));
        files.extend(
            named("HOME")
                .iter()
                .flat_map(|home| [".profile", ".zprofile"].map(|name| (home.join(name), profile.clone()))),
        );
        files.extend(git_dir.iter().flat_map(|git_dir| submodule_settings(git_dir)));
        for (path, text) in files {
            named("HOME").into_iter().for_each(|home| home::show_certificates(sandbox, &text, &home));
            if sandbox.own_mount(&path).is_none() {
                sandbox.replace(&path, self.sandbox_file(&text)?, Mount::ReadOnly);
            }
        }
        Ok(())
    }

    /// The user's and the repository's git settings without credentials. It shows the files that they name.
    fn git_settings(
        &self,
        sandbox: &mut Sandbox,
        root: &Path,
        git_dir: Option<&Path>,
        home: Option<PathBuf>,
    ) -> io::Result<Vec<(PathBuf, String)>> {
        let (Ok(git), Some(home)) = (self.program("git"), home) else { return Ok(Vec::new()) };
        let listing = self
            .command(git)
            .args(["config", "--list", "--show-scope", "-z"])
            .current_dir(root)
            .as_std_mut()
            .output()?;
        let listing = String::from_utf8_lossy(&listing.stdout);
        let fields: Vec<_> = listing.split('\0').collect();
        let of = |scope| {
            let entries = fields.chunks_exact(2).filter(move |pair| pair[0] == scope);
            entries.map(|pair| pair[1].split_once('\n').unwrap_or((pair[1], "true")))
        };
        let named = of("global")
            .chain(of("local"))
            .filter(|(key, _)| ["core.excludesfile", "core.attributesfile"].contains(key));
        for file in
            named.map(|(_, file)| file.trim_start_matches("~/")).chain([".config/git/ignore", ".config/git/attributes"])
        {
            sandbox.show(home.join(file));
        }
        let local = git_dir.map(|git_dir| (git_dir.join("config"), credentials::git_config(of("local"))));
        Ok([(home.join(".gitconfig"), credentials::git_config(of("global")))].into_iter().chain(local).collect())
    }

    /// A file with this text, which is named after it and so never changes.
    pub fn sandbox_file(&self, text: &str) -> io::Result<PathBuf> {
        let path = self.sandbox_folder()?.join(digest(text.as_bytes()));
        if !path.exists() {
            atomic_file::replace_file(&path, text)?;
        }
        Ok(path)
    }

    /// For files that go into a sandbox or describe one. No sandbox sees the folder itself.
    pub fn sandbox_folder(&self) -> io::Result<PathBuf> {
        let folder = self.paths.data.join("sandbox");
        paths::create_private_dir(&folder).map(|()| folder)
    }

    /// Where the sandboxes of the project at `root` have their caches.
    pub fn caches(&self, root: &Path) -> PathBuf {
        self.paths.data.join("caches").join(&digest(root.as_os_str().as_encoded_bytes())[..12])
    }

    /// For the project's own code: with no key that `test_env` does not name.
    pub fn contain_project(
        &self,
        place: Place,
        tenant: Tenant,
        settings: &SandboxSettings,
    ) -> Result<Containment, Refusal> {
        self.contain(place, tenant, keys::withhold(self.variables(), &settings.test_env.0, None).0, settings)
    }

    /// Runs the test or set-up command in a checkout whose `.git` is a decoy. It also tells whether there is a sandbox.
    pub fn project_shell(
        &self,
        place: Place,
        tenant: Tenant,
        line: &str,
        settings: &SandboxSettings,
    ) -> Result<(tokio::process::Command, bool), Refusal> {
        let mut contained = self.contain_project(place, tenant, settings)?;
        if let Some(sandbox) = &mut contained.sandbox {
            sandbox.set(place.folder.join(".git"), Mount::Writable);
            hide_packages_above(sandbox, place.folder, &contained.variables);
        }
        let mut command = Command::new("/bin/sh");
        command.args(["-c", line]).current_dir(place.folder.join(place.package));
        let mut command = contained.command(command);
        process::mark(command.stdin(Stdio::null()));
        Ok((command.into(), contained.sandbox.is_some()))
    }

    pub fn project_has(&self, root: &Path, program: &str) -> bool {
        let variables = isolate(self.variables(), Place { root, folder: &self.paths.workspaces_dir(), package: "" });
        which::which_in(program, variables.get("PATH"), "/").is_ok()
    }
}

/// The settings of each submodule below a git folder whose address has a login, and their text without it.
fn submodule_settings(git_dir: &Path) -> Vec<(PathBuf, String)> {
    let worktrees = disk::entries(&git_dir.join("worktrees")).into_iter();
    let mut folders: Vec<_> = worktrees.chain([git_dir.into()]).map(|it| it.join("modules")).collect();
    let mut found = Vec::new();
    while let Some(folder) = folders.pop() {
        let Ok(text) = std::fs::read_to_string(folder.join("config")) else {
            folders.extend(disk::entries(&folder));
            continue;
        };
        let harmless = credentials::without_login(&text);
        found.extend((harmless != text).then(|| (folder.join("config"), harmless)));
        folders.push(folder.join("modules"));
    }
    found
}

pub fn cannot_make(cause: io::Error) -> Refusal {
    Refusal::new(
        Code::Failed,
        format!("The sandbox could not be made: {cause}."),
        "Check that the data folder has room.",
    )
}

/// Shared ones would let a coder's file make the tests pass, and hold the user's files and Kerberos tickets.
fn hide_temporary_files(sandbox: &mut Sandbox, named: Option<&Path>) {
    for folder in remedy::TEMPORARY_FOLDERS.map(Path::new).into_iter().chain(named) {
        sandbox.set(folder, Mount::Hidden);
    }
    let is_of_database = |socket: &PathBuf| {
        let name = socket.file_name().unwrap_or_default().to_string_lossy();
        DATABASE_SOCKETS.iter().any(|start| name.starts_with(start))
            && socket.symlink_metadata().is_ok_and(|about| about.file_type().is_socket())
    };
    disk::entries(Path::new("/tmp")).into_iter().filter(is_of_database).for_each(|socket| sandbox.show(socket));
}

/// No search upwards may lead to other code.
fn hide_packages_above(sandbox: &mut Sandbox, folder: &Path, variables: &Variables) {
    let search_path = variables.get("PATH").map_or("", String::as_str);
    for modules in folder.ancestors().skip(1).map(|above| above.join("node_modules")) {
        if !search_path.split(':').any(|programs| Path::new(programs).starts_with(&modules)) {
            sandbox.set(modules, Mount::Hidden);
        }
    }
}

/// A read-only mount does not stop a connection, and whoever listens on these sockets acts outside the sandbox.
fn hide_session(sandbox: &mut Sandbox, variables: &Variables) {
    let user = rustix::process::getuid().as_raw();
    let get = |name: &str| variables.get(name).map_or("", String::as_str);
    let buses = get("DBUS_SESSION_BUS_ADDRESS").split([';', ',', ':']).filter_map(|part| part.strip_prefix("path="));
    let usual = [format!("/run/user/{user}"), format!("/tmp/tmux-{user}"), "/tmp/.X11-unix".into()];
    let named = [get("XDG_RUNTIME_DIR"), get("SSH_AUTH_SOCK"), get("TMUX").split(',').next().unwrap_or_default()];
    for path in usual.iter().map(String::as_str).chain(named).chain(buses).map(Path::new) {
        // Containers set XDG_RUNTIME_DIR to folders that hold much else.
        let is_shared = Path::new(get("HOME")).starts_with(path) || ["/tmp", "/run"].map(Path::new).contains(&path);
        if path.is_absolute() && !is_shared {
            sandbox.set(path, Mount::Hidden);
        }
    }
    let engines = ["DOCKER_HOST", "CONTAINER_HOST"].into_iter().filter_map(|name| get(name).strip_prefix("unix://"));
    SERVICES.split_whitespace().chain(engines).for_each(|socket| sandbox.set(socket, Mount::Hidden));
    let is_agent =
        |folder: &PathBuf| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ssh-"));
    disk::entries(Path::new("/tmp")).into_iter().filter(is_agent).for_each(|agent| sandbox.set(agent, Mount::Hidden));
}
