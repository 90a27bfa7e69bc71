//! The frame of the window: the sidebar, the current view, and what lies over them.

mod away;
mod banners;
mod commands;
mod palette;
mod sidebar;
mod sync;
mod welcome;

use dioxus_desktop::WindowEvent;
use dioxus_desktop::tao::event::Event as DesktopEvent;

use crate::page::{self, Heard};
use crate::prelude::*;
use crate::state::{Memory, Reach};
use crate::{board, chat, ide, inbox, pipeline, platform, settings, task, usage};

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
            app.save_memory();
        }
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
                        // Nothing that a view keeps is meant for another workspace.
                        for workspace in [app.current.read().as_ref().map(WorkspaceId::to_string).unwrap_or_default()] {
                            Stage { key: "{workspace}" }
                        }
                    }
                }
                Dialogs {}
                Toast {}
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
        View::Ide => rsx! { ide::Ide {} },
        View::Setup => rsx! { crate::setup::SetupView {} },
        View::Usage => rsx! { usage::UsageView {} },
    };
    rsx! {
        div { class: "stage",
            div { class: "view", {view} }
            for key in (app.panel)().filter(|_| (app.loaded)()) {
                task::TaskPanel { key: "{key}", task: key }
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
        Some(Dialog::NewTask) => rsx! { board::NewTaskDialog {} },
        Some(Dialog::RunPipeline(task)) => rsx! { pipeline::RunDialog { task } },
        Some(Dialog::AddAgent { key, stage }) => rsx! { pipeline::AddAgentDialog { task: key, stage } },
        Some(Dialog::Approve { key, through }) => rsx! { task::ApprovalDialog { task: key, through } },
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
                    onclick: move |_| {
                        app.dialog.set(None);
                        action();
                    },
                    "{button}"
                }
            }
        }
    }
}

#[component]
fn Toast() -> Element {
    let mut app = use_app();
    rsx! {
        div { class: "toast", aria_live: "polite",
            if let Some((tone, text)) = (app.toast)() {
                Note { tone, text, IconButton { glyph: Glyph::Close, label: "Dismiss", onclick: move |()| app.toast.set(None) } }
            }
        }
    }
}

fn use_page_events() {
    let mut app = use_app();
    let drag = use_context_provider(board::Drag::default);
    use_future(move || async move {
        let mut events = page::listen(&commands::shortcuts());
        while let Ok(heard) = events.recv().await {
            match heard {
                Heard::PrefersDark(dark) => app.system_is_dark.set(dark),
                Heard::Shortcut(shortcut) if shortcut != "escape" => commands::press(app, &shortcut),
                // Escape undoes the topmost thing.
                Heard::Shortcut(_) => {
                    _ = drag.cancel()
                        || app.dialog.take().is_some()
                        || app.refused.take().is_some()
                        || app.close_panel()
                        || app.toast.take().is_some();
                }
            }
        }
    });
}

/// Tells the hub which tasks the user can see, so that they raise no notification.
fn use_view_reports() {
    let app = use_app();
    let mut focused = use_signal(|| dioxus_desktop::window().is_focused());
    dioxus_desktop::use_wry_event_handler(move |event, _| {
        if let DesktopEvent::WindowEvent { event: WindowEvent::Focused(now), .. } = event {
            focused.set(*now);
        }
    });
    let seen = use_memo(move || Some((app.current.cloned()?, if focused() { tasks_in_view(app) } else { Vec::new() })));
    use_resource(move || async move {
        if let Some((workspace, tasks)) = seen() {
            app.visits.read();
            // Without it the user only gets a notification too many.
            _ = app.ask_in(&workspace, SetView { pid: std::process::id(), tasks }).await;
        }
    });
}

fn tasks_in_view(app: App) -> Vec<TaskKey> {
    let mut keys: Vec<_> = app.panel.cloned().into_iter().collect();
    if let Some(Dialog::Approve { key, .. }) = *app.dialog.read() {
        return vec![key];
    }
    match &*app.view.read() {
        View::Chat(id) => keys.extend(app.agent(id).and_then(|agent| agent.task)),
        View::Pipeline(key) => keys.push(*key),
        View::Board => {
            let (tasks, columns) = (app.tasks.read(), app.columns_in_view.read());
            let moving = tasks.values().filter(|task| !matches!(task.column, Column::Backlog | Column::Done));
            keys.extend(moving.filter(|task| columns.contains(&task.column)).map(|task| task.key));
        }
        _ => {}
    }
    keys
}
