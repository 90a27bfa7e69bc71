//! A login for each paired device. Its password never leaves the hub's process.

use muster_bus::Bus;
use muster_bus::connect::Route;
use muster_protocol::{DeviceId, Refusal, Who};

use super::supervisor::Supervisor;

#[derive(Clone)]
pub struct DeviceLogins(pub(super) Supervisor);

impl DeviceLogins {
    pub async fn connect(&self, id: &DeviceId) -> Result<Bus, Refusal> {
        let login = self.0.login(Who::Device(id.clone())).await?;
        let connect = || Bus::connect_as(login.clone(), Route::Port(self.0.address()));
        // A reload of the logins turns away whoever is halfway in.
        match connect().await {
            Err(_) => connect().await,
            connected => connected,
        }
    }

    pub async fn revoke(&self, id: &DeviceId) {
        self.0.forget(Who::Device(id.clone())).await;
    }
}
