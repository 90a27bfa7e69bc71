//! Going somewhere in the window, and back.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::{SignedDuration, Timestamp};
use muster_views::diff::LineId;

use super::tabs::{FileTab, Mode};
use super::{App, Side, Triage, View};
use crate::foreign::*;

const MAX_PLACES: usize = 100;
/// After a break this long, the window opens on the summary.
const LONG_BREAK: SignedDuration = SignedDuration::from_hours(4);

/// The places that Back and Forward lead to.
#[derive(Default)]
pub struct Trail {
    places: Vec<(Option<WorkspaceId>, View)>,
    at: usize,
}

#[derive(Clone, PartialEq)]
pub struct Spot {
    pub path: String,
    pub line: Option<LineId>,
    /// Counts up, so that the same place can be asked for again.
    pub number: u64,
}

/// A context: the task whose files the paths in this part of the window name.
#[derive(Clone, Copy)]
pub struct AboutTask(pub Option<TaskKey>);

fn next_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

impl App {
    pub fn show(mut self, view: View) {
        self.panel.set(None);
        self.refused.set(None);
        self.decided.set(None);
        self.spot.set(None);
        self.chat_spot.set(None);
        self.dismiss_bad_news();
        self.view.set(view);
    }

    pub fn show_source(mut self, source: FileSource) {
        self.tabs.write().source = Some(source);
        self.show(View::Ide);
    }

    pub fn show_review(mut self, key: TaskKey, side: Option<Side>) {
        self.show(View::Review { key, through: None });
        self.side.set(side);
    }

    /// A task's chat opens beside its diff.
    pub fn show_chat(self, agent: AgentId) {
        let task = self.agent(&agent).and_then(|agent| self.task(agent.task?));
        match task.filter(|task| task.worktree.is_some() || task.has_change()) {
            Some(task) => self.show_review(task.key, Some(Side::Chat(Some(agent)))),
            None if self.coordinator().as_ref() == Some(&agent) => self.show(View::Coordinator),
            None => self.show(View::Chat(agent)),
        }
    }

    pub fn show_chat_line(mut self, agent: AgentId, end: u64) {
        self.chat_spot.set(Some((agent, end, next_number())));
    }

    pub fn show_spot(mut self, path: String, line: Option<LineId>) {
        self.spot.set(Some(Spot { path, line, number: next_number() }));
    }

    /// Opens a path as an agent or the user wrote it: in the review if `task` changes that file, else in the IDE.
    pub fn show_path(mut self, task: Option<TaskKey>, written: &str, line: Option<u32>) {
        let task = task.and_then(|key| self.task(key));
        let path = self.within_project(task.as_deref(), written);
        let is_meant = move |known: &str, path: &str| known.strip_suffix(path).is_some_and(|rest| rest.ends_with('/'));
        let at_work = task.as_ref().filter(|task| task.worktree.is_some());
        let source =
            at_work.map_or(FileSource::Base { repository: String::new() }, |it| FileSource::Task { key: it.key });
        spawn_forever(async move {
            let changed: Vec<_> =
                task.iter().flat_map(|task| &task.change).flat_map(|it| &it.files).map(|it| &it.path).collect();
            let listing = ListPaths { source: source.clone(), from: 0 };
            let paths = if changed.contains(&&path) { Ok(Vec::new()) } else { self.read_all(listing).await };
            let Some(paths) = self.report(paths) else { return };
            let known = || changed.iter().copied().chain(&paths);
            let Some(path) = known().find(|it| **it == path).or_else(|| known().find(|it| is_meant(it, &path))) else {
                return self.tell(Tone::Caution, format!("There is no file {path} here."));
            };
            match task.as_ref().filter(|_| changed.contains(&path)) {
                Some(task) if matches!(*self.view.peek(), View::Review { key, .. } if key == task.key) => {}
                Some(task) => self.show_review(task.key, None),
                None => self.show_file(source, path.clone()),
            }
            self.panel.set(None);
            self.show_spot(path.clone(), line.map(LineId::new));
        });
    }

    pub fn show_file(mut self, source: FileSource, path: String) {
        self.show(View::Ide);
        self.tabs.write().show(FileTab { source, path, mode: Mode::File });
        self.tabs.write().set_mode(Mode::File);
    }

    /// A path from the top of the project, whether it was written from there, from `./` or in full.
    pub fn within_project(self, task: Option<&Task>, path: &str) -> String {
        let root = self.workspace.read().as_ref().map(|workspace| workspace.path.clone());
        let mut tops = task.and_then(|task| task.worktree.clone()).into_iter().chain(root).chain([".".into()]);
        tops.find_map(|top| Path::new(path).strip_prefix(top).ok()?.to_str()).unwrap_or(path).into()
    }

    /// Makes a workspace the current one, and leaves the view as it is.
    pub fn enter(mut self, workspace: WorkspaceId) {
        if self.current.peek().as_ref() == Some(&workspace) {
            return;
        }
        self.current.set(Some(workspace));
        self.loaded.set(false);
        self.tasks.take();
        self.deleted.take();
        self.agents.take();
        self.tabs.take();
        self.panel.set(None);
        self.dialog.set(None);
        self.refused.set(None);
    }

    pub fn show_task(mut self, workspace: WorkspaceId, key: TaskKey) {
        self.enter(workspace);
        self.show(View::Board);
        self.panel.set(Some(key));
    }

    /// Whether a panel was open. The focus goes back to its card.
    pub fn close_panel(mut self) -> bool {
        self.panel.take().inspect(|key| crate::page::focus(&format!(".card[data-key={key}]"))).is_some()
    }

    /// Opens the inbox on what was selected there if that still waits, else on its first item.
    pub fn show_inbox(mut self) {
        let (selected, mut items) = (self.triage.peek().selected.clone(), self.waiting());
        let (here, selected) = (self.here(), selected.map(|item| item.id));
        items.sort_by_key(|it| {
            (Some(&it.id) != selected.as_ref(), it.workspace != here, muster_views::inbox::Group::of(it))
        });
        self.triage.write().selected = items.into_iter().next();
        self.show(View::Inbox);
    }

    pub fn show_summary(mut self, since: Option<Timestamp>) {
        self.triage.set(Triage { since, ..Triage::default() });
        self.show(View::Inbox);
    }

    /// Notes that the user is here, and gives the time at which they left if that is long ago.
    pub fn note_presence(self) -> Option<Timestamp> {
        let (now, last) = (Timestamp::now(), self.memory.read().last_present);
        self.remember(|memory| memory.last_present = Some(now));
        last.filter(|last| now.duration_since(*last) > LONG_BREAK)
    }

    /// Shows the summary if the user has been away and there is anything to tell.
    pub async fn welcome_back(self, left_at: Option<Timestamp>) {
        for workspace in self.workspaces.cloned().iter().filter(|it| it.away.is_some() || left_at.is_some()) {
            let since = left_at.filter(|_| workspace.away.is_none());
            let Ok(summary) = self.ask_in(&workspace.id, GetSummary { since }).await else { continue };
            if summary.landed.len() + summary.ready.len() + summary.needs_you.len() + summary.unfinished.len() > 0 {
                return self.show_summary(left_at);
            }
        }
    }

    /// Adds the present place to the trail. The inbox belongs to no workspace.
    pub fn note_place(mut self) {
        let view = self.view.cloned();
        let place = (self.current.cloned().filter(|_| view != View::Inbox), view);
        if self.trail.peek().places.get(self.trail.peek().at) != Some(&place) {
            let Trail { places, at } = &mut *self.trail.write();
            places.truncate(*at + 1);
            places.push(place);
            places.drain(..places.len().saturating_sub(MAX_PLACES));
            *at = places.len() - 1;
        }
    }

    pub fn go_back(self) {
        self.follow_trail(|trail| trail.at.checked_sub(1));
    }

    pub fn go_forward(self) {
        self.follow_trail(|trail| Some(trail.at + 1));
    }

    /// Goes back to where the user was before any review, or else to the board.
    pub fn leave_review(self) {
        let is_outside = |(_, view): &(_, View)| !matches!(view, View::Review { .. } | View::Welcome | View::Check);
        if !self.follow_trail(|trail| trail.places[..trail.at].iter().rposition(is_outside)) {
            self.show(View::Board);
        }
    }

    /// Whether there was such a place.
    fn follow_trail(mut self, pick: impl FnOnce(&Trail) -> Option<usize>) -> bool {
        self.note_place();
        let picked = pick(&self.trail.peek()).and_then(|at| Some((at, self.trail.peek().places.get(at)?.clone())));
        let Some((at, (workspace, view))) = picked else { return false };
        if workspace.as_ref().is_some_and(|id| self.workspaces.peek().iter().all(|known| known.id != *id)) {
            return false;
        }
        self.trail.write().at = at;
        workspace.into_iter().for_each(|workspace| self.enter(workspace));
        if view == View::Inbox && self.triage.peek().selected.is_some() {
            self.show_inbox()
        } else {
            self.show(view)
        }
        true
    }
}
