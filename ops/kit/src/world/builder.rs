//! The choices that a world is made from, and its making.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::{Harness, Login, World};
use crate::forges::github::HOST;
use crate::forges::{Bare, OWNER, REPOSITORY};
use crate::{GitHub, Model, pinned};

pub struct WorldBuilder {
    muster: Option<PathBuf>,
    default_branch: String,
    project: Project,
    login: Login,
    harnesses: Vec<Harness>,
    config: Vec<String>,
    shares_root: bool,
}

#[derive(PartialEq)]
enum Project {
    PlainFolder,
    LocalRepository,
    OnGitHub,
}

impl Default for WorldBuilder {
    fn default() -> Self {
        Self {
            muster: None,
            default_branch: "main".into(),
            project: Project::OnGitHub,
            login: Login::Subscriber,
            harnesses: vec![Harness::ClaudeCode],
            config: Vec::new(),
            shares_root: true,
        }
    }
}

impl WorldBuilder {
    /// The product's binary, usually `env!("CARGO_BIN_EXE_muster")`. It is also put on the world's PATH.
    pub fn muster(self, binary: impl Into<PathBuf>) -> Self {
        Self { muster: Some(binary.into()), ..self }
    }

    pub fn default_branch(self, name: &str) -> Self {
        Self { default_branch: name.into(), ..self }
    }

    /// The repository has no remote.
    pub fn without_origin(self) -> Self {
        Self { project: Project::LocalRepository, ..self }
    }

    /// The sample's files lie in a plain folder.
    pub fn without_git(self) -> Self {
        Self { project: Project::PlainFolder, ..self }
    }

    pub fn login(self, login: Login) -> Self {
        Self { login, ..self }
    }

    /// Installs one more harness, pointed at the scripted model.
    pub fn harness(mut self, harness: Harness) -> Self {
        self.harnesses.push(harness);
        self
    }

    pub fn without_claude(mut self) -> Self {
        self.harnesses.retain(|harness| *harness != Harness::ClaudeCode);
        self
    }

    /// Sandboxes see no more of the world than they would of a user's machine. Otherwise they can write in its root.
    pub fn without_shared_root(self) -> Self {
        Self { shares_root: false, ..self }
    }

    /// See [`World::add_config`].
    pub fn config(mut self, toml: &str) -> Self {
        self.config.push(toml.into());
        self
    }

    pub fn build(self) -> World {
        let world = empty_world();
        world.install_system_tools();
        world.keep_package_managers_offline();
        if let Some(muster) = &self.muster {
            world.link_program("muster", muster);
        }
        // A path that is set is the only one tried, so the product never goes looking for these.
        for name in ["claude", "codex", "gemini", "opencode", "antigravity", "rtk"] {
            world.set_command(name, world.root().join("not-installed").join(name));
        }
        world.set_command("gh", pinned("gh"));
        for harness in self.harnesses {
            world.install_harness(harness);
        }
        world.set_login(self.login);
        for toml in &self.config {
            world.add_config(toml);
        }
        if self.shares_root {
            world.allow_writing(world.root());
        }

        world.create_project(&self.default_branch);
        if self.project != Project::PlainFolder {
            world.init_repository();
        }
        if self.project == Project::OnGitHub {
            world.publish_repository(&self.default_branch);
        }
        world
    }
}

fn empty_world() -> World {
    // Not TMPDIR, which may be too long for the sockets below it.
    let root = tempfile::Builder::new().prefix("muster-").tempdir_in("/tmp").expect("a writable /tmp");
    let folder = |name: &str| {
        let path = root.path().join(name);
        DirBuilder::new().recursive(true).mode(0o700).create(&path).expect("a writable scratch folder");
        path
    };
    let folders = [
        ("HOME", "home"),
        ("PATH", "bin"),
        ("TMPDIR", "tmp"),
        ("XDG_RUNTIME_DIR", "xdg"),
        ("MUSTER_RUNTIME_DIR", "run"),
        ("MUSTER_DATA_DIR", "data"),
        ("MUSTER_CONFIG_DIR", "config"),
    ];
    let repository = format!("{HOST}/{OWNER}/{REPOSITORY}");
    let values = [
        ("LANG", "C.UTF-8"),
        ("TZ", "UTC"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GH_REPO", &repository),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
        ("GH_TELEMETRY", "false"),
        // No test asks the machine's own logind for anything.
        ("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=/nonexistent"),
    ];
    let env = folders.into_iter().map(|(name, path)| (name.to_owned(), folder(path).into()));
    let env = env.chain(values.map(|(name, value)| (name.to_owned(), value.into()))).collect();

    let bare = Bare { path: folder("origin.git"), programs: folder("bin").into() };
    let github = GitHub::start(bare, &root.path().join("github.sock"), &folder("home/.config/gh"));
    let github = github.expect("a socket for the fake GitHub");
    let repo = Mutex::new(root.path().join(REPOSITORY));
    World { model: Model::start(), github, env: Mutex::new(env), repo, root }
}
