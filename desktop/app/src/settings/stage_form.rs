//! A pipeline as it stands in the stage editor: all text, so that it can be half written.

use muster_protocol::{Code, Role};
use serde::{Deserialize, Serialize};

use crate::prelude::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PipelineForm {
    pub about: String,
    pub stages: Vec<StageForm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageForm {
    pub name: String,
    pub kickoff: String,
    pub sentinel: String,
    pub cap_minutes: String,
    pub idle_minutes: String,
    pub slots: Vec<SlotForm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlotForm {
    /// Empty while it is the role's.
    pub name: String,
    pub role: String,
    pub harness: String,
    pub model: String,
    pub effort: String,
    /// One a line.
    pub paths: String,
    pub kickoff: String,
    /// Kept here, so that it lasts through a change of name.
    pub manages: bool,
}

impl PipelineForm {
    pub fn of(pipeline: &Pipeline) -> Self {
        Self { about: pipeline.about.clone(), stages: pipeline.stages.iter().map(StageForm::of).collect() }
    }

    /// Only reads the texts. The hub judges the pipeline.
    pub fn read(&self) -> Result<Pipeline, Refusal> {
        Ok(Pipeline {
            about: self.about.clone(),
            stages: self.stages.iter().map(StageForm::read).collect::<Result<_, _>>()?,
        })
    }
}

pub fn new_stage(name: String) -> Stage {
    Stage { name, slots: vec![Slot::of(Role::coder())], ..Stage::default() }
}

impl StageForm {
    pub fn of(stage: &Stage) -> Self {
        Self {
            name: stage.name.clone(),
            kickoff: stage.kickoff.clone(),
            sentinel: stage.sentinel.clone(),
            cap_minutes: stage.cap_minutes.to_string(),
            idle_minutes: stage.idle_minutes.to_string(),
            slots: stage.slots.iter().map(|slot| SlotForm::of(slot, slot.name == stage.manager)).collect(),
        }
    }

    fn read(&self) -> Result<Stage, Refusal> {
        let minutes = |typed: &str, default| match typed.trim() {
            "" => Ok(default),
            typed => {
                typed.replace(',', ".").parse().ok().filter(|minutes: &f64| minutes.is_finite()).ok_or_else(|| {
                    let message = format!("In {}, {typed:.40?} is not a number of minutes.", self.name);
                    Refusal::new(Code::Invalid, message, "Write it like 45 or 0.5.")
                })
            }
        };
        Ok(Stage {
            name: self.name.trim().into(),
            kickoff: self.kickoff.clone(),
            sentinel: self.sentinel.trim().into(),
            manager: self.slots.iter().find(|slot| slot.manages).map(SlotForm::name).unwrap_or_default(),
            cap_minutes: minutes(&self.cap_minutes, Stage::default().cap_minutes)?,
            idle_minutes: minutes(&self.idle_minutes, Stage::default().idle_minutes)?,
            slots: self.slots.iter().map(SlotForm::read).collect::<Result<_, _>>()?,
        })
    }
}

impl SlotForm {
    pub fn of(slot: &Slot, manages: bool) -> Self {
        Self {
            name: if slot.name == slot.role.as_str() { String::new() } else { slot.name.clone() },
            role: slot.role.to_string(),
            harness: slot.harness.as_ref().map(ToString::to_string).unwrap_or_default(),
            model: slot.model.clone().unwrap_or_default(),
            effort: slot.effort.clone().unwrap_or_default(),
            paths: slot.paths.join("\n"),
            kickoff: slot.kickoff.clone(),
            manages,
        }
    }

    pub fn name(&self) -> String {
        given(&self.name).unwrap_or_else(|| self.role.clone())
    }

    fn read(&self) -> Result<Slot, Refusal> {
        Ok(Slot {
            name: self.name(),
            role: self.role.parse()?,
            harness: given(&self.harness).map(|harness| harness.parse()).transpose()?,
            model: given(&self.model),
            effort: given(&self.effort),
            paths: self.paths.lines().filter_map(given).collect(),
            kickoff: self.kickoff.clone(),
        })
    }
}

fn given(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn managed() -> Pipeline {
        let lead = Slot {
            name: "lead".into(),
            model: Some("opus".into()),
            paths: vec!["a/**".into(), "b c".into()],
            ..Slot::of(Role::coder())
        };
        let slots = vec![lead, Slot::of(Role::reviewer())];
        let stage = Stage { manager: "lead".into(), cap_minutes: 0.5, slots, ..new_stage("Build".into()) };
        Pipeline { about: "Two at once".into(), stages: vec![stage] }
    }

    #[test]
    fn an_untouched_form_gives_its_pipeline_back() {
        assert_eq!(PipelineForm::of(&managed()).read(), Ok(managed()));
    }

    #[test]
    fn typed_text_is_tidied_and_a_renamed_manager_still_manages() {
        let mut form = PipelineForm::of(&managed());
        let stage = &mut form.stages[0];
        (stage.cap_minutes, stage.idle_minutes) = (" 1,5 ".into(), String::new());
        (stage.slots[0].name, stage.slots[0].paths) = (" ".into(), " src \r\n\r\ndocs".into());
        let stage = form.read().unwrap().stages.remove(0);
        assert_eq!((stage.cap_minutes, stage.idle_minutes, stage.manager.as_str()), (1.5, 10.0, "coder"));
        assert_eq!(stage.slots[0].paths, ["src", "docs"]);

        form.stages[0].cap_minutes = "NaN".into();
        assert_eq!(form.read().unwrap_err().message, "In Build, \"NaN\" is not a number of minutes.");
    }
}
