//! A task's pipeline: its stages, the agents of one of them side by side, and what they spent and did.

mod add;
mod modes;
mod pane;
mod start;
mod strip;
mod summary;
mod timeline;
mod tokens;

pub use add::AddAgentDialog;
pub use start::RunDialog;

use crate::prelude::*;
use crate::state::use_task;
use crate::task::{Action, ActionButton, TaskRefusal};
use crate::task::{Control, Controls, confirm_rewind};

/// What fills the view below the strip.
#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Stage(usize),
    Summary,
}

impl Shown {
    /// Where the run is now.
    fn present(run: &PipelineRun) -> Self {
        if run.is_open() { Self::Stage(run.stage) } else { Self::Summary }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Timeline,
    Tokens,
}

#[component]
pub fn PipelineView(task: TaskKey) -> Element {
    let app = use_app();
    let key = task;
    let task = use_task(key);
    // The view moves along with the run, except while the user has picked a stage where the run is not.
    let mut picked = use_signal(|| None::<Shown>);
    let present = task.as_ref().and_then(|task| task.pipeline.as_deref()).map(Shown::present);
    use_effect(use_reactive!(|present| {
        if present.is_some() && picked() == present {
            picked.set(None);
        }
    }));
    // Nor does it leave a stage while the user is writing to one of its agents.
    let mut typed_in = use_signal(|| None::<Shown>);
    let mut side_open = use_signal(|| true);
    let toggle_side = use_callback(move |()| side_open.toggle());
    use_commands(move || {
        let mut commands = app.task(key).map(|task| commands(app, &task)).unwrap_or_default();
        commands.push(Command::new(Glyph::Clock, "Toggle the timeline and tokens", "", move || toggle_side(())));
        commands
    });
    let Some(task) = task else {
        return rsx! { crate::task::Gone { task: key } };
    };
    let Some(run) = task.pipeline.as_deref() else {
        return rsx! {
            Empty { glyph: Glyph::Stages, title: "{key} has no pipeline", text: "One coder works on it, unless you run one.",
                ActionButton { task: task.clone(), action: Action::RunPipeline }
            }
        };
    };
    let exists = |shown: &Shown| match *shown {
        Shown::Stage(index) => index < run.stages.len(),
        Shown::Summary => !run.is_open(),
    };
    let shown = picked().or(typed_in()).filter(exists).unwrap_or(Shown::present(run));
    let (tone, state) = standing::of_run(&task, run);
    rsx! {
        Header { title: "Pipeline",
            TaskLink { task: key }
            span { class: "muted clip", title: "The pipeline {run.name}", "{task.title}" }
            span { class: "spacer" }
            span { class: "line-of muted run-state", span { class: "dot", "data-tone": tone.id() } span { class: "when-wide", "{state}" } }
            Controls { task: task.clone() }
            IconButton { glyph: Glyph::Clock, label: "Timeline and tokens", pressed: side_open(), onclick: toggle_side }
        }
        div { class: "split pipeline",
            div {
                class: "run",
                oninput: move |_| if typed_in().is_none() { typed_in.set(Some(shown)) },
                onfocusout: move |_| {
                    if let Some(stage) = typed_in.take().filter(|stage| Some(*stage) != present) {
                        picked.set(Some(stage));
                    }
                },
                onkeydown: move |event| if event.key() == Key::Enter && !event.modifiers().shift() { typed_in.set(None) },
                strip::Strip { task: task.clone(), shown, on_pick: move |choice| { picked.set(Some(choice)); typed_in.set(None); } }
                Notes { task: task.clone(), shown }
                match shown {
                    Shown::Stage(index) => rsx! { StageSheet { task: task.clone(), index } },
                    Shown::Summary => rsx! { summary::Summary { task: task.clone() } },
                }
            }
            if side_open() {
                SidePanel { task: key }
            }
        }
    }
}

fn commands(app: App, task: &Task) -> Vec<Command> {
    let key = task.key;
    let Some(run) = task.pipeline.as_deref() else { return Vec::new() };
    let control = |control: Control| {
        Command::new(control.glyph(), format!("Pipeline: {}", control.label()), "", move || control.send(app, key))
    };
    let mut commands: Vec<_> = Control::offered(task).into_iter().map(control).collect();
    if run.is_open() {
        let stage = run.stage;
        commands.push(Command::new(Glyph::Plus, "Pipeline: Add agent…", "", move || add::open(app, key, stage)));
    }
    for (index, stage) in run.stages.iter().enumerate().filter(|&(index, _)| standing::can_rewind(task, index)) {
        let name = stage.name.clone();
        let rewind = move || confirm_rewind(app, key, index, &name);
        commands.push(Command::new(Glyph::Refresh, format!("Pipeline: Resume from {}…", stage.name), "", rewind));
    }
    commands
}

/// What holds the run up, unless a pane on screen says so already.
#[component]
fn Notes(task: Rc<Task>, shown: Shown) -> Element {
    let app = use_app();
    let Some(run) = task.pipeline.as_deref() else { return rsx! {} };
    let is_in_a_pane = |waiting: &Waiting| {
        let mut agents = run.at_work.iter().filter_map(|id| app.agent(id));
        shown == Shown::present(run)
            && waiting.on != WaitingOn::Paused
            && agents.any(|agent| agent.waiting.as_ref() == Some(waiting))
    };
    let waiting = task.waiting.as_ref().filter(|waiting| run.is_open() && !is_in_a_pane(waiting));
    let text = match (run.state, waiting) {
        // The Coordinator's reason is among them.
        (PipelineState::Proposed, _) if !task.notices.is_empty() => Some(task.notices.join("\n")),
        (_, waiting) => waiting.map(|waiting| waiting.cause.to_string()),
    };
    let tone = if waiting.is_some_and(|waiting| waiting.on == WaitingOn::User) { Tone::Caution } else { Tone::Plain };
    // The header has these two.
    let remedy = waiting.and_then(|waiting| waiting.remedy).filter(|it| !matches!(it, Remedy::Next | Remedy::Retry));
    rsx! {
        div { class: "run-notes",
            if *app.panel.read() != Some(task.key) {
                TaskRefusal { task: task.key }
            }
            if let Some(text) = text {
                Note { tone, text,
                    if let Some(remedy) = remedy {
                        ActionButton { task: task.clone(), action: Action::Remedy(remedy), class: "small" }
                    }
                }
            }
        }
    }
}

#[component]
fn StageSheet(task: Rc<Task>, index: usize) -> Element {
    let app = use_app();
    let key = task.key;
    let Some((run, stage)) = task.pipeline.as_deref().and_then(|run| Some((run, run.stages.get(index)?))) else {
        return rsx! {};
    };
    let is_open = run.is_open() && index >= run.stage;
    let name = stage.name.clone();
    rsx! {
        div { class: "stage-bar",
            if run.is_open() {
                modes::RunModes { task: key, modes: run.modes }
            }
            div { class: "buttons",
                if standing::can_rewind(&task, index) {
                    button { class: "button small quiet", onclick: move |_| confirm_rewind(app, key, index, &name),
                        Icon { glyph: Glyph::Refresh }
                        "Resume from this stage…"
                    }
                }
                if is_open {
                    button { class: "button small", onclick: move |_| add::open(app, key, index),
                        Icon { glyph: Glyph::Plus }
                        "Add agent…"
                    }
                }
            }
        }
        if !stage.overlaps.is_empty() {
            div { class: "run-notes", summary::Overlaps { files: stage.overlaps.clone() } }
        }
        div { class: "panes", role: "tabpanel", aria_label: "{stage.name}",
            for slot in &stage.slots {
                pane::Pane { key: "{index} {slot.name} {slot.agent:?}", task: key, stage: index, slot: slot.clone(), is_open }
            }
        }
    }
}

#[component]
fn SidePanel(task: TaskKey) -> Element {
    let mut side = use_signal(|| Side::Timeline);
    rsx! {
        aside { class: "run-side", aria_label: "Timeline and tokens",
            div { class: "tabs", role: "tablist",
                for (label, choice) in [("Timeline", Side::Timeline), ("Tokens", Side::Tokens)] {
                    Tab { label, selected: side() == choice, onclick: move |()| side.set(choice) }
                }
            }
            match side() {
                Side::Timeline => rsx! { timeline::Timeline { task } },
                Side::Tokens => rsx! { tokens::Tokens { task } },
            }
        }
    }
}
