//! The tray icon and notifications, on a session bus of the test's own with stand-ins for the desktop's services.

use std::collections::HashMap;
use std::sync::mpsc;

use muster_kit::{DEADLINE, Screen, wait_until};
use x11rb::protocol::xproto::{ClientMessageEvent, ConnectionExt, EventMask};
use x11rb::wrapper::ConnectionExt as _;
use zbus::proxy::CacheProperties;
use zbus::zvariant::OwnedValue;

use crate::driver::{self, Window};

struct Watcher(mpsc::Sender<String>);

#[zbus::interface(name = "org.kde.StatusNotifierWatcher")]
impl Watcher {
    fn register_status_notifier_item(&self, service: String) {
        self.0.send(service).unwrap();
    }

    #[zbus(property)]
    fn is_status_notifier_host_registered(&self) -> bool {
        true
    }
}

struct Notifications(mpsc::Sender<String>);

#[zbus::interface(name = "org.freedesktop.Notifications")]
impl Notifications {
    #[expect(clippy::too_many_arguments, reason = "the service's own signature")]
    fn notify(
        &self,
        _app: &str,
        _replaces: u32,
        _icon: &str,
        title: String,
        _text: &str,
        _actions: Vec<String>,
        _hints: HashMap<String, OwnedValue>,
        _timeout: i32,
    ) -> u32 {
        self.0.send(title).unwrap();
        1
    }
}

/// What a window manager sends when its close button is clicked.
fn ask_to_close(screen: &Screen) {
    let window = screen.window("Muster").unwrap().parse().unwrap();
    let (server, _) = x11rb::connect(Some(screen.display())).unwrap();
    let atom = |name: &str| server.intern_atom(false, name.as_bytes()).unwrap().reply().unwrap().atom;
    let message = ClientMessageEvent::new(32, window, atom("WM_PROTOCOLS"), [atom("WM_DELETE_WINDOW"), 0, 0, 0, 0]);
    server.send_event(false, window, EventMask::NO_EVENT, message).unwrap();
    server.sync().unwrap();
}

/// `None` if the menu has no such item.
async fn click_menu(menu: &zbus::Proxy<'_>, label: &str) -> Option<()> {
    type Item = (i32, HashMap<String, OwnedValue>, Vec<OwnedValue>);
    let (_, (_, _, items)): (u32, Item) = menu.call("GetLayout", &(0, -1, ["label"].as_slice())).await.unwrap();
    let mut items = items.into_iter().map(|item| Item::try_from(item).unwrap());
    let (id, ..) = items.find(|(_, properties, _)| properties["label"].downcast_ref::<&str>() == Ok(label))?;
    menu.call_method("Event", &(id, "clicked", OwnedValue::from(0), 0_u32)).await.unwrap();
    Some(())
}

#[test]
fn closing_hides_the_window_only_while_there_is_a_tray() {
    let world = driver::world();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (register, registered) = mpsc::channel();
    let tray = zbus::connection::Builder::address(Screen::start_session_bus(&world).as_str()).and_then(|tray| {
        tray.name("org.kde.StatusNotifierWatcher")?.serve_at("/StatusNotifierWatcher", Watcher(register))
    });
    let tray = runtime.block_on(tray.unwrap().build()).unwrap();

    let mut window = Window::open(&world, &["."]);
    let service = registered.recv_timeout(DEADLINE).unwrap();
    let item = zbus::proxy::Builder::<zbus::Proxy>::new(&tray)
        .cache_properties(CacheProperties::No)
        .destination(service.clone());
    let item = item.and_then(|item| item.path("/StatusNotifierItem")?.interface("org.kde.StatusNotifierItem"));
    let item = runtime.block_on(item.unwrap().build()).unwrap();
    let title = || runtime.block_on(item.get_property::<String>("Title")).unwrap();
    let shown = |wanted| {
        wait_until("the window to come or go", || (window.screen().window("Muster").is_some() == wanted).then_some(()))
    };
    // With no team, a queued task waits for the user.
    let wait_once_more = |count: &str| {
        world.muster_json(&["task", "create", "Add a median"]);
        world.muster_json(&["task", "move", count, "queue"]);
        wait_until("the count in the tray", || (title() == format!("Muster: {count} waiting")).then_some(()));
    };
    let icon = || runtime.block_on(item.get_property::<Vec<(i32, i32, Vec<u8>)>>("IconPixmap")).unwrap().remove(0);
    let logo = icon();
    assert_eq!((title().as_str(), logo.0, logo.1, logo.2.len()), ("Muster", 64, 64, 4 * 64 * 64));
    wait_once_more("1");
    let one = icon();
    ask_to_close(window.screen());
    shown(false);
    wait_once_more("2");
    assert!(one != logo && icon() != one, "the icon shows no count");
    runtime.block_on(item.call_method("Activate", &(0, 0))).unwrap();
    shown(true);

    let menu = runtime.block_on(zbus::Proxy::new(&tray, service, "/MenuBar", "com.canonical.dbusmenu")).unwrap();
    ask_to_close(window.screen());
    shown(false);
    for label in ["Pause all", "Show Muster"] {
        runtime.block_on(click_menu(&menu, label)).unwrap();
    }
    shown(true);
    window.see(".banners", "paused");
    wait_until("the menu to offer it", || runtime.block_on(click_menu(&menu, "Resume all")));
    window.see_none(".banners .note");

    ask_to_close(window.screen());
    shown(false);
    let other = world.root().join("other");
    let folder = other.to_str().unwrap();
    assert!(window.launch_again(&[folder]).stderr.contains(folder), "a missing folder is named");
    std::fs::create_dir(&other).unwrap();
    window.launch_again(&[folder, "--board"]).ok();
    shown(true);
    window.see(".header h1", "other");
    window.see(".board", "add a task with +");

    ask_to_close(window.screen());
    shown(false);
    runtime.block_on(tray.close()).unwrap();
    shown(true);
    ask_to_close(window.screen());
    assert!(wait_until("the app to end", || window.app.try_wait().unwrap()).success());
}

#[test]
fn a_task_in_view_raises_no_notification_and_a_click_on_one_opens_its_task() {
    const SERVICE: &str = "org.freedesktop.Notifications";
    const PATH: &str = "/org/freedesktop/Notifications";
    let world = driver::world();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (raise, raised) = mpsc::channel();
    let service = zbus::connection::Builder::address(Screen::start_session_bus(&world).as_str())
        .and_then(|service| service.name(SERVICE)?.serve_at(PATH, Notifications(raise)));
    let service = runtime.block_on(service.unwrap().build()).unwrap();
    world.muster_json(&["task", "create", "Seen"]);
    world.muster_json(&["task", "create", "Unseen"]);

    let window = Window::open(&world, &["."]);
    window.command("T-1 seen");
    window.click(".panel", "Queue");
    window.see(".panel", "No team is started");
    window.press("ctrl+1");
    window.see_none(".panel");
    world.muster_json(&["task", "move", "T-2", "queue"]);
    let title = raised.recv_timeout(DEADLINE).unwrap();
    assert!(title.contains("T-2"), "{title}");
    runtime.block_on(service.emit_signal(None::<&str>, PATH, SERVICE, "ActionInvoked", &(1_u32, "default"))).unwrap();
    window.see(".panel .task-key", "T-2");
}
