//! The freedesktop notification service, on the user's session bus.
//!
//! It is called directly because the hub learns that bus's address at run time: its own environment may be a systemd
//! unit's or an SSH login's.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::StreamExt;

use crate::host::Host;

pub const SESSION_VARIABLES: &[&str] =
    &["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "PATH"];
const SERVICE: &str = "org.freedesktop.Notifications";
/// Long enough for a click on the morning after.
const CLICKABLE_FOR: Duration = Duration::from_secs(24 * 3600);
const SERVICES_OWN_TIMEOUT: i32 = -1;

pub enum Reaction {
    Clicked,
    None,
}

pub fn session_bus(host: &Host) -> Option<String> {
    let usual = || host.machine.variable("XDG_RUNTIME_DIR").map(|folder| format!("unix:path={folder}/bus"));
    host.machine.variable("DBUS_SESSION_BUS_ADDRESS").or_else(usual)
}

/// Returns when the notification is clicked or closed.
pub async fn show(session_bus: &str, title: &str, text: &str) -> zbus::Result<Reaction> {
    let connection = zbus::connection::Builder::address(session_bus).build().await?;
    let service = zbus::Proxy::new(&connection, SERVICE, "/org/freedesktop/Notifications", SERVICE).await?;
    let mut clicks = service.receive_signal("ActionInvoked").await?;
    let mut closings = service.receive_signal("NotificationClosed").await?;
    // Services read the body, though not the title, as markup.
    let body = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let hints: HashMap<&str, zbus::Variant> = HashMap::new();
    let notification = ("Muster", 0u32, "muster", title, body, vec!["default", "Open"], hints, SERVICES_OWN_TIMEOUT);
    let id: u32 = service.call("Notify", &notification).await?;
    let reaction = async {
        loop {
            tokio::select! {
                biased;
                Some(click) = clicks.next() => if click.body().deserialize::<(u32, String)>()?.0 == id {
                    return Ok(Reaction::Clicked);
                },
                Some(closing) = closings.next() => if closing.body().deserialize::<(u32, u32)>()?.0 == id {
                    return Ok(Reaction::None);
                },
                else => return Ok(Reaction::None),
            }
        }
    };
    tokio::time::timeout(CLICKABLE_FOR, reaction).await.unwrap_or(Ok(Reaction::None))
}
