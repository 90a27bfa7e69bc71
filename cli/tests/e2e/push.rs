//! Push messages, on a real ntfy server and a webhook.

use std::sync::atomic::Ordering;

use muster_kit::{Ntfy, Webhook, own_loopback};

use super::shell_team::{run_task, set_coder, shell_team};
use super::*;

#[test]
fn what_waits_is_pushed_once_and_withdrawn_a_burst_is_folded_and_a_failing_service_holds_up_nothing() {
    let world = &shell_team(builder().without_claude());
    assert_says(&world.muster(&["notify", "test"]).stderr, &["No push service is set up"]);
    let (ntfy, webhook, site) = (Ntfy::start(world), Webhook::start(), format!("{}:7420", own_loopback()));
    webhook.status.store(503, Ordering::Relaxed);
    world.add_config(&format!(
        "[web]\nlisten = '{site}'\n[notify]\nntfy_url = '{}'\nwebhook_url = '{}'",
        ntfy.topic_url, webhook.url
    ));
    let tried = world.muster(&["notify", "test"]);
    assert_says(&tried.stdout, &["ntfy: sent", "webhook failed. It answered 503"]);
    assert_eq!(tried.code(), 1);

    let token = format!("ghp_{}", "a1B2".repeat(9));
    set_coder(world, r#"mcp report '{"status":"blocked","summary":"Is eval(input) wanted?"}'"#);
    queue_briefed(world, &format!("Use {token}"));
    let pushed = ntfy.wait_for(2).remove(1);
    assert_says(&format!("{} {}", pushed["title"], pushed["message"]), &["T-1 Use", "It has a question"]);
    assert_eq!(pushed["click"], format!("http://{site}/w/stats-1/task/T-1"));
    let doctor = world.muster(&["doctor"]).stdout;
    assert_says(&doctor, &["Push by ntfy: ok", "Push by webhook: warning", "503"]);
    webhook.status.store(200, Ordering::Relaxed);
    let late = webhook.wait_for(1).remove(0);
    assert_eq!(late["task"], "T-1");
    let all = format!("{pushed}{late}{doctor}");
    assert!([&token[4..], "eval", "made-up-secret"].iter().all(|private| !all.contains(private)), "{all}");

    world.muster(&["hub", "stop"]).ok();
    world.muster_json(&["task", "delete", "T-1"]);
    let withdrawn = ntfy.wait_for(3).remove(2);
    assert_eq!((text(&withdrawn["event"]), &withdrawn["sequence_id"]), ("message_delete", &pushed["sequence_id"]));

    // With no team to write their Details, all three begin to wait in the one step that ends the pause.
    world.muster_json(&["pause"]);
    for title in ["Two", "Three", "Four"] {
        world.muster_json(&["task", "create", title, "--queue"]);
    }
    world.muster_json(&["resume"]);
    let folded = ntfy.wait_for(4).remove(3);
    assert_says(
        &format!("{} {}", folded["title"], folded["message"]),
        &["3 things wait", "T-2 Two", "T-3 Three", "T-4 Four"],
    );
    assert_eq!(items(webhook.wait_for(2)[1]["items"].clone()).len(), 3);

    world.muster_json(&["away"]);
    run_task(world, "touch one");
    let is_last =
        |message: &&Value| message["event"] == "summary" && text(&message["text"]).contains("1 task ready to ship");
    let summary = wait_until("the summary", || webhook.wait_for(3).iter().find(is_last).cloned());
    assert_eq!(summary["url"], format!("http://{site}/w/stats-1/summary"));
}
