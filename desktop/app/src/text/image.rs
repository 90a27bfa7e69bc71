//! A changed image, before and after.

use crate::prelude::*;

#[component]
pub fn ImageChange(diff: Rc<FileDiff>, source: FileSource) -> Element {
    let former = diff.renamed_from.as_ref().unwrap_or(&diff.path);
    rsx! {
        div { class: "images",
            if diff.mark != Some(Mark::Added) {
                Picture { request: ReadImage { source: source.clone(), path: former.clone(), before: true, from: 0 } }
            }
            if diff.mark != Some(Mark::Deleted) {
                Picture { request: ReadImage { source, path: diff.path.clone(), before: false, from: 0 } }
            }
        }
    }
}

#[component]
fn Picture(request: ReadSignal<ReadImage>) -> Element {
    let app = use_app();
    let pieces = use_resource(move || app.read_all(request()));
    let (caption, sign) = if request.read().before { ("Before", "-") } else { ("After", "+") };
    rsx! {
        figure { "data-sign": sign,
            figcaption { "{caption}" }
            match &*pieces.read() {
                None => rsx! {},
                Some(Ok(pieces)) => rsx! { img { src: pieces.concat(), alt: "{caption}: {request.read().path}" } },
                Some(Err(refusal)) => rsx! { p { class: "muted", {words::refusal(refusal)} } },
            }
        }
    }
}
