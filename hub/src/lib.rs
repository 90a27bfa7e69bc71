//! Muster's daemon: one owner of state and journal, and the actors around it.

mod advisor;
pub mod analyzer;
mod atomic_file;
pub mod backup;
mod board;
mod chats;
pub mod daemon;
mod disk;
mod files;
pub mod git;
pub mod host;
pub mod jobs;
mod launcher;
pub mod library_docs;
mod listener;
pub mod memory;
mod notifier;
pub mod project;
mod records;
pub mod store;
mod team_folder;
mod upgrade;
