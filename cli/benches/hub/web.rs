//! The web pages' inbox, with a thousand tasks that wait.

use muster_protocol::WorkspaceId;
use muster_protocol::messages::{CreateTask, ListInbox, PairDevice};

use crate::hub::{Hub, new_task, world};
use crate::measure::{Times, show};

const TASKS: u64 = 1_000;

pub fn inbox() {
    let world = world();
    world.add_config("[web]\nlisten = '127.0.0.1:0'");
    let hub = Hub::start(world);
    // With no team to write its Details, each waits for the user.
    (0..TASKS).for_each(|number| drop(hub.ask(CreateTask { queue: true, ..new_task(number) })));
    let (waiting, _) = hub.runtime.block_on(hub.bus.request_all(&WorkspaceId::all(), ListInbox::default())).unwrap();
    assert_eq!(waiting.len() as u64, TASKS);
    let link = hub.ask(PairDevice::default()).url;
    let browser = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).max_redirects(0).build());
    let paired = browser.get(&link).call().unwrap();
    let cookie = paired.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let site = link.split_once("/pair/").unwrap().0;
    let get = |path: &str| {
        browser
            .get(format!("{site}{path}"))
            .header("cookie", cookie)
            .call()
            .unwrap()
            .body_mut()
            .read_to_string()
            .unwrap()
    };
    assert!(get("/").contains("Inbox (1000)"));
    show("The inbox page, 1,000 tasks waiting", Times::of(100, |_| get("/")), "50 ms");
    let [page, style, script] = ["/", "/page.css", "/page.js"].map(|path| get(path).len() / 1000);
    show("Its weight", format!("{page} KB, and {} KB of style and script", style + script), "100 KB");
}
