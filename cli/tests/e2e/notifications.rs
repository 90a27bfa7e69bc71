//! Desktop notifications, on a real session bus where the test plays the notification service.

use std::collections::HashMap;

use futures_util::StreamExt;
use muster_bus::Bus;
use muster_kit::{DEADLINE, Screen};
use muster_protocol::messages::{OpenTask, SetView};
use muster_protocol::{Paths, TaskKey, subject};
use tokio::time::timeout;

use super::*;

const SERVICE: &str = "org.freedesktop.Notifications";

type Notify = (String, u32, String, String, String, Vec<String>, HashMap<String, zbus::OwnedVariant>, i32);

#[tokio::test(flavor = "multi_thread")]
async fn news_raises_one_notification_unless_in_view_and_a_click_opens_the_task() {
    let world = builder().build();
    let workspace = text(&world.muster_json(&["start"])["workspace"]).parse().unwrap();
    for title in ["No service", "In view", "Out of <b>view</b>", "Last"] {
        world.muster(&["task", "create", title]).ok();
    }
    world.muster(&["task", "move", "T-1", "done"]).ok();
    assert!(!world.hub_log().contains("ERROR") && !world.hub_log().contains("WARN"), "{}", world.hub_log());

    // The hub was started without this bus, and learns of it from `muster start`.
    let service = zbus::connection::Builder::address(&*Screen::start_session_bus(&world)).build().await.unwrap();
    let mut messages = zbus::MessageStream::from(&service);
    let daemon = Some("org.freedesktop.DBus");
    service.call_method(daemon, "/org/freedesktop/DBus", daemon, "RequestName", &(SERVICE, 0u32)).await.unwrap();
    world.muster(&["start"]).ok();
    let mut shown = async |id: u32| loop {
        let message = timeout(DEADLINE, messages.next()).await.unwrap().unwrap().unwrap();
        if message.header().member().is_some_and(|member| member.as_str() == "Notify") {
            service.reply(&message.header(), &id).await.unwrap();
            return message.body().deserialize::<Notify>().unwrap().3;
        }
    };
    let paths = Paths { runtime: world.runtime_dir(), data: world.data_dir(), config: world.config_dir() };
    let window = Bus::connect(&paths).await.unwrap();
    let mut opened = window.subscribe::<OpenTask>(subject::live_open(&workspace, TaskKey(3))).await.unwrap();
    window.request(&workspace, &SetView { pid: std::process::id(), tasks: vec![TaskKey(2)] }).await.unwrap();

    world.muster(&["task", "move", "T-2", "done"]).ok();
    world.muster(&["task", "move", "T-3", "done"]).ok();
    assert_eq!(shown(7).await, "T-3 is Done: Out of <b>view</b>");
    let path = "/org/freedesktop/Notifications";
    service.emit_signal(None::<&str>, path, SERVICE, "ActionInvoked", &(7u32, "default")).await.unwrap();
    assert_eq!(timeout(DEADLINE, opened.next()).await.unwrap().unwrap().key, TaskKey(3));
    world.muster(&["task", "move", "T-4", "done"]).ok();
    assert_eq!(shown(8).await, "T-4 is Done: Last");
    assert_says(&world.muster(&["logs", "coordinator-1"]).ok().stdout, &["T-1 is Done", "T-2 is Done", "T-3 is Done"]);
}
