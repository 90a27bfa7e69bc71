//! What runners report: progress, spending, and how a launch ended.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Refusal, Who};

use crate::agents::End;
use crate::refusals::{conflict, forbidden};
use crate::state::{AgentRecord, Stop};
use crate::transaction::Transaction;
use crate::{Reply, attach, life, limits, mailbox, pipeline, placement, prompts, results, spending};

/// Crashes in a row after which an agent is not started again by itself.
const MAX_CRASHES: u32 = 3;
const GO_ON: &str = "You were cut off. Check what is already done, and go on from there.";

pub fn spawned(
    tx: &mut Transaction,
    RunnerSpawned { agent: id, launch, process }: RunnerSpawned,
) -> Result<Reply, Refusal> {
    let is_current = tx.find_agent(&id)?.launch == launch;
    match &mut tx.runtime_mut(&id).runner {
        Some(runner) if is_current && runner.process.is_none_or(|known| known == process) => {
            runner.process = Some(process);
            Ok(Reply::Nothing)
        }
        _ => Err(conflict(format!("{id} needs no such runner."), "")),
    }
}

pub fn take_status(tx: &mut Transaction, status: RunnerStatus) -> Result<Reply, Refusal> {
    let Who::Runner(id) = tx.who else { unreachable!("only runners are authorized") };
    let is_news = tx.runtime(id).runner.as_ref().is_some_and(|runner| status.revision >= runner.revision);
    // The end of a launch on another machine counts only once that machine has sent its work home.
    let is_early = status.ending.is_some() && tx.agent(id).machine.is_some();
    if is_news && !is_early && tx.agent(id).launch == status.launch {
        absorb(tx, id, status);
    }
    Ok(Reply::Orders(id.clone()))
}

pub fn gone(
    tx: &mut Transaction,
    RunnerGone { agent: id, mut status, missing_work, .. }: RunnerGone,
) -> Result<Reply, Refusal> {
    let Agent { machine, launch, .. } = tx.find_agent(&id)?.clone();
    if *tx.who != machine.clone().map_or(Who::Hub, Who::Machine) {
        return Err(forbidden(format!("{id} does not run on the machine of {}.", tx.who), ""));
    }
    take_late_report(tx, &id, &status);
    let is_current = launch == status.launch;
    let Some(revision) = tx.runtime(&id).runner.as_ref().map(|runner| runner.revision).filter(|_| is_current) else {
        return Ok(Reply::Nothing);
    };
    let mut ending = status.ending.clone().unwrap_or(Ending::Lost);
    if let (Some(machine), Ending::Unusable { why } | Ending::Failed { why }) = (machine, &mut ending) {
        *why = format!("On {machine}: {why}");
    }
    if let Some(why) = missing_work {
        drop_report(tx, &id);
        ending = Ending::Unusable { why };
    }
    status.ending = Some(ending.clone());
    let last_words = status.last_words.clone();
    let was_working = status.working || tx.agent(&id).state == AgentState::Working;
    if status.revision > revision {
        absorb(tx, &id, status);
    } else {
        end_launch(tx, &id, ending, &last_words, was_working);
    }
    Ok(Reply::Nothing)
}

/// A report says nothing about a tree that has not come home.
fn drop_report(tx: &mut Transaction, id: &AgentId) {
    if tx.runtime(id).verdict.is_none() {
        tx.agent_mut(id).report = None;
    }
}

/// Ends the work of an agent whose machine is gone. A fresh worker goes on from the last tree that came home.
pub fn give_up_if_lost(tx: &mut Transaction, id: &AgentId) {
    let record = tx.agent_record(id);
    let (Agent { machine, launch, task, .. }, runner) = (&record.agent, &record.runtime.runner);
    if let Some((runner, machine)) = runner.as_ref().zip(machine.as_ref())
        && placement::is_given_up(tx, machine)
    {
        let (given_up, task) = ((*launch, runner.booked), *task);
        let note =
            format!("{machine} no longer works for this project, so {id} has ended. What it had sent home is kept.");
        task.into_iter().for_each(|key| tx.log(key, &Who::Hub, ActivityKind::Unasked, &note));
        tx.runtime_mut(id).given_up = Some(given_up);
    } else if runner.is_some() || !record.has_waking_message() || !placement::has_lost_session(tx, record) {
        return;
    }
    drop_report(tx, id);
    end_launch(tx, id, Ending::SessionLost, "", false);
}

/// What a launch spent after it was given up is spent all the same.
fn take_late_report(tx: &mut Transaction, id: &AgentId, status: &RunnerStatus) {
    let Some((_, booked)) = tx.runtime(id).given_up.filter(|(launch, _)| *launch == status.launch) else { return };
    tx.runtime_mut(id).given_up = None;
    let more = status.usage.since(&booked);
    spending::book(tx, id, Usage { cost: more.cost.max(0.0), ..more });
    if let Some(key) = tx.agent(id).task {
        let note = format!(
            "{id} has reported late. Any further work of its own is kept as a checkpoint, and counts for nothing"
        );
        tx.log(key, &Who::Hub, ActivityKind::Worker, note);
    }
}

pub fn checkout_changed(
    tx: &mut Transaction,
    CheckoutChanged { agent: id, what }: CheckoutChanged,
) -> Result<Reply, Refusal> {
    let task = tx.find_agent(&id)?.task.filter(|key| tx.find_task(*key).is_ok());
    let title = format!("Your checkout changed while {id} ran without a sandbox");
    let text = format!("{title}: {what}. If that was not you, look at `git status` and `git reflog` there.");
    if let Some(key) = task {
        tx.notice(key, text.clone());
    }
    mailbox::note_for_coordinator(tx, task, text);
    tx.announcements.push(Fact::Alert { task, title, text: what });
    Ok(Reply::Nothing)
}

fn absorb(tx: &mut Transaction, id: &AgentId, status: RunnerStatus) {
    let AgentRecord { agent, runtime } = tx.edit_agent(id);
    let Some(runner) = &mut runtime.runner else { return };
    let has_new_messages = runtime.mailbox.iter().any(|queued| queued.message.id <= status.delivered);
    let was_working = agent.state == AgentState::Working || has_new_messages;
    runtime.mailbox.retain(|queued| queued.message.id > status.delivered);
    runtime.session = status.session.or(runtime.session.take());
    runtime.needs_board |= agent.role.is_coordinator() && status.compactions > runner.compactions;
    runner.answers.retain(|answered, _| status.prompts.iter().any(|prompt| prompt.id == *answered));
    (runner.revision, runner.compactions) = (status.revision, status.compactions);
    let signals: Vec<_> = status.signals.into_iter().filter(|(number, _)| *number > runner.signalled).collect();
    runner.signalled = signals.last().map_or(runner.signalled, |(number, _)| *number);
    let mut spent = status.usage.since(&runner.booked);
    if agent.machine.is_some() {
        // Another machine cannot take back what is booked, which would lift the caps of all.
        spent.cost = spent.cost.max(0.0);
    }
    runner.booked += spent;
    agent.silent = status.silent;
    agent.state = match (status.working, agent.state) {
        (true, _) => AgentState::Working,
        (false, AgentState::Starting) if !has_new_messages => AgentState::Starting,
        (false, _) => AgentState::Idle,
    };
    let harness = agent.harness.clone();
    if was_working && !status.working && matches!(status.ending, None | Some(Ending::Completed)) {
        runtime.crash_count = 0;
        if agent.role.is_coordinator() && runtime.mailbox.iter().all(|queued| queued.message.from != Who::User) {
            runtime.reply_to = None;
        }
        tx.shared.limit_strikes.remove(&harness);
    }
    spending::book(tx, id, spent);
    spending::renew_budget(tx, id);
    let is_new =
        |prompt: &Prompt| matches!(prompt.ask, Asked::Questions { .. }) && !tx.agent(id).prompts.contains(prompt);
    let asking_task = tx.agent(id).task.filter(|_| status.prompts.iter().any(is_new));
    prompts::take_prompts(tx, id, status.prompts);
    // What the user wrote before the question is no answer to it.
    if let Some(key) = asking_task.filter(|_| !tx.agent(id).prompts.is_empty()) {
        life::expire_citations(tx, key);
    }
    signals.into_iter().for_each(|(_, signal)| pipeline::signals::from_runner(tx, id, signal));
    if let Some(ending) = status.ending {
        end_launch(tx, id, ending, &status.last_words, was_working);
    }
}

fn end_launch(tx: &mut Transaction, id: &AgentId, ending: Ending, last_words: &str, was_working: bool) {
    let AgentRecord { agent, runtime } = tx.edit_agent(id);
    let (stop, terminal) = runtime.runner.take().map(|runner| (runner.stop, runner.terminal)).unwrap_or_default();
    (agent.state, agent.silent) = (runtime.verdict.unwrap_or(AgentState::Asleep), false);
    agent.prompts.clear();
    let (is_coordinator, is_reply) = (agent.role.is_coordinator(), runtime.verdict.is_some());
    if terminal.is_some() {
        // However it ended, the agent is not at fault: a worker goes on with its job, and the others wait for a message.
        attach::ended(tx, id, &ending, stop);
        let stop = stop.or(Some(Stop::ForNow));
        if is_coordinator {
            coordinator_ended(tx, id, Ending::Stopped, stop, false);
        } else if !is_reply && let Some(end) = worker_ended(tx, id, Ending::Stopped, stop, last_words) {
            results::conclude(tx, id, end);
        }
        return;
    }
    let ending = limits::take(tx, id, ending);
    if is_reply {
        let is_held = matches!(ending, Ending::UsageLimit { .. } | Ending::Outage { .. }) || is_suspended(tx, id, stop);
        match is_held && !matches!(ending, Ending::Completed | Ending::SessionLost) && stop != Some(Stop::ForGood) {
            true => ask_to_go_on(tx, id),
            false => results::conclude_reply(tx, id, &ending, last_words),
        }
    } else if is_coordinator {
        coordinator_ended(tx, id, ending, stop, was_working);
    } else if let Some(end) = worker_ended(tx, id, ending, stop, last_words) {
        results::conclude(tx, id, end);
    }
}

/// A runner stops at its own budget, often before the hub has ordered it to.
fn is_suspended(tx: &Transaction, id: &AgentId, stop: Option<Stop>) -> bool {
    stop == Some(Stop::ForNow) || spending::cap_reached(tx, tx.agent(id).task).is_some()
}

/// `None` if the same conversation goes on in another launch.
fn worker_ended(
    tx: &mut Transaction,
    id: &AgentId,
    ending: Ending,
    stop: Option<Stop>,
    last_words: &str,
) -> Option<End> {
    let record = tx.agent_record(id);
    let (AgentRecord { agent, runtime }, is_by_hand) = (record, record.kind().is_started_by_hand());
    let cut_off = || End::CutOff { last_words: last_words.to_owned() };
    let is_planned = is_suspended(tx, id, stop) || matches!(ending, Ending::Outage { .. });
    let has_second_engine = tx.settings.roles.get(&agent.role).is_some_and(|role| role.on_limit.is_some());
    match ending {
        _ if stop == Some(Stop::ForGood) => return Some(End::Stopped),
        _ if agent.report.is_some() => return Some(End::Reported),
        // A slot that was given more work just as it left.
        Ending::Completed if agent.seat.is_some() && runtime.session.is_some() => {}
        Ending::Unusable { why } => return Some(End::Unusable(why)),
        Ending::Failed { why } => return Some(End::Failed(why)),
        Ending::Completed | Ending::Unreported => {
            return Some(End::Failed(format!(
                "{id} ended without a report, even after a reminder. It said: {last_words}"
            )));
        }
        Ending::SessionLost if is_by_hand => {
            return Some(End::Failed("Its conversation is lost.".into()));
        }
        Ending::SessionLost => return Some(cut_off()),
        // After hours its context is no longer cached, so a fresh worker is the cheaper one.
        Ending::UsageLimit { .. } if !is_by_hand => return Some(cut_off()),
        Ending::Outage { .. } if !is_by_hand && has_second_engine => return Some(cut_off()),
        Ending::UsageLimit { .. } | Ending::ModelLimit { .. } | Ending::Overage { .. } | Ending::Outage { .. } => {}
        Ending::Stopped | Ending::OverBudget | Ending::Lost if is_planned => {}
        Ending::Stopped | Ending::OverBudget | Ending::Lost => {
            tx.runtime_mut(id).crash_count += 1;
            if tx.runtime(id).crash_count >= MAX_CRASHES {
                return Some(End::Failed(format!("The process of {id} was ended {MAX_CRASHES} times in a row.")));
            }
        }
    }
    let record = tx.agent_record(id);
    if record.runtime.session.is_none() && !record.has_waking_message() {
        return Some(if is_planned {
            cut_off()
        } else {
            End::Failed(format!("{id} was ended before it could start."))
        });
    }
    ask_to_go_on(tx, id);
    pipeline::slots::forget_wait(tx, id);
    None
}

fn coordinator_ended(tx: &mut Transaction, id: &AgentId, ending: Ending, stop: Option<Stop>, was_working: bool) {
    if tx.agent(id).archived {
        mailbox::hand_over_unread(tx, id);
        return results::conclude(tx, id, End::Stopped);
    }
    let is_planned = is_suspended(tx, id, stop);
    let runtime = tx.runtime_mut(id);
    let crash = match ending {
        _ if stop == Some(Stop::ForGood) => return,
        // It fell idle.
        Ending::Completed if runtime.session.is_some() => return,
        Ending::UsageLimit { .. } | Ending::Outage { .. } => None,
        Ending::Stopped | Ending::OverBudget if is_planned => None,
        Ending::Unusable { why } => {
            runtime.blocked_reason = Some(why);
            None
        }
        Ending::SessionLost => {
            (runtime.session, runtime.needs_board) = (None, true);
            Some("Its conversation could not be resumed.".to_owned())
        }
        Ending::Failed { why } => Some(why),
        _ => Some("Its process was ended.".to_owned()),
    };
    if let Some(cause) = crash.filter(|_| was_working || runtime.mailbox.iter().any(|queued| queued.wakes)) {
        runtime.crash_count += 1;
        runtime.blocked_reason =
            (runtime.crash_count >= MAX_CRASHES).then(|| format!("The Coordinator keeps failing. {cause}"));
    }
    if was_working {
        ask_to_go_on(tx, id);
    }
}

fn ask_to_go_on(tx: &mut Transaction, id: &AgentId) {
    if !tx.agent_record(id).has_waking_message() {
        mailbox::wake(tx, id, None, GO_ON.into()).is_personal = true;
    }
}
