//! Work on other machines. `home` hands it out and takes its results, and `joined` does it.
//!
//! A machine asks and the hub answers, never the other way round. Each answer is the whole list of the machine's work,
//! so a lost message does no harm.

pub mod home;
pub mod joined;
mod messages;
