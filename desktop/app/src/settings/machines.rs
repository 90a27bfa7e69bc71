//! The machines that lend their cores: how each stands, and inviting or removing one.

use std::time::Duration;

use muster_protocol::MachineId;
use muster_views::machines;

use crate::prelude::*;

/// Load and presence raise no event.
const LOOK_EVERY: Duration = Duration::from_secs(2);

#[component]
pub fn Machines() -> Element {
    let app = use_app();
    let mut joined = use_signal(Vec::<Machine>::new);
    let (mut name, mut invited) =
        (use_signal(String::new), use_signal(|| None::<Result<(MachineId, String), Refusal>>));
    let look = move || async move {
        if let Ok(now) = app.ask(ListMachines {}).await {
            joined.set(now);
        }
    };
    use_future(move || async move {
        loop {
            look().await;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    });
    let invite = use_one_at_a_time(move |()| async move {
        let asked = async {
            let name: MachineId = name.peek().parse()?;
            let invitation = app.ask(InviteMachine { name: name.clone(), included_files: false }).await?;
            Ok((name, format!("muster machine join {}", invitation.token)))
        };
        let answer = asked.await;
        if answer.is_ok() {
            name.set(String::new());
            look().await;
        }
        invited.set(Some(answer));
    });
    let is_awaited =
        |name: &MachineId| joined.read().iter().any(|it| it.name == *name && it.state == MachineState::Invited);
    rsx! {
        section { aria_label: "Machines",
            h2 { class: "section-title", "Machines" }
            if joined.read().is_empty() {
                p { class: "faint", "Another machine can run workers and tests. It gets this project's code, and none of your git keys." }
            } else {
                div { class: "list",
                    for machine in joined() {
                        Row { key: "{machine.name}", machine, on_change: move |()| _ = spawn(look()) }
                    }
                }
            }
            div { class: "line-of",
                Field { value: name, label: "The machine's name", placeholder: "A name for another machine", on_submit: move |_| invite(()) }
                button { class: "button", disabled: name.read().trim().is_empty(), onclick: move |_| invite(()), "Invite" }
            }
            match invited() {
                Some(Ok((name, command))) if is_awaited(&name) => rsx! {
                    p { "Run this on {name}. It works once, within a day. Whoever runs it gets this project's code." }
                    Output { text: command }
                },
                Some(Err(refusal)) => rsx! { Problem { refusal } },
                _ => rsx! {},
            }
        }
    }
}

#[component]
fn Row(machine: Machine, on_change: Callback) -> Element {
    let app = use_app();
    let here = app.here();
    let (has_code, has_files) = (machine.workspaces.contains(&here), machine.included_files.contains(&here));
    let name = use_signal(|| machine.name.clone());
    let allow = move |code, included_files| async move {
        app.report(app.ask(AllowMachine { name: name(), code, included_files }).await);
        on_change(());
    };
    let remove = move |_| async move {
        app.report(app.ask(RemoveMachine { name: name() }).await);
        on_change(());
    };
    rsx! {
        div { class: "machine", aria_label: "{machine.name}",
            div { class: "line-of",
                strong { "{machine.name}" }
                span { class: "badge", "data-tone": machines::tone(&machine).id(), {words::capital(machine.state.label())} }
                span { class: "faint clip", {machines::summary(&machine)} }
                span { class: "spacer" }
                button { class: "button small", onclick: remove, "Remove" }
            }
            for task in &machine.tasks {
                div { class: "line-of muted",
                    if task.workspace == here { TaskLink { task: task.key } } else { span { class: "clip", "{task.workspace}/{task.key} {task.title}" } }
                }
            }
            div { class: "line-of faint",
                label { class: "line-of",
                    input { r#type: "checkbox", checked: has_code, onchange: move |event| allow(event.checked(), false) }
                    "Gets this project's code"
                }
                label { class: "line-of",
                    input { r#type: "checkbox", checked: has_files, disabled: !has_code, onchange: move |event| allow(true, event.checked()) }
                    "And its .worktreeinclude files"
                }
            }
            if let Some(problem) = &machine.problem {
                Note { tone: Tone::Caution, text: problem }
            }
        }
    }
}
