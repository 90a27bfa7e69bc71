//! Draws the lines of a chat: messages, folded tool calls and notices.

use std::collections::{BTreeMap, HashMap};

use muster_protocol::{Paths, Who};
use muster_views::outline::task_mentions;

use crate::prelude::*;
use crate::state::AboutTask;
use crate::task::{FindingCard, TaskChip};
use crate::text::{CodeBlock, Markdown};

/// A message that names more tasks is a list, and its keys are links already.
const MAX_CHIPS: usize = 6;

/// `spot` is the `end` of a line, and the number of the wish to see it.
#[component]
pub fn Entries(
    lines: Vec<Rc<ChatLine>>,
    own_task: Option<TaskKey>,
    working: bool,
    spot: Option<(u64, u64)>,
    on_unfold: Callback,
) -> Element {
    let mut results = HashMap::new();
    // Each task has one chip, where it was last spoken of.
    let mut last_mention = BTreeMap::new();
    for line in &lines {
        match &line.entry.item {
            ChatItem::ToolResult { id, .. } => _ = results.insert(id, line),
            ChatItem::Text { text } => {
                last_mention.extend(task_mentions(text).take(MAX_CHIPS).map(|key| (key, line.start)))
            }
            ChatItem::Message(message) => last_mention.extend(message.task.map(|key| (key, line.start))),
            ChatItem::Notice { text, .. } => {
                last_mention.extend(task_mentions(text).take(1).map(|key| (key, line.start)))
            }
            ChatItem::ToolCall { .. } => {}
        }
    }
    last_mention.retain(|&key, _| Some(key) != own_task);
    let shown = lines.iter().filter(|line| !matches!(line.entry.item, ChatItem::ToolResult { .. }));
    let entries = shown.map(|line| {
        let chips: Vec<_> =
            last_mention.iter().filter(|&(_, &start)| start == line.start).map(|(&key, _)| key).collect();
        let (result, running) = match &line.entry.item {
            ChatItem::ToolCall { id, .. } => {
                (results.get(id).map(|&line| line.clone()), working && !results.contains_key(id))
            }
            _ => (None, false),
        };
        rsx! { Entry { key: "{line.start}", line: line.clone(), result, running, chips, spot: spot.filter(|(end, _)| *end == line.end).map(|(_, number)| number), on_unfold } }
    });
    rsx! { {entries} }
}

#[component]
fn Entry(
    line: Rc<ChatLine>,
    result: Option<Rc<ChatLine>>,
    running: bool,
    chips: Vec<TaskKey>,
    spot: Option<u64>,
    on_unfold: Callback,
) -> Element {
    let app = use_app();
    let time = words::moment(line.entry.at);
    let report = report_in(&line, result.as_deref());
    let body = match &line.entry.item {
        ChatItem::Message(message) if message.from == Who::User => {
            rsx! { MessageView { message: message.clone(), time } }
        }
        ChatItem::Message(message) => rsx! {
            Fold { glyph: Glyph::Inbox, name: words::who(&message.from), is_open: spot.is_some(), summary: app.with_names(words::first_line(&message.text).trim_end_matches(':')), on_unfold,
                Markdown { text: app.with_names(&message.text) }
            }
        },
        ChatItem::Text { text } => rsx! { div { class: "said", Markdown { text } } },
        ChatItem::Notice { text, failure: true } => rsx! { Note { tone: Tone::Bad, text } },
        ChatItem::Notice { text, failure: false } => rsx! {
            div { class: "notice", Icon { glyph: Glyph::Info } p { Words { text } } time { "{time}" } }
        },
        ChatItem::ToolCall { .. } if report.is_some() => rsx! { for report in report { Reported { report } } },
        ChatItem::ToolCall { tool, summary, input, diff, .. } => {
            let (output, failed) = match result.as_ref().map(|line| &line.entry.item) {
                Some(ChatItem::ToolResult { output, failed, .. }) => (output.as_str(), *failed),
                _ => ("", false),
            };
            let is_json = input.starts_with('{');
            let glyph = match diff {
                Some(_) => Glyph::Pencil,
                None if is_json => Glyph::Search,
                None => Glyph::Terminal,
            };
            let task = try_consume_context::<AboutTask>().and_then(|about| app.tasks.peek().get(&about.0?).cloned());
            let (name, summary) = (words::tool(tool), without_folder(app, task.as_deref(), summary));
            let state = if failed { Some((Tone::Bad, "failed")) } else { running.then_some((Tone::Busy, "running")) };
            rsx! {
                Fold { glyph: if tool.contains("muster") { Glyph::Board } else { glyph }, name, summary, state, on_unfold,
                    if let Some(diff) = diff {
                        pre { class: "code-block",
                            // The first two lines name the file.
                            for line in diff.lines().skip(2) {
                                div { "data-sign": line.get(..1), "{line}" }
                            }
                        }
                    } else {
                        CodeBlock { language: if is_json { "json" } else { "sh" }, text: input }
                    }
                    if !output.is_empty() {
                        Output { text: output }
                    }
                }
            }
        }
        ChatItem::ToolResult { .. } => rsx! {},
    };
    rsx! {
        if let Some(number) = spot {
            div { class: "spot-mark", "data-spot": number }
        }
        {body}
        for key in chips {
            TaskChip { key: "{key}", task: key }
        }
    }
}

/// A worker's report, unless the hub has refused it.
fn report_in(line: &ChatLine, result: Option<&ChatLine>) -> Option<Report> {
    let ChatItem::ToolCall { tool, input, .. } = &line.entry.item else { return None };
    let is_refused = result.is_some_and(|line| matches!(line.entry.item, ChatItem::ToolResult { failed: true, .. }));
    (words::tool(tool) == "Report" && !is_refused).then(|| serde_json::from_str(input).ok())?
}

#[component]
fn Reported(report: Report) -> Element {
    let tone = if report.status.is_finished() { Tone::Good } else { Tone::Bad };
    rsx! {
        div { class: "reported",
            div { class: "line-of", strong { "Report" } span { class: "badge", "data-tone": tone.id(), {words::capital(report.status.label())} } }
            Markdown { text: report.summary }
            for finding in report.findings {
                FindingCard { finding }
            }
        }
    }
}

/// With each path from the top of the worktree or the project.
fn without_folder(app: App, task: Option<&Task>, text: &str) -> String {
    let worktree = task.map(|task| Paths::from_env().workspace_dir(&app.here()).worktrees().join(task.key.lower()));
    let root = app.workspace.peek().as_ref().map(|workspace| workspace.path.clone());
    let folders = task.and_then(|task| task.worktree.clone()).or(worktree).into_iter().chain(root);
    folders.fold(text.into(), |text: String, folder| text.replace(&format!("{}/", folder.display()), ""))
}

#[component]
fn MessageView(message: Message, time: String) -> Element {
    rsx! {
        div { class: "message", title: time,
            "{message.text}"
            if !message.images.is_empty() {
                div { class: "line-of muted", Icon { glyph: Glyph::Image } {words::count(message.images.len(), "image")} }
            }
        }
    }
}

/// One line that opens to show more.
#[component]
fn Fold(
    glyph: Glyph,
    #[props(into)] name: String,
    #[props(into)] summary: String,
    state: Option<(Tone, &'static str)>,
    #[props(default)] is_open: bool,
    on_unfold: Callback,
    children: Element,
) -> Element {
    let mut open = use_signal(|| false);
    use_effect(use_reactive!(|is_open| {
        if is_open {
            open.set(true);
        }
    }));
    let toggle = move |_| {
        open.toggle();
        if open() {
            on_unfold(());
        }
    };
    rsx! {
        div { class: "fold",
            button { aria_expanded: "{open}", onclick: toggle,
                Icon { glyph }
                strong { "{name}" }
                span { class: "clip", "{summary}" }
                if let Some((tone, state)) = state {
                    span { "data-tone": tone.id(), "{state}" }
                }
                span { class: "chevron", Icon { glyph: Glyph::ChevronRight } }
            }
            if open() {
                div { class: "unfolded", {children} }
            }
        }
    }
}
