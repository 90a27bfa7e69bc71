//! The sidebar's rows for the current workspace: its Coordinator, each live task with its agents, and earlier chats.

use muster_views::inbox::of_wait;

use crate::chat::StateDot;
use crate::prelude::*;
use crate::task::commands_for;
use crate::text::DiffStat;

/// Further tasks are on the board, and older chats are found by searching.
const MAX_ROWS: usize = 30;

#[component]
pub fn TeamRows() -> Element {
    let app = use_app();
    let mut show_archive = use_signal(|| false);
    let live = use_memo(move || {
        let tasks = app.tasks.read();
        let is_live =
            |task: &&Rc<Task>| !matches!(task.column, Column::Backlog | Column::Done) || task.has_open_pipeline();
        let (queued, begun): (Vec<_>, Vec<_>) =
            tasks.values().filter(is_live).partition(|it| it.column <= Column::Queue);
        let count = queued.len() + begun.len();
        let mut shown: Vec<_> = begun.into_iter().chain(queued).take(MAX_ROWS).cloned().collect();
        // By key, so that a row stays where it is while its task moves on.
        shown.sort_by_key(|task| task.key);
        (shown, count)
    });
    let (tasks, count) = live();
    let coordinator = app.coordinator();
    let agents = app.agents.read();
    let is_listed = |agent: &Agent| {
        Some(&agent.id) == coordinator.as_ref() || tasks.iter().any(|task| Some(task.key) == agent.task)
    };
    let others = agents.iter().rev().filter(|agent| !is_listed(agent));
    let (earlier, at_work): (Vec<_>, Vec<_>) = others.partition(|agent| agent.archived || agent.state.is_over());
    rsx! {
        div { class: "group", span { class: "clip", {app.workspace_name(&app.here())} } }
        button { class: "row", aria_current: "{*app.view.read() == View::Coordinator}", onclick: move |_| app.show(View::Coordinator),
            StateDot { agent: coordinator.as_ref().and_then(|id| app.agent(id)) }
            span { class: "name", "Coordinator" }
        }
        for task in &tasks {
            TaskRow { key: "{task.key}", task: task.clone() }
        }
        if count > tasks.len() {
            p { class: "nothing", "{count - tasks.len()} more are on the board." }
        }
        for agent in at_work.into_iter().take(MAX_ROWS) {
            ChatRow { key: "{agent.id}", agent: agent.clone(), names_task: true }
        }
        if !earlier.is_empty() {
            button { class: "row", aria_expanded: "{show_archive}", onclick: move |_| show_archive.toggle(),
                Icon { glyph: Glyph::Archive }
                span { class: "name", "Earlier chats" }
                span { class: "hint", "{earlier.len()}" }
            }
        }
        if show_archive() {
            div { class: "nested",
                for agent in earlier.iter().take(MAX_ROWS) {
                    ChatRow { key: "{agent.id}", agent: Rc::clone(agent), names_task: true }
                }
                if earlier.len() > MAX_ROWS {
                    p { class: "nothing", "Search for older ones." }
                }
            }
        }
    }
}

#[component]
fn TaskRow(task: ReadSignal<Rc<Task>>) -> Element {
    let app = use_app();
    let mut is_unfolded = use_signal(|| false);
    let now = task();
    let key = now.key;
    let agents =
        use_memo(move || app.agents.read().iter().filter(|it| it.task == Some(key)).cloned().collect::<Vec<_>>());
    let is_current =
        matches!(*app.view.read(), View::Review { key: shown, .. } | View::Pipeline(shown) if shown == key);
    let (tone, state) = match now.waiting.as_ref().filter(|waiting| waiting.on == WaitingOn::User) {
        Some(waiting) => of_wait(&waiting.cause),
        None => (Tone::Plain, now.column.to_string()),
    };
    let open = move |_| match task() {
        task if task.has_open_pipeline() => app.show(View::Pipeline(key)),
        task if task.worktree.is_none() => app.show_task(app.here(), key),
        task => app.show_review(key, (task.column <= Column::Working).then_some(Side::Chat(None))),
    };
    rsx! {
        div { class: "task-row", "data-key": "{key}", aria_current: "{is_current}", oncontextmenu: move |event| app.show_menu(&event, commands_for(app, &task(), "")),
            button { class: "open", title: "{now.title}", onclick: open,
                ColumnIcon { column: now.column }
                span { class: "name", "{now.title}" }
                span { class: "line-of about",
                    span { class: "task-key", "{key}" }
                    span { class: "clip", "data-tone": tone.id(), {app.with_names(&state)} }
                    span { class: "spacer" }
                    if let Some(size) = now.change.as_ref().filter(|change| !change.is_empty()).map(Change::size) {
                        DiffStat { added: size.added, removed: size.removed }
                    }
                }
            }
            if !agents.is_empty() {
                button { class: "unfold", aria_label: "Agents of {key}", aria_expanded: "{is_unfolded}", onclick: move |_| is_unfolded.toggle(),
                    span { class: "chevron", Icon { glyph: Glyph::ChevronRight } }
                }
            }
        }
        if is_unfolded() {
            div { class: "nested",
                for agent in agents() {
                    ChatRow { key: "{agent.id}", agent: agent.clone(), names_task: false }
                }
            }
        }
    }
}

#[component]
fn ChatRow(agent: Rc<Agent>, names_task: bool) -> Element {
    let app = use_app();
    let id = agent.id.clone();
    let is_current = match &*app.view.read() {
        View::Review { .. } => *app.side.read() == Some(Side::Chat(Some(id.clone()))),
        view => *view == View::Chat(id.clone()),
    };
    rsx! {
        button { class: "row chat-row", title: "{agent.title}", aria_current: "{is_current}", onclick: move |_| app.show_chat(id.clone()),
            StateDot { agent: agent.clone() }
            span { class: "name", {words::name(&agent.id)} }
            if names_task {
                span { class: "hint", {agent.task.map_or_else(|| words::moment(agent.started_at), String::from)} }
            }
        }
    }
}
