//! The board: ten columns of cards.

mod card;
mod drag;
mod new_task;
mod order;

pub use drag::Drag;
pub use new_task::NewTaskDialog;

use crate::prelude::*;

const NEWEST_DONE: usize = 20;
/// A long column draws this many cards more each time that its end is scrolled to.
const BATCH: usize = 20;

#[component]
pub fn Board() -> Element {
    let mut app = use_app();
    let mut filter = use_signal(String::new);
    let mut all_done = use_signal(|| false);
    let show_all = use_callback(move |()| {
        all_done.set(true);
        crate::page::reveal("[data-column=done]");
    });
    use_commands(move || {
        vec![
            Command::new(Glyph::Search, "Filter the board", "", || {
                crate::page::focus_after_dialog(".header .search input")
            }),
            Command::new(Glyph::Check, "Show all of Done", "", move || show_all(())),
        ]
    });
    let columns = Column::ALL.iter().map(|&column| (column, tasks_in(app, column, &filter.read())));
    rsx! {
        TeamHeader {
            div { class: "search",
                Icon { glyph: Glyph::Search }
                Field { value: filter, label: "Filter tasks", placeholder: "Filter", on_escape: move |()| filter.set(String::new()) }
            }
            button { class: "button", aria_label: "Run pipeline", onclick: move |_| app.dialog.set(Some(Dialog::RunPipeline(None))),
                Icon { glyph: Glyph::Stages }
                span { class: "when-wide", "Run pipeline" }
            }
            button { class: "button", aria_label: "Export", onclick: move |_| app.export_board(),
                Icon { glyph: Glyph::Export }
                span { class: "when-wide", "Export" }
            }
            StartTeamButton {}
        }
        Shortcut { keys: "↓ ↑ ← → j k", on_press: |()| crate::page::focus(".stage:not(:has(.panel)) .card") }
        Shortcut { keys: "ctrl+f", on_press: |()| crate::page::focus(".header .search input") }
        drag::DragArea {
            for (column, tasks) in columns {
                BoardColumn { column, tasks, filtered: !filter.read().trim().is_empty(), held_back: column == Column::Done && !all_done(), show_all }
            }
        }
    }
}

/// A column's tasks from the top down.
fn tasks_in(app: App, column: Column, filter: &str) -> Vec<Rc<Task>> {
    let matches = |task: &Task| {
        filter.is_empty()
            || words::matches(filter, &format!("{} {} {} {}", task.key, task.title, task.priority, task.description))
    };
    let tasks = app.tasks.read();
    let mut tasks: Vec<_> =
        tasks.values().filter(|task| task.column == column && !task.archived && matches(task)).cloned().collect();
    match column {
        Column::Done => tasks.sort_by_key(|task| std::cmp::Reverse((task.moved_at, task.key))),
        _ => tasks.sort_by(|a, b| a.rank.total_cmp(&b.rank)),
    }
    tasks
}

#[component]
fn BoardColumn(column: Column, tasks: Vec<Rc<Task>>, filtered: bool, held_back: bool, show_all: Callback) -> Element {
    let mut app = use_app();
    let drag = use_context::<Drag>();
    let mut adding = use_signal(|| false);
    let mut drawn = use_signal(|| BATCH);
    let shown = if held_back { NEWEST_DONE } else { drawn() };
    let landing = use_memo(move || drag.landing_in(column));
    let before = landing.read().as_ref().map(|landing| landing.before);
    let takes_new = matches!(column, Column::Backlog | Column::Queue);
    let onvisible = move |event: VisibleEvent| match event.is_intersecting() {
        Ok(true) => _ = app.columns_in_view.write().insert(column),
        _ => _ = app.columns_in_view.write().remove(&column),
    };
    rsx! {
        section {
            class: "column",
            aria_label: column.label(),
            "data-column": column.id(),
            "data-empty": (tasks.is_empty() && !adding()).then_some(""),
            "data-target": before.map(|_| ""),
            onpointermove: move |_| drag.over(app, column, None),
            onvisible,
            header {
                ColumnIcon { column }
                h2 { "{column}" }
                if !tasks.is_empty() {
                    span { class: "faint", "{tasks.len()}" }
                }
                span { class: "spacer" }
                if takes_new {
                    IconButton { glyph: Glyph::Plus, label: "Add to {column}", onclick: move |()| adding.set(true) }
                }
            }
            div { class: "cards",
                if adding() {
                    new_task::QuickAdd { column, on_close: move |()| adding.set(false) }
                }
                for task in tasks.iter().take(shown) {
                    card::Card { key: "{task.key}", task: task.clone(), lands_above: before == Some(Some(task.key)) }
                }
                if before == Some(None) {
                    div { class: "landing" }
                }
                if tasks.len() > shown && held_back {
                    button { class: "more", onclick: move |_| show_all(()), "Show all" }
                } else if tasks.len() > shown {
                    button {
                        class: "more",
                        onclick: move |_| drawn += BATCH,
                        onvisible: move |event| if event.is_intersecting().unwrap_or(false) { drawn += BATCH },
                        "{tasks.len() - shown} more"
                    }
                }
                if tasks.is_empty() && column == Column::Backlog && !adding() {
                    p { class: "nothing",
                        if filtered { "No task here matches." } else { "Ask the Coordinator for something, or add a task with +." }
                    }
                }
            }
        }
    }
}
