//! An agent's permission prompt or questions, answered in place.

use crate::prelude::*;

#[component]
pub fn PromptCard(workspace: WorkspaceId, agent: AgentId, prompt: Prompt) -> Element {
    let app = use_app();
    let id = prompt.id.clone();
    let answer =
        move |answer| app.send_to(workspace.clone(), AnswerPrompt { agent: agent.clone(), prompt: id.clone(), answer });
    rsx! {
        section { class: "prompt", aria_label: "The agent asks",
            match prompt.ask {
                Asked::Permission { tool, detail } => rsx! { Permission { tool, detail, answer } },
                Asked::Questions { questions } => rsx! { Questions { questions, answer } },
            }
        }
    }
}

#[component]
fn Permission(tool: String, detail: String, answer: Callback<Answer>) -> Element {
    let reason = use_signal(String::new);
    let deny = move || answer(Answer::Deny { reason: reason() });
    rsx! {
        h3 { Icon { glyph: Glyph::Shield } "Allow {tool}?" }
        pre { class: "output", "{detail}" }
        div { class: "buttons",
            button { class: "button primary", onclick: move |_| answer(Answer::Allow), "Allow once" }
            button { class: "button", onclick: move |_| answer(Answer::AllowForAgent), "Allow for this agent" }
            Field { value: reason, label: "Reason for denying", placeholder: "Or say why not", on_submit: move |()| deny() }
            button { class: "button", onclick: move |_| deny(), "Deny" }
        }
    }
}

#[component]
fn Questions(questions: Vec<Question>, answer: Callback<Answer>) -> Element {
    let replies = use_hook(|| CopyValue::new(questions.iter().map(|_| Signal::new(String::new())).collect::<Vec<_>>()));
    let complete = move || replies.read().iter().all(|reply| !reply.read().trim().is_empty());
    let send = move || {
        if complete() {
            answer(Answer::Reply { answers: replies.read().iter().map(|reply| reply.cloned()).collect() });
        }
    };
    rsx! {
        for (question, mut reply) in questions.into_iter().zip(replies.cloned()) {
            h3 { Icon { glyph: Glyph::Chat } "{question.text}" }
            div { class: "buttons",
                for choice in question.options {
                    button { class: "button", aria_pressed: "{*reply.read() == choice}", onclick: move |_| reply.set(choice.clone()), "{choice}" }
                }
                Field { value: reply, label: "Your answer", placeholder: "Your own answer", on_submit: move |()| send() }
            }
        }
        div { class: "buttons end",
            button { class: "button primary", disabled: !complete(), onclick: move |_| send(), "Answer" }
        }
    }
}
