//! The settings as an executor gets them, on the bus. Only the hub's own actors may ask, and they send it to `all`.

use std::path::PathBuf;

use muster_protocol::{Code, Refusal, Role, request};
use serde::{Deserialize, Serialize};

use crate::settings::{RoleSettings, Settings};
use crate::skills;
use crate::tables::{Git, LibraryDocsSettings, SandboxSettings, Team, Timeouts};

request!(Ask "settings" "work": GetWorkSettings => WorkSettings);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetWorkSettings {
    pub root: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkSettings {
    pub team: Team,
    pub git: Git,
    pub timeouts: Timeouts,
    pub sandbox: SandboxSettings,
    pub library_docs: LibraryDocsSettings,
}

request!(Ask "settings" "launch": GetLaunchSettings => LaunchSettings);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetLaunchSettings {
    pub root: PathBuf,
    pub role: Role,
    pub is_slot: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchSettings {
    pub work: WorkSettings,
    pub role: RoleSettings,
    pub prompt: String,
}

impl Settings {
    pub fn for_work(&self) -> WorkSettings {
        let Self { team, git, timeouts, sandbox, library_docs, .. } = self.clone();
        WorkSettings { team, git, timeouts, sandbox, library_docs }
    }

    pub fn for_launch(&self, name: &Role, is_slot: bool) -> Result<LaunchSettings, Refusal> {
        let role = self.roles.get(name).cloned().ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("There is no role `{name}`."), "Choose another in the settings.")
        })?;
        let file = self.definitions.roles.iter().find(|file| file.role == *name).ok_or_else(|| {
            let hint = format!("Write roles/{name}.md beside your config.toml.");
            Refusal::new(Code::NotFound, format!("The role `{name}` has no prompt."), hint)
        })?;
        match &file.mistake {
            Some(mistake) => Err(Refusal::new(Code::Invalid, mistake, "")),
            None => Ok(LaunchSettings { work: self.for_work(), role, prompt: skills::compose(file, is_slot) }),
        }
    }
}
