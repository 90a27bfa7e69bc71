//! Muster's daemon: one owner of state and journal, and the actors around it.

mod advisor;
pub mod analyzer;
pub mod backup;
mod board;
mod chat_search;
mod chats;
pub mod daemon;
pub mod host;
pub mod joined;
mod machines;
mod night;
mod notifier;
mod push;
mod records;
mod scheduler;
mod team_folder;
mod upgrade;
mod web;
