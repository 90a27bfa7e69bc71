//! The sidebar, and the strip that it collapses to.

use super::search;
use super::task_rows::TeamRows;
use crate::page;
use crate::prelude::*;

#[component]
pub fn Sidebar() -> Element {
    let mut app = use_app();
    let mut query = use_signal(String::new);
    let collapsed = app.desktop.read().left_bar_collapsed;
    let open_first = move |()| {
        if let Some(place) = search::places(app, &query()).first() {
            (place.run)();
            query.take();
        } else {
            page::click(".sidebar .found");
        }
    };
    let step_through_results = move |event: KeyboardEvent| {
        match event.key() {
            _ if query.read().is_empty() => return,
            Key::ArrowDown => page::focus(".sidebar .search:focus-within + .rows .found, .sidebar :focus ~ .found"),
            Key::ArrowUp => page::focus(".sidebar .found:is(:has(+ :focus), :has(+ .group + :focus))"),
            _ => return,
        }
        event.prevent_default();
    };
    rsx! {
        // Both stay in the page, so that the full one keeps its scroll position.
        nav { class: "sidebar", aria_label: "Sidebar", "data-collapsed": "{collapsed}",
            div { class: "full", onkeydown: step_through_results,
                div { class: "brand",
                    Logo {}
                    strong { class: "clip", title: app.host(), {app.host().unwrap_or("Muster".into())} }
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
                        for workspace in app.current.cloned() {
                            TeamRows { key: "{workspace}" }
                        }
                    } else {
                        search::Results { query }
                    }
                }
                Footer {}
            }
            if !collapsed {
                Grip { pane: "sidebar", edge: "right" }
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
        button { class: "row", title: label, aria_label: label, aria_current: "{current}", onclick: move |_| if view == View::Inbox { app.show_inbox() } else { app.show(view.clone()) },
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
        Destination { glyph: Glyph::Inbox, label: "Inbox", view: View::Inbox, count: app.waiting().len() }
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
                    span { class: "hint when-wide", title: "In all workspaces", "{today.dollars()} today" }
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
            WorkspaceRow { key: "{workspace.id}", workspace: workspace.clone() }
        }
    }
}

#[component]
fn WorkspaceRow(workspace: Workspace) -> Element {
    let app = use_app();
    let current = app.current.read().as_ref() == Some(&workspace.id);
    let waiting = app.inbox.read().iter().filter(|item| item.workspace == workspace.id).count();
    let (opened, of_menu) = (workspace.clone(), workspace.clone());
    let menu = move |event: MouseEvent| {
        let (removed, [to_pin, to_pause]) = (of_menu.clone(), [(); 2].map(|()| of_menu.id.clone()));
        let (pinned, paused) = (!of_menu.pinned, !of_menu.paused);
        let commands = vec![
            Command::new(Glyph::Pin, if pinned { "Pin" } else { "Unpin" }, "", move || {
                app.send_to(to_pin.clone(), PinWorkspace { pinned })
            }),
            Command::new(Glyph::Pause, if paused { "Pause" } else { "Resume" }, "", move || {
                app.send_to(to_pause.clone(), PauseTeam { paused })
            }),
            Command::new(Glyph::Trash, "Remove…", "", move || app.remove_workspace(&removed)),
        ];
        app.show_menu(&event, commands);
    };
    rsx! {
        button {
            class: "row workspace",
            title: "{workspace.path.display()}",
            aria_expanded: "{current}",
            "data-missing": workspace.missing.then_some(""),
            onclick: move |_| app.open_workspace(&opened),
            oncontextmenu: menu,
            Icon { glyph: if workspace.pinned { Glyph::Pin } else { Glyph::Folder } }
            span { class: "name", "{workspace.name}" }
            if workspace.paused {
                span { class: "hint", "paused" }
            } else if waiting > 0 && !current {
                span { class: "hint", "{waiting}" }
            }
        }
    }
}
