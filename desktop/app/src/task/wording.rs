//! A task's title and description.

use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Title,
    Description,
}

#[component]
pub fn Wording(task: TaskKey, part: Part, saved: ReadSignal<String>) -> Element {
    let mut app = use_app();
    let kept = use_kept_edit(&format!("{part:?}-{task}"), saved);
    let save = use_callback(move |sent: String| {
        let edit = match part {
            Part::Title => Edit { title: Some(sent.clone()), ..Default::default() },
            Part::Description => Edit { description: Some(sent.clone()), ..Default::default() },
        };
        app.refused.set(None);
        kept.save(sent, async move {
            let result = app.ask(EditTask { key: task, edit }).await;
            result.map_err(|refusal| app.refused.set(Some((task, refusal)))).is_ok()
        });
    });
    let is_title = part == Part::Title;
    rsx! {
        SavedField {
            saved,
            text: kept.text,
            label: "{part:?}",
            placeholder: if is_title { "" } else { "Add a description" },
            class: if is_title { "inline task-title" } else { "inline" },
            wraps: is_title,
            multiline: !is_title,
            on_save: save,
        }
        {kept.if_unsaved(save)}
    }
}
