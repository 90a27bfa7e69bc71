//! One window for each display. A later launch hands its wish to the first window, and ends.
//!
//! The later launch opens its folder itself, under its own login, so the socket lends nobody the user's rights.

use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use muster_protocol::Paths;
use serde::{Deserialize, Serialize};

use crate::arguments::Arguments;
use crate::prelude::*;
use crate::state::Link;

#[derive(Serialize, Deserialize)]
struct Wish {
    workspace: Option<WorkspaceId>,
    board: bool,
    task: Option<TaskKey>,
}

fn socket(paths: &Paths) -> PathBuf {
    let display = gtk::gdk::Display::default().map(|display| display.name().replace('/', "-")).unwrap_or_default();
    paths.runtime.join(format!("window-{display}.sock"))
}

/// Whether a window was open already, and has taken over.
pub async fn hand_over(paths: &Paths, link: &Link, arguments: &Arguments) -> anyhow::Result<bool> {
    let first = UnixDatagram::unbound()?;
    if first.connect(socket(paths)).is_err() {
        return Ok(false);
    }
    let mut wish = Wish { workspace: None, board: arguments.board, task: arguments.task };
    if let Some(path) = arguments.folder.clone() {
        let open = OpenWorkspace { path: link.whole_path(path).await?, create: false };
        wish.workspace = Some(link.connected().await?.request(&WorkspaceId::all(), &open).await?.id);
    }
    // It may have been closed meanwhile.
    Ok(first.send(&serde_json::to_vec(&wish)?).is_ok())
}

pub fn use_later_launches() {
    let app = use_app();
    use_future(move || async move {
        if let Err(error) = listen(app, &consume_context()).await {
            eprintln!("A later launch will open a window of its own: {error}.");
        }
    });
}

async fn listen(mut app: App, paths: &Paths) -> std::io::Result<()> {
    muster_protocol::paths::create_private_dir(&paths.runtime)?;
    // An earlier window leaves its socket behind. If that cannot be removed, binding says so.
    _ = std::fs::remove_file(socket(paths));
    let launches = tokio::net::UnixDatagram::bind(socket(paths))?;
    let mut message = [0; 1024];
    loop {
        let length = launches.recv(&mut message).await?;
        let Ok(Wish { workspace, board, task }) = serde_json::from_slice(&message[..length]) else { continue };
        if let Some(workspace) = workspace {
            let view = if board || task.is_some() { View::Board } else { app.first_view(&workspace).await };
            app.enter(workspace);
            app.show(view);
            app.panel.set(task);
        }
        if !board && task.is_none() {
            app.welcome_back(app.note_presence()).await;
        }
        super::present_window();
    }
}
