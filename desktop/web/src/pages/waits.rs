//! What waits for the user, with the forms that answer it.

use maud::{Markup, html};
use muster_protocol::messages::*;
use muster_protocol::{AgentId, TaskKey, WorkspaceId};
use muster_views::{inbox, words};

use super::text::{exact, markdown, sentence};
use crate::devices::digest;
use crate::visitor::Visitor;

/// It is another once the task has another change or waits for something else.
pub fn mark_of(task: &Task) -> String {
    let (cause, tree) = (task.waiting.as_ref().map(|it| &it.cause), task.change.as_ref().map(|it| &it.tree));
    digest(&format!("{cause:?} {tree:?} {} {}", task.column, task.details))
}

fn button(verb: &str, label: &str, is_first: bool) -> Markup {
    html! { button .primary[is_first] name="do" value=(verb) { (label) } }
}

/// The wait of an agent or of the whole team.
pub fn of_item(visitor: &Visitor, item: &InboxItem) -> Markup {
    if let Some((agent, prompt)) = item.agent.as_ref().zip(item.prompt.as_ref()) {
        return of_prompt(visitor, &item.workspace, agent, prompt);
    }
    let action = match item.remedy {
        Some(Remedy::Spend) => Some(button("spend", "Allow more spending", true)),
        Some(Remedy::StartTeam) if !matches!(item.cause, Wait::Untrusted { .. }) => {
            Some(button("start", "Start team", true))
        }
        _ => None,
    };
    html! {
        section .card {
            h2 { (item.title) }
            p .wait { (sentence(&item.cause.to_string())) }
            @match action {
                Some(button) => (visitor.form(&item.id, &item.workspace, &[], button)),
                None => (elsewhere(&item.cause, item.task)),
            }
        }
    }
}

fn elsewhere(cause: &Wait, key: Option<TaskKey>) -> Markup {
    html! { @if let Some(commands) = cause.commands(key, "muster") { p .faint { "In the app or a terminal: " (sentence(&commands)) } } }
}

fn of_prompt(visitor: &Visitor, workspace: &WorkspaceId, agent: &AgentId, prompt: &Prompt) -> Markup {
    let fields = match &prompt.ask {
        Asked::Permission { tool, detail } => html! {
            h2 { (words::name(agent)) " asks to use " (tool) }
            pre { (exact(detail)) }
            textarea name="text" aria-label="Reason" placeholder="If you deny it, why" rows="1" {}
            div .buttons {
                (button("deny", "Deny", false))
                (button("allow_always", "Always for this agent", false))
                (button("allow", "Allow", true))
            }
        },
        Asked::Questions { questions } => html! {
            h2 { (words::name(agent)) " asks" }
            input type="hidden" name="questions" value=(questions.len());
            @for (number, question) in questions.iter().enumerate() {
                (markdown(workspace, &question.text))
                @for (option, about) in question.described_options() {
                    label .choice { input type="radio" name={ "choice-" (number) } value=(option); span { (option) " " span .faint { (about) } } }
                }
                textarea name={ "text-" (number) } aria-label="Your own answer" placeholder="Your own answer" rows="1" {}
            }
            div .buttons { (button("deny", "Decline", false)) (button("answer", "Answer", true)) }
        },
    };
    let id = format!("{agent}-{:.12}", digest(&prompt.id));
    html! { section .card id=(id) { (visitor.form(&id, workspace, &[("agent", agent.as_str()), ("prompt", &prompt.id)], fields)) } }
}

/// Why the task is not moving, and all that may be done about it but for the OK.
pub fn of_task(visitor: &Visitor, workspace: &WorkspaceId, task: &Task) -> Markup {
    let (cause, remedy) = (task.waiting.as_ref().map(|it| &it.cause), task.waiting.as_ref().and_then(|it| it.remedy));
    const RETRY: (&str, &str) = ("retry", "Retry");
    const FIX: (&str, &str) = ("fix", "Send to a coder");
    let mut offers = match (cause, remedy) {
        (Some(Wait::Blocked { .. }), _) => vec![("reply", "Answer")],
        (Some(Wait::Findings { .. }), _) => vec![("to_commit", "Accept as it is"), FIX],
        (Some(Wait::HookRefused { .. }), _) | (_, Some(Remedy::Fix)) => vec![RETRY, FIX],
        (_, Some(Remedy::Retry)) => vec![RETRY],
        (_, Some(Remedy::Spend)) => vec![("retry", "Allow more spending")],
        (_, Some(Remedy::Close)) => vec![RETRY, ("done", "Close it")],
        (_, Some(Remedy::Next)) => vec![("next", "Go on")],
        (_, Some(Remedy::AcceptPlan)) => vec![("accept_plan", "Accept the Details")],
        (Some(Wait::NoTeam), _) => vec![("start", "Start team")],
        _ if task.column == Column::Backlog => vec![("queue", "Queue")],
        _ => Vec::new(),
    };
    let first = offers.last().copied();
    offers.extend((task.column == Column::Queue).then_some(("backlog", "Back to Backlog")));
    let takes_text =
        offers.iter().any(|(verb, _)| ["reply", "fix", "retry"].contains(verb)) && remedy != Some(Remedy::Spend);
    let hint =
        if first.is_some_and(|(verb, _)| verb == "reply") { "Your answer" } else { "A note for whoever carries on" };
    let fields = html! {
        @if takes_text { textarea name="text" aria-label=(hint) placeholder=(hint) rows="2" {} }
        div .buttons { @for offer in &offers { (button(offer.0, offer.1, Some(*offer) == first)) } }
    };
    let is_for_user = task.waiting.as_ref().is_some_and(|it| it.on == WaitingOn::User);
    let is_shipped_here = matches!(remedy, Some(Remedy::Approve | Remedy::Override | Remedy::Land));
    html! {
        section #wait {
            @match cause {
                None | Some(Wait::Prompt { .. }) => {},
                Some(Wait::Findings { .. }) => { p .note data-tone="bad" { "The review has findings." } },
                Some(Wait::PlanProposed { .. }) => { p .note data-tone="caution" { "Its Details need your OK." } (markdown(workspace, &task.details)) },
                Some(Wait::Blocked { agent, summary }) => { h2 { (words::name(agent)) " asks" } (markdown(workspace, summary)) },
                Some(cause) => {
                    p .note .wait data-tone=(if is_for_user { inbox::of_wait(cause).0.id() } else { "plain" }) { (sentence(&cause.to_string())) }
                    @if is_for_user && first.is_none() && !is_shipped_here { (elsewhere(cause, Some(task.key))) }
                },
            }
            @if !offers.is_empty() {
                (visitor.form(&format!("{}-wait", task.key), workspace, &[("key", &task.key.to_string()), ("seen", &mark_of(task))], fields))
            }
        }
    }
}
