//! Every action by name, for the palette and the keyboard.

use crate::prelude::*;
use crate::task;

struct Standing {
    glyph: Glyph,
    label: &'static str,
    shortcut: &'static str,
    needs_workspace: bool,
    run: fn(App),
}

const fn anywhere(glyph: Glyph, label: &'static str, shortcut: &'static str, run: fn(App)) -> Standing {
    Standing { glyph, label, shortcut, needs_workspace: false, run }
}

const fn in_workspace(glyph: Glyph, label: &'static str, shortcut: &'static str, run: fn(App)) -> Standing {
    Standing { glyph, label, shortcut, needs_workspace: true, run }
}

const PALETTE: &str = "ctrl+k";
const STANDING: &[Standing] = &[
    in_workspace(Glyph::Plus, "New task", "Ctrl+N", |mut app| app.dialog.set(Some(Dialog::NewTask { parent: None }))),
    in_workspace(Glyph::Stages, "Run pipeline", "", |mut app| app.dialog.set(Some(Dialog::RunPipeline(None)))),
    in_workspace(Glyph::Chat, "Go to Coordinator", "Ctrl+1", |app| app.show(View::Coordinator)),
    in_workspace(Glyph::Board, "Go to Board", "Ctrl+2", |app| app.show(View::Board)),
    in_workspace(Glyph::Code, "Go to IDE", "Ctrl+3", |app| app.show(View::Ide)),
    anywhere(Glyph::Inbox, "Go to Inbox", "Ctrl+4", App::show_inbox),
    anywhere(Glyph::Moon, "Go to Summary", "", |app| app.show_summary(None)),
    in_workspace(Glyph::Code, "Go to file", "Ctrl+P", |mut app| app.dialog.set(Some(Dialog::GoToFile))),
    anywhere(Glyph::Search, "Search", "Ctrl+/", |app| {
        if app.desktop.peek().left_bar_collapsed {
            app.toggle_left_bar();
        }
        crate::page::focus_after_dialog(".sidebar .search input");
        crate::page::focus(".sidebar .search input");
    }),
    anywhere(Glyph::ArrowLeft, "Back", "Alt+←", App::go_back),
    anywhere(Glyph::ArrowRight, "Forward", "Alt+→", App::go_forward),
    anywhere(Glyph::Plus, "Zoom in", "Ctrl+=", |app| app.zoom(Some(1))),
    anywhere(Glyph::Search, "Zoom out", "Ctrl+-", |app| app.zoom(Some(-1))),
    anywhere(Glyph::Search, "Zoom to the usual size", "Ctrl+0", |app| app.zoom(None)),
    in_workspace(Glyph::Chart, "Go to Usage", "Ctrl+5", |app| app.show(View::Usage)),
    anywhere(Glyph::Settings, "Go to Settings", "Ctrl+,", |app| app.show(View::Settings)),
    anywhere(Glyph::Folder, "Open a folder", "Ctrl+O", |app| app.show(View::Welcome)),
    anywhere(Glyph::Pause, "Pause all", "", |app| app.pause_all(true)),
    anywhere(Glyph::Play, "Resume all", "", |app| app.pause_all(false)),
    in_workspace(Glyph::Moon, "Go away", "", |mut app| app.dialog.set(Some(Dialog::GoAway))),
    in_workspace(Glyph::Export, "Export the board", "", App::export_board),
    anywhere(Glyph::ChevronLeft, "Toggle the sidebar", "Ctrl+B", App::toggle_left_bar),
    anywhere(Glyph::ChevronRight, "Toggle the file picker", "Ctrl+Alt+B", App::toggle_right_bar),
    in_workspace(Glyph::Close, "Close the file", "Ctrl+W", |mut app| {
        if app.view.cloned() == View::Ide {
            app.tabs.write().close_active();
        }
    }),
    anywhere(Glyph::Shield, "Check programs and logins", "", |app| app.show(View::Check)),
    anywhere(Glyph::Close, "Quit", "Ctrl+Q", App::quit),
];

/// The keys that the page hands over instead of acting on them.
pub fn shortcuts() -> Vec<String> {
    let standing = STANDING.iter().map(|command| command.shortcut).filter(|shortcut| !shortcut.is_empty());
    standing.chain([PALETTE, "escape"]).map(str::to_lowercase).collect()
}

pub fn press(mut app: App, shortcut: &str) {
    let dialog = app.dialog.cloned();
    if !matches!(dialog, None | Some(Dialog::Palette)) && shortcut != "ctrl+q" {
        return;
    }
    app.dialog.set((shortcut == PALETTE && dialog.is_none()).then_some(Dialog::Palette));
    if let Some(command) = standing(app).find(|command| command.shortcut.eq_ignore_ascii_case(shortcut)) {
        (command.run)(app);
    }
}

fn standing(app: App) -> impl Iterator<Item = &'static Standing> {
    let open = app.current.read().is_some();
    STANDING.iter().filter(move |command| open || !command.needs_workspace)
}

/// What can be done now: to the open task, view and chat first, then in general, then what can be opened.
pub fn all(app: App) -> Vec<Command> {
    let mut commands = Vec::new();
    if let Some(task) = open_task(app) {
        commands.extend(task::commands_for(app, &task, &format!("{}: ", task.key)));
    }
    commands.extend(app.offers.cloned().into_values().flat_map(|offer| offer(())));
    let chat = match (app.view)() {
        View::Chat(id) => Some(id),
        View::Coordinator => app.coordinator(),
        View::Review { key, .. } => app.task(key).and_then(|task| task.worker.clone()),
        _ => None,
    };
    if let Some(agent) = chat.and_then(|id| app.agent(&id)).filter(|agent| agent.state.has_runner()) {
        let (name, id, other) = (words::agent_name(&agent), agent.id.clone(), agent.id.clone());
        let interrupt = move || app.send(InterruptAgent { agent: id.clone() });
        commands.push(Command::new(Glyph::Pause, format!("Interrupt {name}"), "", interrupt));
        let stop = move || app.send(StopAgent { agent: other.clone() });
        commands.push(Command::new(Glyph::Stop, format!("Stop {name}"), "", stop));
    }
    if let Some(workspace) = (app.workspace)() {
        let (paused, pinned) = (!workspace.paused, !workspace.pinned);
        let verb = |now, verb, opposite| format!("{} {}", if now { verb } else { opposite }, workspace.name);
        let (pause, pin) = (verb(paused, "Pause", "Resume"), verb(pinned, "Pin", "Unpin"));
        let removed = workspace.clone();
        let later = [
            Command::new(Glyph::Pause, pause, "", move || app.send(PauseTeam { paused })),
            Command::new(Glyph::Flask, "Go to Set-up and tests", "", move || app.show(View::Setup)),
            Command::new(Glyph::Trash, format!("Remove {}…", workspace.name), "", move || {
                app.remove_workspace(&removed)
            }),
            Command::new(Glyph::Pin, pin, "", move || app.send(PinWorkspace { pinned })),
        ];
        if workspace.limits.iter().any(|limit| !limit.is_overage) {
            commands.push(Command::new(Glyph::Refresh, "Try now, in spite of the usage limit", "", move || {
                app.lift_limits()
            }));
        }
        if workspace.coordinator.is_none() {
            commands.push(Command::new(Glyph::Play, "Start team", "", move || app.start_team(&workspace)));
        }
        commands.extend(standing_commands(app).chain(later));
    } else {
        commands.extend(standing_commands(app));
    }
    for (id, name) in Theme::CHOICES {
        commands.push(Command::new(Glyph::Eye, format!("Theme: {name}"), "", move || app.set_theme(id)));
    }
    commands.extend(places(app));
    commands
}

fn standing_commands(app: App) -> impl Iterator<Item = Command> {
    standing(app)
        .map(move |command| Command::new(command.glyph, command.label, command.shortcut, move || (command.run)(app)))
}

/// The task of the panel, the review or the inbox's selected item.
pub fn open_task(app: App) -> Option<Rc<Task>> {
    let of_view = match app.view.cloned() {
        View::Review { key, .. } => Some(key),
        View::Inbox => app.triage.read().selected.as_ref().and_then(|item| item.task),
        _ => None,
    };
    app.task(app.panel.cloned().or(of_view)?)
}

/// The workspaces, and the current one's tasks, pipelines and chats, newest first.
pub fn places(app: App) -> Vec<Command> {
    let workspaces = app.workspaces.cloned().into_iter().map(|workspace| {
        Command::new(Glyph::Folder, workspace.name.clone(), "Workspace", move || app.open_workspace(&workspace))
    });
    let (tasks, agents) = (app.tasks.read(), app.agents.read());
    let pipelines = tasks.values().rev().filter(|task| task.pipeline.is_some()).map(|task| {
        let key = task.key;
        Command::new(Glyph::Stages, format!("Pipeline · {key} {}", task.title), "Pipeline", move || {
            app.show(View::Pipeline(key))
        })
    });
    let tasks = tasks.values().rev().map(|task| {
        let key = task.key;
        let open = move || app.show_task(app.here(), key);
        Command::new(Glyph::Board, format!("{key} {}", task.title), task.column.label(), open)
    });
    let chats = agents.iter().rev().map(|agent| {
        let id = agent.id.clone();
        let label = format!("{} {}", words::agent_name(agent), agent.title);
        Command::new(Glyph::Chat, label, "Chat", move || app.show_chat(id.clone()))
    });
    workspaces.chain(tasks).chain(pipelines).chain(chats).collect()
}
