//! Where Muster keeps its sockets, data and configuration.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{AgentId, WorkspaceId};

pub const BUS_SOCKET: &str = "bus.sock";
pub const LOGIN_SOCKET: &str = "login.sock";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Paths {
    pub runtime: PathBuf,
    pub data: PathBuf,
    pub config: PathBuf,
}

impl Paths {
    /// The `MUSTER_*_DIR` variables, else the XDG folders.
    pub fn from_env() -> Self {
        let named = |variable| std::env::var_os(variable).and_then(|path| std::path::absolute(path).ok());
        let ours = |parent: Option<PathBuf>| parent.map(|parent| parent.join("muster"));
        let own_data = named("MUSTER_DATA_DIR");
        // A data folder of one's own has its own hub, which needs its own sockets.
        let shared_runtime = ours(dirs::runtime_dir()).filter(|_| own_data.is_none());
        let data = own_data.or(ours(dirs::data_dir())).unwrap_or_else(|| ".muster".into());
        Self {
            runtime: named("MUSTER_RUNTIME_DIR").or(shared_runtime).unwrap_or_else(|| data.join("run")),
            config: named("MUSTER_CONFIG_DIR").or(ours(dirs::config_dir())).unwrap_or_else(|| data.clone()),
            data,
        }
    }

    /// The variables that make another process find the same folders.
    pub fn variables(&self) -> [(&'static str, &Path); 3] {
        [("MUSTER_RUNTIME_DIR", &self.runtime), ("MUSTER_DATA_DIR", &self.data), ("MUSTER_CONFIG_DIR", &self.config)]
    }

    /// The embedded server's own folder. It also has the two sockets, since a logout takes the runtime folder away.
    pub fn broker_dir(&self) -> PathBuf {
        self.data.join("broker")
    }

    pub fn bus_socket(&self) -> PathBuf {
        self.runtime.join(BUS_SOCKET)
    }

    pub fn login_socket(&self) -> PathBuf {
        self.runtime.join(LOGIN_SOCKET)
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn hub_log(&self) -> PathBuf {
        self.data.join("hub.log")
    }

    pub fn workspaces_dir(&self) -> PathBuf {
        self.data.join("workspaces")
    }

    pub fn workspace_dir(&self, workspace: &WorkspaceId) -> WorkspaceDir {
        WorkspaceDir(self.workspaces_dir().join(workspace.as_str()))
    }

    /// Holds an agent's chat, its runner's log and last status, and the files made for its launch.
    pub fn agent_dir(&self, agent: &AgentId) -> PathBuf {
        self.data.join("agents").join(agent.as_str())
    }

    pub fn chat_file(&self, agent: &AgentId) -> PathBuf {
        self.agent_dir(agent).join("chat.jsonl")
    }

    /// The runner's last `RunnerStatus` as JSON, which the hub reads if the runner dies unheard.
    pub fn status_file(&self, agent: &AgentId) -> PathBuf {
        self.agent_dir(agent).join("status.json")
    }

    /// The runner's own log and its harness's stderr.
    pub fn agent_log(&self, agent: &AgentId) -> PathBuf {
        self.agent_dir(agent).join("runner.log")
    }
}

/// Locked by the one hub that uses a data folder.
pub fn hub_lock(data: &Path) -> PathBuf {
    data.join("hub.lock")
}

/// `typed`, with `home` in the place of a leading `~` or `$HOME`.
pub fn expand_home(typed: impl AsRef<Path>, home: Option<impl AsRef<Path>>) -> PathBuf {
    let rest = ["~", "$HOME"].iter().find_map(|name| typed.as_ref().strip_prefix(name).ok());
    rest.zip(home).map_or_else(|| typed.as_ref().into(), |(rest, home)| home.as_ref().join(rest))
}

/// Creates a folder, and any missing above it, for this user alone.
pub fn create_private_dir(path: &Path) -> std::io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Muster's folder in a project.
pub fn team_dir(root: &Path) -> PathBuf {
    root.join(".team")
}

/// A workspace's own folder. It lies outside the project, where no `git clean` or test runner of the user's reaches.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkspaceDir(pub PathBuf);

impl WorkspaceDir {
    pub fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    /// A task's run is named after its key.
    pub fn run(&self, run: impl std::fmt::Display) -> PathBuf {
        self.runs().join(run.to_string())
    }

    /// The summaries that Coordinators left when they were reset.
    pub fn handovers(&self) -> PathBuf {
        self.0.join("tasks")
    }

    /// Unless `[team] worktree_dir` names another place.
    pub fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    /// The checkouts in which the hub runs tests.
    pub fn checkouts(&self) -> PathBuf {
        self.0.join("checkouts")
    }

    /// Files that were saved from worktrees.
    pub fn kept(&self) -> PathBuf {
        self.0.join("kept")
    }
}
