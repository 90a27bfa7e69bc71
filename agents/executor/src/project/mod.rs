//! Sets a project up and runs its tests, in checkouts that hold one tree and nothing else.

pub mod checkout;
pub mod decoy;
mod installed;
mod listing;
pub mod recipe;
pub mod run;
pub mod trials;
pub mod workshop;
