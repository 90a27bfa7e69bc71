//! Has a board follow its project to another folder.

use super::place::{note_place, noted_place};
use std::path::Path;

use muster_bus::Incoming;
use muster_executor::git::{is_checkout, links};
use muster_platform::disk;
use muster_protocol::messages::{FindWorkspace, ListInbox, ListWorkspaces};
use muster_protocol::{Who, WorkspaceId};
use muster_rules::Command;

use super::Board;
use super::batch::Batch;

impl Board {
    /// The workspace whose project is now at `root`. A copy is not that project: the original is still there.
    pub(super) fn moved_to(&self, root: &Path) -> Option<&WorkspaceId> {
        self.known(&noted_place(root).filter(|former| !is_checkout(former))?)
    }

    /// Looks where the user is asking from, and beside each project that is missing.
    pub(super) fn follow_moves(&mut self, batch: &mut Batch, ask: &Incoming) {
        let candidates = match ask.who {
            Who::User if ask.is::<FindWorkspace>() => {
                Vec::from_iter(ask.decode().and_then(|FindWorkspace { path }| self.root_of(&path)))
            }
            Who::User if ask.is::<ListWorkspaces>() || ask.is::<ListInbox>() => {
                let infos = self.saved.state.teams.values().map(|team| &team.info);
                let missing = infos.filter(|info| !info.removed && !info.path.exists());
                missing.filter_map(|info| info.path.parent()).flat_map(disk::entries).collect()
            }
            _ => return,
        };
        for root in candidates.into_iter().filter(|root| !root.is_symlink()) {
            let moved = self.moved_to(&root).filter(|id| self.known(&root).is_none() && !self.is_removed(id));
            if let Some(id) = moved.cloned()
                && let Err(refusal) = self.decide(batch, &id, &Who::User, Command::Open(root), None)
            {
                tracing::warn!("{id} did not follow its project: {refusal}");
            }
        }
    }

    /// Mends what on disk still names the project's former place.
    pub(super) fn arrive_at(&self, id: &WorkspaceId, root: &Path) {
        note_place(root);
        let Some(team) = self.saved.state.teams.get(id).filter(|team| team.info.path != root) else { return };
        let former = &team.info.path;
        if let Err(error) = self.host.project_has_moved(former, root) {
            tracing::warn!("The settings in {} will have to be trusted again: {error}", root.display());
        }
        let Ok(repository) = git2::Repository::open(root) else { return };
        for worktree in team.tasks_with_worktree.iter().filter_map(|key| team.tasks[key].task.worktree.as_ref()) {
            let worktree = worktree.strip_prefix(former).map_or(worktree.clone(), |inside| root.join(inside));
            links::repair(repository.commondir(), &worktree);
        }
    }
}
