//! What an item of the inbox asks of the user, in a word and in a line.

use muster_protocol::messages::{Asked, Destination, InboxItem, Remedy, Wait};

use crate::tone::Tone;
use crate::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Ship,
    Answer,
    Decide,
}

impl Group {
    pub fn of(item: &InboxItem) -> Self {
        match item.cause {
            Wait::Approval { .. } | Wait::CannotPublish { .. } => Self::Ship,
            Wait::Blocked { .. } | Wait::Prompt { .. } => Self::Answer,
            _ => Self::Decide,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Ship => "Ship",
            Self::Answer => "Answer",
            Self::Decide => "Decide",
        }
    }
}

pub fn headline(item: &InboxItem) -> (Tone, String) {
    let (tone, line) = of_wait(&item.cause);
    match &item.cause {
        _ if !item.has_conflict => (tone, line),
        Wait::Approval { .. } | Wait::CannotPublish { .. } => (Tone::Caution, format!("{line}, with a conflict")),
        _ => (tone, format!("Conflict: {line}")),
    }
}

pub fn of_wait(wait: &Wait) -> (Tone, String) {
    let plain = |text: &str| words::first_line(text).replace(['`', '*'], "");
    match wait {
        Wait::Approval { step, touches_hooks, gaps, destination, .. } => {
            let step = Destination::forge_of(destination.as_deref()).step_label(*step);
            match gaps.is_empty() && !touches_hooks {
                true => (Tone::Good, format!("Ready to {step}")),
                false => (Tone::Caution, format!("Look before you {step}")),
            }
        }
        Wait::CannotPublish { .. } => (Tone::Good, "Ready to land locally".into()),
        Wait::Blocked { summary, .. } => (Tone::Caution, plain(summary)),
        Wait::Prompt { ask: Asked::Permission { tool, detail }, .. } => {
            (Tone::Caution, format!("Allow {tool}: {}", words::first_line(detail)))
        }
        Wait::Prompt { ask, .. } => (Tone::Caution, plain(&ask.to_string())),
        Wait::Findings { findings } => (Tone::Bad, words::count(findings.len(), "finding")),
        Wait::Alarms { alarms, .. } => (Tone::Bad, format!("Blocked by {}", words::count(alarms.len(), "alarm"))),
        Wait::AttemptsUsed { attempts, .. } => {
            (Tone::Bad, format!("{} failed", words::count(*attempts as usize, "attempt")))
        }
        Wait::HookRefused { hook, .. } => (Tone::Bad, format!("The {hook} hook refused it")),
        Wait::PlanProposed { .. } => (Tone::Caution, "Its Details need your OK".into()),
        Wait::ChecksFailed { .. } | Wait::Failed { .. } | Wait::BaseNotSetUp { .. } => {
            (Tone::Bad, plain(&wait.to_string()))
        }
        _ => (Tone::Caution, plain(&wait.to_string())),
    }
}

/// As `of_wait`, with no word of an agent's, a program's or a file's, any of which may be code or a secret.
pub fn discreetly(wait: &Wait) -> String {
    String::from(match wait {
        Wait::Approval { .. }
        | Wait::CannotPublish { .. }
        | Wait::Findings { .. }
        | Wait::Alarms { .. }
        | Wait::AttemptsUsed { .. }
        | Wait::PlanProposed { .. } => return of_wait(wait).1,
        _ if wait.is_question() => "It has a question",
        Wait::Prompt { .. } => "It asks for permission",
        Wait::ChecksFailed { .. } => "Its checks have failed",
        Wait::ChangesAsked { .. } => "A reviewer has asked for changes",
        Wait::HookRefused { .. } => "A git hook has refused it",
        Wait::NoChangeNeeded { .. } => "Its coder finds no change needed",
        Wait::Stopped => "It was stopped",
        Wait::Failed { .. } | Wait::CoordinatorFailing { .. } | Wait::BaseNotSetUp { .. } => "It has failed",
        _ if wait.remedy() == Some(Remedy::Spend) => "It has reached a spending limit",
        _ => "It needs your decision",
    })
}
