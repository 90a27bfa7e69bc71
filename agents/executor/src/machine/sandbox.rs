//! Whether bubblewrap works here, and what an agent or a project's command may write inside it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use muster_config::SandboxSettings;
use muster_platform::process;
use muster_platform::sandbox::{Mount, Sandbox, user_folder};
use muster_protocol::messages::Check;
use muster_protocol::{Code, Refusal, paths};

use super::isolation::isolate;
use super::{Machine, environment, lock};
use crate::machine::Place;

type Variables = BTreeMap<String, String>;

pub const WITHOUT_SANDBOX: &str =
    "Agents, tests and set-up commands run without a sandbox, and can change whatever you can.";

/// A build tool, the variable that moves its folder, the usual folder, and the caches in it. The rest of such a folder
/// holds programs and settings, which would later run outside the sandbox.
const CACHES: &[(&str, &str, &str, &[&str])] = &[
    ("sh", "XDG_CACHE_HOME", ".cache", &[""]),
    ("cargo", "CARGO_HOME", ".cargo", &["registry", "git"]),
    ("npm", "npm_config_cache", ".npm", &[""]),
    ("pnpm", "XDG_DATA_HOME", ".local/share", &["pnpm/store"]),
    ("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry", &[""]),
    ("bun", "BUN_INSTALL", ".bun", &["install/cache"]),
    ("go", "GOPATH", "go", &["pkg"]),
    ("java", "GRADLE_USER_HOME", ".gradle", &["caches", "daemon", "native", "wrapper", "workers", ".tmp"]),
    ("java", "MAVEN_USER_HOME", ".m2", &["repository", "wrapper"]),
    ("dotnet", "NUGET_PACKAGES", ".nuget/packages", &[""]),
];
/// Each names a cache, if it is set.
const CACHE_VARIABLES: &str = "NPM_CONFIG_CACHE YARN_CACHE_FOLDER PIP_CACHE_DIR UV_CACHE_DIR GOCACHE \
    GOMODCACHE CCACHE_DIR SCCACHE_DIR";
/// With these, a Cargo inside waits for one outside.
const CARGO_LOCKS: [&str; 2] = [".package-cache", ".package-cache-mutate"];
/// They lead to the desktop and the terminal, which the sandbox hides.
const SESSION_VARIABLES: [&str; 5] = ["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "TMUX", "TMUX_PANE"];

/// How to start an agent or a project's command.
pub struct Containment {
    /// `None` if it is turned off, or unavailable.
    pub sandbox: Option<Sandbox>,
    /// Why there is none, though the user wants one.
    pub unavailable: Option<Refusal>,
    pub variables: Variables,
}

impl Machine {
    /// The sandbox and the environment for work in `place`.
    pub fn contain(&self, place: Place, mount: Mount, variables: Variables, settings: &SandboxSettings) -> Containment {
        let Place { root, folder, .. } = place;
        let mut variables = isolate(variables, place);
        let mut sandbox = match settings.enabled.then(|| self.empty_sandbox()).transpose() {
            Ok(Some(sandbox)) => sandbox,
            none => return Containment { sandbox: None, unavailable: none.err(), variables },
        };
        let named = |name: &str| variables.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        for temporary in ["/tmp", "/var/tmp"] {
            sandbox.allow(temporary);
        }
        hide_session(&mut sandbox, &variables);
        let is_open = |home: &PathBuf| sandbox.mount_of(home).is_some();
        let open_home = named("HOME").and_then(|home| home.canonicalize().ok()).filter(is_open);
        let git_dir = git2::Repository::open(root).ok().map(|repository| repository.commondir().to_owned());
        let ours = [&self.paths.data, &self.paths.config, &self.paths.runtime].map(PathBuf::clone);
        let project = [root.into(), root.join(".git"), paths::team_dir(root), folder.join(".git")];
        for path in open_home.into_iter().chain(git_dir.clone()).chain(ours).chain(project) {
            sandbox.set(path, Mount::ReadOnly);
        }
        // Git LFS writes there even for `git status`.
        git_dir.into_iter().for_each(|git_dir| sandbox.set(git_dir.join("lfs"), Mount::Hidden));
        sandbox.set(folder, mount);

        named("TMPDIR").into_iter().for_each(|temporary| sandbox.allow(temporary));
        self.allow_caches(&mut sandbox, &variables);
        for typed in &settings.writable {
            let in_home = ["~", "$HOME"].iter().find_map(|home| Path::new(typed).strip_prefix(home).ok());
            sandbox.allow(in_home.zip(named("HOME")).map_or_else(|| root.join(typed), |(rest, home)| home.join(rest)));
        }
        variables.retain(|name, _| !SESSION_VARIABLES.contains(&name.as_str()));
        Containment { sandbox: Some(sandbox), unavailable: None, variables }
    }

    /// Runs the test or set-up command in a checkout whose `.git` is a decoy: in the sandbox, and with no key that pays
    /// for a model. It also tells whether there is a sandbox.
    pub fn project_shell(
        &self,
        place: Place,
        line: &str,
        settings: &SandboxSettings,
    ) -> (tokio::process::Command, bool) {
        let variables = environment::for_project(self.variables(), &settings.test_env.0);
        let Containment { mut sandbox, variables, .. } = self.contain(place, Mount::Writable, variables, settings);
        if let Some(sandbox) = &mut sandbox {
            sandbox.set(place.folder.join(".git"), Mount::Writable);
            hide_other_trees(sandbox, place, &variables);
        }
        let mut command = Command::new("/bin/sh");
        command.args(["-c", line]).current_dir(place.folder.join(place.package)).env_clear().envs(variables);
        if let Some(sandbox) = &sandbox {
            command = muster_platform::sandbox::wrap(sandbox, &command);
        }
        process::mark(command.stdin(Stdio::null()));
        (command.into(), sandbox.is_some())
    }

    pub fn project_has(&self, root: &Path, program: &str) -> bool {
        let variables = isolate(self.variables(), Place { root, folder: &self.paths.workspaces_dir(), package: "" });
        which::which_in(program, variables.get("PATH"), "/").is_ok()
    }

    /// Completes the check of bubblewrap. It blocks.
    pub fn check_sandbox(&self, check: &mut Check, settings: &SandboxSettings) {
        if !settings.enabled {
            check.problem = Some(format!("The sandbox is turned off. {WITHOUT_SANDBOX}"));
            (check.fix, check.install) = (Some("Turn on the setting `sandbox.enabled`.".into()), None);
        } else if let Err(Refusal { message, hint, .. }) = self.empty_sandbox() {
            (check.problem, check.fix) = (Some(format!("{message} {WITHOUT_SANDBOX}")), Some(hint));
        }
    }

    /// A bubblewrap that has worked once is not tried again, so that a later fault stops work instead of freeing it.
    fn empty_sandbox(&self) -> Result<Sandbox, Refusal> {
        let found = self.program("bwrap");
        let mut proven = lock(&self.proven_sandbox);
        let still_holds = |program: &PathBuf| found.as_ref().map_or(true, |found| found == program);
        if let Some((_, sandbox)) = proven.as_ref().filter(|(program, _)| still_holds(program)) {
            return Ok(sandbox.clone());
        }
        let bubblewrap = found?;
        let mut sandbox = Sandbox::new(bubblewrap.clone());
        let nothing = ["/bin/sh", "-c", ":"];
        let mut nested = Command::new(&bubblewrap);
        nested.args(["--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]).args(nothing);
        sandbox.nests = try_inside(&sandbox, &nested).is_ok();
        if !sandbox.nests {
            try_inside(&sandbox, Command::new(nothing[0]).args(&nothing[1..])).map_err(|said| {
                let hint = "It needs version 0.5 or later, and a system that lets it make user namespaces. \
                    See docs/security.md.";
                Refusal::new(Code::Unavailable, format!("bubblewrap does not work here ({:.300}).", said.trim()), hint)
            })?;
        }
        *proven = Some((bubblewrap, sandbox.clone()));
        Ok(sandbox)
    }

    fn allow_caches(&self, sandbox: &mut Sandbox, variables: &Variables) {
        for (_, variable, usual, caches) in CACHES.iter().filter(|(tool, ..)| self.locate(tool).is_some()) {
            let Some(folder) = user_folder(variables, variable, usual) else { continue };
            caches.iter().for_each(|cache| sandbox.provide(folder.join(cache)));
        }
        if let Some(cargo) = user_folder(variables, "CARGO_HOME", ".cargo") {
            CARGO_LOCKS.iter().for_each(|name| sandbox.allow(cargo.join(name)));
        }
        let named = CACHE_VARIABLES.split_whitespace().filter_map(|name| variables.get(name)).map(Path::new);
        named.filter(|cache| cache.is_absolute()).for_each(|cache| sandbox.provide(cache));
    }
}

fn try_inside(sandbox: &Sandbox, command: &Command) -> Result<(), String> {
    let output = muster_platform::sandbox::wrap(sandbox, command).output().map_err(|error| error.to_string())?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// No path written into the project, and no search upwards, may lead to other code.
fn hide_other_trees(sandbox: &mut Sandbox, Place { root, folder, .. }: Place, variables: &Variables) {
    if !variables.get("HOME").is_some_and(|home| Path::new(home).starts_with(root)) {
        sandbox.set(root, Mount::Hidden);
        sandbox.set(paths::team_dir(root), Mount::Hidden);
    }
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
    // Some version managers keep their links to Node.js in the session's folder.
    for programs in get("PATH").split(':').map(Path::new) {
        if let Some((hidden, Mount::Hidden)) = sandbox.mount_of(programs)
            && let Some(top) = programs.ancestors().find(|folder| folder.parent() == Some(hidden))
        {
            sandbox.set(top, Mount::ReadOnly);
        }
    }
}
