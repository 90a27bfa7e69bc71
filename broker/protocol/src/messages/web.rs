//! Reaching a user who is elsewhere: paired devices, and push messages. Only the user may send these, to `all`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Check;
use crate::{DeviceId, request};

request!(Cmd "web" "pair": PairDevice => Pairing);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PairDevice {
    /// Empty, the device is named after its system.
    pub name: String,
}

/// A link that works once.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pairing {
    pub url: String,
    pub expires_at: Timestamp,
}

request!(Ask "web" "devices": ListDevices => Vec<Device>);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListDevices {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub id: DeviceId,
    pub paired_at: Timestamp,
    /// To the hour.
    pub seen_at: Timestamp,
}

request!(Cmd "web" "revoke": RevokeDevice => Device);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RevokeDevice {
    pub id: DeviceId,
}

request!(Cmd "notify" "test": TestPush => Vec<Check>);
/// Sends one message to each service that is set up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestPush {}
