//! Where the user writes to an agent. The text leaves the field only once the hub has taken it.

use base64::prelude::*;

use crate::platform;
use crate::prelude::*;
use crate::state::{PastedImages, use_draft};

/// Without `to` it writes to the Coordinator. `working` is the agent, while it can be interrupted. In a `pane`,
/// which is one of several, it bears that name and does not take the focus.
#[component]
pub fn Composer(to: Option<AgentId>, working: Option<AgentId>, pane: Option<String>) -> Element {
    let app = use_app();
    let name = to.as_ref().map_or("coordinator", AgentId::as_str);
    let draft = use_draft(name);
    let pasted = use_hook(|| PastedImages::of(app, name));
    let images = use_memo(move || pasted.paths());
    let mut sending = use_signal(|| false);
    let mut refused = use_signal(|| None::<Refusal>);
    let is_empty = use_memo(move || draft.text.read().trim().is_empty() && images.read().is_empty());
    let label =
        format!("Message {}", pane.as_deref().unwrap_or(if to.is_some() { "this worker" } else { "the Coordinator" }));
    use_effect(move || {
        app.visits.read();
        refused.set(None);
    });

    let send = use_callback(move |()| {
        if is_empty() || sending.replace(true) {
            return;
        }
        let text = draft.text.cloned();
        let say = Say { to: to.clone(), text: text.trim().into(), images: images() };
        let (remove_sent, remove_images) = (draft.remover(text), pasted.remover(images()));
        let scroller = to.as_ref().map_or(".timeline".into(), super::timeline::scroller);
        spawn_forever(async move {
            let result = app.ask(say).await;
            if result.is_ok() {
                remove_sent();
                remove_images();
            }
            if sending.try_write().map(|mut sending| *sending = false).is_err() {
                // The chat was left meanwhile.
                app.report(result);
                return;
            }
            if result.is_ok() {
                crate::page::scroll_to_end(&scroller);
            }
            refused.set(result.err());
        });
    });
    let paste = move |()| async move {
        let Some((media_type, bytes)) = platform::clipboard_image().await else { return };
        let (base64, add) = (BASE64_STANDARD.encode(bytes), pasted.adder());
        let data_url = format!("data:{media_type};base64,{base64}");
        match app.ask(AttachImage { media_type: media_type.into(), base64 }).await {
            Ok(Attached { path }) => add(path, data_url),
            Err(refusal) => refused.set(Some(refusal)),
        }
    };
    rsx! {
        if let Some(refusal) = refused() {
            Problem { refusal }
        }
        div { class: "composer",
            if !images.read().is_empty() {
                div { class: "pasted",
                    for path in images() {
                        div {
                            if let Some(preview) = pasted.preview(&path) {
                                img { src: preview, alt: "Pasted image" }
                            } else {
                                span { class: "line-of muted", Icon { glyph: Glyph::Image } "Pasted earlier" }
                            }
                            IconButton { glyph: Glyph::Close, label: "Remove the image", onclick: move |()| pasted.remover(vec![path.clone()])() }
                        }
                    }
                }
            }
            div { class: "writing",
                Field { value: draft.text, label: &label, placeholder: label, class: "bare", multiline: true, autofocus: pane.is_none(), on_submit: send, on_paste: paste }
                if let Some(agent) = working {
                    button { class: "button", onclick: move |_| app.send(InterruptAgent { agent: agent.clone() }),
                        Icon { glyph: Glyph::Stop }
                        "Interrupt"
                    }
                }
                button { class: "button primary square", aria_label: "Send", title: "Send (Enter)", disabled: is_empty() || sending(), onclick: move |_| send(()),
                    Icon { glyph: Glyph::ArrowUp }
                }
            }
        }
    }
}
