//! What the user can do to a task. Cards, chips, the panel, the inbox and the palette all offer these.

use muster_protocol::{Paths, Role};

use super::{Control, move_task};
use crate::platform;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Queue,
    Remedy(Remedy),
    /// Opens the panel on the field for an answer or a note.
    Answer,
    TryNow,
    AcceptFindings,
    RunPipeline,
    Pipeline(Control),
    MoveTo,
    SeeChange,
    WorkerChat,
    Ide,
    Editor,
    Terminal,
    RunFolder,
    Stop,
    Delete,
}

impl Action {
    /// What would move the task on, the likeliest first.
    pub fn next_for(task: &Task) -> Vec<Self> {
        let controls: Vec<_> =
            Control::offered(task).into_iter().filter(|control| control.answers_a_wait()).map(Self::Pipeline).collect();
        let cause = task.waiting.as_ref().map(|waiting| &waiting.cause);
        match task.waiting.as_ref().and_then(|waiting| waiting.remedy) {
            _ if matches!(cause, Some(Wait::UsageLimit { .. } | Wait::Outage { .. })) => vec![Self::TryNow],
            Some(Remedy::Next | Remedy::Retry) | None if !controls.is_empty() => controls,
            _ if matches!(cause, Some(Wait::Blocked { .. })) => vec![Self::Answer, Self::Remedy(Remedy::Retry)],
            _ if matches!(cause, Some(Wait::HookRefused { .. })) => {
                [Remedy::Fix, Remedy::Retry].map(Self::Remedy).into()
            }
            Some(remedy @ (Remedy::Land | Remedy::Close)) => vec![Self::Remedy(remedy), Self::Remedy(Remedy::Retry)],
            Some(Remedy::Fix) if task.column == Column::Review => vec![Self::Remedy(Remedy::Fix), Self::AcceptFindings],
            Some(remedy @ (Remedy::Fix | Remedy::Override)) => {
                let other = if remedy == Remedy::Fix { Remedy::Retry } else { Remedy::Fix };
                vec![Self::Remedy(remedy), Self::Remedy(other)]
            }
            Some(remedy) => vec![Self::Remedy(remedy)],
            None if task.column == Column::Backlog => vec![Self::Queue],
            None => Vec::new(),
        }
    }

    pub fn others_for(task: &Task) -> Vec<Self> {
        let has_worktree = task.worktree.is_some();
        let is_free = !task.has_workers()
            && task.pipeline.as_ref().is_none_or(|run| !run.is_open() || run.state == PipelineState::Proposed);
        let offers = [
            (Self::MoveTo, true),
            (Self::RunPipeline, is_free && task.merged.is_none() && task.column != Column::Done),
            (Self::SeeChange, task.change.as_ref().is_some_and(|change| !change.is_empty())),
            (Self::WorkerChat, task.has_workers() || !task.results.is_empty()),
            (Self::Ide, has_worktree),
            (Self::Editor, has_worktree),
            (Self::Terminal, has_worktree),
            (Self::RunFolder, task.base.is_some()),
            (Self::Stop, task.has_workers() || task.job.is_some()),
            (Self::Delete, true),
        ];
        offers.into_iter().filter_map(|(action, offered)| offered.then_some(action)).collect()
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Queue => "Queue",
            Self::Remedy(Remedy::Approve) => "Approve…",
            Self::Remedy(Remedy::Override) => "Review the alarms…",
            Self::Remedy(Remedy::Retry) => "Retry",
            Self::Remedy(Remedy::Spend) => "Allow more spending",
            Self::Remedy(Remedy::Fix) => "Send to a coder",
            Self::Remedy(Remedy::Land) => "Land locally…",
            Self::Remedy(Remedy::Answer) | Self::Answer => "Answer…",
            Self::TryNow => "Try now",
            Self::Remedy(Remedy::StartTeam) => "Start team",
            Self::Remedy(Remedy::InitRepository) => "Create a repository…",
            Self::Remedy(Remedy::Next) => "Open the pipeline",
            Self::Remedy(Remedy::AcceptSetup) => "See the proposal",
            Self::Remedy(Remedy::AcceptPlan) => "Read the Details…",
            Self::Remedy(Remedy::Close) => "Close it",
            Self::RunPipeline => "Run pipeline…",
            Self::Pipeline(control) => control.label(),
            Self::AcceptFindings => "Accept as it is",
            Self::MoveTo => "Move to…",
            Self::SeeChange => "See the change",
            Self::WorkerChat => "Worker's chat",
            Self::Ide => "IDE",
            Self::Editor => "Editor",
            Self::Terminal => "Terminal",
            Self::RunFolder => "Run folder",
            Self::Stop => "Stop",
            Self::Delete => "Delete…",
        }
    }

    pub fn glyph(self) -> Glyph {
        match self {
            Self::Queue | Self::Remedy(Remedy::StartTeam | Remedy::Spend) => Glyph::Play,
            Self::Remedy(Remedy::Approve | Remedy::AcceptPlan | Remedy::Close) | Self::AcceptFindings => Glyph::Check,
            Self::Remedy(Remedy::AcceptSetup) => Glyph::Flask,
            Self::Remedy(Remedy::Override) => Glyph::Alert,
            Self::Remedy(Remedy::Retry) | Self::TryNow => Glyph::Refresh,
            Self::Remedy(Remedy::Fix) | Self::Editor => Glyph::Pencil,
            Self::Remedy(Remedy::Land | Remedy::InitRepository) => Glyph::Branch,
            Self::Remedy(Remedy::Answer) | Self::Answer | Self::WorkerChat => Glyph::Chat,
            Self::Remedy(Remedy::Next) | Self::RunPipeline => Glyph::Stages,
            Self::Pipeline(control) => control.glyph(),
            Self::MoveTo => Glyph::ArrowRight,
            Self::SeeChange => Glyph::Eye,
            Self::Ide => Glyph::Code,
            Self::Terminal => Glyph::Terminal,
            Self::RunFolder => Glyph::Folder,
            Self::Stop => Glyph::Stop,
            Self::Delete => Glyph::Trash,
        }
    }

    pub fn run(self, mut app: App, task: &Task) {
        let key = task.key;
        let Some(workspace) = app.workspace.cloned() else { return };
        let worktree = task.worktree.clone().unwrap_or_default();
        match self {
            Self::Queue => move_task(app, task, Column::Queue, None),
            Self::Remedy(Remedy::Approve | Remedy::Override | Remedy::Land) | Self::SeeChange => {
                app.show_review(key, None)
            }
            Self::Remedy(Remedy::Retry | Remedy::Spend | Remedy::Fix) | Self::TryNow => {
                self.run_with_note(app, key, "", || ())
            }
            Self::Answer => {
                app.panel.set(Some(key));
                crate::page::focus(".panel .reply textarea");
            }
            Self::Remedy(Remedy::AcceptPlan) => app.confirm(Confirmation {
                title: format!("Start {key} with these Details?"),
                text: task.title.clone(),
                lines: vec![task.details.clone()],
                button: "Accept".into(),
                destructive: false,
                action: Rc::new(move || accept_plan(app, key)),
            }),
            Self::Remedy(Remedy::StartTeam) => app.start_team(&workspace),
            Self::Remedy(Remedy::InitRepository) => app.confirm(Confirmation {
                title: format!("Make {} a repository?", workspace.name),
                text: "Muster runs git init and commits what is in the folder, leaving out secret files.".into(),
                lines: vec![workspace.path.display().to_string()],
                button: "Create and commit".into(),
                destructive: false,
                action: Rc::new(move || init_and_retry(app, key)),
            }),
            Self::Remedy(Remedy::Answer) | Self::WorkerChat => match usual_agent(app, task) {
                Some(agent) => app.show_chat(agent),
                None => app.show(View::Coordinator),
            },
            // Going on is one of several choices, which the view has side by side.
            Self::Remedy(Remedy::Next) => app.show(View::Pipeline(key)),
            Self::Remedy(Remedy::AcceptSetup) => app.show(View::Setup),
            Self::Remedy(Remedy::Close) => {
                app.decide(key, MoveTask::to(key, Column::Done), format!("Closed {key}."), || ())
            }
            Self::RunPipeline => app.dialog.set(Some(Dialog::RunPipeline(Some(key)))),
            Self::Pipeline(control) => control.send(app, key),
            Self::AcceptFindings => move_task(app, task, Column::ToCommit, None),
            Self::MoveTo => app.dialog.set(Some(Dialog::MoveTo(key))),
            Self::Ide => app.show_source(FileSource::Task { key }),
            Self::Editor | Self::RunFolder if app.host().is_some() => {
                let folder =
                    if self == Self::Editor { worktree } else { workspace.path.join(format!(".team/runs/{key}")) };
                app.tell(Tone::Plain, format!("It is in {} on {}.", folder.display(), app.host().unwrap_or_default()));
            }
            Self::Terminal if app.host().is_some() => {
                let (host, folder) = (app.host().unwrap_or_default(), worktree.to_string_lossy());
                let shell = muster_bus::ssh::arguments(&host, r#"cd "$1" && exec "$SHELL" -l"#, &[&folder]);
                let command: Vec<_> = ["ssh".into(), "-t".into()].into_iter().chain(shell.map(Into::into)).collect();
                app.report(platform::run_in_terminal(&app.desktop.read().terminal, "/".as_ref(), &command));
            }
            Self::Editor => _ = app.report(platform::open_editor(&app.desktop.read().editor, &worktree)),
            Self::Terminal => _ = app.report(platform::open_terminal(&app.desktop.read().terminal, &worktree)),
            Self::RunFolder => {
                _ = app.report(platform::open_folder(&Paths::from_env().workspace_dir(&workspace.id).run(key)))
            }
            Self::Stop => {
                let undo = app.undo_by(RetryTask::new(key)).filter(|_| task.column.counts_toward_wip());
                app.send_then(key, StopTask { key }, move || {
                    app.tell_done(format!("Stopped {key}. Its work is kept."), undo)
                });
            }
            Self::Delete => app.confirm(Confirmation {
                title: format!("Delete {key}?"),
                text: format!("“{}” leaves the board. Any work on it is saved first, as a checkpoint.", task.title),
                lines: Vec::new(),
                button: "Delete".into(),
                destructive: true,
                action: Rc::new(move || delete(app, key)),
            }),
        }
    }

    pub fn takes_a_note(self) -> bool {
        matches!(self, Self::Answer | Self::Remedy(Remedy::Retry | Remedy::Fix))
    }

    /// Tries again or sends back. `then` is called once the hub has the note.
    pub fn run_with_note(self, app: App, key: TaskKey, note: &str, then: impl FnOnce() + 'static) {
        let text = note.trim().to_owned();
        let with_note = if text.is_empty() { "" } else { ", with your note" };
        let done = match self {
            Self::Remedy(Remedy::Fix) => {
                let request = FixTask { dismissed: app.dismissed(&app.here(), key), ..FixTask::new(key, text) };
                return app.decide(key, request, format!("Sent {key} to a coder{with_note}."), then);
            }
            Self::Answer => format!("Answered {key}."),
            Self::Remedy(Remedy::Spend) => format!("{key} may spend as much again."),
            _ => format!("Trying {key} again{with_note}."),
        };
        app.decide(key, RetryTask { text, ..RetryTask::new(key) }, done, then);
    }
}

/// All that can be done to a task, each under its label after `prefix`.
pub fn commands_for(app: App, task: &Rc<Task>, prefix: &str) -> Vec<Command> {
    let command = |action: Action| {
        let task = task.clone();
        Command::new(action.glyph(), format!("{prefix}{}", action.label()), "", move || action.run(app, &task))
    };
    Action::next_for(task).into_iter().chain(Action::others_for(task)).map(command).collect()
}

/// The agent that asks something, else one that has the task, else the last that wrote its code.
pub fn usual_agent(app: App, task: &Task) -> Option<AgentId> {
    let agents = app.agents.read();
    let own = || agents.iter().rev().filter(|agent| agent.task == Some(task.key));
    let asking = own().find(|agent| !agent.prompts.is_empty()).map(|agent| &agent.id);
    let coder = own().find(|agent| ![Role::reviewer(), Role::git_coder()].contains(&agent.role));
    let blocked = task
        .waiting
        .as_ref()
        .and_then(|it| if let Wait::Blocked { agent, .. } = &it.cause { Some(agent) } else { None });
    asking.or(blocked).or(task.workers().next()).or(coder.or(own().next()).map(|agent| &agent.id)).cloned()
}

pub fn accept_plan(app: App, key: TaskKey) {
    app.decide(key, ApproveTask::next_step(key), format!("Accepted the Details of {key}."), || ());
}

fn delete(mut app: App, key: TaskKey) {
    let undo = app.undo_by(RestoreTask { key, checkpoint: None });
    app.send_then(key, DeleteTask { key }, move || {
        app.panel.write().take_if(|open| *open == key);
        app.tell_done(format!("Deleted {key}."), undo);
    });
}

fn init_and_retry(app: App, key: TaskKey) {
    let workspace = app.here();
    spawn_forever(async move {
        let made = app.ask_in_patiently(&workspace, InitRepository {}, InitRepository::WAIT).await;
        let Some(FirstCommit { left_out }) = app.report(made) else { return };
        if !left_out.is_empty() {
            app.tell(Tone::Caution, format!("The first commit leaves out {}.", left_out.join(", ")));
        }
        app.send_to(workspace, RetryTask::new(key));
    });
}

#[component]
pub fn ActionButton(
    task: Rc<Task>,
    action: Action,
    #[props(into, default)] class: String,
    #[props(default)] has_no_note_field: bool,
) -> Element {
    let app = use_app();
    // The task's panel has the field, and the same button.
    let opens_panel = has_no_note_field && action.takes_a_note() && action != Action::Answer;
    rsx! {
        button {
            class: "button {class}",
            "data-subject": "{task.key}",
            onclick: move |event| {
                event.stop_propagation();
                if opens_panel { Action::Answer } else { action }.run(app, &task);
            },
            Icon { glyph: action.glyph() }
            if opens_panel { "{action.label()}…" } else { "{action.label()}" }
        }
    }
}

/// The button that ends the wait of an agent, or of a whole team.
#[component]
pub fn AgentRemedy(workspace: WorkspaceId, remedy: Option<Remedy>, keys: Option<&'static str>) -> Element {
    let app = use_app();
    let Some(remedy @ (Remedy::Spend | Remedy::StartTeam)) = remedy else { return rsx! {} };
    let onclick = move |_| match app.workspaces.cloned().iter().find(|known| known.id == workspace) {
        Some(workspace) if remedy == Remedy::StartTeam => app.start_team(workspace),
        _ => app.send_to(workspace.clone(), AllowSpending {}),
    };
    rsx! { button { class: "button small", "data-keys": keys, onclick, {Action::Remedy(remedy).label()} } }
}
