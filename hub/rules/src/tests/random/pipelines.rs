//! The same random play, with the built-in pipeline on the tasks.

use super::*;

#[test]
fn no_sequence_of_commands_to_a_pipeline_passes_a_gate_or_strands_a_task() {
    let reached = play_seeds(50, Run::start_pipelines);
    assert!(reached.is_none_or(|columns| columns.contains(&Column::ToCommit)));
}

impl Run {
    pub(super) fn start_pipelines(&mut self) {
        self.bench.know_pipelines();
        for _ in 0..2 {
            let modes = self.any_modes();
            self.bench.user(RunPipeline { text: "A task".into(), modes, ..RunPipeline::default() });
        }
        self.has_pipelines = true;
    }

    fn any_modes(&mut self) -> Modes {
        Modes { continuous: self.rng.u8(..4) > 0, strict: self.rng.bool(), ..Modes::default() }
    }

    pub(super) fn any_pipeline_command(&mut self) -> Command {
        let (key, modes) = (self.any_key(), self.any_modes());
        let rng = &mut self.rng;
        match rng.u8(..12) {
            0 => RunPipeline { key: Some(key), text: "It is large.".into(), modes, ..RunPipeline::default() }.into(),
            1 => PausePipeline { key }.into(),
            2 => StopPipeline { key }.into(),
            3 => SetModes { key, modes }.into(),
            4 => AddSlot { key, stage: None, role: Role::coder(), harness: None, text: String::new() }.into(),
            5 => RemoveSlot { key, stage: None, slot: rng.choice(["pm", "architect", "frontend"]).unwrap().into() }
                .into(),
            6 => ResumePipeline { key, from: Some(rng.u8(1..4).to_string()) }.into(),
            7 | 8 => ResumePipeline { key, from: None }.into(),
            _ => NextStage { key }.into(),
        }
    }

    pub(super) fn a_slot_signals(&mut self, id: &AgentId) {
        let signal = match self.rng.u8(..5) {
            0 => SlotSignal::Ask { question: "Which one?".into() },
            1 => SlotSignal::Dispatch { to: String::new(), text: "That one.".into() },
            2 => SlotSignal::Quiet { last_words: "Well.".into() },
            _ => SlotSignal::StageDone { summary: "It holds.".into() },
        };
        let number = self.bench.agent(id).runtime.runner.as_ref().unwrap().signalled + 1;
        self.bench.status(id, |status| (status.working, status.signals) = (false, vec![(number, signal)]));
    }
}
