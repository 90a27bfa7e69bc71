//! The one trait and the one event type behind which every agent CLI stands.
//!
//! An adapter words a command line and translates lines. The runner owns the process, the clock and the bus.

pub(crate) mod failure;
pub(crate) mod mcp_servers;
pub(crate) mod permissions;
pub(crate) mod project_file;
pub(crate) mod tokens;
pub mod tool;

use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use base64::Engine;
use muster_protocol::messages::{Answer, Asked, ChatItem, Ending, Launch, Session, Usage};
use tokio::sync::mpsc::UnboundedSender;

pub const WORKSPACE_VARIABLE: &str = "MUSTER_WORKSPACE";
/// Set for a pipeline's slot: `MANAGER`, or anything else.
pub const SLOT_VARIABLE: &str = "MUSTER_SLOT";
pub const MANAGER: &str = "manager";
/// How long a call to the gateway waits for a hub that is away.
pub const HUB_WAIT: Duration = Duration::from_secs(600);
/// What a harness must allow a call, so that the gateway is the one to say why it failed.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(HUB_WAIT.as_secs() + 60);

/// The `Session` is the one that the adapter last gave.
pub type Constructor = fn(Arc<Launch>, Option<Session>, Port) -> Box<dyn Adapter>;

pub trait Adapter {
    fn steering(&self) -> Steering;

    /// Readies a new process, which is then sent `first`.
    fn command(&mut self, first: &Input) -> anyhow::Result<Command>;

    /// Readies a process that resumes the conversation in the harness's own terminal UI, with the same gateway, guard
    /// and tools. Only `poll`, `session`, `usage` and `finish` are called after it.
    fn terminal_command(&mut self) -> anyhow::Result<Command> {
        anyhow::bail!("This harness has no terminal UI")
    }

    fn send(&mut self, message: Input);

    /// One line of stdout. What it does not know, it ignores.
    fn read(&mut self, line: &str);

    /// One line of stderr.
    fn read_error(&mut self, _line: &str) {}

    /// Called each second, for what a harness tells only its own log.
    fn poll(&mut self) {}

    /// Asks for the turn to end. Not called with [`Steering::Restart`].
    fn interrupt(&mut self) {}

    fn answer(&mut self, _prompt: &str, _answer: &Answer) {}

    /// The process is gone and all its output has been read.
    fn exited(&mut self, exit: &Exit) -> Outcome;

    /// Set once the conversation can be resumed.
    fn session(&self) -> Option<Session>;

    /// Spent since the adapter was made.
    fn usage(&self) -> Usage;

    /// What would let it use the tools that it was denied.
    fn how_to_allow(&self) -> &'static str {
        "Allow them with `allowed_tools`, `disallowed_tools` or `permission_mode` in this role's settings."
    }

    /// Called once every process is gone, before the ending is reported.
    fn finish(&mut self) {}
}

/// How a message reaches a harness in the middle of a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steering {
    /// It takes the message into the turn.
    Join,
    /// The turn is interrupted, and the same process takes the message.
    Interrupt,
    /// A process lasts one turn: it is ended, and the next one resumes the conversation.
    Restart,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Input {
    /// The highest message that the conversation holds once it has this message.
    pub last_message: u64,
    pub text: String,
    pub images: Vec<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub enum Event {
    /// A line for the harness's stdin.
    Write(String),
    /// The turn can now be interrupted. `Held` says so too.
    Begun,
    /// The conversation now holds the messages up to this one, even if the model never answers.
    Held(u64),
    Delta(String),
    Chat(ChatItem),
    /// One of its tools sets out to change this file.
    Edited(PathBuf),
    Asked {
        id: String,
        ask: Asked,
    },
    Withdrawn {
        id: String,
    },
    Compacted,
    /// No message that was sent is still waiting for the model.
    TurnEnded(Outcome),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// `denied` names the tools that were refused without the user being asked.
    Finished {
        denied: Vec<String>,
    },
    Interrupted,
    /// The launch cannot go on.
    Ended(Ending),
}

pub struct Exit {
    pub status: ExitStatus,
    /// The end of its stderr.
    pub stderr: String,
}

/// An adapter's way to the runner.
#[derive(Clone)]
pub struct Port(pub UnboundedSender<Event>);

impl Port {
    pub(crate) fn emit(&self, event: Event) {
        // The runner stops listening only when it exits.
        let _ = self.0.send(event);
    }

    pub(crate) fn write(&self, line: impl ToString) {
        self.emit(Event::Write(line.to_string()));
    }

    pub(crate) fn text(&self, text: &str) {
        if !text.trim().is_empty() {
            self.emit(Event::Chat(ChatItem::Text { text: text.into() }));
        }
    }

    pub(crate) fn notice(&self, text: impl Into<String>) {
        self.emit(Event::Chat(ChatItem::Notice { text: text.into(), failure: false }));
    }

    pub(crate) fn tool_call(&self, id: &str, name: &str, input: &serde_json::Value) {
        std::iter::once(tool::call(id, name, input)).chain(tool::edit(input)).for_each(|event| self.emit(event));
    }

    pub(crate) fn tool_result(&self, id: &str, output: impl Into<String>, failed: bool) {
        self.emit(Event::Chat(ChatItem::ToolResult { id: id.into(), output: output.into(), failed }));
    }

    pub(crate) fn end(&self, ending: Ending) {
        self.emit(Event::TurnEnded(Outcome::Ended(ending)));
    }
}

/// Text that arrives only in pieces, gathered for the chat file.
#[derive(Default)]
pub(crate) struct Streamed(String);

impl Streamed {
    /// A longer text becomes several entries.
    const MAX_BYTES: usize = 64 << 10;

    pub(crate) fn push(&mut self, piece: &str, port: &Port) {
        self.0 += piece;
        port.emit(Event::Delta(piece.into()));
        if self.0.len() > Self::MAX_BYTES {
            self.flush(port);
        }
    }

    pub(crate) fn flush(&mut self, port: &Port) {
        port.text(&std::mem::take(&mut self.0));
    }
}

/// The harness's program, in its folder, with its environment and nothing of the runner's.
pub(crate) fn base_command(launch: &Launch) -> Command {
    let mut command = Command::new(&launch.program);
    command.current_dir(&launch.folder).env_clear().envs(&launch.env).env("PWD", &launch.folder);
    command.env_remove("MUSTER_TASK").env_remove(SLOT_VARIABLE).envs(muster_variables(launch));
    command
}

/// What the gateway needs. Some harnesses pass no variable on to an MCP server, so it is given these by name too.
pub(crate) fn muster_variables(launch: &Launch) -> std::collections::BTreeMap<&'static str, String> {
    let own = [
        ("MUSTER_ROLE", launch.role.to_string()),
        (muster_protocol::messages::AGENT_VARIABLE, launch.agent.to_string()),
        (WORKSPACE_VARIABLE, launch.workspace.to_string()),
    ];
    let folders = launch.paths.variables().map(|(name, path)| (name, path.to_string_lossy().into_owned()));
    let seat = launch.slot.as_ref().map(|slot| if slot.manager { MANAGER } else { "member" });
    let own = own.into_iter().chain(seat.map(|seat| (SLOT_VARIABLE, seat.to_owned())));
    own.chain(folders).chain(launch.task.map(|key| ("MUSTER_TASK", key.to_string()))).collect()
}

/// The first message of a conversation, for a harness that cannot add to its system prompt.
pub(crate) fn with_skill(launch: &Launch, text: &str) -> String {
    format!("# Your role\n\n{}\n\n# Your first message\n\n{text}", launch.skill.trim())
}

/// Writes a file for this launch into the agent's own folder.
pub(crate) fn launch_file(launch: &Launch, name: &str, content: &str) -> anyhow::Result<PathBuf> {
    let path = launch.paths.agent_dir(&launch.agent).join(name);
    std::fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// Each image's media type and Base64. One that cannot be read is named in the chat and left out.
pub(crate) fn encoded_images(message: &Input, port: &Port) -> Vec<(String, String)> {
    let encode = |path: &PathBuf| {
        let unreadable = |error| port.notice(format!("The image {} was left out: {error}.", path.display()));
        let bytes = std::fs::read(path).map_err(unreadable).ok()?;
        let kind = path.extension()?.to_string_lossy().to_lowercase().replace("jpg", "jpeg");
        Some((format!("image/{kind}"), base64::engine::general_purpose::STANDARD.encode(bytes)))
    };
    message.images.iter().filter_map(encode).collect()
}

/// Lenient reading of a harness's JSON, whose fields come and go between versions.
pub(crate) trait Json {
    fn text(&self) -> &str;
    fn count(&self) -> u64;
    fn dollars(&self) -> Option<f64>;
    fn items(&self) -> &[serde_json::Value];
}

impl Json for serde_json::Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// Capped, so that no sum of counts overflows.
    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default().min(1 << 40)
    }

    /// A cost below zero would lift a cap, and a sum that overflows cannot be saved.
    fn dollars(&self) -> Option<f64> {
        self.as_f64().map(|dollars| dollars.clamp(0.0, 1e6))
    }

    fn items(&self) -> &[serde_json::Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}
