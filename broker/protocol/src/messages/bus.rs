//! Logins for stock NATS clients.

use serde::{Deserialize, Serialize};

use crate::request;

request!(Cmd "bus" "env": BusEnv => StockLogin);
/// Only the user may ask. Sent to `all`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BusEnv {
    /// The login may also send requests, as the user.
    #[serde(default)]
    pub publish: bool,
}

/// Good until the hub stops.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StockLogin {
    pub url: String,
    pub user: String,
    pub password: String,
    pub inbox_prefix: String,
}
