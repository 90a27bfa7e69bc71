//! `muster inbox`: all that waits for the user, and their answers.

use anyhow::Result;
use clap::Subcommand;
use muster_protocol::messages::*;
use muster_protocol::{Code, Refusal, Request, TaskKey, WorkspaceId};

use crate::output::indent;
use crate::session::Session;

#[derive(Subcommand)]
pub enum InboxCommand {
    /// Say yes: allow a tool, approve the next git step, allow more spending, or try again
    Allow {
        /// As `muster inbox` lists it
        item: String,
        /// Allow this agent every later use of the tool too
        #[arg(long)]
        for_agent: bool,
    },
    /// Refuse a tool or decline a question
    Deny {
        item: String,
        /// For the agent to read
        reason: Vec<String>,
    },
    /// Answer a blocked worker, or an agent's questions with one argument for each
    Answer {
        item: String,
        #[arg(required = true)]
        answers: Vec<String>,
    },
}

pub async fn run(session: &Session, command: Option<InboxCommand>) -> Result<()> {
    let items = session.bus.request_all(&WorkspaceId::all(), ListInbox::default()).await?.0;
    let found = session.find().await;
    let here = found.as_ref().ok().map(|workspace| workspace.id.clone());
    let (typed, mut answer) = match command {
        None => {
            let mut elsewhere = session.bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
            elsewhere.retain(|workspace| Some(&workspace.id) != here.as_ref());
            return session.output.show(&items, |items| describe(items, &elsewhere));
        }
        Some(InboxCommand::Allow { item, for_agent }) => {
            (item, if for_agent { Answer::AllowForAgent } else { Answer::Allow })
        }
        Some(InboxCommand::Deny { item, reason }) => (item, Answer::Deny { reason: reason.join(" ") }),
        Some(InboxCommand::Answer { item, answers }) => (item, Answer::Reply { answers }),
    };
    if session.is_named && typed.parse::<TaskKey>().is_ok() {
        found?;
    }
    let item = find(&items, &typed, here.as_ref())?;
    if let (Some(Prompt { ask: Asked::Questions { questions }, .. }), Answer::Reply { answers }) =
        (&item.prompt, &mut answer)
        && questions.len() == 1
    {
        *answers = vec![answers.join(" ")];
    }
    match (item.agent.clone(), &item.prompt, item.task, item.remedy, answer) {
        (Some(agent), Some(prompt), _, _, answer) => {
            send(session, item, AnswerPrompt { agent, prompt: prompt.id.clone(), answer }).await
        }
        (_, _, Some(key), Some(Remedy::Approve | Remedy::AcceptPlan), Answer::Allow) => {
            send(session, item, ApproveTask::next_step(key)).await
        }
        (_, _, Some(key), Some(Remedy::Retry | Remedy::Spend), Answer::Allow) => {
            send(session, item, RetryTask::new(key)).await
        }
        (_, _, Some(key), Some(Remedy::Retry | Remedy::Close), Answer::Reply { answers }) => {
            send(session, item, RetryTask { text: answers.join(" "), ..RetryTask::new(key) }).await
        }
        (_, _, Some(key), Some(Remedy::Next), Answer::Allow) => send(session, item, NextStage { key }).await,
        (_, _, Some(key), Some(Remedy::Next), Answer::Deny { .. }) => send(session, item, StopPipeline { key }).await,
        (_, _, Some(key), Some(Remedy::Close), Answer::Allow) => {
            send(session, item, MoveTask::to(key, Column::Done)).await
        }
        (_, _, None, Some(Remedy::AcceptSetup), answer @ (Answer::Allow | Answer::Deny { .. })) => {
            send(session, item, AnswerProposal { accept: answer == Answer::Allow }).await
        }
        (_, _, None, Some(Remedy::Spend), Answer::Allow) => send(session, item, AllowSpending {}).await,
        _ => {
            Err(Refusal::new(Code::Conflict, format!("{} is not answered that way.", item.id), item.why.clone()).into())
        }
    }
}

async fn send<R: Request>(session: &Session, item: &InboxItem, request: R) -> Result<()> {
    session.output.show(&session.bus.request(&item.workspace, &request).await?, |_| format!("Answered {}.", item.id))
}

/// By its id, or by a task's key. In a workspace, that is its own task and never another's of the same number.
fn find<'a>(items: &'a [InboxItem], typed: &str, here: Option<&WorkspaceId>) -> Result<&'a InboxItem, Refusal> {
    let key = typed.parse::<TaskKey>().ok();
    let has_key =
        |item: &InboxItem| key.is_some() && item.task == key && here.is_none_or(|here| item.workspace == *here);
    let is_named = |name: &str| name.eq_ignore_ascii_case(typed.trim());
    let has_asker = |item: &InboxItem| matches!(&item.cause, Wait::Blocked { agent, .. } if is_named(agent.as_str()));
    let mut found = items.iter().filter(|item| is_named(&item.id) || has_key(item) || has_asker(item));
    let refusal = |message| Refusal::new(Code::NotFound, message, "Use an id that `muster inbox` lists.");
    let first = found.next().ok_or_else(|| refusal(format!("Nothing called {typed:?} waits for you.")))?;
    match found.find(|other| other.id != first.id) {
        Some(other) => Err(refusal(format!("{typed} could be {} or {}.", first.id, other.id))),
        None => Ok(first),
    }
}

/// Each workspace has a T-1, so the commands that are offered for another one must name it.
fn why(item: &InboxItem, elsewhere: &[Workspace]) -> String {
    let Some(workspace) = elsewhere.iter().find(|it| it.id == item.workspace) else { return item.why.clone() };
    item.cause.for_terminal(
        item.task,
        &format!("muster --workspace {}", shell_words::quote(&workspace.path.to_string_lossy())),
    )
}

fn describe(items: &[InboxItem], elsewhere: &[Workspace]) -> String {
    if items.is_empty() {
        return "Nothing waits for you.".into();
    }
    let entry = |(index, item): (usize, &InboxItem)| {
        let id = &item.id;
        let body = match item.prompt.as_ref().map(|prompt| &prompt.ask) {
            // An agent's prompts share its id, which answers the first.
            Some(_) if index > 0 && items[index - 1].id == *id => format!("{}\nAnswer the one above first.", item.why),
            None => item.note.iter().fold(why(item, elsewhere), |why, note| format!("{note}\n{why}")),
            Some(Asked::Permission { .. }) => {
                format!("{}\n`muster inbox allow {id} [--for-agent]` or `muster inbox deny {id} [REASON]`", item.why)
            }
            Some(Asked::Questions { questions }) => {
                let asked = questions.iter().map(|question| {
                    let described = question.described_options().filter(|(_, about)| !about.is_empty());
                    let meanings: String = described.map(|(option, about)| format!("  {option}: {about}\n")).collect();
                    format!("{} [{}]\n{meanings}", question.text, question.options.join(" | "))
                });
                format!("{}`muster inbox answer {id} ANSWER…`", asked.collect::<String>())
            }
        };
        format!("{id}  {}\n{}", item.title, indent(&body))
    };
    items.iter().enumerate().map(entry).collect::<Vec<_>>().join("\n")
}
