//! What the parts of one open review share: the version on screen, its files, and the user's notes.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use muster_protocol::{Role, subject};
use muster_views::diff::{self, LineId};
use muster_views::file_tree;
use serde::de::IgnoredAny;

use crate::prelude::*;
use crate::state::{AboutTask, Comment, LinePlace, ReviewNotes, Version};

type Diffs = (FileSource, Vec<Rc<FileDiff>>);

#[derive(Clone, Copy)]
pub struct Review {
    app: App,
    pub task: ReadSignal<Rc<Task>>,
    pub workspace: CopyValue<WorkspaceId>,
    pub through: Option<GitStep>,
    /// `None` while a coder is at it, and the worktree is followed live.
    pub shown: Signal<Option<Version>>,
    /// Only what has changed since the version that the user saw before this one.
    pub since_last_look: Signal<bool>,
    pub source: Memo<FileSource>,
    pub read: Resource<Result<Diffs, Refusal>>,
    pub files: Memo<Vec<Rc<FileDiff>>>,
    pub notes: Signal<ReviewNotes>,
    /// Typing in a comment does not change these, so it draws no diff again.
    pub remarks: Memo<Vec<Remark>>,
    /// By path, whether the user has opened or folded a file.
    pub opened: Signal<BTreeMap<String, bool>>,
    /// The position of the file that keys act on.
    pub current: Signal<Option<usize>>,
}

impl PartialEq for Review {
    fn eq(&self, other: &Self) -> bool {
        self.notes == other.notes
    }
}

/// Something said about the change, and where it stands: without a line atop its file, and without a path atop them all.
#[derive(Clone, PartialEq)]
pub struct Remark {
    pub path: Option<String>,
    pub line: Option<LineId>,
    pub said: Said,
}

#[derive(Clone, PartialEq)]
pub enum Said {
    Finding(Finding),
    Unsent(LinePlace),
    Sent(Comment),
}

pub fn use_review(task: ReadSignal<Rc<Task>>, through: Option<GitStep>) -> Review {
    let app = use_app();
    let (key, workspace) = (task.peek().key, use_hook(|| CopyValue::new(app.here())));
    use_context_provider(|| AboutTask(Some(key)));
    let notes = use_signal(|| {
        app.memory.read().reviews.get(&workspace.read()).and_then(|all| all.get(&key)).cloned().unwrap_or_default()
    });
    // After a move from before the git line, the hub first stops the worker and reads the worktree again.
    let mut is_arriving = use_hook(|| CopyValue::new(through.is_some()));
    let is_live = use_memo(move || {
        let task = task();
        *is_arriving.write() &= is_being_read(app, &task);
        task.worktree.is_some() && (is_arriving.cloned() || task.column <= Column::Working || task.change.is_none())
    });
    let mut shown = use_signal(|| Version::of(&task.peek()).filter(|_| !is_live()));
    let mut since_last_look = use_signal(|| false);
    use_effect(move || {
        let version = Version::of(&task.read()).filter(|_| !is_live());
        if version.is_some() != shown.peek().is_some() {
            shown.set(version);
            since_last_look.set(false);
        }
    });
    let source =
        use_memo(move || match (shown(), since_last_look().then(|| notes.read().seen_before.clone()).flatten()) {
            (None, _) => FileSource::Task { key },
            (Some(Version { tree, base_commit }), None) => FileSource::Change { tree, base_commit },
            (Some(Version { tree, base_commit }), Some(earlier)) => {
                FileSource::Since { tree, base_commit, earlier_tree: earlier.tree, earlier_base: earlier.base_commit }
            }
        });
    let edits = use_edit_count(key, is_live);
    let read = use_resource(move || async move {
        let (source, _) = (source(), edits());
        let mut files = app.read_all(DiffAll { source: source.clone(), from: 0 }).await?;
        file_tree::sort(&mut files);
        Ok((source, files.into_iter().map(Rc::new).collect::<Vec<_>>()))
    });
    let files = use_memo(move || read.read().iter().flatten().flat_map(|(_, files)| files.clone()).collect::<Vec<_>>());
    let remarks = use_memo(move || place_remarks(app, &task.read(), &notes.read(), &files.read()));
    let (opened, current) = (use_signal(BTreeMap::new), use_signal(|| None));
    let review = Review {
        app,
        task,
        workspace,
        through,
        shown,
        since_last_look,
        source,
        read,
        files,
        notes,
        remarks,
        opened,
        current,
    };
    use_effect(move || {
        if let Some(version) = shown().filter(|_| review.is_drawn()) {
            review.edit(|notes| notes.see(version));
        }
    });
    review
}

fn is_being_read(app: App, task: &Task) -> bool {
    let worker = task.worker.as_ref().and_then(|id| app.agent(id));
    let is_busy = task.job.is_some() || worker.is_some_and(|worker| worker.role != Role::git_coder());
    task.column <= Column::ToCommit && task.waiting.is_none() && is_busy
}

/// Counts up as the worktree changes, while it `is_live`.
fn use_edit_count(key: TaskKey, is_live: Memo<bool>) -> Signal<u32> {
    let (app, mut edits) = (use_app(), use_signal(|| 0));
    use_resource(move || async move {
        if !is_live() {
            return;
        }
        // The banner already says when the hub is away.
        let Ok(mut changes) = app.listen::<IgnoredAny>(subject::live_diff(&app.here(), key)).await else { return };
        while changes.next().await.is_some() {
            edits += 1;
        }
    });
    edits
}

fn place_remarks(app: App, task: &Task, notes: &ReviewNotes, files: &[Rc<FileDiff>]) -> Vec<Remark> {
    let remark = |path: &str, find: &dyn Fn(&FileDiff) -> Option<LineId>, said| {
        let file = files.iter().find(|file| file.path == path);
        Remark { path: file.map(|file| file.path.clone()), line: file.and_then(|file| find(file)), said }
    };
    let findings = task.review.iter().flat_map(|review| &review.findings).map(|finding| {
        let line = |file: &FileDiff| finding.line.map(LineId::new).filter(|line| diff::has_line(file, *line));
        remark(&app.within_project(Some(task), &finding.file), &line, Said::Finding(finding.clone()))
    });
    let sent = notes.sent.iter().map(|comment| match &comment.place {
        Some(place) => remark(&place.path, &|file| place.find_in(file), Said::Sent(comment.clone())),
        None => remark("", &|_| None, Said::Sent(comment.clone())),
    });
    let unsent = notes.unsent.iter().filter_map(|comment| comment.place.as_ref());
    let unsent = unsent.map(|place| remark(&place.path, &|file| place.find_in(file), Said::Unsent(place.clone())));
    findings.chain(sent).chain(unsent).collect()
}

impl Review {
    pub fn edit(self, change: impl FnOnce(&mut ReviewNotes)) {
        self.editor()(change);
    }

    /// Gives a function that changes the notes. It works even after the review is closed.
    pub fn editor<F: FnOnce(&mut ReviewNotes)>(mut self) -> impl FnOnce(F) {
        let (workspace, key) = (self.workspace.cloned(), self.task.peek().key);
        move |change| {
            self.app.remember(|memory| {
                let kept = memory.reviews.entry(workspace).or_default().entry(key).or_insert_with(ReviewNotes::new);
                change(kept);
                if self.notes.try_peek().is_ok_and(|notes| *notes != *kept) {
                    self.notes.set(kept.clone());
                }
            })
        }
    }

    /// The files on screen are those that were last asked for.
    pub fn is_drawn(self) -> bool {
        matches!(&*self.read.read(), Some(Ok((source, _))) if *source == *self.source.read())
    }

    pub fn is_outdated(self) -> bool {
        self.shown.read().is_some() && *self.shown.read() != Version::of(&self.task.read())
    }

    pub fn set_viewed(mut self, file: &FileDiff, is_viewed: bool) {
        self.opened.write().remove(&file.path);
        self.app.spot.set(None);
        self.edit(|notes| notes.set_viewed(file, is_viewed));
    }

    pub fn go_to(mut self, position: Option<usize>) {
        if let Some(file) = position.and_then(|position| self.files.read().get(position).cloned()) {
            self.current.set(position);
            self.app.show_spot(file.path.clone(), None);
        }
    }

    /// Those that hold the task up, less those that the user has dismissed.
    pub fn open_findings(self) -> Vec<Finding> {
        let (task, notes) = (self.task.read(), self.notes.read());
        let findings = task.review.iter().filter(|_| task.column == Column::Review).flat_map(|review| &review.findings);
        findings.filter(|finding| !notes.dismissed.contains(finding)).cloned().collect()
    }
}
