//! The top of a review: what was asked, what the coder says of it, where it would go, and the evidence.

use muster_protocol::Role;

use super::session::Review;
use super::texts::Texts;
use crate::prelude::*;
use crate::task::{Evidence, Status};
use crate::text::{Markdown, WebLink};

#[component]
pub fn Overview(review: Review) -> Element {
    let app = use_app();
    let task = review.task.cloned();
    let is_coder = |result: &&WorkerResult| ![Role::reviewer(), Role::git_coder()].contains(&result.role);
    let brief = [task.description.trim(), task.details.trim()].join("\n\n");
    rsx! {
        div { class: "overview",
            div { class: "line-of place muted",
                Icon { glyph: Glyph::Branch }
                span { {app.workspace_name(&review.workspace.read())} }
                code { class: "clip", {task.branch.clone()} }
                "into"
                code { class: "target", {task.base.clone()} }
                if let Some(place) = &task.destination {
                    span { class: "destination", "of {place}" }
                }
                if let Some(opened) = &task.pull_request {
                    WebLink { address: &opened.url, {task.forge().reference(opened)} }
                }
                for layer in &task.stacked_on {
                    "after" TaskLink { task: layer.key }
                }
            }
            section { aria_label: "The work",
                if let Some(result) = task.results.iter().rfind(is_coder) {
                    h2 { class: "section-title", "Report of {words::name(&result.agent)}" }
                    Markdown { text: &result.report.summary }
                }
                if !brief.trim().is_empty() {
                    details {
                        summary { strong { "Brief" } span { class: "muted", {words::first_line(&brief).replace(['`', '#', '*'], "")} } }
                        Markdown { text: brief.clone() }
                    }
                }
                Texts { review }
                if task.waiting.as_ref().is_none_or(|waiting| !says_it_all(&waiting.cause)) {
                    Status { task: task.clone() }
                }
            }
            Evidence { task: task.clone(), in_brief: true }
        }
    }
}

/// The evidence and the buttons already tell of these.
fn says_it_all(wait: &Wait) -> bool {
    matches!(wait, Wait::Findings { .. } | Wait::Alarms { .. } | Wait::Approval { overrules_switch: false, .. })
}
