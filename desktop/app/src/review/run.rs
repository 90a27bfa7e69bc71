//! Run: starts the change with the project's own command, shows what it prints, and opens it in the browser.

use std::time::Duration;

use crate::prelude::*;
use crate::text::WebLink;

const KEY: &str = "team.run_command";
const LOOK_EVERY: Duration = Duration::from_millis(400);

#[component]
pub fn RunPane(task: TaskKey, starts: bool) -> Element {
    let app = use_app();
    let key = task;
    let mut command = use_signal(String::new);
    let mut refused = use_signal(|| None);
    let mut preview = use_signal(Preview::default);
    // The browser opens once for each start that the user has asked for.
    let mut opens_browser = use_signal(|| false);
    let mut saved = use_hook(|| CopyValue::new(None));
    let mut watch = use_resource(move || async move {
        while let Ok(now) = app.read(GetPreview { key }).await {
            let is_running = now.is_running;
            if *preview.peek() != now {
                preview.set(now);
            }
            if !is_running {
                break;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    });
    let start = use_one_at_a_time(move |()| async move {
        let starting = async {
            let value = Some(SettingValue::Text(command.cloned().trim().into()));
            if *saved.read() != value {
                app.ask(SetSetting { scope: Scope::Project, key: KEY.into(), value: value.clone() }).await?;
                saved.set(value);
            }
            app.ask(StartPreview { key }).await
        };
        let refusal = starting.await.err();
        opens_browser.set(refusal.is_none());
        refused.set(refusal);
        watch.restart();
    });
    use_future(move || async move {
        let Some(settings) = app.report(app.ask(GetSettings {}).await) else { return };
        let Some(value) = settings.setting(KEY).and_then(|setting| setting.value.as_ref()) else {
            return crate::page::focus(".run-pane input");
        };
        saved.set(Some(value.clone()));
        command.set(value.to_string());
        if starts {
            start(());
        }
    });
    let port = use_memo(move || preview.read().address.as_ref().and(app.task(key)?.port));
    let reached = use_resource(move || async move {
        app.visits.read();
        app.report(app.reach_port(port()?).await)
    });
    let Preview { is_running, output, .. } = preview();
    let address =
        reached.read().iter().flatten().next().map(|(address, _)| address.clone()).filter(|_| port().is_some());
    rsx! {
        div { class: "run-pane",
            div { class: "buttons",
                Field { value: command, label: "Run command", placeholder: "Such as: npm run dev -- --port $PORT", on_submit: start }
                if is_running {
                    button { class: "button", onclick: move |_| app.send(StopPreview { key }), Icon { glyph: Glyph::Stop } "Stop" }
                } else {
                    button { class: "button primary", disabled: command.read().trim().is_empty(), onclick: move |_| start(()), "Start" }
                }
            }
            if let Some(refusal) = refused() {
                Problem { refusal }
            }
            p { class: "muted",
                match (address, app.task(key).and_then(|task| task.port)) {
                    (Some(address), _) => rsx! {
                        span { onmounted: move |_| if opens_browser.replace(false) { crate::page::click(".run-pane a") }, "It runs at " }
                        WebLink { address: &address, "{address}" }
                    },
                    (None, Some(port)) if is_running => rsx! { Words { text: "Nothing listens on port {port} (`$PORT`) yet." } },
                    _ => rsx! { Words { text: "It runs in the sandbox, on a fresh checkout of this change, with the task's port in `$PORT`." } },
                }
            }
            if !output.is_empty() {
                Output { text: output, from_end: true }
            }
        }
    }
}
