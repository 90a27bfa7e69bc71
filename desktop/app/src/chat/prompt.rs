//! An agent's permission prompt or questions, answered in place.

use crate::prelude::*;
use crate::state::use_draft;
use crate::text::Markdown;

/// With `has_keys`, a digit picks an option, R goes to the field, and Ctrl+Enter allows or answers.
#[component]
pub fn PromptCard(workspace: WorkspaceId, agent: AgentId, prompt: Prompt, #[props(default)] has_keys: bool) -> Element {
    let app = use_app();
    let (id, subject) = (prompt.id.clone(), format!("{agent} {}", prompt.id));
    let count = if let Asked::Questions { questions } = &prompt.ask { questions.len() } else { 1 };
    // A prompt keeps its questions, so these hooks are the same each time.
    let drafts: Vec<_> = (0..count).map(|index| use_draft(&format!("{subject} {index}"))).collect();
    let texts: Vec<_> = drafts.iter().map(|draft| draft.text).collect();
    let answer = move |answer| {
        let removers: Vec<_> = drafts.iter().map(|draft| draft.remover(draft.text.cloned())).collect();
        let request = AnswerPrompt { agent: agent.clone(), prompt: id.clone(), answer };
        app.answer(workspace.clone(), request, || removers.into_iter().for_each(|remove| remove()));
    };
    rsx! {
        section { class: "prompt", aria_label: "The agent asks", "data-subject": subject,
            match prompt.ask {
                Asked::Permission { tool, detail } => rsx! { Permission { tool, detail, reason: texts[0], answer, has_keys } },
                Asked::Questions { questions } => rsx! { Questions { questions, replies: texts, answer, has_keys } },
            }
        }
    }
}

#[component]
fn Permission(
    tool: String,
    detail: String,
    reason: Signal<String>,
    answer: Callback<Answer>,
    has_keys: bool,
) -> Element {
    let deny = move || answer(Answer::Deny { reason: reason() });
    // Once there is a reason, denying is the main thing.
    let has_reason = !reason.read().trim().is_empty();
    let (main, second) = (("ctrl+enter", "Ctrl ↵"), ("alt+enter", "Alt ↵"));
    let (to_allow, to_deny) =
        (Some(main).filter(|_| has_keys && !has_reason), has_keys.then_some(if has_reason { main } else { second }));
    rsx! {
        h3 { Icon { glyph: Glyph::Shield } "Allow {tool}?" }
        Output { text: detail }
        div { class: "buttons",
            button { class: if has_reason { "button" } else { "button primary" }, "data-keys": to_allow.map(|(keys, _)| keys), onclick: move |_| answer(Answer::Allow),
                "Allow once"
                if let Some((_, keys)) = to_allow { Kbd { keys } }
            }
            button { class: "button", onclick: move |_| answer(Answer::AllowForAgent), "Allow for this agent" }
            Field {
                value: reason,
                label: "Reason for denying",
                placeholder: "Or say why not",
                keys: has_keys.then_some("r"),
                needs_ctrl: has_keys,
                on_submit: move |()| if !reason.read().trim().is_empty() { deny() },
                on_escape: |()| crate::page::leave_field(),
            }
            button { class: if has_reason { "button primary" } else { "button" }, "data-keys": to_deny.map(|(keys, _)| keys), onclick: move |_| deny(),
                "Deny"
                if let Some((_, keys)) = to_deny { Kbd { keys } }
            }
        }
    }
}

#[component]
fn Questions(
    questions: Vec<Question>,
    replies: ReadSignal<Vec<Signal<String>>>,
    answer: Callback<Answer>,
    has_keys: bool,
) -> Element {
    let unanswered = move || replies.read().iter().position(|reply| reply.read().trim().is_empty());
    let send = move || {
        if unanswered().is_none() {
            answer(Answer::Reply { answers: replies.read().iter().map(|reply| reply.cloned()).collect() });
        }
    };
    // The keys go to the first question that has no answer yet, and then stay with the last.
    let keyed = unanswered().or(questions.len().checked_sub(1)).filter(|_| has_keys);
    let drawn = questions.iter().zip(replies.cloned()).enumerate().map(|(index, (question, mut reply))| {
        let has_keys = keyed == Some(index);
        let options = (1..).zip(question.described_options()).map(|(digit, (option, about))| {
            let chosen = option.to_owned();
            rsx! {
                button { class: "choice", aria_pressed: "{*reply.read() == option}", "data-keys": has_keys.then_some(digit), onclick: move |_| reply.set(chosen.clone()),
                    if has_keys { Kbd { keys: "{digit}" } }
                    strong { class: "name", "{option}" }
                    span { class: "muted", "{about}" }
                }
            }
        });
        rsx! {
            div { class: "question", Icon { glyph: Glyph::Chat } Markdown { text: &question.text } }
            {options}
            Field {
                value: reply,
                label: "Your answer",
                placeholder: if question.options.is_empty() { "Your answer" } else { "Or your own answer" },
                keys: has_keys.then_some("r"),
                needs_ctrl: has_keys,
                on_submit: move |()| send(),
                on_escape: |()| crate::page::leave_field(),
            }
        }
    });
    rsx! {
        {drawn}
        div { class: "buttons end",
            // It is never disabled, so that an option's digit and its key can follow each other at once.
            button { class: if unanswered().is_none() { "button primary" } else { "button" }, "data-keys": has_keys.then_some("ctrl+enter"), onclick: move |_| send(),
                "Answer"
                if has_keys { Kbd { keys: "Ctrl ↵" } }
            }
        }
    }
}
