//! The fields for a pipeline's stages and slots.

use muster_protocol::Role;

use super::Form;
use super::stage_form::{PipelineForm, SlotForm, StageForm, new_stage};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub struct Editor {
    saved: Memo<PipelineForm>,
    /// The edited form and the one that it began from, as JSON. Empty while it is the saved one.
    draft: Signal<String>,
}

impl Editor {
    pub fn new(saved: Memo<PipelineForm>, draft: Signal<String>) -> Self {
        Self { saved, draft }
    }

    pub fn edited(self) -> Option<PipelineForm> {
        self.drafted().map(|(edited, _)| edited)
    }

    pub fn began_from(self) -> PipelineForm {
        self.drafted().map_or_else(|| self.saved.cloned(), |(_, first)| first)
    }

    /// The user has been told that the file has changed.
    pub fn begin_from(mut self, saved: PipelineForm) {
        self.draft.set(serde_json::json!([self.now(), saved]).to_string());
    }

    fn drafted(self) -> Option<(PipelineForm, PipelineForm)> {
        serde_json::from_str(&self.draft.read()).ok()
    }

    pub fn now(self) -> PipelineForm {
        self.edited().unwrap_or_else(|| self.saved.cloned())
    }

    fn change(mut self, change: impl FnOnce(&mut PipelineForm)) {
        let mut form = self.now();
        change(&mut form);
        let is_saved = form == *self.saved.peek();
        let draft = serde_json::json!([form, self.began_from()]);
        self.draft.set(if is_saved { String::new() } else { draft.to_string() });
    }

    fn change_stage(self, stage: usize, change: impl FnOnce(&mut StageForm)) {
        self.change(|form| _ = form.stages.get_mut(stage).map(change));
    }

    fn change_slot(self, stage: usize, slot: usize, change: impl FnOnce(&mut SlotForm)) {
        self.change_stage(stage, |stage| _ = stage.slots.get_mut(slot).map(change));
    }
}

#[component]
pub fn Stages(editor: Editor, harnesses: Vec<HarnessChoice>) -> Element {
    let PipelineForm { about, stages } = editor.now();
    let count = stages.len();
    let add =
        move |form: &mut PipelineForm| form.stages.push(StageForm::of(&new_stage(format!("Stage {}", count + 1))));
    rsx! {
        Bound { text: about, label: "What the pipeline is for", placeholder: "What it is for", on_input: move |about| editor.change(|form| form.about = about) }
        for (index, stage) in stages.into_iter().enumerate() {
            StageCard { editor, index, count, stage, harnesses: harnesses.clone() }
        }
        if count < Pipeline::MAX_STAGES {
            div { class: "buttons",
                button { class: "button", onclick: move |_| editor.change(add), Icon { glyph: Glyph::Plus } "Add a stage" }
            }
        }
    }
}

#[component]
fn StageCard(editor: Editor, index: usize, count: usize, stage: StageForm, harnesses: Vec<HarnessChoice>) -> Element {
    let title = format!("Stage {}", index + 1);
    let set = move |field: fn(&mut StageForm) -> &mut String| {
        move |text| editor.change_stage(index, |stage| *field(stage) = text)
    };
    let swap = move |other| move |()| editor.change(|form| form.stages.swap(index, other));
    let slots = stage.slots.iter().enumerate().map(|(number, slot)| (number.to_string(), slot.name()));
    let managers = [(String::new(), "None".into())].into_iter().chain(slots).collect();
    let manager = stage.slots.iter().position(|slot| slot.manages).map(|number| number.to_string()).unwrap_or_default();
    let choose_manager = move |chosen: String| {
        editor.change_stage(index, |stage| {
            for (number, slot) in stage.slots.iter_mut().enumerate() {
                slot.manages = chosen == number.to_string();
            }
        });
    };
    let add_slot = move |stage: &mut StageForm| {
        let mut names =
            std::iter::once(Role::CODER.into()).chain((2..).map(|number| format!("{}-{number}", Role::CODER)));
        let name = names.find(|name| stage.slots.iter().all(|slot| slot.name() != *name)).unwrap_or_default();
        stage.slots.push(SlotForm::of(&Slot { name, ..Slot::of(Role::coder()) }, false));
    };
    rsx! {
        section { class: "role stage-card", aria_label: "{title}",
            div { class: "line-of",
                span { class: "mark", "data-tone": "plain", "{index + 1}" }
                Bound { text: stage.name, label: "{title} name", placeholder: "Name", class: "inline stage-title", on_input: set(|stage| &mut stage.name) }
                if index > 0 {
                    IconButton { glyph: Glyph::ArrowUp, label: "Move up", onclick: swap(index - 1) }
                }
                if index + 1 < count {
                    IconButton { glyph: Glyph::ArrowDown, label: "Move down", onclick: swap(index + 1) }
                }
                if count > 1 {
                    IconButton { glyph: Glyph::Trash, label: "Remove the stage", onclick: move |()| editor.change(|form| _ = form.stages.remove(index)) }
                }
            }
            Cell { title: "Kickoff",
                Bound { text: stage.kickoff, label: "{title} kickoff", placeholder: "What every slot of the stage is asked to do", multiline: true, on_input: set(|stage| &mut stage.kickoff) }
            }
            div { class: "cells",
                Cell { title: "Manager", Select { label: "{title} manager", value: manager, options: managers, on_change: choose_manager } }
                Cell { title: "Sentinel line",
                    Bound { text: stage.sentinel, label: "{title} sentinel", placeholder: "None", on_input: set(|stage| &mut stage.sentinel) }
                }
                Cell { title: "Time cap (minutes)",
                    Bound { text: stage.cap_minutes, label: "{title} time cap", placeholder: "{Stage::default().cap_minutes}", on_input: set(|stage| &mut stage.cap_minutes) }
                }
                Cell { title: "Idle limit (minutes)",
                    Bound { text: stage.idle_minutes, label: "{title} idle limit", placeholder: "{Stage::default().idle_minutes}", on_input: set(|stage| &mut stage.idle_minutes) }
                }
            }
            for (number, slot) in stage.slots.iter().enumerate() {
                SlotCard { editor, stage: index, index: number, slot: slot.clone(), is_alone: stage.slots.len() == 1, harnesses: harnesses.clone() }
            }
            if stage.slots.len() < Stage::MAX_SLOTS {
                div { class: "buttons",
                    button { class: "button small quiet", onclick: move |_| editor.change_stage(index, add_slot), Icon { glyph: Glyph::Plus } "Add a slot" }
                }
            }
        }
    }
}

#[component]
fn SlotCard(
    editor: Editor,
    stage: usize,
    index: usize,
    slot: SlotForm,
    is_alone: bool,
    harnesses: Vec<HarnessChoice>,
) -> Element {
    let form = use_context::<Form>();
    let title = format!("Stage {} slot {}", stage + 1, index + 1);
    let set = move |field: fn(&mut SlotForm) -> &mut String| {
        move |text| editor.change_slot(stage, index, |slot| *field(slot) = text)
    };
    let roles = form.definitions().roles.into_iter().filter(|file| !file.role.is_coordinator());
    let roles = with_own(roles.map(|file| (file.role.to_string(), words::title(&file.role))).collect(), &slot.role);
    let known = harnesses.iter().map(|choice| {
        (
            choice.harness.to_string(),
            format!("{}{}", choice.name, if choice.installed { "" } else { " (not installed)" }),
        )
    });
    let harnesses = with_own([(String::new(), ROLES_OWN.into())].into_iter().chain(known).collect(), &slot.harness);
    rsx! {
        div { class: "slot-card", role: "group", aria_label: "{title}",
            div { class: "cells",
                Cell { title: "Role", Select { label: "{title} role", value: &slot.role, options: roles, on_change: set(|slot| &mut slot.role) } }
                Cell { title: "Harness", Select { label: "{title} harness", value: slot.harness, options: harnesses, on_change: set(|slot| &mut slot.harness) } }
                Cell { title: "Its paths",
                    Bound { text: slot.paths, label: "{title} paths", placeholder: "One a line", multiline: true, on_input: set(|slot| &mut slot.paths) }
                }
            }
            if !is_alone {
                IconButton { glyph: Glyph::Close, label: "Remove the slot", onclick: move |()| editor.change_stage(stage, |stage| _ = stage.slots.remove(index)) }
            }
            details {
                summary { class: "muted", "Name, model and own kickoff" }
                div { class: "definition",
                    div { class: "cells",
                        Cell { title: "Name", Bound { text: slot.name, label: "{title} name", placeholder: slot.role, on_input: set(|slot| &mut slot.name) } }
                        Cell { title: "Model", Bound { text: slot.model, label: "{title} model", placeholder: ROLES_OWN, on_input: set(|slot| &mut slot.model) } }
                        Cell { title: "Effort", Bound { text: slot.effort, label: "{title} effort", placeholder: ROLES_OWN, on_input: set(|slot| &mut slot.effort) } }
                    }
                    Bound { text: slot.kickoff, label: "{title} kickoff", placeholder: "Added to the stage's kickoff", multiline: true, on_input: set(|slot| &mut slot.kickoff) }
                }
            }
        }
    }
}

const ROLES_OWN: &str = "The role's own";

/// A select must show the value that would be saved, even one that is no longer a choice.
fn with_own(mut options: Vec<(String, String)>, value: &str) -> Vec<(String, String)> {
    if options.iter().all(|(id, _)| id != value) {
        options.push((value.into(), value.into()));
    }
    options
}

#[component]
fn Cell(title: &'static str, children: Element) -> Element {
    rsx! { div { class: "cell", span { class: "muted", "{title}" } div { {children} } } }
}

/// A field for one text of the form. It reports each key, and follows the form when stages move or are discarded.
#[component]
fn Bound(
    text: String,
    #[props(into)] label: String,
    #[props(into)] placeholder: String,
    #[props(into, default)] class: String,
    #[props(default)] multiline: bool,
    on_input: Callback<String>,
) -> Element {
    let mut value = use_signal(|| text.clone());
    use_effect(use_reactive!(|text| {
        if *value.peek() != text {
            value.set(text);
        }
    }));
    rsx! { Field { value, label, placeholder, class, multiline, on_input } }
}
