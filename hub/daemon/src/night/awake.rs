//! logind's lock against sleep, which holds for as long as its descriptor is open.

use std::time::Duration;

use anyhow::Result;

use crate::host::Host;

const SYSTEM_BUS: &str = "unix:path=/run/dbus/system_bus_socket";
const PATIENCE: Duration = Duration::from_secs(5);

pub async fn lock(host: &Host) -> Result<zbus::OwnedFd> {
    let address = host.machine.variable("DBUS_SYSTEM_BUS_ADDRESS").unwrap_or(SYSTEM_BUS.into());
    let inhibit = async {
        let connection = zbus::connection::Builder::address(&*address).build().await?;
        let (service, path) = ("org.freedesktop.login1", "/org/freedesktop/login1");
        let logind = zbus::Proxy::new(&connection, service, path, "org.freedesktop.login1.Manager").await?;
        logind.call("Inhibit", &("sleep", "Muster", "Agents are at work while you are away", "block")).await
    };
    Ok(tokio::time::timeout(PATIENCE, inhibit).await??)
}
