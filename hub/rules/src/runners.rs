//! What runners report: progress, spending, and how a launch ended.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, Who};

use crate::draft::{Draft, conflict};
use crate::results::End;
use crate::state::{AgentRecord, Stop};
use crate::{Reply, attach, messaging, pipeline, prompts, results, spending};

/// Crashes in a row after which an agent is not started again by itself.
const MAX_MISHAPS: u32 = 3;
pub const GO_ON: &str = "You were cut off. Check what is already done, and go on from there.";

pub fn spawned(
    draft: &mut Draft,
    RunnerSpawned { agent: id, launch, process }: RunnerSpawned,
) -> Result<Reply, Refusal> {
    let is_current = draft.find_agent(&id)?.launch == launch;
    match &mut draft.duty_mut(&id).runner {
        Some(runner) if is_current && runner.process.is_none_or(|known| known == process) => {
            runner.process = Some(process);
            Ok(Reply::Nothing)
        }
        _ => Err(conflict(format!("{id} needs no such runner."), "")),
    }
}

pub fn take_status(draft: &mut Draft, status: RunnerStatus) -> Result<Reply, Refusal> {
    let Who::Runner(id) = draft.who else { unreachable!("only runners are authorized") };
    let is_news = draft.duty(id).runner.as_ref().is_some_and(|runner| status.revision >= runner.revision);
    if is_news && draft.agent(id).launch == status.launch {
        absorb(draft, id, status);
    }
    Ok(Reply::Orders(id.clone()))
}

pub fn gone(draft: &mut Draft, RunnerGone { agent: id, mut status }: RunnerGone) -> Result<Reply, Refusal> {
    let is_current = draft.find_agent(&id)?.launch == status.launch;
    let Some(revision) = draft.duty(&id).runner.as_ref().map(|runner| runner.revision).filter(|_| is_current) else {
        return Ok(Reply::Nothing);
    };
    let ending = status.ending.take().unwrap_or(Ending::Lost);
    let last_words = status.last_words.clone();
    let was_working = status.working || draft.agent(&id).state == AgentState::Working;
    if status.revision > revision {
        absorb(draft, &id, status);
    }
    end_launch(draft, &id, ending, &last_words, was_working);
    Ok(Reply::Nothing)
}

pub fn checkout_changed(
    draft: &mut Draft,
    CheckoutChanged { agent: id, what }: CheckoutChanged,
) -> Result<Reply, Refusal> {
    let task = draft.find_agent(&id)?.task.filter(|key| draft.find_task(*key).is_ok());
    let title = format!("Your checkout changed while {id} ran without a sandbox");
    let text = format!("{title}: {what}. If that was not you, look at `git status` and `git reflog` there.");
    if let Some(key) = task {
        draft.notice(key, text.clone());
    }
    messaging::note_for_coordinator(draft, task, text);
    draft.announcements.push(Fact::Alert { task, title, text: what });
    Ok(Reply::Nothing)
}

fn absorb(draft: &mut Draft, id: &AgentId, status: RunnerStatus) {
    let AgentRecord { agent, duty } = draft.edit_agent(id);
    let Some(runner) = &mut duty.runner else { return };
    let has_new_letters = duty.mailbox.iter().any(|mail| mail.letter.id <= status.delivered);
    let was_working = agent.state == AgentState::Working || has_new_letters;
    duty.mailbox.retain(|mail| mail.letter.id > status.delivered);
    duty.session = status.session.or(duty.session.take());
    duty.needs_board |= agent.role.is_coordinator() && status.compactions > runner.compactions;
    runner.answers.retain(|answered, _| status.prompts.iter().any(|prompt| prompt.id == *answered));
    (runner.revision, runner.compactions) = (status.revision, status.compactions);
    let signals: Vec<_> = status.signals.into_iter().filter(|(number, _)| *number > runner.signalled).collect();
    runner.signalled = signals.last().map_or(runner.signalled, |(number, _)| *number);
    let spent = status.usage.since(&runner.booked);
    runner.booked += spent;
    agent.silent = status.silent;
    agent.state = match (status.working, agent.state) {
        (true, _) => AgentState::Working,
        (false, AgentState::Starting) if !has_new_letters => AgentState::Starting,
        (false, _) => AgentState::Idle,
    };
    let harness = agent.harness.clone();
    if was_working && !status.working && matches!(status.ending, None | Some(Ending::Completed)) {
        duty.mishaps = 0;
        if agent.role.is_coordinator() && duty.mailbox.iter().all(|mail| mail.letter.from != Who::User) {
            duty.reply_to = None;
        }
        draft.shared.limit_strikes.remove(&harness);
    }
    spending::book(draft, id, spent);
    prompts::take_prompts(draft, id, status.prompts);
    signals.into_iter().for_each(|(_, signal)| pipeline::signals::from_runner(draft, id, signal));
    if let Some(ending) = status.ending {
        end_launch(draft, id, ending, &status.last_words, was_working);
    }
}

fn end_launch(draft: &mut Draft, id: &AgentId, ending: Ending, last_words: &str, was_working: bool) {
    let AgentRecord { agent, duty } = draft.edit_agent(id);
    let (stop, terminal) = duty.runner.take().map(|runner| (runner.stop, runner.terminal)).unwrap_or_default();
    (agent.state, agent.silent) = (duty.verdict.unwrap_or(AgentState::Asleep), false);
    agent.prompts.clear();
    let (harness, is_coordinator, is_reply) =
        (agent.harness.clone(), agent.role.is_coordinator(), duty.verdict.is_some());
    if terminal.is_some() {
        // However it ended, the agent is not at fault: a worker goes on with its job, and the others wait for a letter.
        attach::ended(draft, id, &ending, stop);
        let stop = stop.or(Some(Stop::ForNow));
        if is_coordinator {
            coordinator_ended(draft, id, Ending::Stopped, stop, false);
        } else if !is_reply && let Some(end) = worker_ended(draft, id, Ending::Stopped, stop, last_words) {
            results::conclude(draft, id, end);
        }
        return;
    }
    match &ending {
        Ending::UsageLimit { resets_at } => spending::hit_limit(draft, &harness, *resets_at),
        Ending::Outage { why } => spending::hit_outage(draft, &harness, why),
        _ => {}
    }
    if is_reply {
        let is_held =
            matches!(ending, Ending::UsageLimit { .. } | Ending::Outage { .. }) || is_suspended(draft, id, stop);
        match is_held && ending != Ending::Completed && stop != Some(Stop::ForGood) {
            true => ask_to_go_on(draft, id),
            false => results::conclude_reply(draft, id, &ending, last_words),
        }
    } else if is_coordinator {
        coordinator_ended(draft, id, ending, stop, was_working);
    } else if let Some(end) = worker_ended(draft, id, ending, stop, last_words) {
        results::conclude(draft, id, end);
    }
}

/// A runner stops at its own budget, often before the hub has ordered it to.
fn is_suspended(draft: &Draft, id: &AgentId, stop: Option<Stop>) -> bool {
    stop == Some(Stop::ForNow) || spending::cap_reached(draft, draft.agent(id).task).is_some()
}

/// `None` if the same conversation goes on in another launch.
fn worker_ended(draft: &mut Draft, id: &AgentId, ending: Ending, stop: Option<Stop>, last_words: &str) -> Option<End> {
    let AgentRecord { agent, duty } = draft.agent_record(id);
    let cut_off = || End::CutOff { last_words: last_words.to_owned() };
    let is_planned = is_suspended(draft, id, stop) || matches!(ending, Ending::Outage { .. });
    let has_second_engine = draft.settings.roles.get(&agent.role).is_some_and(|role| role.on_limit.is_some());
    match ending {
        _ if stop == Some(Stop::ForGood) => return Some(End::Dismissed),
        _ if agent.report.is_some() => return Some(End::Reported),
        // A slot that was given more work just as it left.
        Ending::Completed if agent.seat.is_some() && duty.session.is_some() => {}
        Ending::Unusable { why } => return Some(End::Unusable(why)),
        Ending::Failed { why } => return Some(End::Failed(why)),
        Ending::Completed | Ending::Unreported => {
            return Some(End::Failed(format!(
                "{id} ended without a report, even after a reminder. It said: {last_words}"
            )));
        }
        Ending::SessionLost if duty.started_by.is_some() => {
            return Some(End::Failed("Its conversation is lost.".into()));
        }
        Ending::SessionLost => return Some(cut_off()),
        // After hours its context is no longer cached, so a fresh worker is the cheaper one.
        Ending::UsageLimit { .. } if duty.started_by.is_none() => return Some(cut_off()),
        Ending::Outage { .. } if duty.started_by.is_none() && has_second_engine => return Some(cut_off()),
        Ending::UsageLimit { .. } | Ending::Outage { .. } => {}
        Ending::Stopped | Ending::OverBudget | Ending::Lost if is_planned => {}
        Ending::Stopped | Ending::OverBudget | Ending::Lost => {
            draft.duty_mut(id).mishaps += 1;
            if draft.duty(id).mishaps >= MAX_MISHAPS {
                return Some(End::Failed(format!("The process of {id} was ended {MAX_MISHAPS} times in a row.")));
            }
        }
    }
    let record = draft.agent_record(id);
    if record.duty.session.is_none() && !record.has_waking_mail() {
        return Some(if is_planned {
            cut_off()
        } else {
            End::Failed(format!("{id} was ended before it could start."))
        });
    }
    ask_to_go_on(draft, id);
    pipeline::slots::forget_wait(draft, id);
    None
}

fn coordinator_ended(draft: &mut Draft, id: &AgentId, ending: Ending, stop: Option<Stop>, was_working: bool) {
    if draft.agent(id).archived {
        return results::conclude(draft, id, End::Dismissed);
    }
    let is_planned = is_suspended(draft, id, stop);
    let duty = draft.duty_mut(id);
    let mishap = match ending {
        _ if stop == Some(Stop::ForGood) => return,
        // It fell idle.
        Ending::Completed if duty.session.is_some() => return,
        Ending::UsageLimit { .. } | Ending::Outage { .. } => None,
        Ending::Stopped | Ending::OverBudget if is_planned => None,
        Ending::Unusable { why } => {
            duty.trouble = Some(why);
            None
        }
        Ending::SessionLost => {
            (duty.session, duty.needs_board) = (None, true);
            Some("Its conversation could not be resumed.".to_owned())
        }
        Ending::Failed { why } => Some(why),
        _ => Some("Its process was ended.".to_owned()),
    };
    if let Some(cause) = mishap.filter(|_| was_working || duty.mailbox.iter().any(|mail| mail.wakes)) {
        duty.mishaps += 1;
        duty.trouble = (duty.mishaps >= MAX_MISHAPS).then(|| format!("The Coordinator keeps failing. {cause}"));
    }
    if was_working {
        ask_to_go_on(draft, id);
    }
}

fn ask_to_go_on(draft: &mut Draft, id: &AgentId) {
    if !draft.agent_record(id).has_waking_mail() {
        messaging::wake(draft, id, None, GO_ON.into());
    }
}
