//! The read-only IDE: tabs and a viewer, with the file picker on the right.

mod commands;
mod tree;
mod viewer;

use dioxus::html::input_data::MouseButton;
use futures_util::StreamExt;
use muster_protocol::subject;
use serde::de::IgnoredAny;

use crate::prelude::*;

#[component]
pub fn Ide() -> Element {
    let mut app = use_app();
    // What is on screen is read again whenever this counts up.
    let mut revision = use_signal(|| 0_u32);
    let worktrees = use_memo(move || {
        let tasks = app.tasks.read();
        tasks.values().filter(|task| task.worktree.is_some()).map(|task| task.key).collect::<Vec<_>>()
    });
    use_effect(move || {
        let worktrees = worktrees.read();
        app.tabs.write().keep_sources(|source| !matches!(source, FileSource::Task { key } if !worktrees.contains(key)));
        // A worktree goes when its task is merged, which moves the base.
        revision += 1;
    });
    let sources = use_resource(move || {
        revision();
        app.read(ListSources {})
    });
    let watched = use_memo(move || {
        let tabs = app.tabs.read();
        let sources = tabs.source.iter().chain(tabs.active().map(|tab| &tab.source));
        sources
            .filter_map(|source| if let FileSource::Task { key } = source { Some(*key) } else { None })
            .collect::<Vec<_>>()
    });
    use_resource(move || async move {
        let mut streams = Vec::new();
        for key in watched() {
            // The banner already says when the hub is away.
            streams.extend(app.listen::<IgnoredAny>(subject::live_diff(&app.here(), key)).await);
        }
        let mut changes = futures_util::stream::select_all(streams);
        while changes.next().await.is_some() {
            revision += 1;
        }
    });

    let refresh = use_callback(move |()| revision += 1);
    use_commands(move || commands::all(app, sources().and_then(Result::ok).unwrap_or_default(), refresh));
    let sources = match sources() {
        None => return rsx! { Loading {} },
        Some(Ok(Sources { sources, .. })) if !sources.is_empty() => sources,
        Some(none) => {
            let text = none.map_or_else(|refusal| words::refusal(&refusal), |sources| sources.note.unwrap_or_default());
            return rsx! {
                Header { title: "IDE" }
                Empty { glyph: Glyph::Code, title: "There are no files to show", text,
                    button { class: "button", onclick: move |_| revision += 1, "Refresh" }
                }
            };
        }
    };
    let active = app.tabs.read().active().cloned();
    rsx! {
        div { class: "split",
            div { class: "editor",
                TabStrip {}
                for tab in active.clone() {
                    viewer::Viewer { key: "{tab:?}", tab: tab.clone(), sources: sources.clone(), revision }
                }
                if active.is_none() {
                    Empty { glyph: Glyph::Code, title: "No file is open", text: "Pick one on the right, from the base branch or from a task's worktree." }
                }
            }
            tree::Picker { sources, revision, refresh }
        }
    }
}

#[component]
fn TabStrip() -> Element {
    let mut app = use_app();
    let reveal = || crate::page::reveal(".file-tab[data-active]");
    use_effect(move || {
        app.tabs.read();
        reveal();
    });
    let tabs = app.tabs.read();
    let strip = tabs.open.iter().enumerate().map(|(index, tab)| {
        let active = tabs.active() == Some(tab);
        let name = tab.path.rsplit('/').next().unwrap_or_default();
        rsx! {
            div {
                class: "file-tab",
                "data-active": active.then_some(""),
                onmouseup: move |event| if event.trigger_button() == Some(MouseButton::Auxiliary) { app.tabs.write().close(index) },
                button { role: "tab", aria_selected: "{active}", title: "{tab.path}", onclick: move |_| app.tabs.write().focus(index),
                    FileIcon { name }
                    "{name}"
                    if let FileSource::Task { key } = tab.source {
                        span { class: "task-key", "{key}" }
                    }
                }
                IconButton { glyph: Glyph::Close, label: "Close {name}", onclick: move |()| app.tabs.write().close(index) }
            }
        }
    });
    rsx! {
        div { class: "file-tabs", role: "tablist", aria_label: "Open files", onresize: move |_| reveal(),
            {strip}
            if tabs.open.is_empty() {
                h1 { "IDE" }
            }
        }
    }
}
