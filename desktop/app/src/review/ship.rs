//! The foot of a review: a comment on the whole, sending it back, and the OK.

use muster_views::shipping::{self, Goal};

use super::session::Review;
use super::texts;
use crate::prelude::*;
use crate::state::{Comment, Consent, Draft, ReviewNotes, Shipment, Version};
use crate::task::{Action, ActionButton, NoteField, Reply, TaskRefusal, use_note};

#[component]
pub fn ShipBar(review: Review) -> Element {
    let task = review.task.cloned();
    let cause = task.waiting.as_ref().filter(|waiting| waiting.on == WaitingOn::User).map(|waiting| &waiting.cause);
    let is_decided_here = !matches!(cause, Some(Wait::Blocked { .. }));
    let mut shown = review.shown;
    rsx! {
        div { class: "ship-bar", "data-subject": "{task.key} {shown.read().as_ref().map_or(\"\", |it| &it.tree)}",
            if review.is_outdated() {
                Note { tone: Tone::Caution, text: "The change is no longer the one on screen.",
                    button { class: "button small", "data-keys": "ctrl+enter", onclick: move |_| shown.set(Version::of(&review.task.read())), "Show the new one" }
                }
            }
            TaskRefusal { task: task.key }
            if !is_decided_here {
                Reply { task: task.clone(), has_keys: true }
            } else if task.worktree.is_some() && !task.is_finished() {
                Decision { review }
            }
        }
    }
}

#[component]
fn Decision(review: Review) -> Element {
    let app = use_app();
    let task = review.task.cloned();
    let (key, note) = (task.key, use_note(task.key));
    let send_back = use_callback(move |()| send_back(app, review, note));
    let findings = review.open_findings();
    let comments = review.notes.read().written().count() + usize::from(!note.text.read().trim().is_empty());
    let counts = [(findings.len(), "finding"), (comments, "comment")];
    let parts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| words::count(*count, noun)).collect();
    let has_findings = matches!(task.waiting.as_ref().map(|waiting| &waiting.cause), Some(Wait::Findings { .. }));
    let has_ok_to_merge = task.waiting.as_ref().is_some_and(|waiting| waiting.on == WaitingOn::Checks);
    let opens_this = |action: &Action| {
        matches!(action, Action::AcceptFindings | Action::Remedy(Remedy::Approve | Remedy::Override | Remedy::Land))
    };
    let others = Action::next_for(&task).into_iter().filter(|action| !has_findings && !opens_this(action));
    let dismiss_all = move |_| {
        let open = review.open_findings();
        review.edit(|notes| notes.dismissed.extend(open));
    };
    rsx! {
        div { class: "reply",
            NoteField { text: note.text, label: "Comment on the whole change", placeholder: "Comment on the whole change", has_keys: true, on_submit: send_back }
            div { class: "buttons",
                for action in others.filter(|_| parts.is_empty()) {
                    ActionButton { key: "{action.label()}", task: task.clone(), action }
                }
                if !parts.is_empty() {
                    button { class: "button primary send-back", "data-keys": "ctrl+enter", onclick: move |_| send_back(()),
                        "Send back {parts.join(\" and \")}"
                        Kbd { keys: "Ctrl ↵" }
                    }
                }
                if !findings.is_empty() {
                    button { class: "button", "data-keys": "alt+enter", onclick: dismiss_all, "Dismiss all" Kbd { keys: "Alt ↵" } }
                } else if has_findings || (task.column.git_step().is_some() && !has_ok_to_merge) {
                    for version in review.shown.cloned() {
                        ShipButton { key: "{key}{version.tree}", review, version: version.clone(), is_first: parts.is_empty() }
                    }
                }
            }
        }
    }
}

/// A coder that is at work is told. Otherwise a fresh one starts.
fn send_back(app: App, review: Review, note: Draft) {
    let (task, text) = (review.task.cloned(), note.text.cloned());
    let general = Some(Comment { place: None, text: text.clone() }).filter(|_| !text.trim().is_empty());
    let comments: Vec<_> = general.into_iter().chain(review.notes.peek().written().cloned()).collect();
    let message = comments.iter().map(Comment::for_coder).collect::<Vec<_>>().join("\n\n");
    let (key, dismissed) = (task.key, review.notes.peek().dismissed.clone());
    let (edit, remove_note) = (review.editor(), note.remover(text));
    let mark_as_sent = move || {
        remove_note();
        edit(|notes: &mut ReviewNotes| {
            notes.unsent.retain(|comment| !comments.contains(comment) && !comment.text.trim().is_empty());
            notes.sent.extend(comments);
        });
    };
    match task.worker.clone().filter(|_| task.column == Column::Working) {
        Some(worker) => {
            let done = format!("Sent to {}.", words::name(&worker));
            app.decide(key, Say { to: Some(worker), text: message, images: Vec::new() }, done, mark_as_sent);
        }
        None => app.decide(
            key,
            FixTask { dismissed, ..FixTask::new(key, message) },
            format!("Sent {key} to a coder."),
            move || {
                mark_as_sent();
                leave(app, key);
            },
        ),
    }
}

fn leave(app: App, decided: TaskKey) {
    if matches!(*app.view.peek(), View::Review { key, .. } if key == decided) {
        app.leave_review();
    }
}

#[component]
fn ShipButton(review: Review, version: Version, is_first: bool) -> Element {
    let app = use_app();
    let (task, workspace) = (review.task.cloned(), review.workspace);
    let key = task.key;
    let route = use_resource(move || app.route(workspace.cloned(), key));
    let mut wanted = use_signal(|| review.through.map(Goal::Through).or(app.usual_goal(&workspace.read())));
    let mut override_alarms = use_signal(|| false);
    let Some(route) = route() else { return rsx! { button { class: "button", disabled: true, "Approve" } } };
    let goals = shipping::goals(&task, route.last_step);
    let Some(goal) = shipping::choose(&goals, wanted()) else { return rsx! {} };
    let is_alarmed = task.change.as_ref().is_some_and(|change| !change.alarms.is_empty())
        && task.waiting.as_ref().is_some_and(|it| matches!(it.remedy, Some(Remedy::Override | Remedy::Fix)));
    let can_ship = review.is_drawn() && !review.is_outdated() && !app.is_held(&workspace.read(), key);
    let ship = move |_| {
        let task = review.task.cloned();
        let [commit_message, pr_title, pr_body] = texts::edited(app, &task);
        let consent = Consent { override_alarms: override_alarms(), commit_message, pr_title, pr_body };
        let shipment = Shipment::new(workspace.cloned(), &task, version.tree.clone(), goal, consent);
        leave(app, key);
        app.ship(vec![shipment]);
    };
    let choose = move |id: String| {
        wanted.set(Goal::from_id(&id));
        app.remember(|memory| _ = memory.goals.insert(workspace.cloned(), id));
    };
    rsx! {
        if is_alarmed {
            label { class: "line-of", "data-tone": "bad",
                input { r#type: "checkbox", checked: override_alarms(), onchange: move |event| override_alarms.set(event.checked()) }
                "Go on in spite of the alarms"
            }
        }
        if let Some(why) = route.why.clone().filter(|_| goals == [Goal::Land]) {
            p { class: "muted", Words { text: why } }
        }
        span { class: "ship", title: route.why,
            button {
                class: if is_first { "button primary" } else { "button" },
                disabled: !can_ship || (is_alarmed && !override_alarms()),
                "data-keys": is_first.then_some("ctrl+enter"),
                onclick: ship,
                "{goal.label(&task)}"
                if is_first {
                    Kbd { keys: "Ctrl ↵" }
                }
            }
            if goals.len() > 1 {
                Select { label: "How far to ship", value: goal.id(), options: goals.iter().map(|it| (it.id().into(), it.label(&task))).collect(), on_change: choose }
            }
        }
    }
}
