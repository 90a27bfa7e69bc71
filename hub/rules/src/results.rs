//! A worker's report, and what the end of its work means for its task and for the Coordinator.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, Role, TaskKey, Who};

use crate::agents::End;
use crate::refusals::{conflict, invalid};
use crate::state::{AgentKind, AgentRecord, Claim, TaskRecord};
use crate::transaction::Transaction;
use crate::{Reply, auto_fix, briefs, evidence, life, mailbox, pipeline, runs, setup, side_workers, text};

const MAX_REPORT_BYTES: usize = 60_000;
const RESULTS_ON_TASK: usize = 6;
const MAX_ASSUMPTIONS: usize = 20;
const MAX_ASSUMPTION_CHARS: usize = 500;
const DIGEST_LINES: usize = 10;
/// A blocked worker often names the command that the user must run.
const MAX_BLOCKED_CHARS: usize = 4_000;

/// The report is only kept here. It counts once the worker's processes are gone, and can write no more.
pub fn take_report(tx: &mut Transaction, mut report: Report) -> Result<Reply, Refusal> {
    let Who::Agent(id) = tx.who else { unreachable!("only workers are authorized") };
    let AgentRecord { agent, runtime } = tx.agent_record(id);
    // A slot's report can cross an instruction, and then its next one holds. So does one that the user asks for.
    let may_replace = agent.seat.is_some() || agent.attachment == Attachment::Attached;
    if runtime.verdict.is_some() || runtime.runner.is_none() || (agent.report.is_some() && !may_replace) {
        return Err(conflict("Your work is over, and no report is due.", "End your turn."));
    }
    if report.summary.trim().is_empty() {
        return Err(invalid("The summary is empty.", "Say what you did or found."));
    }
    if rmp_serde::to_vec(&report).is_ok_and(|bytes| bytes.len() > MAX_REPORT_BYTES) {
        let message = format!("The report is over {} KB.", MAX_REPORT_BYTES / 1000);
        return Err(Refusal::new(Code::TooLarge, message, "Keep what matters most, and report again."));
    }
    report.findings.sort_by_key(|finding| finding.severity);
    tx.agent_mut(id).report = Some(report);
    pipeline::slots::forget_wait(tx, id);
    Ok(Reply::Nothing)
}

pub fn conclude(tx: &mut Transaction, id: &AgentId, end: End) {
    let now = tx.now;
    let AgentRecord { agent, runtime } = tx.edit_agent(id);
    agent.state = match (&end, &agent.report) {
        (End::Reported, Some(report)) if report.status == ReportStatus::Failed => AgentState::Failed,
        (End::Reported, _) => AgentState::Finished,
        (End::Failed(why) | End::Unusable(why), _) => {
            agent.failure = Some(why.clone());
            AgentState::Failed
        }
        (End::CutOff { .. } | End::Stopped, _) => AgentState::Stopped,
    };
    (agent.ended_at, runtime.verdict) = (Some(now), Some(agent.state));
    // A message that came too late for a finished worker is answered in a reply. Its brief is not.
    let can_reply = matches!(end, End::Reported) && runtime.session.is_some();
    runtime.mailbox.retain(|queued| can_reply && queued.message.from != Who::Hub);
    let (agent, kind) = (agent.clone(), tx.agent_record(id).kind());
    match (kind, agent.task) {
        (AgentKind::Coordinator, _) => return,
        (AgentKind::Scout, _) => return setup::scout_ended(tx, &agent, &end),
        (AgentKind::Slot(key), _) => {
            keep_result(tx, key, &agent);
            return pipeline::slots::ended(tx, key, &agent, &end);
        }
        (AgentKind::Flow(key), _) => {
            record_on_task(tx, key, &agent, &end);
            follow(tx, key, &agent, &end);
            keep_pull_request_texts(tx, key);
        }
        (_, Some(key)) => {
            record_on_task(tx, key, &agent, &end);
            if !matches!(end, End::Stopped) || tx.progress(key).worktree_name.is_some() {
                side_workers::ended(tx, key, &agent, kind);
            }
        }
        (_, None) => {}
    }
    if let Some(digest) = digest(tx, &agent, &end) {
        let is_left_to_user = |findings: &[Finding]| {
            !findings.is_empty() && !agent.task.is_some_and(|key| auto_fix::will_take(tx, key, findings))
        };
        let needs_judgement = !kind.is_started_by_hand()
            && agent
                .report
                .as_ref()
                .is_some_and(|it| it.status == ReportStatus::Blocked || is_left_to_user(&it.findings));
        if needs_judgement {
            mailbox::wake_coordinator(tx, agent.task, digest);
            mailbox::let_last_note_expire(tx);
        } else if kind == AgentKind::StartedByCoordinator {
            mailbox::wake_coordinator(tx, agent.task, digest);
        } else {
            mailbox::note_for_coordinator(tx, agent.task, digest);
        }
    }
}

/// After a refused commit message only that is written anew. The other texts may be the user's own.
fn keep_pull_request_texts(tx: &mut Transaction, key: TaskKey) {
    let TaskRecord { task, progress } = tx.edit_task(key);
    if let Some(texts) = &mut task.texts
        && let Some(refused) = progress.notes.refused_texts.take()
    {
        (texts.pr_title, texts.pr_body) = (refused.pr_title, refused.pr_body);
    }
}

fn keep_result(tx: &mut Transaction, key: TaskKey, agent: &Agent) {
    let at = tx.now;
    let assumed = agent.report.iter().filter(|_| tx.runtime(&agent.id).edits).flat_map(|report| &report.assumptions);
    for assumption in assumed.map(|it| text::shorten(it.trim(), MAX_ASSUMPTION_CHARS)).collect::<Vec<_>>() {
        let kept = &mut tx.task_mut(key).assumptions;
        if !assumption.is_empty() && !kept.contains(&assumption) && kept.len() < MAX_ASSUMPTIONS {
            kept.push(assumption);
        }
    }
    let results = &mut tx.task_mut(key).results;
    results.extend(agent.report.clone().map(|report| WorkerResult {
        agent: agent.id.clone(),
        role: agent.role.clone(),
        at,
        report,
    }));
    results.drain(..results.len().saturating_sub(RESULTS_ON_TASK));
}

fn record_on_task(tx: &mut Transaction, key: TaskKey, agent: &Agent, end: &End) {
    let id = &agent.id;
    let TaskRecord { task, progress } = tx.edit_task(key);
    task.worker = None;
    progress.inspect = Some(format!("after {id}"));
    let (who, kind, line) = match (end, &agent.report) {
        (End::Reported, Some(report)) => {
            keep_result(tx, key, agent);
            let kind = if agent.role == Role::reviewer() { ActivityKind::Review } else { ActivityKind::Worker };
            let findings = report.findings.iter().map(|finding| format!("\n- {finding}")).collect::<String>();
            (Who::Agent(id.clone()), kind, format!("Reported {}: {}{findings}", report.status, report.summary))
        }
        (End::Failed(why) | End::Unusable(why), _) => (Who::Hub, ActivityKind::Worker, format!("{id} failed. {why}")),
        (End::CutOff { .. }, _) => {
            (Who::Hub, ActivityKind::Worker, format!("{id} was cut off; a fresh worker will go on"))
        }
        _ => (Who::Hub, ActivityKind::Worker, format!("{id} was stopped; its work is kept")),
    };
    tx.log(key, &who, kind, line);
}

/// What the end of one of the flow's own workers leads to.
fn follow(tx: &mut Transaction, key: TaskKey, agent: &Agent, end: &End) {
    let column = tx.task(key).column;

    let failure = match (end, &agent.report) {
        (End::Stopped, _) => return,
        (End::CutOff { last_words }, _) => {
            tx.progress_mut(key).notes.resume_brief = briefs::cut_off(last_words);
            return;
        }
        (End::Reported, Some(report)) if report.status.is_finished() => {
            return succeed(tx, key, agent, report);
        }
        (End::Reported, report) => report.as_ref().map(|report| report.summary.as_str()).unwrap_or_default(),
        (End::Failed(why) | End::Unusable(why), _) => why,
    };
    let is_blocked = agent.report.as_ref().is_some_and(|report| report.status == ReportStatus::Blocked);
    if column.git_step().is_some() {
        // If the git-coder fails, the title serves as the commit message.
        let task = tx.task_mut(key);
        task.texts = task.texts.take().or(Some(briefs::plain_texts(task)));
        tx.notice(key, "The git-coder wrote no texts, so the task's title stands in for them.".into());
    } else if is_blocked {
        let summary = text::whole_lines(failure, MAX_BLOCKED_CHARS);
        if column == Column::Working {
            let feedback = &mut tx.progress_mut(key).notes.feedback;
            *feedback = format!(
                "An earlier coder was blocked, and the user has since asked to go on:\n{}\n\n{feedback}",
                text::quote(&summary)
            );
        }
        life::hold(tx, key, Wait::Blocked { agent: agent.id.clone(), summary });
    } else if matches!(end, End::Unusable(_)) {
        life::hold_as_failed(tx, key, failure.into());
    } else if column == Column::Review {
        evidence::set_back(tx, key, &format!("No reviewer got through the change: {}", text::shorten(failure, 1000)));
    } else {
        evidence::fail_attempt(tx, key, failure, "");
    }
}

fn succeed(tx: &mut Transaction, key: TaskKey, agent: &Agent, report: &Report) {
    let (now, last_message, given_tree) = (tx.now, tx.shared.last_message, tx.runtime(&agent.id).tree.clone());
    let TaskRecord { task, progress } = tx.edit_task(key);
    let tree = given_tree.filter(|tree| task.change.as_ref().is_some_and(|change| change.tree == *tree));
    match (task.column, tree) {
        (Column::Working, _) => progress.claim = Some(Claim::of(report)),
        (Column::Review, Some(tree)) => {
            let (summary, findings) = (report.summary.clone(), report.findings.clone());
            task.review =
                Some(Review { tree, by: agent.id.clone(), at: now, summary, findings, machine: agent.machine.clone() });
            progress.citable_after = last_message;
        }
        // The user may have written their own meanwhile.
        (_, Some(_)) if task.texts.is_none() => {
            let plain = briefs::plain_texts(task);
            let or =
                |written: &Option<String>, plain| written.clone().filter(|it| !it.trim().is_empty()).unwrap_or(plain);
            task.texts = Some(GitTexts {
                commit_message: or(&report.commit_message, plain.commit_message),
                pr_title: text::title(&or(&report.pr_title, String::new())).unwrap_or(plain.pr_title),
                pr_body: task.closing_its_issue(&or(&report.pr_body, plain.pr_body)),
            });
        }
        _ => {}
    }
}

fn digest(tx: &Transaction, agent: &Agent, end: &End) -> Option<String> {
    let (verdict, words) = match (end, &agent.report) {
        (End::Reported, Some(report)) => {
            let findings = report.findings.iter().map(|finding| finding.to_string().replace('\n', " "));
            let count =
                if report.findings.is_empty() { String::new() } else { format!(" with {} finding(s)", findings.len()) };
            (format!("reported {}{count}", report.status), format!("{}\n{}", text::bullets(findings), report.summary))
        }
        (End::Failed(why) | End::Unusable(why), _) => ("failed".to_owned(), why.clone()),
        _ => return None,
    };
    let on_task = agent.task.map(|key| format!(" on {key}")).unwrap_or_default();
    let whole = runs::result_file(&tx.context.store, agent);
    let words = match agent.report.as_ref().is_some_and(|report| report.status == ReportStatus::Blocked) {
        true => text::quote(&text::whole_lines(words.trim(), MAX_BLOCKED_CHARS)),
        false => excerpt(&words),
    };
    Some(format!("{}{on_task} {verdict}:\n{words}\nWhole result: {}", agent.id, whole.display()))
}

/// Leaves a line each for the heading and the path.
fn excerpt(words: &str) -> String {
    let lines = words.lines().filter(|line| !line.trim().is_empty()).take(DIGEST_LINES - 2);
    text::quote(&lines.map(|line| text::shorten(line, 400)).collect::<Vec<_>>().join("\n"))
}

/// A finished worker was resumed to answer a message.
pub fn conclude_reply(tx: &mut Transaction, id: &AgentId, ending: &Ending, last_words: &str) {
    let task = tx.agent(id).task;
    let runtime = tx.runtime_mut(id);
    let summary = match ending {
        Ending::Completed => format!("{id} answered a message:\n{}", excerpt(last_words)),

        Ending::Unusable { why } | Ending::Failed { why } => format!("{id} could not answer:\n{}", excerpt(why)),
        _ => format!("{id} was cut off before it had answered."),
    };
    if *ending != Ending::Completed {
        runtime.mailbox.clear();
    }
    if matches!(runtime.reply_to.take(), Some(Who::Agent(_))) {
        mailbox::wake_coordinator(tx, task, summary);
    } else {
        mailbox::note_for_coordinator(tx, task, summary);
    }
}
