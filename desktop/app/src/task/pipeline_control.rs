//! The user's commands to a whole run.

use crate::prelude::*;
use muster_views::standing::is_stopped;

#[derive(Clone, Copy, PartialEq)]
pub enum Control {
    Accept,
    Decline,
    Next,
    Resume,
    Pause,
    Stop,
}

impl Control {
    /// Those that would change something now, the likeliest first.
    pub fn offered(task: &Task) -> Vec<Self> {
        let Some(run) = task.pipeline.as_deref().filter(|run| run.is_open()) else { return Vec::new() };
        if run.state == PipelineState::Proposed {
            return vec![Self::Accept, Self::Decline];
        }
        let mut states = run.current().slots.iter().map(|slot| slot.state);
        let is_held = run.state == PipelineState::Paused || is_stopped(task);
        let is_over = states.clone().all(SlotState::is_over);
        let fell_short = states.any(SlotState::fell_short);
        let offers = [
            (Self::Resume, is_held || fell_short),
            (Self::Next, is_over && (is_held || task.waiting.is_some())),
            (Self::Pause, !is_held),
            (Self::Stop, !is_stopped(task)),
        ];
        offers.into_iter().filter_map(|(control, offered)| offered.then_some(control)).collect()
    }

    /// Whether it sets the run going, as opposed to holding it.
    pub fn answers_a_wait(self) -> bool {
        !matches!(self, Self::Pause | Self::Stop)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Accept => "Accept the pipeline",
            Self::Decline => "Decline",
            Self::Next => "Next",
            Self::Resume => "Resume",
            Self::Pause => "Pause",
            Self::Stop => "Stop",
        }
    }

    fn about(self) -> &'static str {
        match self {
            Self::Accept => "It runs once the task is queued",
            Self::Decline => "One coder works on the task instead",
            Self::Next => "Go on from this stage, however its slots ended",
            Self::Resume => "Run this stage's unfinished slots",
            Self::Pause => "Hold the agents. They go on in the same conversations",
            Self::Stop => "End the agents and keep their work",
        }
    }

    pub fn glyph(self) -> Glyph {
        match self {
            Self::Accept => Glyph::Check,
            Self::Decline => Glyph::Close,
            Self::Next => Glyph::ArrowRight,
            Self::Resume => Glyph::Play,
            Self::Pause => Glyph::Pause,
            Self::Stop => Glyph::Stop,
        }
    }

    pub fn send(self, app: App, key: TaskKey) {
        match self {
            Self::Accept => app.decide(key, NextStage { key }, format!("Accepted the pipeline of {key}."), || ()),
            Self::Next => app.decide(key, NextStage { key }, format!("{key} goes on."), || ()),
            Self::Decline => app.decide(key, StopPipeline { key }, format!("One coder will work on {key}."), || ()),
            Self::Resume => app.decide(key, ResumePipeline { key, from: None }, format!("Resumed {key}."), || ()),
            Self::Stop => app.send_about(key, StopPipeline { key }),
            Self::Pause => app.send_about(key, PausePipeline { key }),
        }
    }
}

#[component]
pub fn Controls(task: Rc<Task>) -> Element {
    let app = use_app();
    let key = task.key;
    let controls = Control::offered(&task);
    let primary = controls.first().copied().filter(|control| control.answers_a_wait());
    rsx! {
        for control in controls {
            button {
                key: "{control.label()}",
                class: if primary == Some(control) { "button primary" } else { "button" },
                aria_label: control.label(),
                title: control.about(),
                onclick: move |_| control.send(app, key),
                Icon { glyph: control.glyph() }
                span { class: if !control.answers_a_wait() { "when-wide" }, "{control.label()}" }
            }
        }
    }
}

pub fn confirm_rewind(app: App, key: TaskKey, index: usize, name: &str) {
    let from = name.to_owned();
    app.confirm(Confirmation {
        title: format!("Resume {key} from {name}?"),
        text: format!(
            "Agents at work are stopped, and the worktree goes back to how stage {} found it. That stage and all after \
             it run again. What the worktree holds now is saved as a checkpoint first.",
            index + 1
        ),
        lines: Vec::new(),
        button: "Go back and resume".into(),
        destructive: true,
        action: Rc::new(move || app.send_about(key, ResumePipeline { key, from: Some(from.clone()) })),
    });
}
