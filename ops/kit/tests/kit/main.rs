//! Proves the kit against the real pinned programs.

mod claude;
mod harnesses;
mod layout;
mod world;
