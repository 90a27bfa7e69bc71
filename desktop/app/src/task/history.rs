//! A task's past: its checkpoints, its log and its comments.

use muster_protocol::Who;

use crate::prelude::*;
use crate::state::use_draft;
use crate::text::Markdown;

const NEWEST_ENTRIES: usize = 30;

/// Changes whenever something is added to the task's log.
fn use_log_mark(task: TaskKey) -> Memo<Option<u64>> {
    let app = use_app();
    use_memo(move || app.logged.read().get(&task).copied())
}

#[component]
pub fn Checkpoints(task: TaskKey) -> Element {
    let app = use_app();
    let mark = use_log_mark(task);
    let checkpoints = use_resource(move || {
        mark();
        app.read(ListCheckpoints { key: task })
    });
    let restore = move |number: u32| {
        app.confirm(Confirmation {
            title: format!("Restore checkpoint {number} of {task}?"),
            text: "The worktree gets this content. What it holds now is saved as a checkpoint first.".into(),
            lines: Vec::new(),
            button: "Restore".into(),
            destructive: false,
            action: Rc::new(move || app.send_about(task, RestoreTask { key: task, checkpoint: Some(number) })),
        });
    };
    use_commands(move || {
        let command = |Checkpoint { number, label, .. }| {
            Command::new(Glyph::Refresh, format!("{task}: Restore checkpoint {number}…"), &label, move || {
                restore(number)
            })
        };
        checkpoints().and_then(Result::ok).unwrap_or_default().into_iter().rev().map(command).collect()
    });
    match checkpoints() {
        Some(Ok(checkpoints)) if !checkpoints.is_empty() => rsx! {
            section {
                h2 { class: "section-title", "Checkpoints" }
                for checkpoint in checkpoints.into_iter().rev() {
                    div { class: "line-of checkpoint",
                        span { class: "faint figure", "{checkpoint.number}" }
                        span { class: "clip", {words::capital(&checkpoint.label)} }
                        span { class: "spacer" }
                        time { {words::moment(checkpoint.at)} }
                        button { class: "button small quiet", onclick: move |_| restore(checkpoint.number), "Restore…" }
                    }
                }
            }
        },
        Some(Err(refusal)) => rsx! { Problem { refusal } },
        _ => rsx! {},
    }
}

#[component]
pub fn Log(task: TaskKey, is_asked: bool) -> Element {
    let app = use_app();
    let mark = use_log_mark(task);
    let log = use_resource(move || {
        mark();
        app.read_all(GetLog { key: task, from: 0 })
    });
    let mut whole = use_signal(|| false);
    let comment = use_draft(&format!("comment-{task}"));
    let mut refused = use_signal(|| None);
    let send = use_one_at_a_time(move |()| async move {
        let text = comment.text.cloned();
        let result = app.ask(CommentOnTask { key: task, text: text.clone() }).await;
        refused.set(result.map(|_| comment.remover(text)()).err());
    });
    rsx! {
        section { aria_label: "Activity",
            h2 { class: "section-title", "Activity" }
            match &*log.read() {
                Some(Ok(log)) => {
                    let hidden = if whole() { 0 } else { log.len().saturating_sub(NEWEST_ENTRIES) };
                    rsx! {
                        if hidden > 0 {
                            button { class: "more", onclick: move |_| whole.set(true), "{hidden} earlier" }
                        }
                        for entry in &log[hidden..] {
                            div { class: "activity", "data-comment": (entry.kind == ActivityKind::Comment).then_some(""),
                                div { class: "said-by",
                                    strong { {words::who(&entry.who)} }
                                    if entry.who == Who::Hub {
                                        span { Words { text: &entry.text } }
                                    } else {
                                        Markdown { text: app.with_names(&entry.text) }
                                    }
                                }
                                time { {words::moment(entry.at)} }
                            }
                        }
                    }
                }
                Some(Err(refusal)) => rsx! { Problem { refusal: refusal.clone() } },
                None => rsx! {},
            }
            Field { value: comment.text, label: "Comment", placeholder: if is_asked { "A comment answers the question" } else { "Comment to the Coordinator" }, multiline: true, on_submit: send }
            if let Some(refusal) = refused() {
                Problem { refusal }
            }
        }
    }
}
