//! A task in brief: its results as badges, what it is doing or waiting for, and the last refusal about it.

use crate::prelude::*;

#[component]
pub fn Badges(task: Rc<Task>) -> Element {
    let tests = task.tests.as_ref().map(|tests| match tests.status {
        TestStatus::Passed => (Tone::Good, Glyph::Flask, "Tests pass".into()),
        TestStatus::Flaky => (Tone::Caution, Glyph::Flask, "Flaky".into()),
        TestStatus::Failed => (Tone::Bad, Glyph::Flask, "Tests fail".into()),
        TestStatus::Unverified => (Tone::Caution, Glyph::Flask, "Unverified".into()),
    });
    let review = task.review.as_ref().map(|review| match review.findings.len() {
        0 if task.change.as_ref().is_some_and(|it| !it.unread.is_empty()) => {
            (Tone::Caution, Glyph::Eye, "Read in part".into())
        }
        0 => (Tone::Good, Glyph::Eye, "Reviewed".into()),
        findings => (Tone::Bad, Glyph::Eye, words::count(findings, "finding")),
    });
    let conflicts =
        task.conflicts.iter().map(|conflict| (Tone::Caution, Glyph::Alert, conflict_title(&task, conflict)));
    let pull_request =
        task.pull_request.as_ref().map(|opened| (Tone::Plain, Glyph::Branch, task.forge().reference(opened)));
    let after = task
        .after
        .iter()
        .filter(|_| task.column <= Column::Queue)
        .map(|key| (Tone::Plain, Glyph::Clock, format!("After {key}")));
    let below = task.stacked_on.last().map(|layer| (Tone::Plain, Glyph::Stages, format!("Built on {}", layer.key)));
    let badges: Vec<_> =
        tests.into_iter().chain(review).chain(conflicts).chain(pull_request).chain(after).chain(below).collect();
    rsx! {
        if !badges.is_empty() {
            div { class: "badges",
                for (tone, glyph, text) in badges {
                    span { class: "badge", "data-tone": tone.id(), Icon { glyph } "{text}" }
                }
            }
        }
    }
}

pub fn conflict_title(task: &Task, conflict: &Conflict) -> String {
    let other = conflict.with.map(String::from).or(task.base.clone());
    format!("Conflicts with {}", other.as_deref().unwrap_or("the base"))
}

/// Who has the task, and the first line of what it waits for.
#[component]
pub fn Status(task: Rc<Task>) -> Element {
    let workers = task.has_workers().then(|| task.workers().map(words::name).collect::<Vec<_>>().join(", "));
    let busy = workers.or_else(|| Some(words::capital(task.job.as_ref()?.work.doing())));
    rsx! {
        if let Some(busy) = busy.filter(|_| task.has_workers() || task.waiting.is_none()) {
            div { class: "status", span { class: "dot", "data-tone": if task.waiting.is_some() { "plain" } else { "busy" } } p { "{busy}" } }
        }
        if let Some((waiting, why)) = task.waiting.as_ref().map(|waiting| (waiting, waiting.cause.to_string())) {
            div { class: "status", title: "{why}",
                if waiting.on == WaitingOn::User {
                    span { class: "dot", "data-tone": "caution" }
                } else {
                    Icon { glyph: if waiting.on == WaitingOn::Paused { Glyph::Pause } else { Glyph::Clock } }
                }
                p {
                    Words { text: words::first_line(&why).trim_end_matches(':').replace("**", "") }
                    if let Some(until) = waiting.until {
                        " (until {words::moment(until)})"
                    }
                }
            }
        }
    }
}

#[component]
pub fn TaskRefusal(task: TaskKey) -> Element {
    let mut app = use_app();
    let refusal = use_memo(use_reactive!(|task| app.refused.cloned().filter(|(key, _)| *key == task)));
    rsx! {
        if let Some((_, refusal)) = refusal() {
            div { class: "refusal", onmounted: |_| crate::page::reveal(".refusal"),
                Note { tone: Tone::Bad, text: words::refusal(&refusal),
                    IconButton { glyph: Glyph::Close, label: "Dismiss", onclick: move |()| app.refused.set(None) }
                }
            }
        }
    }
}
