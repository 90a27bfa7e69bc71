//! What a task or an agent waits for, drawn as what it is: a question, a program's output, a list.

use crate::prelude::*;
use crate::text::Markdown;

/// Findings and alarms are only named here, since the task's evidence has them.
#[component]
pub fn WaitDetail(wait: Wait, task: Option<Rc<Task>>) -> Element {
    let has_red_tests = task.iter().flat_map(|task| &task.tests).any(|tests| tests.status == TestStatus::Failed);
    let sentence = |text: &str| rsx! { p { Words { text } } };
    let with_output = |text: &str| {
        let (first, output) = text.split_once('\n').unwrap_or((text, ""));
        rsx! {
            {sentence(first)}
            if !output.trim().is_empty() && !has_red_tests {
                Output { text: output.trim(), from_end: true }
            }
        }
    };
    let detail = match &wait {
        Wait::Blocked { agent, summary } => rsx! {
            p { class: "muted", "{words::name(agent)} cannot go on:" }
            Markdown { text: summary }
        },
        Wait::NoChangeNeeded { reason } => rsx! {
            p { class: "muted", "Its coder found that no change is needed:" }
            Markdown { text: reason }
        },
        Wait::PlanProposed { details } => rsx! {
            p { class: "muted", "Its Details need your OK before a coder starts:" }
            Markdown { text: task.as_ref().map_or(details, |task| &task.details) }
        },
        Wait::Prompt { agent, ask: ask @ Asked::Questions { .. } } => rsx! {
            p { class: "muted", "{words::name(agent)} asks:" }
            Markdown { text: ask.to_string() }
        },
        Wait::Findings { findings } => {
            sentence(&format!("The review has {}.", words::count(findings.len(), "finding")))
        }
        Wait::HookRefused { hook, output } => with_output(&format!("The {hook} hook refused it.\n{output}")),
        Wait::AttemptsUsed { .. } | Wait::Failed { .. } | Wait::BaseNotSetUp { .. } => with_output(&wait.to_string()),
        _ => sentence(&wait.to_string()),
    };
    rsx! { div { class: "wait", {detail} } }
}
