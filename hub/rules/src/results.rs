//! A worker's report, and what the end of its work means for its task and for the Coordinator.

use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Refusal, Role, TaskKey, Who};

use crate::draft::{Draft, conflict, invalid};
use crate::state::{AgentRecord, TaskRecord};
use crate::{Reply, briefs, evidence, flow, messaging, pipeline, runs, setup, side_workers, text};

const MAX_REPORT_BYTES: usize = 60_000;
const RESULTS_ON_TASK: usize = 6;
const DIGEST_LINES: usize = 10;
/// A blocked worker often names the command that the user must run.
const MAX_BLOCKED_CHARS: usize = 4_000;

pub enum End {
    Reported,
    Failed(String),
    /// Only the user can mend the cause.
    Unusable(String),
    /// Through no fault of its own, so it costs no attempt.
    CutOff {
        last_words: String,
    },
    Dismissed,
}

/// The report is only kept here. It counts once the worker's processes are gone, and can write no more.
pub fn take_report(draft: &mut Draft, mut report: Report) -> Result<Reply, Refusal> {
    let Who::Agent(id) = draft.who else { unreachable!("only workers are authorized") };
    let AgentRecord { agent, duty } = draft.agent_record(id);
    // A slot's report can cross an instruction, and then its next one holds. So does one that the user asks for.
    let may_replace = agent.seat.is_some() || agent.attachment == Attachment::Attached;
    if duty.verdict.is_some() || duty.runner.is_none() || (agent.report.is_some() && !may_replace) {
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
    draft.agent_mut(id).report = Some(report);
    pipeline::slots::forget_wait(draft, id);
    Ok(Reply::Nothing)
}

pub fn conclude(draft: &mut Draft, id: &AgentId, end: End) {
    let now = draft.now;
    let AgentRecord { agent, duty } = draft.edit_agent(id);
    agent.state = match (&end, &agent.report) {
        (End::Reported, Some(report)) if report.status == ReportStatus::Failed => AgentState::Failed,
        (End::Reported, _) => AgentState::Finished,
        (End::Failed(why) | End::Unusable(why), _) => {
            agent.failure = Some(why.clone());
            AgentState::Failed
        }
        (End::CutOff { .. } | End::Dismissed, _) => AgentState::Stopped,
    };
    (agent.ended_at, duty.verdict) = (Some(now), Some(agent.state));
    // A message that came too late for a finished worker is answered in a reply. Its brief is not.
    let can_reply = matches!(end, End::Reported) && duty.session.is_some();
    duty.mailbox.retain(|mail| can_reply && mail.letter.from != Who::Hub);
    let (agent, started_by) = (agent.clone(), duty.started_by.clone());
    if agent.role.is_coordinator() {
        return;
    }
    if agent.role == Role::scout() && started_by.is_none() && agent.seat.is_none() {
        return setup::scout_ended(draft, &agent, &end);
    }
    if let Some(key) = agent.task.filter(|_| agent.seat.is_some()) {
        if let Some(report) = agent.report.clone() {
            keep_result(
                draft.task_mut(key),
                WorkerResult { agent: id.clone(), role: agent.role.clone(), at: now, report },
            );
        }
        return pipeline::slots::ended(draft, key, &agent, &end);
    }
    if let Some(key) = agent.task {
        record_on_task(draft, key, &agent, &end);
        match &started_by {
            _ if matches!(end, End::Dismissed) && draft.progress(key).worktree_name.is_none() => {}
            Some(starter) => side_workers::ended(draft, key, &agent, starter),
            None => follow(draft, key, &agent, &end),
        }
    }
    if let Some(digest) = digest(draft, &agent, &end) {
        let needs_judgement = started_by.is_none()
            && agent.report.as_ref().is_some_and(|it| it.status == ReportStatus::Blocked || !it.findings.is_empty());
        if needs_judgement || matches!(started_by, Some(Who::Agent(_))) {
            messaging::wake_coordinator(draft, agent.task, digest);
        } else {
            messaging::note_for_coordinator(draft, agent.task, digest);
        }
    }
}

fn keep_result(task: &mut Task, result: WorkerResult) {
    task.results.push(result);
    task.results.drain(..task.results.len().saturating_sub(RESULTS_ON_TASK));
}

fn record_on_task(draft: &mut Draft, key: TaskKey, agent: &Agent, end: &End) {
    let (id, now) = (&agent.id, draft.now);
    let TaskRecord { task, progress } = draft.edit_task(key);
    task.worker = None;
    progress.inspect = Some(format!("after {id}"));
    let (who, kind, line) = match (end, &agent.report) {
        (End::Reported, Some(report)) => {
            keep_result(
                task,
                WorkerResult { agent: id.clone(), role: agent.role.clone(), at: now, report: report.clone() },
            );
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
    draft.log(key, &who, kind, line);
}

/// What the end of one of the flow's own workers leads to.
fn follow(draft: &mut Draft, key: TaskKey, agent: &Agent, end: &End) {
    let column = draft.task(key).column;
    let retry = format!("`muster task retry {key}` tries again.");
    let failure = match (end, &agent.report) {
        (End::Dismissed, _) => return,
        (End::CutOff { last_words }, _) => {
            draft.progress_mut(key).resume_brief = briefs::cut_off(last_words);
            return;
        }
        (End::Reported, Some(report)) if report.status.is_finished() => {
            return succeed(draft, key, agent, report);
        }
        (End::Reported, report) => report.as_ref().map(|report| report.summary.as_str()).unwrap_or_default(),
        (End::Failed(why) | End::Unusable(why), _) => why,
    };
    let is_blocked = agent.report.as_ref().is_some_and(|report| report.status == ReportStatus::Blocked);
    if column.git_step().is_some() {
        // If the git-coder fails, the title serves as the commit message.
        let task = draft.task_mut(key);
        task.texts = task.texts.take().or(Some(briefs::plain_texts(task)));
        draft.notice(key, "The git-coder wrote no texts, so the task's title stands in for them.".into());
    } else if is_blocked {
        let summary = text::whole_lines(failure, MAX_BLOCKED_CHARS);
        if column == Column::Working {
            let feedback = &mut draft.progress_mut(key).feedback;
            *feedback = format!(
                "An earlier coder was blocked, and the user has since asked to go on:\n{}\n\n{feedback}",
                text::quote(&summary)
            );
        }
        flow::hold(draft, key, format!("{} is blocked: {summary}\n{retry}", agent.id), Remedy::Retry);
    } else if matches!(end, End::Unusable(_)) {
        flow::hold(draft, key, format!("{failure}\n{retry}"), Remedy::Retry);
    } else if column == Column::Review {
        evidence::set_back(
            draft,
            key,
            &format!("No reviewer got through the change: {}", text::shorten(failure, 1000)),
        );
    } else {
        evidence::fail_attempt(draft, key, failure, "");
    }
}

fn succeed(draft: &mut Draft, key: TaskKey, agent: &Agent, report: &Report) {
    let (now, last_letter, given_tree) = (draft.now, draft.shared.last_letter, draft.duty(&agent.id).tree.clone());
    let TaskRecord { task, progress } = draft.edit_task(key);
    let tree = given_tree.filter(|tree| task.change.as_ref().is_some_and(|change| change.tree == *tree));
    match (task.column, tree) {
        (Column::Working, _) => {
            progress.claim = Some(report.tests.clone().unwrap_or_else(|| report.summary.clone()));
            progress.no_change = (report.status == ReportStatus::NoChange).then(|| report.summary.clone());
        }
        (Column::Review, Some(tree)) => {
            let (summary, findings) = (report.summary.clone(), report.findings.clone());
            task.review = Some(Review { tree, by: agent.id.clone(), at: now, summary, findings });
            progress.citable_after = last_letter;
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

fn digest(draft: &Draft, agent: &Agent, end: &End) -> Option<String> {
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
    let whole = runs::result_file(&draft.context.store, agent);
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
pub fn conclude_reply(draft: &mut Draft, id: &AgentId, ending: &Ending, last_words: &str) {
    let task = draft.agent(id).task;
    let duty = draft.duty_mut(id);
    let summary = match ending {
        Ending::Completed => format!("{id} answered a message:\n{}", excerpt(last_words)),

        Ending::Unusable { why } | Ending::Failed { why } => format!("{id} could not answer:\n{}", excerpt(why)),
        _ => format!("{id} was cut off before it had answered."),
    };
    if *ending != Ending::Completed {
        duty.mailbox.clear();
    }
    if matches!(duty.reply_to.take(), Some(Who::Agent(_))) {
        messaging::wake_coordinator(draft, task, summary);
    } else {
        messaging::note_for_coordinator(draft, task, summary);
    }
}
