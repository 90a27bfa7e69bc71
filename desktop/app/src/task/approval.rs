//! Approving: the exact diff, the evidence for it, and the texts that go with it.
//!
//! The OK names the tree that is on screen. If the task gets another, the user has to ask to see that one first.

use muster_protocol::Role;

use super::comments::{Comments, LineComment, use_comments};
use super::evidence::Evidence;
use crate::prelude::*;
use crate::state::LinePlace;
use crate::state::use_task;
use crate::text::{DiffStat, DiffView, MarkLetter};

/// The files after these are drawn when they are scrolled to.
const EAGER_FILES: usize = 4;

#[component]
pub fn ApprovalDialog(task: TaskKey, through: Option<GitStep>) -> Element {
    let mut app = use_app();
    let key = task;
    let task = use_task(key);
    // After a move from before the git line, the hub first stops the worker and reads the worktree again.
    let mut arriving = use_hook(|| CopyValue::new(through.is_some()));
    *arriving.write() &= task.as_ref().is_some_and(|task| is_arriving(app, task));
    rsx! {
        Modal { label: "The change of {key}", class: "approval",
            header { class: "header",
                span { class: "task-key", "{key}" }
                h1 { {task.as_ref().map(|task| task.title.clone())} }
                span { class: "spacer" }
                IconButton { glyph: Glyph::Close, label: "Close", onclick: move |()| app.dialog.set(None) }
            }
            if arriving.cloned() {
                Loading {}
            } else if let Some((task, change)) = task.and_then(|task| Some((task.clone(), task.change.clone()?))) {
                Decision { task, change, through }
            } else if (app.loaded)() {
                Empty { glyph: Glyph::Eye, title: "There is no change to show", text: "" }
            } else {
                Loading {}
            }
        }
    }
}

fn is_arriving(app: App, task: &Task) -> bool {
    let worker = task.worker.as_ref().and_then(|id| app.agent(id));
    let is_busy = task.job.is_some() || worker.is_some_and(|worker| worker.role != Role::git_coder());
    task.column <= Column::ToCommit && task.waiting.is_none() && is_busy
}

#[component]
fn Decision(task: ReadSignal<Rc<Task>>, change: Change, through: Option<GitStep>) -> Element {
    let mut app = use_app();
    let key = task.peek().key;
    let mut shown = use_signal(|| change.clone());
    let mut diffs = use_resource(move || async move {
        let Change { tree, base_commit, .. } = shown();
        let files =
            app.read_all(DiffAll { source: FileSource::Change { tree: tree.clone(), base_commit }, from: 0 }).await?;
        Ok::<_, Refusal>((tree, files.into_iter().map(Rc::new).collect::<Vec<_>>()))
    });
    let comments = use_comments(key);
    let commit_message = use_text(task, "commit", |texts| &texts.commit_message);
    let pr_title = use_text(task, "pr-title", |texts| &texts.pr_title);
    let pr_body = use_text(task, "pr-body", |texts| &texts.pr_body);
    let mut override_alarms = use_signal(|| false);
    let mut refused = use_signal(|| None);

    let approve = use_one_at_a_time(move |through: GitStep| async move {
        let Some(Ok((tree, _))) = diffs() else { return };
        let column = task.read().column;
        // A field that the user emptied is sent empty, or the git-coder's text would stand in for it.
        let was_filled = task.read().texts.is_some();
        let text = |text: Signal<String>, step: GitStep| {
            Some(text()).filter(|text| (was_filled || !text.is_empty()) && column <= step.column())
        };
        let request = ApproveTask {
            through: Some(through),
            tree: Some(tree.to_string()),
            commit_message: text(commit_message, GitStep::Commit),
            pr_title: text(pr_title, GitStep::OpenPr),
            pr_body: text(pr_body, GitStep::OpenPr),
            override_alarms: override_alarms(),
            ..ApproveTask::next_step(key)
        };
        match app.ask(request).await {
            Ok(_) => app.dialog.set(None),
            Err(refusal) => refused.set(Some(refusal)),
        }
    });
    let land = use_one_at_a_time(move |()| async move {
        let Some(Ok((tree, _))) = diffs() else { return };
        match app.ask(LandTask { key, tree: Some(tree.to_string()), override_alarms: override_alarms() }).await {
            Ok(_) => app.dialog.set(None),
            Err(refusal) => refused.set(Some(refusal)),
        }
    });
    let send_back = use_one_at_a_time(move |()| async move {
        match app.ask(FixTask { key, text: comments.message() }).await {
            Ok(_) => {
                comments.clear();
                app.dialog.set(None);
            }
            Err(refusal) => refused.set(Some(refusal)),
        }
    });

    let now = task();
    let outdated = shown.read().tree != change.tree;
    let on_screen = matches!(&*diffs.read(), Some(Ok((tree, _))) if *tree == change.tree);
    let alarmed = now.waiting.as_ref().is_some_and(|waiting| waiting.remedy == Some(Remedy::Override));
    let lands = now.waiting.as_ref().is_some_and(|waiting| waiting.remedy == Some(Remedy::Land));
    let can_approve = on_screen && (!alarmed || override_alarms());
    let steps_to =
        |last: GitStep| now.column.steps_until(Column::Done).filter(|&step| step <= last).collect::<Vec<_>>();
    let first = now.column.git_step().map(|next| through.unwrap_or(next).max(next));
    let written = (comments.written)();
    rsx! {
        div { class: "split",
            div { class: "files", tabindex: 0, aria_label: "Diff",
                match diffs() {
                    Some(Ok((tree, files))) => rsx! {
                        Displaced { files: files.clone(), comments }
                        for (index, diff) in files.into_iter().enumerate() {
                            File { key: "{tree}{diff.path}", diff: diff.clone(), lazy: index >= EAGER_FILES, comments }
                        }
                    },
                    Some(Err(refusal)) => rsx! {
                        Note { tone: Tone::Bad, text: words::refusal(&refusal),
                            button { class: "button small", onclick: move |_| diffs.restart(), "Try again" }
                        }
                    },
                    None => rsx! { Loading {} },
                }
            }
            aside {
                Evidence { task: now.clone() }
                if now.column == Column::ToCommit {
                    section {
                        h2 { class: "section-title", "Commit message" }
                        Field { value: commit_message, label: "Commit message", placeholder: "The git-coder writes it", multiline: true }
                    }
                }
                if lands {
                    Note { tone: Tone::Plain, text: "Landing merges this into your {now.base.as_deref().unwrap_or_default()}, with no push or pull request." }
                } else if (Column::ToCommit..=Column::ToOpenPr).contains(&now.column) {
                    section {
                        h2 { class: "section-title", "Pull request" }
                        Field { value: pr_title, label: "Pull request title", placeholder: "Title" }
                        Field { value: pr_body, label: "Pull request text", placeholder: "Text", class: "tall", multiline: true }
                    }
                }
            }
        }
        div { class: "banners",
            if outdated {
                Note { tone: Tone::Caution, text: "The change is no longer the one on screen.",
                    button {
                        class: "button small",
                        onclick: { let change = change.clone(); move |_| { shown.set(change.clone()); override_alarms.set(false); } },
                        "Show the new one"
                    }
                }
            }
            if let Some(refusal) = refused() {
                Problem { refusal }
            }
        }
        footer { class: "buttons",
            span { class: "muted when-wide",
                "{words::count(shown.read().file_count, \"file\")} · tree "
                code { {words::short_hash(&shown.read().tree)} }
            }
            span { class: "spacer" }
            if alarmed {
                label { class: "line-of", "data-tone": "bad",
                    input { r#type: "checkbox", checked: override_alarms(), onchange: move |event| override_alarms.set(event.checked()) }
                    "Go on in spite of the alarms"
                }
            }
            if written > 0 {
                button { class: "button primary", onclick: move |_| send_back(()), "Send {words::count(written, \"comment\")} to a coder" }
            }
            if lands {
                button { class: "button primary", disabled: !can_approve, onclick: move |_| land(()), "Land locally" }
            } else if let Some(first) = first {
                if first != GitStep::Merge {
                    button { class: "button", disabled: !can_approve, onclick: move |_| approve(GitStep::Merge),
                        {words::capital(&words::steps(&steps_to(GitStep::Merge)))}
                    }
                }
                button { class: if written > 0 { "button" } else { "button primary" }, disabled: !can_approve, onclick: move |_| approve(first),
                    {words::capital(&words::steps(&steps_to(first)))}
                }
            }
        }
    }
}

/// One of the git-coder's texts until the user edits it. The edit is kept when the dialog closes.
fn use_text(task: ReadSignal<Rc<Task>>, name: &str, pick: fn(&GitTexts) -> &String) -> Signal<String> {
    let written = use_memo(move || task.read().texts.as_ref().map(pick).cloned().unwrap_or_default());
    let mut edit = crate::state::use_draft(&format!("{name}-{}", task.peek().key)).text;
    let wanted = move || Some(edit.peek().clone()).filter(|edit| !edit.is_empty()).unwrap_or_else(&*written);
    let mut text = use_signal(wanted);
    use_effect(move || text.set(wanted()));
    use_effect(move || edit.set(Some(text()).filter(|text| *text != *written.peek()).unwrap_or_default()));
    text
}

/// Comments that were written on an earlier tree, and whose lines have moved. They are still sent.
#[component]
fn Displaced(files: Vec<Rc<FileDiff>>, comments: Comments) -> Element {
    let mut places = comments.places.cloned();
    places.retain(|place| !files.iter().any(|diff| place.is_in(diff)));
    rsx! {
        for place in places {
            section { key: "{place:?}", class: "file displaced",
                div { class: "diff-note", "{place.path}:{place.number} has changed since your comment on: {place.text:.200}" }
                LineComment { comments, place: place.clone() }
            }
        }
    }
}

#[component]
fn File(diff: Rc<FileDiff>, lazy: bool, comments: Comments) -> Element {
    let mut open = use_signal(|| true);
    let below = move |place: LinePlace| {
        rsx! {
            if comments.places.read().contains(&place) {
                LineComment { comments, place }
            }
        }
    };
    rsx! {
        section { class: "file",
            button { class: "file-header", aria_expanded: "{open}", onclick: move |_| open.toggle(),
                span { class: "chevron", Icon { glyph: Glyph::ChevronRight } }
                code { class: "clip", "{diff.path}" }
                if let Some(mark) = diff.mark {
                    MarkLetter { mark }
                }
                span { class: "spacer" }
                if !diff.hunks.is_empty() {
                    DiffStat { added: diff.added, removed: diff.removed }
                }
            }
            if open() {
                DiffView { diff: diff.clone(), lazy, on_comment: move |place| comments.open(place), below }
            }
        }
    }
}
