//! The way to Muster's bus, for those who ask and those who answer.

mod bus;
pub mod chat_file;
pub mod listener;
pub mod login;
pub mod ssh;
pub mod tls;
pub mod wire;

pub use bus::{Bus, Incoming, Router, Subscription, connect, off_thread};

/// The release that this program belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
