//! Which workspace a folder belongs to.

use std::path::{Path, PathBuf};

use git2::Repository;
use muster_executor::git::is_checkout;
use muster_protocol::messages::{OpenWorkspace, Wait, Workspace};
use muster_protocol::{Code, Refusal, Who, WorkspaceId, cli};
use muster_rules::{Command, Folder, views};

use super::{Board, with_context};

impl Board {
    pub(super) fn workspace(&self, id: &WorkspaceId) -> Result<Workspace, Refusal> {
        let state = &self.saved.state;
        let team = views::team(state, id)?;
        let root = &team.info.path;
        let view = with_context(root, self.host.paths.workspace_dir(id), &self.host.settings(root), |context| {
            views::workspace(&state.shared, id, team, context)
        });
        let warnings = self
            .unsaved
            .iter()
            .map(|why| Wait::Unsaved { why: why.clone() }.to_string())
            .chain(view.warnings)
            .collect();
        Ok(Workspace { missing: !root.is_dir(), warnings, ..view })
    }

    /// The one that a subject names, or every one for `all`.
    pub(super) fn named(&self, id: &WorkspaceId) -> Vec<WorkspaceId> {
        let listed = self.saved.state.teams.keys().filter(|id| !self.is_removed(id));
        if *id == WorkspaceId::all() { listed.cloned().collect() } else { vec![id.clone()] }
    }

    pub(super) fn is_removed(&self, id: &WorkspaceId) -> bool {
        self.saved.state.teams[id].info.removed
    }

    /// A task's worktree, and all else in a workspace's own folder, belongs to its project.
    pub(super) fn root_of(&self, path: &Path) -> Result<PathBuf, Refusal> {
        let (checkout, teams) = (checkout_of(path)?, &self.saved.state.teams);
        let stores = self.host.paths.workspaces_dir().canonicalize().ok();
        let real = path.canonicalize().unwrap_or_default();
        let in_store = stores.as_ref().and_then(|stores| real.strip_prefix(stores).ok()?.iter().next());
        let in_chosen_folder = checkout.parent().and_then(Path::file_name).filter(|_| checkout.join(".git").is_file());
        let owner = teams.iter().find(|(id, _)| in_store.or(in_chosen_folder).is_some_and(|name| name == id.as_str()));
        Ok(owner.map_or(checkout.clone(), |(_, team)| team.info.path.clone()))
    }

    pub(super) fn find(&self, path: &Path) -> Result<Workspace, Refusal> {
        let root = self.root_of(path)?;
        let id = self.known(&root).filter(|id| !self.is_removed(id)).ok_or_else(|| {
            Refusal::new(
                Code::NotFound,
                format!("{} is not a workspace yet.", root.display()),
                cli("Run `muster start` there."),
            )
        })?;
        self.workspace(id)
    }

    pub(super) fn opening(&self, who: &Who, open: OpenWorkspace) -> Result<(WorkspaceId, Command), Refusal> {
        if open.create && open.path.is_absolute() && *who == Who::User {
            std::fs::create_dir_all(&open.path).map_err(|error| unusable(&open.path, &error))?;
        }
        let root = self.root_of(&open.path)?;
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let id = self
            .known(&root)
            .or(self.moved_to(&root))
            .cloned()
            .unwrap_or_else(|| WorkspaceId::new(&name, self.saved.state.teams.len() + 1));
        Ok((id, Command::Open(root)))
    }

    pub(super) fn known(&self, root: &Path) -> Option<&WorkspaceId> {
        self.saved.state.teams.iter().find(|(_, team)| team.info.path == root).map(|(id, _)| id)
    }

    pub(super) fn write_team_file(&self, id: &WorkspaceId) {
        let root = &self.saved.state.teams[id].info.path;
        if let Err(error) =
            crate::team_folder::make(root).and_then(|()| crate::host::write_team_snapshot(&self.host, root))
        {
            tracing::warn!("The team's settings were not written to {}: {error}", root.display());
        }
    }
}

/// The checkout that holds `path`, or the folder itself outside a repository.
fn checkout_of(path: &Path) -> Result<PathBuf, Refusal> {
    if !path.is_absolute() {
        return Err(unusable(path, &"the path is not absolute"));
    }
    let folder = path.canonicalize().map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => Refusal { code: Code::NotFound, ..unusable(path, &"it does not exist") },
        _ => unusable(path, &error),
    })?;
    if !folder.is_dir() || folder.to_str().is_none() {
        return Err(unusable(path, &"it is not a folder with a UTF-8 name"));
    }
    // A worktree inside `.team` belongs to the project around it.
    let project = folder.ancestors().filter(|above| above.ends_with(".team")).filter_map(Path::parent).last();
    let folder = project.unwrap_or(&folder);
    Ok(folder.ancestors().find(|above| is_checkout(above)).unwrap_or(folder).to_owned())
}

fn unusable(path: &Path, cause: &dyn std::fmt::Display) -> Refusal {
    Refusal::new(
        Code::Invalid,
        format!("{} cannot be a workspace: {cause}.", path.display()),
        "Name an existing folder.",
    )
}

pub(super) fn kind_of_folder(root: &Path) -> Folder {
    match Repository::open(root) {
        Ok(repository) if repository.remotes().is_ok_and(|remotes| !remotes.is_empty()) => Folder::RepositoryWithRemote,
        _ if is_checkout(root) => Folder::LocalRepository,
        _ => Folder::Plain,
    }
}
