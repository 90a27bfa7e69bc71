//! Raises a desktop notification for each alert, unless its task is in view.

mod desktop;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::StreamExt;
use muster_bus::Bus;
use muster_platform::process::{self, OsProcess};
use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, WorkspaceId, subject};

use crate::host::Host;

/// The tasks that each window shows.
type Views = HashMap<Process, (WorkspaceId, Vec<TaskKey>)>;

#[derive(Clone)]
struct Notifier {
    bus: Bus,
    host: Arc<Host>,
    views: Arc<Mutex<Views>>,
    window_program: PathBuf,
}

pub async fn start(bus: Bus, host: Arc<Host>, window_program: PathBuf) -> Result<(), Refusal> {
    let mut alerts = bus.subscribe::<Event>("muster.event.*.alert.*".into()).await?;
    let mut requests = bus.serve(&["view"]).await?;
    let notifier = Notifier { bus, host, views: Arc::default(), window_program };
    tokio::spawn(async move {
        loop {
            tokio::select! {
                Some(request) = requests.next() => {
                    let router = request.route().only_user("say what is in view");
                    router.on(|view| notifier.set_view(&request.workspace, view)).reply().await;
                }
                Some(Event { workspace, fact: Fact::Alert { task, title, text }, .. }) = alerts.next() => {
                    if !task.is_some_and(|key| notifier.is_in_view(&workspace, key)) {
                        tokio::spawn(notifier.clone().raise(workspace, task, title, text));
                    }
                }
                else => break,
            }
        }
    });
    Ok(())
}

impl Notifier {
    fn open_windows(&self) -> std::sync::MutexGuard<'_, Views> {
        let mut views = self.views.lock().unwrap_or_else(PoisonError::into_inner);
        views.retain(|window, _| window.is_alive());
        views
    }

    fn set_view(&self, workspace: &WorkspaceId, SetView { pid, tasks }: SetView) -> Result<Ack, Refusal> {
        self.open_windows().extend(Process::of(pid).map(|window| (window, (workspace.clone(), tasks))));
        Ok(Ack {})
    }

    fn is_in_view(&self, workspace: &WorkspaceId, key: TaskKey) -> bool {
        self.open_windows().values().any(|(shown, tasks)| shown == workspace && tasks.contains(&key))
    }

    async fn raise(self, workspace: WorkspaceId, task: Option<TaskKey>, title: String, text: String) {
        let Some(session_bus) = desktop::session_bus(&self.host) else { return };
        match desktop::show(&session_bus, &title, &text).await {
            Ok(desktop::Reaction::Clicked) => {
                if let Err(error) = self.open(workspace, task).await {
                    tracing::warn!("The window was not opened: {error}");
                }
            }
            Ok(desktop::Reaction::None) => {}
            // Many machines have no notification service. The chat has the same news.
            Err(error) => tracing::debug!("No desktop notification: {error}"),
        }
    }

    async fn open(&self, workspace: WorkspaceId, task: Option<TaskKey>) -> anyhow::Result<()> {
        if !self.open_windows().is_empty() {
            if let Some(key) = task {
                self.bus.publish(subject::live_open(&workspace, key), &OpenTask { workspace, key }).await?;
            }
            return Ok(());
        }
        let workspaces = self.bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
        // The window acts for the user who clicked, so it does not carry the mark of the hub's other children.
        let mut window = tokio::process::Command::new(&self.window_program);
        window.args(workspaces.iter().filter(|it| it.id == workspace).map(|it| &it.path));
        window.args(task.map(|key| format!("--task={key}")));
        window
            .envs(desktop::SESSION_VARIABLES.iter().filter_map(|name| Some((name, self.host.machine.variable(name)?))));
        process::detach(window.as_std_mut());
        window.status().await?;
        Ok(())
    }
}
