//! The local analyzer: whether it could run, and its models.

use futures_util::StreamExt;
use muster_protocol::subject;
use muster_protocol::text::size;

use super::Form;
use crate::prelude::*;

const ABOUT: &str = "analyzer models";

/// `settings` are the keys `analyzer.*`. All is read again when one of them changes.
#[component]
pub fn Models(settings: ReadSignal<Vec<Setting>>) -> Element {
    let mut form = use_context::<Form>();
    let app = form.app;
    let mut changes = use_signal(|| 0);
    let found = use_resource(move || {
        _ = (settings.read(), changes(), app.visits.read());
        async move {
            let all = WorkspaceId::all();
            (app.ask_in(&all, GetAnalyzer {}).await, app.ask_in(&all, ListModels {}).await)
        }
    });
    // The hub pulls, so one that was begun earlier or in a terminal shows too.
    let mut pulls = use_signal(Vec::<PullProgress>::new);
    let mut hear = move |progress: PullProgress| {
        let mut pulls = pulls.write();
        match pulls.iter().position(|pull| pull.model == progress.model) {
            Some(index) if progress.ended => _ = pulls.remove(index),
            Some(index) => pulls[index] = progress,
            None => pulls.extend((!progress.ended).then_some(progress)),
        }
    };
    use_resource(move || async move {
        // With the hub away there is no pull, and a banner says so.
        let Ok(mut live) = app.listen::<PullProgress>(subject::live_pull()).await else { return };
        pulls.take();
        while let Some(progress) = live.next().await {
            if progress.ended {
                changes += 1;
            }
            hear(progress);
        }
    });
    let mut wanted = use_signal(String::new);
    let mut pull = move |model: String| {
        form.refused.set(None);
        spawn_forever(async move {
            let result =
                app.ask_in_patiently(&WorkspaceId::all(), PullModel { model: model.clone() }, PullModel::WAIT).await;
            if form.conclude(ABOUT, result).is_some() {
                app.tell(Tone::Good, format!("Pulled {model}."));
                _ = wanted.try_write().map(|mut wanted| wanted.clear());
            }
        });
    };
    let delete = move |model: String| {
        app.confirm(Confirmation {
            title: format!("Delete {model}?"),
            text: "Ollama deletes it from this machine, for its other users too. You can pull it again.".into(),
            lines: Vec::new(),
            button: "Delete".into(),
            destructive: true,
            action: Rc::new(move || {
                let (model, mut changes) = (model.clone(), changes);
                spawn_forever(async move {
                    form.conclude(ABOUT, app.ask_in(&WorkspaceId::all(), DeleteModel { model }).await);
                    _ = changes.try_write().map(|mut changes| *changes += 1);
                });
            }),
        });
    };

    let Some((status, models)) = found() else { return rsx! {} };
    let status = match status {
        Ok(status) => status,
        Err(refusal) => return rsx! { Problem { refusal } },
    };
    let is_missing = !status.model.ends_with(".gguf") && models.iter().flatten().all(|model| !model.chosen);
    let suggested = if is_missing { status.model.clone() } else { String::new() };
    let typed = Some(wanted.read().trim().to_owned()).filter(|typed| !typed.is_empty()).unwrap_or(suggested.clone());
    let can_pull = !typed.is_empty() && pulls.iter().all(|pull| pull.model != typed);
    let mut pull_typed = move |()| {
        if can_pull {
            pull(typed.clone())
        }
    };
    rsx! {
        section { aria_label: "Models",
            h2 { class: "section-title", "Models" }
            match (&status.problem, status.enabled) {
                (Some(problem), enabled) => rsx! { Note { tone: if enabled { Tone::Caution } else { Tone::Plain }, text: problem } },
                (None, true) => rsx! { Note { tone: Tone::Good, text: "The analyzer is on, with {status.model} on {status.backend}." } },
                (None, false) => rsx! { Note { tone: Tone::Plain, text: "The analyzer is off. It could run {status.model} on {status.backend}." } },
            }
            div { class: "list",
                for LocalModel { name, bytes, chosen } in models.clone().unwrap_or_default() {
                    div { key: "{name}", class: "line-of model",
                        strong { class: "clip", "{name}" }
                        span { class: "faint", {size(bytes)} }
                        span { class: "spacer" }
                        if chosen {
                            span { class: "badge", "data-tone": "busy", "chosen" }
                        } else {
                            button { class: "button small", aria_label: "Use {name}", onclick: { let name = name.clone(); move |_| form.set(ABOUT, Scope::User, "analyzer.model".into(), name.clone()) }, "Use" }
                        }
                        IconButton { glyph: Glyph::Trash, label: "Delete {name}…", onclick: move |()| delete(name.clone()) }
                    }
                }
                for pull in pulls() {
                    Pulling { key: "{pull.model}", pull: pull.clone() }
                }
                div { class: "buttons",
                    Field { value: wanted, label: "Model to pull", placeholder: if suggested.is_empty() { "A model's name in Ollama's library".into() } else { suggested }, on_submit: pull_typed.clone() }
                    button { class: "button", disabled: !can_pull, onclick: move |_| pull_typed(()), "Pull" }
                }
            }
            if let Some(refusal) = models.err().filter(|_| status.problem.is_none()) {
                Problem { refusal }
            }
            {form.refusal_about(ABOUT)}
        }
    }
}

#[component]
fn Pulling(pull: PullProgress) -> Element {
    let percent = 100 * pull.completed_bytes / pull.total_bytes.max(1);
    rsx! {
        div { class: "pulling",
            div { class: "line-of",
                strong { "{pull.model}" }
                span { class: "muted clip", "{pull.status}" }
                span { class: "spacer" }
                if pull.total_bytes > 0 {
                    span { class: "faint figure", "{size(pull.completed_bytes)} of {size(pull.total_bytes)}" }
                }
            }
            div { role: "progressbar", aria_label: "Pulling {pull.model}", aria_valuenow: "{percent}",
                div { class: "bar", style: "width: {percent}%" }
            }
        }
    }
}
