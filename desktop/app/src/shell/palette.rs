//! The palette: type a few words, and pick from what matches.

use super::commands;
use crate::prelude::*;
use crate::{page, task};

pub const MAX_RESULTS: usize = 50;

#[component]
pub fn CommandPalette() -> Element {
    let app = use_app();
    rsx! { Palette { label: "Type a command or search", commands: move |()| commands::all(app) } }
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
    rsx! { Palette { label: "Move {task} to…", commands } }
}

#[component]
fn Palette(label: String, commands: Callback<(), Vec<Command>>) -> Element {
    let mut app = use_app();
    let query = use_signal(String::new);
    // The position holds only for the query that it was chosen under.
    let mut position = use_signal(|| (String::new(), 0));
    let chosen = move || if position.read().0 == *query.read() { position.read().1 } else { 0 };
    // The list stays as it was when the palette opened, so that Enter runs what the user saw.
    let all = use_hook(|| CopyValue::new(commands(())));
    let found = move || -> Vec<Command> {
        let matches = |command: &&Command| words::matches(&query.read(), &command.label);
        let (all, first_word) = (all.read(), query.read().split_whitespace().next().unwrap_or_default().to_lowercase());
        let mut found: Vec<_> = all.iter().filter(matches).collect();
        // `T-3` means the task before it means a command that mentions it.
        found.sort_by_cached_key(|command| !command.label.to_lowercase().starts_with(&first_word));
        found.into_iter().take(MAX_RESULTS).cloned().collect()
    };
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
