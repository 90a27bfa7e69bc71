//! What the hub writes to a pipeline's slots.

use muster_protocol::TaskKey;
use muster_protocol::messages::*;
use muster_protocol::secrets::scrub;

use super::{SlotRef, plan, run};
use crate::briefs::{sections, the_task};
use crate::state::TaskRecord;
use crate::text;
use crate::transaction::Transaction;

/// Of one slot's report.
const REPORT_CHARS: usize = 6000;
/// Of the accounts of all stages before the last one.
const EARLIER_CHARS: usize = 24_000;
const NAMED_FILES: usize = 40;

pub fn kickoff(tx: &Transaction, slot_ref: SlotRef) -> String {
    let TaskRecord { task, progress } = tx.task_record(slot_ref.key);
    let (run, stage) = (run(tx, slot_ref.key), plan(tx, slot_ref.key));
    let slot = &stage.slots[slot_ref.slot];
    let filled = |text: &str| text.replace("{key}", &task.key.lower());
    let paths = |slot: &Slot| filled(&slot.paths.join(", "));

    let names: Vec<_> = run.stages.iter().map(|stage| stage.name.as_str()).collect();
    let mut part = vec![
        format!("You are the slot `{}` of the stage {}, in the pipeline {}.", slot.name, stage.name, names.join(" → ")),
        filled(&stage.kickoff),
        filled(&slot.kickoff),
    ];
    if !slot.paths.is_empty() {
        part.push(format!("Yours to edit: {}. Leave other files alone.", paths(slot)));
    }
    part.retain(|paragraph| !paragraph.trim().is_empty());

    let beside = slot_ref.others(tx).into_iter().filter(|other| other.get(tx).state != SlotState::Removed);
    let beside = text::bullets(beside.map(|other| {
        let planned = &stage.slots[other.slot];
        let manages = if other.get(tx).manager { ", the manager" } else { "" };
        let owns = if planned.paths.is_empty() { String::new() } else { format!(", edits {}", paths(planned)) };
        format!("`{}` ({}){manages}{owns}", planned.name, planned.role)
    }));
    let branch = task.branch.as_deref().unwrap_or_default();
    let tests = task.test_command.as_ref().map(|command| format!(" After the last stage the hub runs `{command}`."));
    let worktree = format!("You are in the task's worktree, on {branch}.{}", tests.unwrap_or_default());
    let (last, earlier) =
        progress.pipeline.accounts.split_last().map_or(("", &[][..]), |(last, earlier)| (last, earlier));
    let share = EARLIER_CHARS / earlier.len().max(1);
    let earlier = earlier.iter().map(|account| text::shorten(account, share)).collect::<Vec<_>>().join("\n\n");
    let resuming = match slot_ref.get(tx) {
        SlotRun { agent: None, .. } | SlotRun { state: SlotState::Running, .. } => String::new(),
        SlotRun { summary, .. } => crate::briefs::cut_off(summary),
    };
    let parts = [
        ("Your part", &*part.join("\n\n")),
        ("Working beside you, in the same files", &beside),
        ("Your worktree", &worktree),
        ("Asking, and finishing", &protocol(tx, slot_ref)),
        ("From earlier stages", &earlier),
        ("From the last stage", last),
        ("What to put right", &progress.notes.feedback),
        ("Said to your slot so far, newest first", &slot_ref.progress(tx).notes),
        (
            "Your slot has already done and reported this, so do not repeat it",
            &text::quote(&slot_ref.progress(tx).earlier_report),
        ),
        ("Resuming", &resuming),
    ];
    sections(the_task("Do your part of", task), &parts)
}

/// Markers stand inside lines here, so that no echo of this text is taken for one.
fn protocol(tx: &Transaction, slot_ref: SlotRef) -> String {
    let is_manager = slot_ref.get(tx).manager;
    let has_manager = SlotRef::manager(tx, slot_ref.key).is_some();
    let whom = if has_manager && !is_manager { "the manager" } else { "the user, who may be asleep" };
    let mut rules = vec![format!(
        "If you cannot go on without an answer, call `ask`, which reaches {whom}, and end your turn. The answer comes as a \
         message. Without that tool, write the question between a line `---ASK-START---` and a line `---ASK-END---`."
    )];
    if is_manager {
        rules.push(
            "You manage this stage. Do your own part first, and `report` it. You are then woken for each question, and once \
             more when the others have finished. `dispatch` sends a slot an answer or an instruction, and `stage_done` ends \
             the stage, stopping any slot that is still at work. Without those tools, write a line `---DISPATCH-START---`, \
             a line `to: SLOT`, your text and a line `---DISPATCH-END---`; or a line `---STAGE-DONE---`."
                .into(),
        );
    }
    rules.push(format!("{} Its summary is what the next stage reads.", how_to_finish(tx, slot_ref)));
    rules.join("\n\n")
}

fn how_to_finish(tx: &Transaction, slot_ref: SlotRef) -> String {
    match plan(tx, slot_ref.key).sentinel.as_str() {
        "" => "Finish by calling `report`.".into(),
        sentinel => {
            format!("Finish by calling `report`, or without that tool by a summary and then a line `{sentinel}`.")
        }
    }
}

pub fn reminder(tx: &Transaction, slot_ref: SlotRef) -> String {
    let manager = if slot_ref.get(tx).manager { " As the manager you may call `stage_done` instead." } else { "" };
    format!(
        "Your turn ended without a report, so nobody knows how it went. Do what is left, or call `ask` if you need an \
         answer. {}{manager}",
        how_to_finish(tx, slot_ref)
    )
}

pub fn question_for_manager(slot: &str, question: &str) -> String {
    format!("The slot `{slot}` asks:\n{}\nAnswer it with `dispatch`, to `{slot}`.", text::quote(question))
}

pub fn wrap_up(tx: &Transaction, manager: SlotRef) -> String {
    let others: Vec<_> = manager.others(tx).into_iter().map(|other| of_slot(tx, other)).collect();
    format!(
        "The other slots are over.\n\n{}\n\nRead their work. `dispatch` whatever must be put right and end your turn, or \
         call `stage_done` with a summary of the whole stage.",
        others.join("\n\n")
    )
}

/// How the present stage went, for those that follow.
pub fn account(tx: &Transaction, key: TaskKey) -> String {
    let stage = run(tx, key).current();
    let mut parts = vec![format!("### {}", stage.name)];
    parts.extend(SlotRef::all(tx, key).into_iter().map(|slot_ref| of_slot(tx, slot_ref)));
    if !stage.overlaps.is_empty() {
        parts.push(format!("More than one slot edited these, so check them: {}.", stage.overlaps.join(", ")));
    }
    parts.join("\n\n")
}

fn of_slot(tx: &Transaction, slot_ref: SlotRef) -> String {
    let (slot, slot_progress) = (slot_ref.get(tx), slot_ref.progress(tx));
    let heading = match slot.state {
        SlotState::Done => format!("`{}` reported done:", slot.name),
        SlotState::LooksDone => format!("`{}` made no report. A local model took its last words for done:", slot.name),
        state => {
            format!("`{}` did NOT finish: it is {}. Do not assume that its part is there.", slot.name, state.label())
        }
    };
    let report = slot.agent.as_ref().and_then(|id| tx.agent(id).report.as_ref());
    let mut words = report.map_or(slot.summary.clone(), |report| {
        let tests = report.tests.as_ref().map(|tests| format!("\nTests: {tests}")).unwrap_or_default();
        format!("{}{tests}\n{}", report.summary, text::bullets(&report.findings))
    });
    if !slot_progress.earlier_report.is_empty() {
        words = format!("{}\nEarlier: {}", words.trim_end(), slot_progress.earlier_report);
    }
    let words = text::quote(&text::shorten(scrub(&words).trim_end(), REPORT_CHARS));
    let files = slot_progress
        .edited
        .iter()
        .take(NAMED_FILES)
        .map(|path| text::shorten(path, 200))
        .collect::<Vec<_>>()
        .join(", ");
    let files = if files.is_empty() { files } else { format!("It edited: {files}") };
    [heading, words, files].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn resent_role(tx: &Transaction, slot_ref: SlotRef) -> String {
    let role = &slot_ref.get(tx).role;
    let prompt = tx.settings.definitions.roles.iter().find(|file| file.role == *role).map(|file| file.prompt.as_str());
    let opening = "The user sends you your role and your brief again. Go on from where you are.".to_owned();
    sections(opening, &[("Your role", prompt.unwrap_or_default()), ("Your brief", &kickoff(tx, slot_ref))])
}
