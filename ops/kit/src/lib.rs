//! Muster's test kit: the model is scripted, GitHub and GitLab are fakes, and everything else is real.
//!
//! A test makes a [`World`], scripts its [`Model`] with the functions of [`step`], and runs programs in it.
//! All calls block, and they panic with an explanation where a test could only fail.

mod agy;
mod analyzer;
mod browser;
mod cable;
mod context7;
pub mod forges;
mod gate;
mod http;
mod machine;
mod mcp_server;
pub mod model;
pub mod night_story;
mod run;
pub mod sample;
mod screen;
mod servers;
mod stops;
pub mod story;
mod terminal;
mod tools;
mod wait;
mod world;

pub use analyzer::Ollama;
pub use browser::Browser;
pub use forges::{Checks, GitHub, MergeMethod, PullRequest, PullRequestState};
pub use gate::Gate;
pub use machine::Machine;
pub use mcp_server::McpServers;
pub use model::step::{self, Step};
pub use model::{Model, Request};
pub use run::{Output, run, run_with_input};
pub use screen::Screen;
pub use serde_json::{Value, json};
pub use servers::{Ntfy, Sshd, Webhook, own_loopback};
pub use terminal::Terminal;
pub use tools::{built_muster, pinned};
pub use wait::{DEADLINE, wait_until};
pub use world::{Harness, Login, World, WorldBuilder};
