//! Pairing and revoking the devices that use the web pages, and a try of the push messages.

use std::time::Duration;

use jiff::Timestamp;
use muster_views::qr;

use crate::prelude::*;

const LOOK_EVERY: Duration = Duration::from_secs(1);

#[component]
pub fn Devices() -> Element {
    let app = use_app();
    let mut devices = use_resource(move || app.read(ListDevices {}));
    let mut link = use_signal(|| None::<Result<Pairing, Refusal>>);
    // The code goes once it has been used, or has run out.
    let pair = use_one_at_a_time(move |()| async move {
        let (asked_at, pairing) = (Timestamp::now(), app.ask(PairDevice::default()).await);
        let known = app.ask(ListDevices {}).await.unwrap_or_default();
        let is_shown = pairing.is_ok();
        link.set(Some(pairing));
        while is_shown && link.peek().is_some() {
            tokio::time::sleep(LOOK_EVERY).await;
            let is_used = app
                .ask(ListDevices {})
                .await
                .is_ok_and(|now| now.iter().any(|it| known.iter().all(|old| old.id != it.id)));
            if is_used || Timestamp::now().duration_since(asked_at).as_mins() >= 5 {
                link.set(None);
                devices.restart();
            }
        }
    });
    let revoke = move |id| async move {
        app.report(app.ask(RevokeDevice { id }).await);
        devices.restart();
    };
    let paired = devices().and_then(Result::ok).unwrap_or_default();
    rsx! {
        section { aria_label: "Devices",
            div { class: "line-of",
                h2 { class: "section-title", "Devices" }
                span { class: "spacer" }
                button { class: "button small", disabled: matches!(link(), Some(Ok(_))), onclick: move |_| pair(()), "Pair a device" }
            }
            match link() {
                Some(Ok(Pairing { url, .. })) => rsx! {
                    div { class: "pairing",
                        Code { text: &url }
                        div {
                            p { "Scan this with your phone, or open the link in any browser. It works once, for five minutes. Whoever opens it can approve as you." }
                            Output { text: url.clone() }
                        }
                    }
                },
                Some(Err(refusal)) => rsx! { Problem { refusal } },
                None => rsx! {},
            }
            if paired.is_empty() {
                p { class: "faint", "A paired phone or browser can answer, review, approve and chat. It cannot change settings." }
            } else {
                div { class: "list",
                    for Device { id, seen_at, .. } in paired {
                        div { key: "{id}", class: "line-of",
                            strong { "{id}" }
                            span { class: "faint", "Last seen {words::moment(seen_at)}" }
                            span { class: "spacer" }
                            button { class: "button small", onclick: move |_| revoke(id.clone()), "Revoke" }
                        }
                    }
                }
            }
        }
    }
}

#[component]
fn Code(text: String) -> Element {
    let rows = qr::modules(&text);
    let dark = rows
        .iter()
        .enumerate()
        .flat_map(|(y, row)| (0..row.len()).filter(|x| row[*x]).map(move |x| format!("M{x} {y}h1v1h-1z")));
    let (side, squares) = (rows.len(), dark.collect::<String>());
    rsx! { svg { class: "qr", view_box: "0 0 {side} {side}", path { d: squares } } }
}

#[component]
pub fn PushTest() -> Element {
    let app = use_app();
    let mut checks = use_signal(Vec::new);
    let send =
        use_one_at_a_time(
            move |()| async move { checks.set(app.report(app.ask(TestPush {}).await).unwrap_or_default()) },
        );
    rsx! {
        div { class: "buttons", button { class: "button", onclick: move |_| send(()), "Send a test message" } }
        for Check { title, problem, .. } in checks() {
            Note { tone: if problem.is_some() { Tone::Bad } else { Tone::Good }, text: format!("{title}: {}", problem.as_deref().unwrap_or("sent.")) }
        }
    }
}
