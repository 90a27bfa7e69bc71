//! What the user can do from more than one place.

use std::path::PathBuf;
use std::time::Duration;

use muster_protocol::Request;

use super::{App, Confirmation, Dialog, View};
use crate::foreign::*;

const TOAST_TIME: Duration = Duration::from_secs(5);

impl App {
    /// Sends a command to the current workspace. Its effect comes back as an event; a refusal is shown.
    pub fn send<R: Request + 'static>(self, request: R) {
        self.send_to(self.here(), request);
    }

    pub fn send_to<R: Request + 'static>(self, workspace: WorkspaceId, request: R) {
        spawn_forever(async move {
            self.report(self.ask_in(&workspace, request).await);
        });
    }

    pub fn show_source(mut self, source: FileSource) {
        self.tabs.write().source = Some(source);
        self.show(View::Ide);
    }

    /// As `send`, but a refusal is shown on the task.
    pub fn send_about<R: Request + 'static>(mut self, key: TaskKey, request: R) {
        self.refused.set(None);
        spawn_forever(async move {
            if let Err(refusal) = self.ask(request).await {
                self.refused.set(Some((key, refusal)));
            }
        });
    }

    /// Shows the refusal, if it is one.
    pub fn report<T>(self, result: Result<T, Refusal>) -> Option<T> {
        result.map_err(|refusal| self.tell(Tone::Bad, words::refusal(&refusal))).ok()
    }

    /// Anything but good news stays until it is dismissed.
    pub fn tell(mut self, tone: Tone, text: String) {
        let toast = Some((tone, text));
        self.toast.set(toast.clone());
        if tone == Tone::Good {
            spawn_forever(async move {
                tokio::time::sleep(TOAST_TIME).await;
                if *self.toast.peek() == toast {
                    self.toast.set(None);
                }
            });
        }
    }

    pub fn show(mut self, view: View) {
        self.panel.set(None);
        self.refused.set(None);
        self.view.set(view);
    }

    pub fn show_chat(self, agent: AgentId) {
        self.show(if self.coordinator().as_ref() == Some(&agent) { View::Coordinator } else { View::Chat(agent) });
    }

    /// Makes a workspace the current one, and leaves the view as it is.
    pub fn enter(mut self, workspace: WorkspaceId) {
        if self.current.peek().as_ref() == Some(&workspace) {
            return;
        }
        self.current.set(Some(workspace));
        self.loaded.set(false);
        self.tasks.take();
        self.agents.take();
        self.tabs.take();
        self.panel.set(None);
        self.dialog.set(None);
        self.refused.set(None);
    }

    pub fn show_task(mut self, workspace: WorkspaceId, key: TaskKey) {
        self.enter(workspace);
        self.show(View::Board);
        self.panel.set(Some(key));
    }

    /// Whether a panel was open. The focus goes back to its card.
    pub fn close_panel(mut self) -> bool {
        self.panel.take().inspect(|key| crate::page::focus(&format!(".card[data-key={key}]"))).is_some()
    }

    pub async fn open_folder(mut self, path: PathBuf, create: bool) -> Result<Workspace, Refusal> {
        let workspace = self.ask_in(&WorkspaceId::all(), OpenWorkspace { path, create }).await?;
        if !self.workspaces.peek().iter().any(|known| known.id == workspace.id) {
            self.workspaces.push(workspace.clone());
        }
        let view = self.first_view(&workspace.id).await;
        self.enter(workspace.id.clone());
        self.show(view);
        Ok(workspace)
    }

    /// A workspace opens on its newest pipeline that is under way, else on its Coordinator.
    pub async fn first_view(self, workspace: &WorkspaceId) -> View {
        // If the hub is away, a banner says so on either.
        let tasks = self.ask_in(workspace, ListPipelines::default()).await.map(|page| page.items).unwrap_or_default();
        tasks
            .iter()
            .rfind(|task| standing::is_under_way(task))
            .map_or(View::Coordinator, |task| View::Pipeline(task.key))
    }

    pub fn open_workspace(self, workspace: &Workspace) {
        let path = workspace.path.clone();
        spawn_forever(async move {
            self.report(self.open_folder(path, false).await);
        });
    }

    /// Starts the team, first showing what the project's own configuration asks to be trusted with.
    pub fn start_team(self, workspace: &Workspace) {
        self.send_to(WorkspaceId::all(), RefreshEnvironment::from_this_window());
        let (id, trust) = (workspace.id.clone(), workspace.untrusted.clone());
        let action = Rc::new(move || self.send_to(id.clone(), StartTeam { trust: trust.clone() }));
        if workspace.untrusted.is_empty() {
            return action();
        }
        self.confirm(Confirmation {
            title: format!("Trust the settings of {}?", workspace.name),
            text: "This project's own configuration runs commands or widens what agents may do and spend.".into(),
            lines: workspace.untrusted.clone(),
            button: "Trust and start".into(),
            destructive: false,
            action,
        });
    }

    pub fn remove_workspace(self, workspace: &Workspace) {
        let id = workspace.id.clone();
        self.confirm(Confirmation {
            title: format!("Remove {}?", workspace.name),
            text: "Its work stops, and it leaves the lists. The project is not touched, and opening its folder again \
                brings the board back."
                .into(),
            lines: vec![workspace.path.display().to_string()],
            button: "Remove".into(),
            destructive: true,
            action: Rc::new(move || self.send_to(id.clone(), RemoveWorkspace {})),
        });
    }

    pub fn confirm(mut self, confirmation: Confirmation) {
        self.dialog.set(Some(Dialog::Confirm(confirmation)));
    }

    pub fn pause_all(self, paused: bool) {
        self.send_to(WorkspaceId::all(), PauseTeam { paused });
    }

    pub fn export_board(self) {
        spawn_forever(async move {
            if let Some(done) = self.report(self.ask(ExportBoard::default()).await) {
                self.tell(
                    Tone::Good,
                    format!("Exported {} to {}", words::count(done.tasks, "task"), done.path.display()),
                );
            }
        });
    }

    pub fn set_theme(mut self, theme: &str) {
        self.desktop.write().theme = theme.into();
        self.save_desktop("theme", SettingValue::Text(theme.into()));
    }

    pub fn toggle_left_bar(mut self) {
        let collapsed = !self.desktop.peek().left_bar_collapsed;
        self.desktop.write().left_bar_collapsed = collapsed;
        self.save_desktop("left_bar_collapsed", SettingValue::Switch(collapsed));
    }

    pub fn toggle_right_bar(mut self) {
        let collapsed = !self.desktop.peek().right_bar_collapsed;
        self.desktop.write().right_bar_collapsed = collapsed;
        self.save_desktop("right_bar_collapsed", SettingValue::Switch(collapsed));
    }

    fn save_desktop(self, name: &str, value: SettingValue) {
        let setting = SetSetting { scope: Scope::User, key: format!("desktop.{name}"), value: Some(value) };
        self.send_to(WorkspaceId::all(), setting);
    }

    /// Closes the window for good. The hub and the agents go on.
    pub fn quit(self) {
        self.save_memory();
        let window = dioxus_desktop::window();
        window.set_close_behavior(dioxus_desktop::WindowCloseBehaviour::WindowCloses);
        window.close();
    }
}
