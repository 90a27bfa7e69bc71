//! The palette: type a few words, and pick from what matches.

use super::commands;
use super::search::{self, MAX_RESULTS};
use crate::prelude::*;
use crate::{page, task};

#[component]
pub fn CommandPalette() -> Element {
    let app = use_app();
    rsx! { ListPalette { label: "Type a command or search", commands: move |()| commands::all(app) } }
}

#[component]
pub fn MovePalette(task: TaskKey) -> Element {
    let app = use_app();
    let commands = move |()| {
        let Some(task) = app.task(task) else { return Vec::new() };
        let command = |&column: &Column| {
            let task = task.clone();
            let hint = task::move_warning(&task, column).unwrap_or_default();
            Command::new(Glyph::ArrowRight, column.label(), &hint, move || task::move_task(app, &task, column, None))
        };
        Column::ALL.iter().filter(|&&column| column != task.column).map(command).collect()
    };
    rsx! { ListPalette { label: "Move {task} to…", commands } }
}

#[component]
pub fn DependencyPalette(task: TaskKey) -> Element {
    let (app, key) = (use_app(), task);
    let commands = move |()| -> Vec<Command> {
        let after = app.task(key).map(|task| task.after.clone()).unwrap_or_default();
        let command = |other: &Rc<Task>| {
            let edit = Edit { after: Some([&after[..], &[other.key]].concat()), ..Edit::default() };
            let add = move || app.send_about(key, EditTask { key, edit: edit.clone() });
            Command::new(Glyph::Board, format!("{} {}", other.key, other.title), other.column.label(), add)
        };
        let tasks = app.tasks.read();
        tasks
            .values()
            .rev()
            .filter(|it| it.key != key && !after.contains(&it.key) && !it.is_finished())
            .map(command)
            .collect()
    };
    rsx! { ListPalette { label: "{task} waits for…", commands } }
}

#[component]
pub fn FilePalette() -> Element {
    let app = use_app();
    let files = search::use_files();
    rsx! { Palette { label: "Go to file", find: move |query: String| files.find(app, &query) } }
}

#[component]
fn ListPalette(label: String, commands: Callback<(), Vec<Command>>) -> Element {
    // The list stays as it was when the palette opened, so that Enter runs what the user saw.
    let all = use_hook(|| CopyValue::new(commands(())));
    let find = move |query: String| -> Vec<Command> {
        let (all, first_word) = (all.read(), query.split_whitespace().next().unwrap_or_default().to_lowercase());
        let mut found: Vec<_> = all.iter().filter(|command| words::matches(&query, &command.label)).collect();
        // `T-3` means the task before it means a command that mentions it.
        found.sort_by_cached_key(|command| !command.label.to_lowercase().starts_with(&first_word));
        found.into_iter().take(MAX_RESULTS).cloned().collect()
    };
    rsx! { Palette { label, find } }
}

#[component]
fn Palette(label: String, find: Callback<String, Vec<Command>>) -> Element {
    let mut app = use_app();
    let query = use_signal(String::new);
    // The position holds only for the query that it was chosen under.
    let mut position = use_signal(|| (String::new(), 0));
    let chosen = move || if position.read().0 == *query.read() { position.read().1 } else { 0 };
    let found = move || find(query());
    let mut run = move |index: usize| {
        if let Some(command) = found().get(index) {
            app.dialog.set(None);
            (command.run)();
        }
    };
    use_effect(move || {
        chosen();
        page::reveal(".palette [aria-selected=true]");
    });
    let onkeydown = move |event: KeyboardEvent| {
        let count = found().len().max(1);
        let step = match event.key() {
            Key::ArrowDown => 1,
            Key::ArrowUp => count - 1,
            _ => return,
        };
        event.prevent_default();
        let next = (chosen() + step) % count;
        position.set((query(), next));
    };
    let results = found();
    rsx! {
        Modal { label: label.clone(), class: "palette",
            div { onkeydown,
                Field { value: query, label: label.clone(), placeholder: label, class: "bare", autofocus: true, on_submit: move |()| run(chosen()) }
            }
            div { class: "results", role: "listbox",
                for (index, command) in results.iter().enumerate() {
                    div { class: "row", role: "option", aria_selected: "{index == chosen()}", onclick: move |_| run(index),
                        Icon { glyph: command.glyph }
                        span { class: "name", "{command.label}" }
                        span { class: "hint", "{command.hint}" }
                    }
                }
                if results.is_empty() {
                    p { class: "nothing", "Nothing matches." }
                }
            }
        }
    }
}
