//! What stands on a line of a review: a finding, a comment that was sent, and one that is being written.

use muster_views::diff::LineId;

use super::session::{Review, Said};
use crate::prelude::*;
use crate::state::{Comment, LinePlace, ReviewNotes};
use crate::task::FindingCard;

#[component]
pub fn Remarks(review: Review, path: Option<String>, line: Option<LineId>) -> Element {
    let remarks = review.remarks.read();
    let here = remarks.iter().enumerate().filter(|(_, remark)| remark.path == path && remark.line == line);
    let drawn = here.map(|(index, remark)| match remark.said.clone() {
        Said::Finding(finding) => rsx! { div { key: "{index}", class: "remark", Verdict { review, finding } } },
        Said::Sent(Comment { place, text }) => rsx! {
            div { key: "{index}", class: "remark sent",
                div { class: "muted clip", "You sent" {place.filter(|_| line.is_none()).map(|place| format!(", on {}", quoted(&place)))} }
                p { "{text}" }
            }
        },
        Said::Unsent(place) => rsx! {
            div { key: "{place:?}", class: if line.is_none() { "remark displaced" } else { "remark" },
                if line.is_none() {
                    div { class: "muted clip", "This line is no longer in the diff: {quoted(&place)}" }
                }
                LineComment { review, place: place.clone() }
            }
        },
    });
    rsx! { {drawn} }
}

fn quoted(place: &LinePlace) -> String {
    format!("{}:{} {:.200}", place.path, place.number, place.text.trim())
}

/// A finding is sent back unless the user dismisses it.
#[component]
fn Verdict(review: Review, finding: ReadSignal<Finding>) -> Element {
    let is_dismissed = review.notes.read().dismissed.contains(&finding.read());
    let choose = move |dismisses: bool| {
        review.edit(|notes| {
            notes.dismissed.retain(|other| *other != *finding.read());
            notes.dismissed.extend(dismisses.then(&*finding));
        })
    };
    rsx! {
        FindingCard { finding: finding(), is_dismissed,
            for (label, dismisses) in [("Send back", false), ("Dismiss", true)] {
                button { class: "button small", aria_pressed: "{is_dismissed == dismisses}", onclick: move |_| choose(dismisses), "{label}" }
            }
        }
    }
}

#[component]
fn LineComment(review: Review, place: LinePlace) -> Element {
    let app = use_app();
    let place = use_hook(|| CopyValue::new(Some(place)));
    let is_own = move |comment: &Comment| comment.place == *place.read();
    let text = use_signal(|| {
        review.notes.peek().unsent.iter().find(|it| is_own(it)).map(|it| it.text.clone()).unwrap_or_default()
    });
    let is_new = use_hook(|| text.peek().is_empty());
    let keep = move |text: String| {
        review.edit(|notes| notes.unsent.iter_mut().filter(|it| is_own(it)).for_each(|it| it.text.clone_from(&text)))
    };
    let remove = move || {
        let removed = Comment { place: place.cloned(), text: text() };
        review.edit(|notes| notes.unsent.retain(|comment| !is_own(comment)));
        if !removed.text.is_empty() {
            let put_back = std::cell::Cell::new(Some((review.editor(), removed)));
            let undo = move || {
                if let Some((edit, comment)) = put_back.take() {
                    edit(|notes: &mut ReviewNotes| {
                        if notes.unsent.iter().all(|newer| newer.place != comment.place) {
                            notes.unsent.push(comment);
                        }
                    });
                }
            };
            app.tell_done("Removed the comment.".into(), Some(Rc::new(undo)));
        }
    };
    rsx! {
        div { class: "line-comment",
            Field {
                value: text,
                label: "Your comment on line {place.read().as_ref().map_or(0, |place| place.number)}",
                placeholder: "What should the coder change here?",
                multiline: true,
                autofocus: is_new,
                on_input: keep,
                needs_ctrl: true,
                on_submit: move |()| crate::page::click(".ship-bar .primary.send-back"),
                on_escape: move |()| {
                    if text.read().is_empty() {
                        remove();
                    }
                    crate::page::focus(".files");
                },
            }
            IconButton { glyph: Glyph::Trash, label: "Remove the comment", onclick: move |()| remove() }
        }
    }
}
