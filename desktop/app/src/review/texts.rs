//! The commit message and the pull request's texts, as the git-coder wrote them or the user has edited them.

use super::session::Review;
use crate::prelude::*;
use crate::state::{Consent, use_draft};

/// One of the git-coder's texts. The user's edit of it is a draft until they approve.
#[derive(Clone, Copy)]
struct Text {
    name: &'static str,
    /// `{request}` stands for the forge's word.
    label: &'static str,
    step: GitStep,
    pick: fn(&GitTexts) -> &String,
}

/// A draft cannot be empty, so this stands for a field that the user has emptied.
const EMPTIED: &str = " ";
const TEXTS: [Text; 3] = [
    Text {
        name: Consent::DRAFTS[0],
        label: "Commit message",
        step: GitStep::Commit,
        pick: |texts| &texts.commit_message,
    },
    Text { name: Consent::DRAFTS[1], label: "{request} title", step: GitStep::OpenPr, pick: |texts| &texts.pr_title },
    Text { name: Consent::DRAFTS[2], label: "{request} text", step: GitStep::OpenPr, pick: |texts| &texts.pr_body },
];

impl Text {
    fn edited(self, app: App, task: &Task) -> Option<String> {
        app.draft(&format!("{}-{}", self.name, task.key)).filter(|_| task.column <= self.step.column())
    }
}

/// The user's commit message, title and text, where they have edited one.
pub fn edited(app: App, task: &Task) -> [Option<String>; 3] {
    app.catch_up_on_drafts();
    TEXTS.map(|text| text.edited(app, task))
}

#[component]
pub fn Texts(review: Review) -> Element {
    let (app, task) = (use_app(), review.task.cloned());
    if !(Column::ToCommit..=Column::ToOpenPr).contains(&task.column) {
        return rsx! {};
    }
    let noun = task.forge().request_noun();
    let (title, first) = if task.column == Column::ToCommit { ("Commit".into(), 0) } else { (words::capital(noun), 1) };
    let shown =
        TEXTS[first].edited(app, &task).or(task.texts.as_ref().map(TEXTS[first].pick).cloned()).unwrap_or_default();
    rsx! {
        details { class: "texts",
            summary { aria_label: "Commit and {noun} texts", strong { "{title}" } span { class: "muted", {words::first_line(&shown)} } }
            for index in first..TEXTS.len() {
                TextField { key: "{index}", task: review.task, index }
            }
        }
    }
}

#[component]
fn TextField(task: ReadSignal<Rc<Task>>, index: usize) -> Element {
    let Text { name, label, pick, .. } = TEXTS[index];
    let label = words::capital(&label.replace("{request}", task.read().forge().request_noun()));
    let written = use_memo(move || task.read().texts.as_ref().map(pick).cloned().unwrap_or_default());
    let mut edit = use_draft(&format!("{name}-{}", task.peek().key)).text;
    let wanted = move || Some(edit.peek().clone()).filter(|edit| !edit.is_empty()).unwrap_or_else(&*written);
    let mut text = use_signal(wanted);
    use_effect(move || text.set(wanted()));
    let keep = move |typed: String| match typed {
        _ if typed == *written.peek() => edit.set(String::new()),
        _ if typed.is_empty() => edit.set(EMPTIED.into()),
        _ => edit.set(typed),
    };
    rsx! {
        h3 { class: "section-title", "{label}" }
        Field { value: text, label: label.clone(), placeholder: "The git-coder writes it", multiline: true, on_input: keep, on_escape: |()| crate::page::focus(".files") }
    }
}
