//! The real window, hub and agent programs, driven by real pointer and key input.

mod away;
mod board;
mod chat;
mod driver;
mod elsewhere;
mod ide;
mod inspector;
mod morning;
mod pipeline;
mod review;
mod search;
mod setup;
mod shell;
mod story;
mod tray;
