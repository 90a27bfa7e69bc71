//! What the user can do from more than one place.

use std::path::PathBuf;

use muster_protocol::Request;

use super::{App, Command, Confirmation, Dialog, View};
use crate::foreign::*;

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

    /// As `send`, but a refusal is shown on the task.
    pub fn send_about<R: Request + 'static>(self, key: TaskKey, request: R) {
        self.send_then(key, request, || ());
    }

    /// As `send_about`, and calls `then` if the hub has taken it.
    pub fn send_then<R: Request + 'static>(self, key: TaskKey, request: R, then: impl FnOnce() + 'static) {
        let workspace = self.here();
        spawn_forever(async move { _ = self.ask_about(workspace, key, request).await.then(then) });
    }

    /// As `send_then`, for a request that ends the task's wait. It says what was `done`, and is dropped while the hub
    /// has yet to answer the last one.
    pub fn decide<R: Request + 'static>(
        mut self,
        key: TaskKey,
        request: R,
        done: String,
        then: impl FnOnce() + 'static,
    ) {
        let (workspace, id) = (self.here(), InboxItem::id_of(&self.here(), key));
        if !self.deciding.write().insert(id.clone()) {
            return;
        }
        spawn_forever(async move {
            let is_taken = self.ask_about(workspace, key, request).await;
            self.deciding.write().remove(&id);
            if is_taken {
                then();
                self.tell(Tone::Good, done);
                self.decided.set(Some(id));
            }
        });
    }

    /// Whether the hub has taken it.
    async fn ask_about<R: Request>(mut self, workspace: WorkspaceId, key: TaskKey, request: R) -> bool {
        self.refused.set(None);
        match self.ask_in(&workspace, request).await {
            Err(refusal) if self.here() == workspace => {
                self.refused.set(Some((key, refusal)));
                false
            }
            result => self.report(result).is_some(),
        }
    }

    pub fn answer(mut self, workspace: WorkspaceId, request: AnswerPrompt, then: impl FnOnce() + 'static) {
        let (id, name) = (request.agent.to_string(), words::name(&request.agent));
        let done = match request.answer {
            Answer::Allow => format!("Allowed once for {name}."),
            Answer::AllowForAgent => format!("{name} may use that tool from now on."),
            Answer::Deny { .. } => format!("Denied to {name}."),
            Answer::Reply { .. } => format!("Answered {name}."),
        };
        spawn_forever(async move {
            if self.report(self.ask_in(&workspace, request).await).is_some() {
                then();
                self.tell(Tone::Good, done);
                self.decided.set(Some(id));
            }
        });
    }

    pub async fn read_inbox(mut self) -> Result<(), Refusal> {
        let (inbox, _) = self.bus()?.request_all(&WorkspaceId::all(), ListInbox::default()).await?;
        if *self.inbox.peek() != inbox {
            self.inbox.set(inbox);
        }
        Ok(())
    }

    /// Lets the harnesses that are at a usage limit try again.
    pub fn lift_limits(self) {
        let limits = self.workspace.cloned().map(|workspace| workspace.limits).unwrap_or_default();
        for Limit { harness, resets_at, .. } in limits.into_iter().filter(|limit| !limit.is_overage) {
            self.send(LiftLimit { harness, resets_at });
        }
    }

    pub fn show_menu(mut self, event: &MouseEvent, commands: Vec<Command>) {
        event.stop_propagation();
        self.dialog.set(Some(Dialog::Menu { at: event.client_coordinates().to_tuple(), commands }));
    }

    pub fn copy(self, text: &str) {
        gtk::Clipboard::get(&gtk::gdk::SELECTION_CLIPBOARD).set_text(text);
        self.tell(Tone::Good, "Copied.".into());
    }

    pub fn toggle_side_by_side(mut self) {
        self.side_by_side.toggle();
        self.remember(|memory| memory.side_by_side = self.side_by_side.cloned());
    }

    /// By tenths. `None` goes back to the usual size.
    pub fn zoom(self, steps: Option<i32>) {
        let tenths = steps.map_or(0, |steps| (self.memory.read().zoom_tenths + steps).clamp(-5, 10));
        self.remember(|memory| memory.zoom_tenths = tenths);
        dioxus_desktop::window().set_zoom_level(1.0 + f64::from(tenths) / 10.0);
    }

    pub async fn open_folder(mut self, path: PathBuf, create: bool) -> Result<Workspace, Refusal> {
        let path = self.link.cloned().whole_path(path).await?;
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
        self.hand_over_environment();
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
        self.ship_at_once();
        self.save_memory();
        let window = dioxus_desktop::window();
        window.set_close_behavior(dioxus_desktop::WindowCloseBehaviour::WindowCloses);
        window.close();
    }
}
