//! Starts the web pages' actor with what it needs of the hub.

use std::sync::Arc;

use muster_broker::DeviceLogins;
use muster_bus::Bus;
use muster_protocol::Refusal;
use muster_web::Surroundings;

use crate::host::Host;

pub const WEB_CHECK: &str = "web";

pub async fn start(bus: Bus, host: Arc<Host>, logins: DeviceLogins) -> Result<(), Refusal> {
    let (devices_file, changes, reader) = (host.paths.data.join("devices.json"), host.changes(), host.clone());
    let settings = Box::new(move || reader.user_layers().web());
    let report = Box::new(move |check| host.report(WEB_CHECK, check));
    muster_web::start(Surroundings { bus, logins, devices_file, settings, changes, report }).await
}
