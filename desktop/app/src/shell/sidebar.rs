//! The sidebar, and the strip that it collapses to.

use super::commands;
use super::palette::MAX_RESULTS;
use crate::chat::StateDot;
use crate::prelude::*;

/// Older chats are found by searching.
const MAX_CHATS: usize = 30;

#[component]
pub fn Sidebar() -> Element {
    let mut app = use_app();
    let mut query = use_signal(String::new);
    let collapsed = app.desktop.read().left_bar_collapsed;
    let open_first = move |()| {
        if let Some(place) = search(app, &query()).first() {
            (place.run)();
            query.take();
        }
    };
    rsx! {
        // Both stay in the page, so that the full one keeps its scroll position.
        nav { class: "sidebar", aria_label: "Sidebar", "data-collapsed": "{collapsed}",
            div { class: "full",
                div { class: "brand",
                    Logo {}
                    strong { "Muster" }
                    span { class: "spacer" }
                    IconButton { glyph: Glyph::Command, label: "Commands (Ctrl+K)", onclick: move |()| app.dialog.set(Some(Dialog::Palette)) }
                    IconButton { glyph: Glyph::ChevronLeft, label: "Collapse the sidebar", onclick: move |()| app.toggle_left_bar() }
                }
                div { class: "search",
                    Icon { glyph: Glyph::Search }
                    Field { value: query, label: "Search", placeholder: "Search", on_submit: open_first, on_escape: move |()| query.set(String::new()) }
                }
                div { class: "rows",
                    if query.read().trim().is_empty() {
                        Destinations {}
                        Workspaces {}
                    } else {
                        Results { query }
                    }
                }
                Footer {}
            }
            div { class: "strip",
                div { class: "brand",
                    IconButton { glyph: Glyph::ChevronRight, label: "Expand the sidebar", onclick: move |()| app.toggle_left_bar() }
                }
                button { class: "row", title: "Commands (Ctrl+K)", aria_label: "Commands", onclick: move |_| app.dialog.set(Some(Dialog::Palette)),
                    Icon { glyph: Glyph::Search }
                }
                if app.current.read().is_some() {
                    Destination { glyph: Glyph::Chat, label: "Coordinator", view: View::Coordinator }
                }
                Destinations {}
                Destination { glyph: Glyph::Folder, label: "Workspaces", view: View::Welcome }
                span { class: "spacer" }
                Footer {}
            }
        }
    }
}

#[component]
fn Destination(glyph: Glyph, label: &'static str, view: View, #[props(default)] count: usize) -> Element {
    let app = use_app();
    let current = *app.view.read() == view;
    rsx! {
        button { class: "row", title: label, aria_label: label, aria_current: "{current}", onclick: move |_| app.show(view.clone()),
            Icon { glyph }
            span { class: "name", "{label}" }
            if count > 0 {
                span { class: "count", "{count}" }
            }
        }
    }
}

#[component]
fn Destinations() -> Element {
    let mut app = use_app();
    rsx! {
        Destination { glyph: Glyph::Inbox, label: "Inbox", view: View::Inbox, count: app.inbox.read().len() }
        if app.current.read().is_some() {
            Destination { glyph: Glyph::Board, label: "Board", view: View::Board }
            Destination { glyph: Glyph::Code, label: "IDE", view: View::Ide }
            Destination { glyph: Glyph::Chart, label: "Usage", view: View::Usage }
            Destination { glyph: Glyph::Flask, label: "Set-up", view: View::Setup }
            button { class: "row", title: "Run pipeline", aria_label: "Run pipeline", onclick: move |_| app.dialog.set(Some(Dialog::RunPipeline(None))),
                Icon { glyph: Glyph::Stages }
                span { class: "name", "Run pipeline" }
            }
        }
    }
}

#[component]
fn Footer() -> Element {
    let app = use_app();
    let paused = app.all_paused();
    let (glyph, label) = if paused { (Glyph::Play, "Resume all") } else { (Glyph::Pause, "Pause all") };
    let today = app.workspaces.read().first().map(|workspace| workspace.today).filter(|today| today.cost > 0.0);
    rsx! {
        div { class: "footer",
            button { class: "row", title: label, aria_label: label, onclick: move |_| app.pause_all(!paused),
                Icon { glyph }
                span { class: "name", "{label}" }
                if let Some(today) = today {
                    span { class: "hint when-wide", "{today.dollars()} today" }
                }
            }
            Destination { glyph: Glyph::Settings, label: "Settings", view: View::Settings }
        }
    }
}

#[component]
fn Workspaces() -> Element {
    let app = use_app();
    // By name, so that opening one does not move it from under the pointer.
    let mut workspaces = app.workspaces.cloned();
    workspaces.sort_by_cached_key(|workspace| (!workspace.pinned, workspace.name.to_lowercase(), workspace.id.clone()));
    rsx! {
        div { class: "group",
            span { "Workspaces" }
            IconButton { glyph: Glyph::Plus, label: "Open a folder", onclick: move |()| app.show(View::Welcome) }
        }
        for workspace in workspaces {
            WorkspaceRows { key: "{workspace.id}", workspace: workspace.clone() }
        }
    }
}

#[component]
fn WorkspaceRows(workspace: Workspace) -> Element {
    let app = use_app();
    let current = app.current.read().as_ref() == Some(&workspace.id);
    let waiting = app.inbox.read().iter().filter(|item| item.workspace == workspace.id).count();
    let opened = workspace.clone();
    rsx! {
        button {
            class: "row workspace",
            title: "{workspace.path.display()}",
            aria_expanded: "{current}",
            "data-missing": workspace.missing.then_some(""),
            onclick: move |_| app.open_workspace(&opened),
            Icon { glyph: if workspace.pinned { Glyph::Pin } else { Glyph::Folder } }
            span { class: "name", "{workspace.name}" }
            if workspace.paused {
                span { class: "hint", "paused" }
            } else if waiting > 0 && !current {
                span { class: "hint", "{waiting}" }
            }
        }
        if current {
            Chats {}
        }
    }
}

#[component]
fn Chats() -> Element {
    let app = use_app();
    let mut show_archive = use_signal(|| false);
    let coordinator = app.coordinator().and_then(|id| app.agent(&id));
    let agents = app.agents.read();
    let others = agents.iter().rev().filter(|agent| Some(&agent.id) != coordinator.as_ref().map(|agent| &agent.id));
    let (archived, mut workers): (Vec<_>, Vec<_>) = others.partition(|agent| agent.archived);
    workers.sort_by_key(|agent| agent.state.is_over());
    rsx! {
        div { class: "nested",
            button { class: "row", aria_current: "{*app.view.read() == View::Coordinator}", onclick: move |_| app.show(View::Coordinator),
                StateDot { agent: coordinator.clone() }
                span { class: "name", "Coordinator" }
            }
            div { class: "nested",
                crate::task::PipelineRows {}
                for agent in workers.into_iter().take(MAX_CHATS) {
                    ChatRow { key: "{agent.id}", agent: agent.clone() }
                }
            }
            if !archived.is_empty() {
                button { class: "row", aria_expanded: "{show_archive}", onclick: move |_| show_archive.toggle(),
                    Icon { glyph: Glyph::Archive }
                    span { class: "name", "Archived chats" }
                    span { class: "hint", "{archived.len()}" }
                }
            }
            if show_archive() {
                div { class: "nested",
                    for agent in archived.iter().take(MAX_CHATS) {
                        ChatRow { key: "{agent.id}", agent: Rc::clone(agent) }
                    }
                    if archived.len() > MAX_CHATS {
                        p { class: "nothing", "Search for older ones." }
                    }
                }
            }
        }
    }
}

#[component]
fn ChatRow(agent: Rc<Agent>) -> Element {
    let app = use_app();
    let view = View::Chat(agent.id.clone());
    let current = *app.view.read() == view;
    rsx! {
        button { class: "row", title: "{agent.title}", aria_current: "{current}", onclick: move |_| app.show(view.clone()),
            StateDot { agent: agent.clone() }
            span { class: "name", {words::title(&agent.role)} }
            span { class: "hint", {agent.task.map_or_else(|| words::moment(agent.started_at), String::from)} }
        }
    }
}

fn search(app: App, query: &str) -> Vec<Command> {
    commands::places(app).into_iter().filter(|place| words::matches(query, &place.label)).take(MAX_RESULTS).collect()
}

#[component]
fn Results(query: Signal<String>) -> Element {
    let places = search(use_app(), &query());
    rsx! {
        if places.is_empty() {
            p { class: "nothing", "No workspace, task or chat matches." }
        }
        for place in places {
            button { class: "row", title: "{place.label}", onclick: move |_| (place.run)(),
                Icon { glyph: place.glyph }
                span { class: "name", "{place.label}" }
            }
        }
    }
}
