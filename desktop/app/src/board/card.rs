//! A task on the board.

use super::Drag;
use super::order::{neighbour, place_of};
use crate::page;
use crate::prelude::*;
use crate::task::PipelineLink;
use crate::task::move_task;
use crate::task::{Action, ActionButton, Badges, Status, TaskRefusal, commands_for};

#[component]
pub fn Card(task: ReadSignal<Rc<Task>>, lands_above: bool) -> Element {
    let mut app = use_app();
    let drag = use_context::<Drag>();
    let key = task.peek().key;
    let selected = use_memo(move || *app.panel.read() == Some(key));
    let lifted = use_memo(move || drag.holds(key));
    use_effect(move || {
        task.read();
        if app.carried.cloned() == Some(key) {
            app.carried.set(None);
            focus(key);
        }
    });
    use_effect(move || {
        if selected() {
            page::reveal(&format!(".card[data-key={key}]"));
        }
    });
    let step = move |by| {
        let task = task();
        if let Some(column) = neighbour(task.column, by) {
            move_task(app, &task, column, None);
        }
    };
    let onkeydown = move |event: KeyboardEvent| {
        let held = event.modifiers();
        match event.key() {
            // A held key must not run a task through the whole board.
            Key::ArrowLeft | Key::ArrowRight if held.ctrl() && event.is_auto_repeating() => {}
            Key::ArrowLeft if held.ctrl() => step(-1),
            Key::ArrowRight if held.ctrl() => step(1),
            Key::ArrowUp => go_along(app, &task(), -1, held.ctrl() || held.alt()),
            Key::ArrowDown => go_along(app, &task(), 1, held.ctrl() || held.alt()),
            _ if held.ctrl() || held.meta() || held.alt() => return,
            Key::ArrowLeft => look_sideways(app, &task(), -1),
            Key::ArrowRight => look_sideways(app, &task(), 1),
            Key::Enter if !event.is_auto_repeating() => app.panel.set(Some(key)),
            Key::Character(letter) if letter == "j" => go_along(app, &task(), 1, false),
            Key::Character(letter) if letter == "k" => go_along(app, &task(), -1, false),
            Key::Character(letter) if letter.eq_ignore_ascii_case("m") => app.dialog.set(Some(Dialog::MoveTo(key))),
            _ => return,
        }
        event.prevent_default();
    };
    let now = task();
    // In Backlog the arrow queues a task, and a button on every card would be noise.
    let action = Action::next_for(&now).into_iter().next().filter(|&action| action != Action::Queue);
    rsx! {
        div {
            class: "slot",
            "data-lands-above": lands_above.then_some(""),
            onpointermove: move |_| drag.over(app, task.read().column, Some(key)),
            article {
                class: "card",
                tabindex: 0,
                aria_label: "{key} {now.title}",
                aria_current: "{selected}",
                "data-key": "{key}",
                "data-subject": "{key} {now.column}",
                "data-lifted": lifted().then_some(""),
                onpointerdown: move |event| drag.press(task(), &event),
                onclick: move |_| if !drag.was_dragged() { app.panel.set(Some(key)) },
                onkeydown,
                oncontextmenu: move |event| app.show_menu(&event, commands_for(app, &task(), "")),
                div { class: "top",
                    PriorityIcon { priority: now.priority }
                    span { class: "task-key", "{key}" }
                    span { class: "spacer" }
                    // The card's own keys do the same, so Tab passes over these.
                    span { class: "moves",
                        for (label, glyph, by) in [("Move left", Glyph::ArrowLeft, -1), ("Move right", Glyph::ArrowRight, 1)] {
                            if let Some(column) = neighbour(now.column, by) {
                                button {
                                    class: "icon-button",
                                    tabindex: -1,
                                    aria_label: label,
                                    title: "Move to {column}",
                                    onclick: move |event| {
                                        event.stop_propagation();
                                        step(by);
                                    },
                                    Icon { glyph }
                                }
                            }
                        }
                        button {
                            class: "icon-button",
                            tabindex: -1,
                            aria_label: "Move to…",
                            title: "Move to… (M)",
                            onclick: move |event| {
                                event.stop_propagation();
                                app.dialog.set(Some(Dialog::MoveTo(key)));
                            },
                            Icon { glyph: Glyph::More }
                        }
                    }
                }
                div { class: "title", "{now.title}" }
                if now.pipeline.is_some() && now.column <= Column::Working {
                    div { onkeydown: |event| event.stop_propagation(), PipelineLink { task: now.clone() } }
                }
                Badges { task: now.clone() }
                Status { task: now.clone() }
                div { class: "own-keys", onkeydown: |event| event.stop_propagation(),
                    if let Some(action) = action {
                        ActionButton { task: now.clone(), action, class: "small", has_no_note_field: true }
                    }
                    if !selected() {
                        TaskRefusal { task: key }
                    }
                }
            }
        }
    }
}

fn focus(key: TaskKey) {
    page::focus(&format!(".card[data-key={key}]"));
}

/// Goes to the card above or below, with the task if `carrying`.
fn go_along(app: App, task: &Task, by: isize, carrying: bool) {
    let tasks = super::tasks_in(app, task.column, "");
    let position = tasks.iter().position(|other| other.key == task.key);
    let Some(other) = position.and_then(|position| tasks.get(position.checked_add_signed(by)?)) else { return };
    match by {
        _ if carrying => move_task(app, task, task.column, place_of(&tasks, task.key, other.key)),
        // The page knows which cards the filter has left.
        ..0 => page::focus(&format!(".slot:has(+ .slot > [data-key={}]) > .card", task.key)),
        _ => page::focus(&format!(".slot:has(> [data-key={}]) + .slot > .card", task.key)),
    }
}

/// Goes to the top of the next column that has a card.
fn look_sideways(app: App, task: &Task, by: isize) {
    let mut columns = std::iter::successors(neighbour(task.column, by), |&column| neighbour(column, by));
    if let Some(column) = columns.find(|&column| !super::tasks_in(app, column, "").is_empty()) {
        page::focus(&format!("[data-column={}] .card", column.id()));
    }
}
