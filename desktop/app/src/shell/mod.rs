//! The frame of the window: the sidebar, the current view, and what lies over them.

mod away;
mod banners;
mod commands;
mod menu;
mod palette;
mod search;
mod sidebar;
mod sync;
mod task_rows;
mod welcome;

use dioxus_desktop::WindowEvent;
use dioxus_desktop::tao::event::Event as DesktopEvent;

use crate::page::{self, Heard};
use crate::prelude::*;
use crate::state::{Memory, Reach};
use crate::{board, chat, ide, inbox, pipeline, platform, review, settings, task, usage};

#[component]
pub fn Shell() -> Element {
    let app = use_context_provider(|| App::new(consume_context(), Memory::load(&consume_context())));
    sync::use_sync();
    use_page_events();
    use_view_reports();
    platform::use_tray();
    platform::use_later_launches();
    use_hook(platform::spare_memory);
    dioxus_desktop::use_wry_event_handler(move |event, _| {
        if let DesktopEvent::WindowEvent { event: WindowEvent::CloseRequested, .. } = event {
            app.ship_at_once();
            app.note_presence();
            app.save_memory();
        }
    });
    use_effect(move || {
        if (app.ready)() {
            app.note_place();
        }
    });
    use_hook(|| {
        page::set_pane_widths(&app.memory.read().pane_widths);
        app.zoom(Some(0));
    });
    let own_theme = use_memo(move || (app.desktop.read().theme != "system").then(|| *app.theme.read() != Theme::Light));
    use_effect(move || platform::prefer_dark(own_theme()));
    let covered = use_memo(move || app.dialog.read().is_some());
    use_effect(move || {
        if !covered() {
            page::restore_focus();
        }
    });

    rsx! {
        div { class: "window", "data-theme": app.theme.read().id(),
            if (app.ready)() {
                div { class: "frame", "inert": covered().then_some(""),
                    sidebar::Sidebar {}
                    main {
                        banners::Banners {}
                        Stage {}
                    }
                }
                Dialogs {}
                Toasts {}
            } else if let Reach::Away(Some(refusal)) = (app.reach)() {
                Empty { glyph: Glyph::Alert, title: "The hub did not start", text: words::refusal(&refusal),
                    button { class: "button primary", onclick: move |_| app.start_hub(), "Try again" }
                }
            } else {
                Loading {}
            }
        }
    }
}

#[component]
fn Stage() -> Element {
    let app = use_app();
    let view = match (app.view)() {
        View::Welcome => rsx! { welcome::Welcome {} },
        View::Check => rsx! { settings::FirstCheck {} },
        View::Inbox => rsx! { inbox::Inbox {} },
        View::Settings => rsx! { settings::Settings {} },
        _ if !(app.loaded)() => rsx! { Loading {} },
        View::Coordinator => rsx! { chat::CoordinatorChat {} },
        View::Chat(id) => rsx! { for id in [id] { chat::WorkerChat { key: "{id}", id: id.clone() } } },
        View::Board => rsx! { board::Board {} },
        View::Pipeline(key) => rsx! { for key in [key] { pipeline::PipelineView { key: "{key}", task: key } } },
        View::Review { key, through } => {
            rsx! { for key in [key] { review::ReviewScreen { key: "{key}{through:?}", task: key, through } } }
        }
        View::Ide => rsx! { ide::Ide {} },
        View::Setup => rsx! { crate::setup::SetupView {} },
        View::Usage => rsx! { usage::UsageView {} },
    };
    let workspace = app.current.read().as_ref().map(WorkspaceId::to_string).unwrap_or_default();
    // Nothing that a view keeps is meant for another workspace. The inbox is for them all.
    let owner = if *app.view.read() == View::Inbox { "" } else { &workspace };
    rsx! {
        div { class: "stage",
            for owner in [owner] {
                div { key: "{owner}", class: "view", {view.clone()} }
            }
            for key in (app.panel)().filter(|_| (app.loaded)()) {
                task::TaskPanel { key: "{workspace}{key}", task: key }
            }
        }
    }
}

#[component]
fn Dialogs() -> Element {
    let app = use_app();
    match (app.dialog)() {
        None => rsx! {},
        Some(Dialog::Palette) => rsx! { palette::CommandPalette {} },
        Some(Dialog::MoveTo(key)) => rsx! { palette::MovePalette { task: key } },
        Some(Dialog::GoAway) => rsx! { away::AwayDialog {} },
        Some(Dialog::GoToFile) => rsx! { palette::FilePalette {} },
        Some(Dialog::AddDependency(key)) => rsx! { palette::DependencyPalette { task: key } },
        Some(Dialog::Menu { at, commands }) => rsx! { menu::Menu { at, commands } },
        Some(Dialog::NewTask { parent }) => rsx! { board::NewTaskDialog { parent } },
        Some(Dialog::RunPipeline(task)) => rsx! { pipeline::RunDialog { task } },
        Some(Dialog::AddAgent { key, stage }) => rsx! { pipeline::AddAgentDialog { task: key, stage } },
        Some(Dialog::Confirm(confirmation)) => rsx! { ConfirmDialog { confirmation } },
    }
}

#[component]
fn ConfirmDialog(confirmation: Confirmation) -> Element {
    let mut app = use_app();
    let Confirmation { title, text, lines, button, destructive, action } = confirmation;
    rsx! {
        Modal { label: title.clone(), class: "small",
            h2 { "{title}" }
            p { class: "muted", Words { text } }
            if !lines.is_empty() {
                pre { class: "output", {lines.join("\n")} }
            }
            div { class: "buttons end",
                button { class: "button", onclick: move |_| app.dialog.set(None), "Cancel" }
                button {
                    class: if destructive { "button danger" } else { "button primary" },
                    "data-keys": "ctrl+enter",
                    onclick: move |_| {
                        app.dialog.set(None);
                        action();
                    },
                    "{button}"
                    Kbd { keys: "Ctrl ↵" }
                }
            }
        }
    }
}

#[component]
fn Toasts() -> Element {
    let app = use_app();
    let toasts = app.toasts.cloned();
    let latest = toasts.iter().rposition(|toast| toast.undo.is_some());
    let drawn = toasts.iter().enumerate().map(|(index, toast)| {
        let [undone, by_key, dismissed] = [(); 3].map(|()| toast.clone());
        rsx! {
            div { key: "{Rc::as_ptr(&toast.text):?}", class: "toast",
                Note { tone: toast.tone, text: &*toast.text,
                    if toast.undo.is_some() {
                        button { class: "button small", onclick: move |_| app.undo(&undone),
                            "Undo"
                            if latest == Some(index) {
                                Kbd { keys: "Ctrl Z" }
                            }
                        }
                    }
                    IconButton { glyph: Glyph::Close, label: "Dismiss", onclick: move |()| app.dismiss(&dismissed) }
                }
                if latest == Some(index) {
                    Shortcut { keys: "ctrl+z", on_press: move |()| app.undo(&by_key) }
                }
            }
        }
    });
    rsx! { div { class: "toasts", aria_live: "polite", {drawn} } }
}

fn use_page_events() {
    let mut app = use_app();
    let drag = use_context_provider(board::Drag::default);
    use_future(move || async move {
        let mut events = page::listen(&commands::shortcuts());
        while let Ok(heard) = events.recv().await {
            match heard {
                Heard::PrefersDark(dark) => app.system_is_dark.set(dark),
                Heard::Resized(pane, width) => app.remember(|memory| _ = memory.pane_widths.insert(pane, width)),
                Heard::Shortcut(shortcut) if shortcut != "escape" => commands::press(app, &shortcut),
                // Escape undoes the topmost thing.
                Heard::Shortcut(_) => {
                    let is_done = drag.cancel()
                        || app.dialog.take().is_some()
                        || app.refused.take().is_some()
                        || app.close_panel()
                        || app.dismiss_bad_news();
                    match app.view.cloned() {
                        View::Review { .. } if !is_done => app.leave_review(),
                        View::Inbox if !is_done => app.triage.write().marked.clear(),
                        _ => {}
                    }
                }
            }
        }
    });
}

/// Tells the hub which tasks the user can see, so that they raise no notification, and notes when the user comes and goes.
fn use_view_reports() {
    let app = use_app();
    let mut focused = use_signal(|| dioxus_desktop::window().is_focused());
    dioxus_desktop::use_wry_event_handler(move |event, _| {
        if let DesktopEvent::WindowEvent { event: WindowEvent::Focused(now), .. } = event {
            focused.set(*now);
        }
    });
    use_effect(move || {
        let (has_focus, left_at) = (focused(), app.ready.peek().then(|| app.note_presence()).flatten());
        if has_focus && left_at.is_some() && app.dialog.peek().is_none() {
            spawn(app.welcome_back(left_at));
        }
    });
    let seen = use_memo(move || Some((app.current.cloned()?, if focused() { tasks_in_view(app) } else { Vec::new() })));
    use_resource(move || async move {
        if let Some((workspace, tasks)) = seen().filter(|_| app.host().is_none()) {
            app.visits.read();
            // Without it the user only gets a notification too many.
            _ = app.ask_in(&workspace, SetView { pid: std::process::id(), tasks }).await;
        }
    });
}

fn tasks_in_view(app: App) -> Vec<TaskKey> {
    let mut keys: Vec<_> = app.panel.cloned().into_iter().collect();
    match &*app.view.read() {
        View::Chat(id) => keys.extend(app.agent(id).and_then(|agent| agent.task)),
        View::Pipeline(key) | View::Review { key, .. } => keys.push(*key),
        View::Board => {
            let (tasks, columns) = (app.tasks.read(), app.columns_in_view.read());
            let moving = tasks.values().filter(|task| !matches!(task.column, Column::Backlog | Column::Done));
            keys.extend(moving.filter(|task| columns.contains(&task.column)).map(|task| task.key));
        }
        _ => {}
    }
    keys
}
