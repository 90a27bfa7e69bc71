//! An ACP agent's tool calls: how the chat shows them, and who decides on them.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use agent_client_protocol::v1::schema::{
    ContentBlock, ToolCall, ToolCallContent, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use muster_protocol::messages::{Asked, ChatItem, Launch};
use muster_protocol::text::one_line;
use serde_json::json;

use crate::adapter::permissions::{self, Action, Verdict};
use crate::adapter::{Event, Port, mcp_servers, tool};
use crate::guard;

pub enum Ruling {
    Allow,
    Ask(Asked),
    /// By the role's settings. It names the tool.
    Denied(String),
    /// By the guard, with its reason.
    Refused(String),
}

/// The calls that have not ended. An agent describes each bit by bit.
#[derive(Default)]
pub struct Calls(BTreeMap<String, Open>);

struct Open {
    call: ToolCall,
    shown: bool,
}

impl Calls {
    /// Gives the size of the call's input and output, once it has ended.
    pub fn update(&mut self, update: ToolCallUpdate, port: &Port) -> usize {
        let id = update.tool_call_id.to_string();
        let open = self.merge(update);
        let status = open.call.status;
        if status != ToolCallStatus::Pending {
            open.show(port);
        }
        if !matches!(status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            return 0;
        }
        let output = output(&open.call);
        let bytes = detail(&open.call).len() + output.len();
        port.tool_result(&id, output, status == ToolCallStatus::Failed);
        self.0.remove(&id);
        bytes
    }

    /// Rules on a permission request.
    pub fn rule(&mut self, request: ToolCallUpdate, launch: &Launch, port: &Port) -> Ruling {
        let server = json!(request.meta)["gemini-cli"]["mcp"]["server_name"].take();
        let open = self.merge(request);
        open.show(port);
        let (call, detail) = (&open.call, detail(&open.call));
        let is_of_given_server = mcp_servers::names(launch).any(|name| {
            let starts = [format!("{name}_"), format!("mcp__{name}__"), format!("mcp.{name}.")];
            server == name || (call.kind == ToolKind::Other && starts.iter().any(|start| call.title.starts_with(start)))
        });
        let inside = |folder: &Path| {
            let holds = |path: &Path| {
                launch.folder.join(path).starts_with(folder)
                    && !path.components().any(|part| part == Component::ParentDir)
            };
            call.locations.iter().all(|location| holds(&location.path))
        };
        let action = match call.kind {
            ToolKind::Execute => Action::Shell,
            _ if is_of_given_server => return Ruling::Allow,
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move
                if (!call.locations.is_empty() && inside(&launch.folder))
                    || !permissions::within_access(launch, Action::Edit) =>
            {
                Action::Edit
            }
            ToolKind::Read | ToolKind::Search
                if launch.readable.iter().chain([&launch.folder]).any(|folder| inside(folder)) =>
            {
                Action::Read
            }
            ToolKind::Fetch => Action::Fetch,
            _ => Action::Other,
        };
        if action == Action::Shell
            && let Err(reason) = guard::check(&detail, &launch.folder)
        {
            return Ruling::Refused(reason);
        }
        match permissions::judge(launch, action, &detail) {
            Verdict::Allow => Ruling::Allow,
            Verdict::Ask => Ruling::Ask(Asked::Permission { tool: name(call), detail }),
            Verdict::Deny => Ruling::Denied(name(call)),
        }
    }

    fn merge(&mut self, update: ToolCallUpdate) -> &mut Open {
        let id = update.tool_call_id;
        let open = self.0.entry(id.to_string()).or_insert_with(|| Open { call: ToolCall::new(id, ""), shown: false });
        open.call.update(update.fields);
        open
    }
}

impl Open {
    fn show(&mut self, port: &Port) {
        if std::mem::replace(&mut self.shown, true) {
            return;
        }
        if matches!(self.call.kind, ToolKind::Edit | ToolKind::Delete | ToolKind::Move) {
            self.call.locations.iter().for_each(|location| port.emit(Event::Edited(location.path.clone())));
        }
        let diff = self.call.content.iter().find_map(|content| match content {
            ToolCallContent::Diff(edit) => {
                Some(tool::diff(&edit.path.to_string_lossy(), edit.old_text.as_deref().unwrap_or(""), &edit.new_text))
            }
            _ => None,
        });
        port.emit(Event::Chat(ChatItem::ToolCall {
            id: self.call.tool_call_id.to_string(),
            tool: name(&self.call),
            summary: one_line(&self.call.title, 160),
            input: detail(&self.call),
            diff,
        }));
    }
}

/// The protocol names only a call's kind. For the rest the title tells more, as in `task_get(key: T-1)`.
fn name(call: &ToolCall) -> String {
    match call.kind {
        ToolKind::Other => one_line(call.title.split('(').next().unwrap_or_default(), 60),
        ToolKind::Execute => "shell".into(),
        kind => format!("{kind:?}").to_lowercase(),
    }
}

/// Gemini CLI sends no input, and the title of a shell call is its whole command.
fn detail(call: &ToolCall) -> String {
    let command = call.raw_input.as_ref().map(|input| &input["command"]);
    match (command, &call.raw_input) {
        (Some(serde_json::Value::Array(words)), _) => shell_words::join(words.iter().filter_map(|word| word.as_str())),
        (Some(command), Some(input)) if command.is_string() || call.kind != ToolKind::Execute => tool::detail(input),
        _ => call.title.clone(),
    }
}

fn output(call: &ToolCall) -> String {
    let texts = call.content.iter().filter_map(|content| match content {
        ToolCallContent::Content(block) => match &block.content {
            ContentBlock::Text(text) => Some(text.text.as_str()),
            _ => None,
        },
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}
