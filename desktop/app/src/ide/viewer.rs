//! Shows the active tab: the file or its diff, or why the hub holds it back.

use std::sync::Arc;

use muster_views::diff::{self, LineId};

use crate::prelude::*;
use crate::state::tabs::{FileTab, Mode};
use crate::text::{DiffStat, DiffView, FileText, LayoutButton};

#[derive(Clone)]
enum Content {
    Text(Arc<str>),
    Diff(Rc<FileDiff>),
    Withheld(Withheld),
}

#[component]
pub fn Viewer(tab: ReadSignal<FileTab>, sources: Vec<NamedSource>, revision: Signal<u32>) -> Element {
    let mut app = use_app();
    let content = use_resource(move || async move {
        revision();
        let FileTab { source, path, mode } = tab();
        if mode == Mode::File {
            match app.read(ReadFile { source: source.clone(), path: path.clone() }).await? {
                FileContent { withheld: None, text, .. } => return Ok(Content::Text(text.into())),
                FileContent { withheld: Some(withheld), .. } if withheld.guard != FileGuard::Deleted => {
                    return Ok(Content::Withheld(withheld));
                }
                _ => app.tabs.write().set_mode(Mode::Diff),
            }
        }
        let diff = app.read(DiffFile { source, path }).await?;
        let withheld = diff
            .withheld
            .clone()
            .filter(|it| it.guard != FileGuard::Binary || ReadImage::media_type(&diff.path).is_none());
        Ok::<_, Refusal>(withheld.map_or_else(|| Content::Diff(Rc::new(diff)), Content::Withheld))
    });
    let query = use_signal(String::new);
    let found = use_memo(move || match (&*content.read(), query().to_lowercase()) {
        (Some(Ok(Content::Diff(diff))), wanted) => diff::find(diff, &wanted).collect(),
        (Some(Ok(Content::Text(text))), wanted) if !wanted.is_empty() => {
            let lines = (1..).zip(text.lines()).filter(|(_, line)| line.to_lowercase().contains(&wanted));
            lines.map(|(number, _)| LineId::new(number)).collect()
        }
        _ => Vec::new(),
    });
    let go = move |index: usize| app.show_spot(tab.read().path.clone(), found.read().get(index).copied());
    let FileTab { source, path, mode } = tab();
    let label = sources.iter().find(|named| named.source == source).map(|named| named.label.clone());
    rsx! {
        div { class: "viewer-bar",
            code { class: "clip", "{path}" }
            span { class: "faint clip when-wide", {label} }
            span { class: "spacer" }
            if let Some(Ok(Content::Diff(diff))) = content() {
                DiffStat { added: diff.added, removed: diff.removed }
                LayoutButton {}
            }
            if let FileSource::Task { key } = source {
                button { class: "button small", onclick: move |_| { app.show_review(key, None); app.show_spot(tab.read().path.clone(), None); }, "Review" }
            }
            div { class: "tabs", role: "tablist",
                for (label, choice) in [("File", Mode::File), ("Diff", Mode::Diff)] {
                    Tab { label, selected: mode == choice, onclick: move |()| app.tabs.write().set_mode(choice) }
                }
            }
        }
        div { class: "findable", "data-area": "",
            FindBar { query, searched: query(), count: found.read().len(), on_go: go }
            div { class: "viewer", tabindex: 0, aria_label: "Content", "data-keeps-scroll": content.read().is_some().then(|| format!("{:?}", tab.read())),
                match content() {
                    None => rsx! { Loading {} },
                    Some(Ok(Content::Text(text))) if text.is_empty() => rsx! { Empty { glyph: Glyph::Code, title: "This file is empty", text: "" } },
                    Some(Ok(Content::Text(text))) => rsx! { FileText { path: path.clone(), text } },
                    Some(Ok(Content::Diff(diff))) if diff.mark.is_none() => rsx! {
                        Empty { glyph: Glyph::Check, title: "No changes", text: "This file is as it is on the base." }
                    },
                    Some(Ok(Content::Diff(diff))) => rsx! { DiffView { diff, source: source.clone(), starts_in_view: true } },
                    Some(Ok(Content::Withheld(withheld))) => rsx! {
                        Empty { glyph: if withheld.guard == FileGuard::Secret { Glyph::Lock } else { Glyph::Info }, title: "Not shown", text: withheld.message }
                    },
                    Some(Err(refusal)) => rsx! { Empty { glyph: Glyph::Alert, title: "It cannot be read", text: words::refusal(&refusal) } },
                }
            }
        }
    }
}
