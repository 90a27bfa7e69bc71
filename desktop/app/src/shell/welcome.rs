//! The Welcome screen: recent workspaces, and a way to open or create a folder.

use std::path::PathBuf;

use muster_protocol::Code;

use crate::platform;
use crate::prelude::*;

#[component]
pub fn Welcome() -> Element {
    let app = use_app();
    let mut path = use_signal(String::new);
    let mut refused = use_signal(|| None::<Refusal>);
    let new_team = move |create: bool| {
        let folder = PathBuf::from(path.read().trim());
        if folder.as_os_str().is_empty() {
            return crate::page::focus(".welcome input");
        }
        spawn_forever(async move {
            match app.open_folder(folder, create).await {
                Ok(workspace) => app.start_team(&workspace),
                Err(refusal) => _ = refused.try_write().map(|mut refused| *refused = Some(refusal)),
            }
        });
    };
    let mut is_browsing = use_signal(|| false);
    let browse = move |_| async move {
        if app.host().is_some() {
            is_browsing.set(true);
        } else if let Some(folder) = platform::choose_folder().await {
            path.set(folder.display().to_string());
            refused.set(None);
        }
    };
    rsx! {
        div { class: "page",
            div { class: "sheet welcome",
                Logo {}
                h1 { if let Some(host) = app.host() { "Muster on {host}" } else { "Welcome to Muster" } }
                p { class: "lead", "Choose a project. Its Coordinator turns what you ask for into tasks, and nothing ships without your OK." }
                div { class: "buttons",
                    Field { value: path, label: "Folder", placeholder: "~/my-app", autofocus: true, on_submit: move |()| new_team(false) }
                    button { class: "button", onclick: browse, "Browse…" }
                    button { class: "button primary", onclick: move |_| new_team(false), "New team" }
                }
                if is_browsing() {
                    FolderBrowser { path }
                }
                if let Some(refusal) = refused() {
                    Note { tone: Tone::Bad, text: words::refusal(&refusal),
                        if refusal.code == Code::NotFound {
                            button { class: "button small", onclick: move |_| new_team(true), "Create the folder" }
                        }
                    }
                }
                if !app.workspaces.is_empty() {
                    h2 { class: "section-title", "Recent" }
                    div { class: "list",
                        for workspace in app.workspaces.cloned() {
                            Recent { key: "{workspace.id}", workspace: workspace.clone() }
                        }
                    }
                }
            }
        }
    }
}

/// The folders of the hub's machine, which no dialog of this one can show. A click puts one in `path`.
#[component]
fn FolderBrowser(path: Signal<String>) -> Element {
    let app = use_app();
    let mut shown = use_signal(PathBuf::new);
    let listing =
        use_resource(move || async move { app.ask_in(&WorkspaceId::all(), ListFolders { path: shown() }).await });
    let mut go_to = move |folder: PathBuf| {
        path.set(folder.display().to_string());
        shown.set(folder);
    };
    let (here, names, refusal) = match listing() {
        None => return rsx! {},
        Some(Ok(Folders { path, names })) => (path, names, None),
        Some(Err(refusal)) => (shown(), Vec::new(), Some(refusal)),
    };
    let above = here.parent().map(|above| ("..".to_owned(), above.to_owned()));
    let entries = above.into_iter().chain(names.into_iter().map(|name| (name.clone(), here.join(name))));
    rsx! {
        div { class: "list folders", aria_label: "Folders",
            for (name, folder) in entries {
                button { key: "{folder.display()}", class: "line-of", onclick: move |_| go_to(folder.clone()), Icon { glyph: Glyph::Folder } "{name}" }
            }
        }
        if let Some(refusal) = refusal {
            Problem { refusal }
        }
    }
}

#[component]
fn Recent(workspace: Workspace) -> Element {
    let app = use_app();
    let waiting = app.inbox.read().iter().filter(|item| item.workspace == workspace.id).count();
    let (tone, status) = match &workspace {
        Workspace { missing: true, .. } => (Tone::Plain, "Folder missing".into()),
        Workspace { paused: true, .. } => (Tone::Caution, "Paused".into()),
        _ if waiting > 0 => (Tone::Caution, format!("{waiting} waiting")),
        Workspace { coordinator: Some(_), .. } => (Tone::Good, "Team ready".into()),
        _ => (Tone::Plain, "No team".into()),
    };
    let (id, pinned, opened) = (workspace.id.clone(), workspace.pinned, workspace.clone());
    let removed = workspace.clone();
    rsx! {
        div { class: "recent", "data-missing": workspace.missing.then_some(""),
            button { class: "open", disabled: workspace.missing, onclick: move |_| app.open_workspace(&opened),
                div { class: "line-of",
                    strong { "{workspace.name}" }
                    span { class: "faint clip", "{workspace.path.display()}" }
                }
                div { class: "line-of muted",
                    if let Some(task) = &workspace.last_task {
                        ColumnIcon { column: task.column }
                        span { class: "clip", "{task.key} {task.title}" }
                    } else {
                        "No tasks yet"
                    }
                }
            }
            span { class: "badge", "data-tone": tone.id(), "{status}" }
            IconButton {
                glyph: Glyph::Pin,
                label: "Pin {workspace.name}",
                pressed: pinned,
                onclick: move |()| app.send_to(id.clone(), PinWorkspace { pinned: !pinned }),
            }
            IconButton { glyph: Glyph::Trash, label: "Remove {workspace.name}", onclick: move |()| app.remove_workspace(&removed) }
        }
    }
}
