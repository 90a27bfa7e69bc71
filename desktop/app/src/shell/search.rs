//! Search: workspaces, tasks and chat text everywhere, and the files of the current workspace.

use std::time::Duration;

use super::commands;
use crate::prelude::*;

pub const MAX_RESULTS: usize = 50;
const MAX_FILES: usize = 10;
/// The hub is asked once the user pauses.
const PAUSE: Duration = Duration::from_millis(150);

/// The paths of the open task's worktree, else of what the IDE shows, else of the base.
#[derive(Clone, Copy)]
pub struct Files {
    task: Option<TaskKey>,
    source: CopyValue<FileSource>,
    paths: Resource<Vec<String>>,
}

pub fn use_files() -> Files {
    let app = use_app();
    let task = use_hook(|| commands::open_task(app).filter(|task| task.worktree.is_some()).map(|task| task.key));
    let source = use_hook(|| {
        let base = FileSource::Base { repository: String::new() };
        let shown = app.tabs.peek().source.clone().filter(|_| *app.view.peek() == View::Ide);
        CopyValue::new(task.map(|key| FileSource::Task { key }).or(shown).unwrap_or(base))
    });
    // A folder that is no repository has none.
    let paths = use_resource(move || async move {
        app.read_all(ListPaths { source: source.cloned(), from: 0 }).await.unwrap_or_default()
    });
    Files { task, source, paths }
}

impl Files {
    /// A file whose own name matches comes first, and then the shorter path.
    pub fn find(self, app: App, query: &str) -> Vec<Command> {
        let paths = self.paths.read();
        let mut found: Vec<_> = paths.iter().flatten().filter(|path| words::matches(query, path)).collect();
        found.sort_by_cached_key(|path| {
            (!words::matches(query, path.rsplit('/').next().unwrap_or_default()), path.len())
        });
        let command = |path: &String| {
            let (opened, source, task) = (path.clone(), self.source.cloned(), self.task);
            let open = move || match task {
                Some(_) => app.show_path(task, &opened, None),
                None => app.show_file(source.clone(), opened.clone()),
            };
            Command::new(Glyph::Code, path, "", open)
        };
        found.into_iter().take(MAX_RESULTS).map(command).collect()
    }
}

/// What the window knows by itself, and so can show at once.
pub fn places(app: App, query: &str) -> Vec<Command> {
    commands::places(app).into_iter().filter(|place| words::matches(query, &place.label)).take(MAX_RESULTS).collect()
}

#[component]
pub fn Results(query: Signal<String>) -> Element {
    let app = use_app();
    let files = use_files();
    let from_hub = use_resource(move || async move {
        let (text, all) = (query.read().trim().to_owned(), WorkspaceId::all());
        tokio::time::sleep(PAUSE).await;
        let tasks = app.ask_in(&all, SearchTasks { words: text.clone() }).await?;
        Ok::<_, Refusal>((text.clone(), tasks, app.ask_in(&all, SearchChats { text, agent: None }).await?))
    });
    let text = query.read().trim().to_owned();
    let answer = from_hub().filter(|answer| answer.as_ref().map_or(true, |(asked, ..)| *asked == text));
    let (_, tasks, lines) = answer.clone().and_then(Result::ok).unwrap_or_default();
    let is_listed = |hit: &TaskHit| {
        hit.workspace == app.here()
            && app.task(hit.task.key).is_some_and(|task| words::matches(&text, &format!("{} {}", task.key, task.title)))
    };
    let tasks = tasks.iter().filter(|hit| !is_listed(hit)).cloned().map(|TaskHit { workspace, task }| {
        let (label, place) = (format!("{} {}", task.key, task.title), app.workspace_name(&workspace));
        Command::new(Glyph::Board, label, &place, move || app.show_task(workspace.clone(), task.key))
    });
    let lines = lines.into_iter().map(|ChatHit { workspace, agent, end, excerpt }| {
        let place = format!("{} · {}", words::name(&agent), app.workspace_name(&workspace));
        Command::new(Glyph::Chat, excerpt, &place, move || {
            app.enter(workspace.clone());
            app.show_chat(agent.clone());
            app.show_chat_line(agent.clone(), end);
        })
    });
    let files = files.find(app, &text).into_iter().take(MAX_FILES).collect();
    let groups: [(_, Vec<_>); 4] =
        [("", places(app, &text)), ("Files", files), ("More tasks", tasks.collect()), ("In chats", lines.collect())];
    rsx! {
        match answer {
            Some(Err(refusal)) => rsx! { Problem { refusal } },
            Some(Ok(_)) if groups.iter().all(|(_, found)| found.is_empty()) => rsx! { p { class: "nothing", "Nothing matches." } },
            _ => rsx! {},
        }
        for (title, found) in groups.into_iter().filter(|(_, found)| !found.is_empty()) {
            if !title.is_empty() {
                div { class: "group", "{title}" }
            }
            for command in found {
                button { class: "row found", title: "{command.label}", onclick: move |_| (command.run)(),
                    Icon { glyph: command.glyph }
                    span { class: "name", "{command.label}" }
                    if !title.is_empty() && !command.hint.is_empty() {
                        span { class: "hint clip", "{command.hint}" }
                    }
                }
            }
        }
    }
}
