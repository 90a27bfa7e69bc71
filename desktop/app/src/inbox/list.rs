//! The inbox's list, grouped by what is asked.

use std::time::Duration;

use jiff::Timestamp;
use muster_views::inbox::{Group, headline};

use super::{bulk, name};
use crate::prelude::*;
use crate::text::DiffStat;

pub fn toggle_mark(mut app: App, item: &InboxItem) {
    let marked = &mut app.triage.write().marked;
    if !marked.remove(&name(item)) {
        marked.insert(name(item));
    }
}

#[component]
pub fn List(items: Memo<Vec<InboxItem>>, selected: Option<String>, on_select: Callback<Option<InboxItem>>) -> Element {
    let mut app = use_app();
    let mut now = use_signal(Timestamp::now);
    use_future(move || async move {
        loop {
            tokio::time::sleep(Duration::from_secs(60)).await;
            now.set(Timestamp::now());
        }
    });
    let marked = move || {
        let triage = app.triage.read();
        items.read().iter().filter(|item| triage.marked.contains(&name(item))).cloned().collect::<Vec<_>>()
    };
    let mark_group = move |()| {
        let group = app.triage.peek().selected.as_ref().map(Group::of);
        app.triage.write().marked.extend(items.read().iter().filter(|item| Some(Group::of(item)) == group).map(name));
    };
    let (items, count) = (items.read(), marked().len());
    rsx! {
        div { class: "inbox-list",
            Header { title: "Inbox",
                span { class: "spacer" }
                if count > 0 {
                    button { class: "button small primary", "data-keys": "ctrl+enter", onclick: move |_| bulk::offer(app, marked()),
                        "Settle {count}…"
                        Kbd { keys: "Ctrl ↵" }
                    }
                    IconButton { glyph: Glyph::Close, label: "Unmark all", onclick: move |()| app.triage.write().marked.clear() }
                }
            }
            Shortcut { keys: "ctrl+a", on_press: mark_group }
            div { class: "rows", role: "listbox", aria_label: "What waits for you",
                div { class: "row", role: "option", aria_selected: "{selected.is_none()}", onclick: move |_| on_select(None),
                    Icon { glyph: Glyph::Moon }
                    span { class: "name", "Summary" }
                }
                for group in items.chunk_by(|a, b| Group::of(a) == Group::of(b)) {
                    div { key: "{Group::of(&group[0]).label()}", role: "group", aria_label: Group::of(&group[0]).label(),
                        h2 { class: "section-title", {Group::of(&group[0]).label()} span { class: "faint", "{group.len()}" } }
                        for item in group {
                            Row { key: "{name(item)}", item: item.clone(), is_selected: Some(name(item)) == selected, now: now().max(item.since.unwrap_or_default()), on_select }
                        }
                    }
                }
                if items.is_empty() {
                    p { class: "nothing", "Nothing waits for you. Approvals, questions and stuck tasks from every workspace gather here." }
                }
            }
            div { class: "key-hints when-wide",
                for (keys, does) in [("J K", "move"), ("X", "mark"), ("O", "open")] {
                    span { Kbd { keys } "{does}" }
                }
            }
            Grip { pane: "inbox", edge: "right" }
        }
    }
}

#[component]
fn Row(
    item: ReadSignal<InboxItem>,
    is_selected: bool,
    now: Timestamp,
    on_select: Callback<Option<InboxItem>>,
) -> Element {
    let app = use_app();
    let shown = item();
    let (tone, line) = headline(&shown);
    let is_marked = app.triage.read().marked.contains(&name(&shown));
    let glyph = match (Group::of(&shown), &shown.cause) {
        (Group::Ship, _) => Glyph::Branch,
        (_, Wait::Prompt { ask: Asked::Permission { .. }, .. }) => Glyph::Shield,
        (Group::Answer, _) => Glyph::Chat,
        (_, Wait::Findings { .. }) => Glyph::Eye,
        (Group::Decide, _) => Glyph::Alert,
    };
    let menu = move |event: MouseEvent| {
        let (opened, marked) = (item(), item());
        let open = Command::new(Glyph::Eye, "Open", "O", move || super::detail::open(app, &opened));
        let mark = Command::new(Glyph::Check, if is_marked { "Unmark" } else { "Mark" }, "X", move || {
            toggle_mark(app, &marked)
        });
        let task = item.read().task.filter(|_| item.read().workspace == app.here()).and_then(|key| app.task(key));
        let others = task.iter().flat_map(|task| crate::task::commands_for(app, task, ""));
        app.show_menu(&event, [open, mark].into_iter().chain(others).collect());
    };
    rsx! {
        div {
            class: "inbox-item",
            role: "option",
            aria_label: "{shown.title}",
            aria_selected: "{is_selected}",
            "data-marked": is_marked.then_some(""),
            onclick: move |_| on_select(Some(item())),
            oncontextmenu: menu,
            span { class: "lead", "data-tone": tone.id(),
                Icon { glyph }
                input {
                    r#type: "checkbox",
                    tabindex: -1,
                    aria_label: "Mark {shown.title}",
                    checked: is_marked,
                    onclick: |event| event.stop_propagation(),
                    onchange: move |_| toggle_mark(app, &item()),
                }
            }
            div { class: "line-of",
                if let Some(key) = shown.task {
                    span { class: "task-key", "{key}" }
                }
                strong { class: "clip", "{shown.title}" }
                span { class: "spacer" }
                if let Some(since) = shown.since {
                    time { title: words::moment(since), {words::age(since, now)} }
                }
            }
            div { class: "line-of about",
                span { class: "clip muted", {app.with_names(&line)} }
                span { class: "spacer" }
                span { class: "faint workspace", {app.workspace_name(&shown.workspace)} }
                if let Some(size) = shown.size {
                    span { class: "size", title: words::count(size.files, "file"), DiffStat { added: size.added, removed: size.removed } }
                }
            }
        }
    }
}
