//! A task's review: its files, what is known of them, the user's remarks, and the OK.
//!
//! The OK names the tree that is on screen. If the task gets another, the user has to ask to see that one first.

mod files;
mod overview;
mod remarks;
mod run;
mod session;
mod ship;
mod texts;
mod tree;

use self::session::{Review, use_review};
use crate::chat::TaskChat;
use crate::prelude::*;
use crate::state::use_task;
use crate::task::Gone;
use crate::text::LayoutButton;

#[component]
pub fn ReviewScreen(task: TaskKey, through: Option<GitStep>) -> Element {
    match use_task(task) {
        Some(task) => rsx! { Screen { task, through } },
        None => rsx! { Header { title: "Review" } Gone { task } },
    }
}

/// The same without its tree and its side, for the inbox.
#[component]
pub fn ReviewPane(task: ReadSignal<Rc<Task>>) -> Element {
    let review = use_review(task, None);
    rsx! {
        files::Files { review }
        ship::ShipBar { review }
    }
}

#[component]
fn Screen(task: ReadSignal<Rc<Task>>, through: Option<GitStep>) -> Element {
    let mut app = use_app();
    let review = use_review(task, through);
    let mut wants_run = use_signal(|| false);
    let side = app.side.cloned();
    let mut toggle = move |wanted: Side| {
        let is_open = app.side.peek().as_ref().map(std::mem::discriminant) == Some(std::mem::discriminant(&wanted));
        wants_run.set(!is_open && wanted == Side::Run);
        app.side.set((!is_open).then_some(wanted));
    };
    let now = task();
    let key = now.key;
    rsx! {
        header { class: "header",
            IconButton { glyph: Glyph::ArrowLeft, label: "Back (Esc)", onclick: move |()| app.leave_review() }
            TaskLink { task: key }
            h1 { class: "whole", "{now.title}" }
            span { class: "spacer" }
            LayoutButton {}
            button { class: "button", aria_pressed: "{matches!(side, Some(Side::Chat(_)))}", aria_label: "Chat", onclick: move |_| toggle(Side::Chat(None)),
                Icon { glyph: Glyph::Chat }
                span { class: "when-wide", "Chat" }
            }
            button { class: "button", aria_pressed: "{side == Some(Side::Run)}", aria_label: "Run", onclick: move |_| toggle(Side::Run),
                Icon { glyph: Glyph::Play }
                span { class: "when-wide", "Run" }
            }
        }
        Keys { review }
        div { class: "split review",
            tree::FileTree { review }
            div { class: "review-main",
                files::Files { review }
                ship::ShipBar { review }
            }
            if let Some(side) = side.clone() {
                aside { class: "beside",
                    Grip { pane: "side", edge: "left" }
                    match side {
                        Side::Chat(agent) => rsx! { TaskChat { task: now.clone(), agent } },
                        Side::Run => rsx! { run::RunPane { task: key, starts: wants_run() } },
                    }
                }
            }
        }
    }
}

#[component]
fn Keys(review: Review) -> Element {
    let app = use_app();
    let step = move |by: isize| review.go_to(review.current.cloned().map_or(Some(0), |at| at.checked_add_signed(by)));
    let view = move |()| {
        let at = review.current.cloned().unwrap_or_default();
        let Some(file) = review.files.read().get(at).cloned() else { return };
        let is_viewed = !review.notes.peek().has_viewed(&file);
        review.set_viewed(&file, is_viewed);
        review.go_to(Some(at + usize::from(is_viewed)));
    };
    rsx! {
        Shortcut { keys: "j n", repeats: true, on_press: move |()| step(1) }
        Shortcut { keys: "k p", repeats: true, on_press: move |()| step(-1) }
        Shortcut { keys: "v", on_press: view }
        Shortcut { keys: "s", on_press: move |()| app.toggle_side_by_side() }
    }
}
