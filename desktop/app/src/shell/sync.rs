//! Keeps the window's copy of the hub's state current.
//!
//! An event carries the whole of what changed, so applying those that queued up during a read does no harm.

use std::collections::HashMap;
use std::time::Duration;

use dioxus_desktop::WindowEvent;
use dioxus_desktop::tao::event::Event as DesktopEvent;
use futures_util::StreamExt;
use jiff::{SignedDuration, Timestamp};
use muster_bus::Bus;
use muster_protocol::messages::Event;
use muster_protocol::subject;
use tokio::sync::Notify;

use crate::arguments::Arguments;
use crate::platform;
use crate::prelude::*;
use crate::state::{Reach, ReviewNotes};

const NOTES_OUTLAST_THEIR_TASK: SignedDuration = SignedDuration::from_hours(30 * 24);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// The inbox and the workspaces' summaries raise no events of their own, so they are read again, at most this often.
const SUMMARY_PAUSE: Duration = Duration::from_millis(100);

pub fn use_sync() {
    let mut app = use_app();
    let mut connected = use_signal(|| None::<Bus>);
    let stale = use_hook(|| CopyValue::new(Rc::new(Notify::new())));

    // A folder or a config file may have changed while the user was elsewhere.
    dioxus_desktop::use_wry_event_handler(move |event, _| {
        if let DesktopEvent::WindowEvent { event: WindowEvent::Focused(true), .. } = event {
            stale.read().notify_one();
        }
    });
    use_future(move || async move {
        let bus = first_connection(app).await;
        let mut connection = bus.connection();
        loop {
            let up = *connection.borrow_and_update();
            connected.set(up.then(|| bus.clone()));
            app.reach.set(if up { Reach::Up } else { Reach::Away(None) });
            // Any write would make the views read again, and lose what they show while the hub is away.
            if up {
                app.visits += 1;
            }
            if connection.changed().await.is_err() {
                return;
            }
        }
    });
    use_resource(move || async move {
        let Some(bus) = connected() else { return };
        persist(app, async || greet(app, &bus).await).await;
        let stale = stale.cloned();
        loop {
            stale.notified().await;
            // The event's own change is drawn first.
            tokio::time::sleep(SUMMARY_PAUSE).await;
            persist(app, async || read_summaries(app, &bus).await).await;
        }
    });
    use_resource(move || async move {
        let (Some(bus), current) = (connected(), app.current.cloned()) else { return };
        loop {
            persist(app, async || follow(app, &bus, current.as_ref(), &stale.cloned()).await).await;
        }
    });
    use_resource(move || async move {
        let Some(bus) = connected() else { return };
        let mut clicks = persist(app, async || bus.subscribe::<OpenTask>(subject::all_live_opens()).await).await;
        while let Some(OpenTask { workspace, key }) = clicks.next().await {
            app.show_task(workspace, key);
            platform::present_window();
        }
    });
}

async fn first_connection(mut app: App) -> Bus {
    let mut attempts = app.link.read().bus.subscribe();
    loop {
        match attempts.borrow_and_update().clone() {
            Some(Ok(bus)) => return bus,
            Some(Err(refusal)) => app.reach.set(Reach::Away(Some(refusal))),
            None => {}
        }
        attempts.changed().await.expect("the link keeps its sender");
    }
}

/// Tries until it works, and says meanwhile why it does not.
async fn persist<T>(mut app: App, attempt: impl AsyncFn() -> Result<T, Refusal>) -> T {
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(refusal) => app.reach.set(Reach::Away(Some(refusal))),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
        app.reach.set(Reach::Up);
    }
}

async fn greet(mut app: App, bus: &Bus) -> Result<(), Refusal> {
    let all = WorkspaceId::all();
    if *app.ready.peek() {
        return Ok(());
    }
    let Arguments { folder, board, task, .. } = consume_context();
    app.hand_over_environment();
    let names_a_screen = board || task.is_some();
    if let Some(folder) = folder {
        if app.report(app.open_folder(folder, false).await).is_some() && names_a_screen {
            app.show(View::Board);
            app.panel.set(task);
        }
    } else if !app.memory.read().checked {
        app.show(View::Check);
    }
    app.desktop.set(bus.request(&all, &GetSettings {}).await?.desktop);
    read_summaries(app, bus).await?;
    let left_at = app.note_presence();
    if !names_a_screen && *app.view.peek() != View::Check {
        app.welcome_back(left_at).await;
    }
    app.ready.set(true);
    Ok(())
}

async fn read_summaries(mut app: App, bus: &Bus) -> Result<(), Refusal> {
    let all = WorkspaceId::all();
    let workspaces = bus.request(&all, &ListWorkspaces {}).await?;
    if *app.workspaces.peek() != workspaces {
        app.workspaces.set(workspaces);
    }
    app.read_inbox().await
}

/// Reads the current workspace and applies events, until one shows that others were missed.
async fn follow(mut app: App, bus: &Bus, current: Option<&WorkspaceId>, stale: &Notify) -> Result<(), Refusal> {
    let mut events = bus.events(None).await?;
    let mut last_seen = HashMap::new();
    if let Some(workspace) = current {
        let (tasks, seq) = bus.request_all(workspace, ListTasks::default()).await?;
        let (agents, _) = bus.request_all(workspace, ListAgents { all: true, from: 0 }).await?;
        if app.current.peek().as_ref() != current {
            // The user has gone to another workspace, for which this is about to be started again.
            return std::future::pending().await;
        }
        app.tasks.set(tasks.into_iter().map(|task| (task.key, Rc::new(task))).collect());
        app.agents.set(agents.into_iter().map(Rc::new).collect());
        app.loaded.set(true);
        forget_finished_reviews(app, workspace);
        last_seen.insert(workspace.clone(), seq);
    }
    stale.notify_one();
    while let Some(event) = events.next().await {
        let last = last_seen.entry(event.workspace.clone()).or_insert(event.seq);
        if event.seq > *last + 1 {
            break;
        }
        *last = event.seq.max(*last);
        stale.notify_one();
        apply(app, event);
    }
    Ok(())
}

/// A task that is not listed may be one that was deleted, and that the user will restore.
fn forget_finished_reviews(app: App, workspace: &WorkspaceId) {
    let is_needed = |key: &TaskKey, notes: &ReviewNotes| match app.tasks.peek().get(key) {
        Some(task) => task.column != Column::Done,
        None => Timestamp::now().duration_since(notes.seen_at) < NOTES_OUTLAST_THEIR_TASK,
    };
    if app.memory.read().reviews.get(workspace).is_some_and(|all| all.iter().any(|(key, it)| !is_needed(key, it))) {
        app.remember(|memory| {
            memory.reviews.entry(workspace.clone()).or_default().retain(|key, it| is_needed(key, it))
        });
    }
}

fn apply(mut app: App, event: Event) {
    let is_current = app.current.peek().as_ref() == Some(&event.workspace);
    match event.fact {
        Fact::Workspace(workspace) if workspace.removed => {
            app.workspaces.write().retain(|known| known.id != workspace.id);
            if is_current {
                app.current.set(None);
                app.show(View::Welcome);
            }
        }
        Fact::Workspace(workspace) => put(&mut app.workspaces.write(), *workspace, |a, b| a.id == b.id),
        _ if !is_current => {}
        Fact::Task(task) if task.deleted || task.archived => {
            app.deleted.write().extend(task.deleted.then_some(task.key));
            app.tasks.write().remove(&task.key);
        }
        Fact::Task(task) => _ = app.tasks.write().insert(task.key, task.into()),
        Fact::Agent(agent) => put(&mut app.agents.write(), agent.into(), |a, b| a.id == b.id),
        Fact::Log { key, .. } => _ = app.logged.write().insert(key, event.seq),
        Fact::Message { .. } | Fact::Run(_) | Fact::Alert { .. } | Fact::Handover { .. } => {}
    }
}

fn put<T>(items: &mut Vec<T>, item: T, same: impl Fn(&T, &T) -> bool) {
    match items.iter_mut().rfind(|known| same(known, &item)) {
        Some(known) => *known = item,
        None => items.push(item),
    }
}
