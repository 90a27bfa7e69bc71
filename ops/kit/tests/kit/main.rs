//! Proves the kit against the real pinned programs.

mod claude;
mod github;
mod harnesses;
mod layout;
mod world;
