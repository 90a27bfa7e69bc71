//! Saves the user's changes to their own or a project's configuration.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use muster_config::{Edit, Layer, Layers, edited, project_file, trust_line};
use muster_platform::atomic_file::replace_file;
use muster_protocol::messages::{Scope, SetMcpServer, SetRole, SetSetting, SettingsView};
use muster_protocol::{Code, Refusal};

use super::{Host, lock};
use crate::team_folder;

/// By project and dotted path, the lines that the user put there themselves. They need no trust.
type SavedLines = BTreeMap<PathBuf, BTreeMap<String, String>>;

/// Brings the user's own settings up to date. A file that cannot be read is left for its warning.
pub fn migrate_settings(file: &Path) -> std::io::Result<()> {
    let text = Layer::read_text(file).ok().and_then(|text| muster_config::migrated(&text, file));
    text.map_or(Ok(()), |text| replace_file(&file.canonicalize()?, &text))
}

impl Host {
    pub fn set_setting(&self, root: Option<&Path>, request: &SetSetting) -> Result<SettingsView, Refusal> {
        self.save(root, request.scope, |layers| layers.setting_edits(request))
    }

    pub fn set_role(&self, root: Option<&Path>, request: &SetRole) -> Result<SettingsView, Refusal> {
        self.save(root, request.scope, |layers| layers.role_edits(request, &self.is_installed(layers)))
    }

    pub fn set_mcp_server(&self, root: Option<&Path>, request: &SetMcpServer) -> Result<SettingsView, Refusal> {
        self.save(root, request.scope, |layers| layers.mcp_server_edits(request))
    }

    fn save(
        &self,
        root: Option<&Path>,
        scope: Scope,
        edits: impl FnOnce(&Layers) -> Result<Vec<Edit>, Refusal>,
    ) -> Result<SettingsView, Refusal> {
        let _one_at_a_time = lock(&self.saving);
        let project = match (scope, root) {
            (Scope::User, _) => None,
            (Scope::Project, Some(root)) => Some(root),
            (Scope::Project, None) => {
                let hint = "Send it to a workspace, or save it in your own settings.";
                return Err(Refusal::new(Code::Invalid, "A project's setting needs a project.", hint));
            }
        };
        // The user's file is often a link into their dotfiles. A project's link could lead anywhere, and is replaced.
        let own = self.paths.config_file();
        let file = project.map_or_else(|| own.canonicalize().unwrap_or(own), project_file);
        project.map_or(Ok(()), team_folder::make).map_err(|error| unsaved(&file, error))?;
        let edits = edits(&self.defined_layers(root))?;
        let text = Layer::read_text(&file).and_then(|text| edited(&text, &file, &edits));
        let text = text.map_err(|error| Refusal::new(Code::Conflict, error, "Mend the file, then save again."))?;

        let written =
            project.map_or(Ok(()), |root| self.prepare_project(root, &edits)).and_then(|()| replace_file(&file, &text));
        written.map_err(|error| unsaved(&file, error))?;
        self.watcher.signal();
        Ok(self.view(root))
    }

    fn saved_lines_file(&self) -> PathBuf {
        self.paths.data.join("saved-settings.json")
    }

    /// Losing the file only means that the user is asked once more.
    pub(super) fn lines_saved_by_user(&self) -> SavedLines {
        let saved = std::fs::read(self.saved_lines_file()).ok();
        saved.and_then(|saved| serde_json::from_slice(&saved).ok()).unwrap_or_default()
    }

    /// What the user saved in a project needs no trust after it has moved either.
    pub fn project_has_moved(&self, from: &Path, to: &Path) -> io::Result<()> {
        let _one_at_a_time = lock(&self.saving);
        let mut saved = self.lines_saved_by_user();
        let Some(lines) = saved.remove(from) else { return Ok(()) };
        saved.insert(to.into(), lines);
        self.read_anew(to);
        replace_file(&self.saved_lines_file(), &serde_json::to_string(&saved)?)
    }

    /// Notes that these lines are the user's own.
    fn prepare_project(&self, root: &Path, edits: &[Edit]) -> io::Result<()> {
        let line = |Edit { path, value }: &Edit| (path.clone(), value.as_ref().map(|value| trust_line(path, value)));
        self.note_own_lines(root, edits.iter().map(line))
    }

    /// By path, the line that the user now has there, if any.
    pub(super) fn note_own_lines(
        &self,
        root: &Path,
        own: impl Iterator<Item = (String, Option<String>)>,
    ) -> io::Result<()> {
        let mut saved = self.lines_saved_by_user();
        let lines = saved.entry(root.into()).or_default();
        for (path, line) in own {
            match line {
                Some(line) => lines.insert(path, line),
                None => lines.remove(&path),
            };
        }
        replace_file(&self.saved_lines_file(), &serde_json::to_string(&saved)?)
    }
}

pub(super) fn unsaved(file: &Path, error: io::Error) -> Refusal {
    let message = format!("Cannot save {}: {error}.", file.display());
    Refusal::new(Code::Failed, message, "Check the folder's permissions and the disk's free space.")
}
