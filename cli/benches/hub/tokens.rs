//! What Muster adds to each role's context in a clean task, read off the requests of the real Claude Code.

use muster_kit::{Request, World, story};

use crate::measure::show;

/// The rule of thumb for English, as no Claude tokenizer is public.
const BYTES_A_TOKEN: usize = 4;

/// Of its prompt, its tools' schemas, and the messages to it.
fn bytes_added(request: &Request) -> [usize; 3] {
    let prompt = request.system.find("Muster role:").map(|start| request.system.len() - start).expect("its prompt");
    let tools = request.body["tools"].as_array().into_iter().flatten();
    let own_tools = tools.filter(|tool| tool["name"].as_str().is_some_and(|name| name.starts_with("mcp__muster")));
    let messages = request.user_texts().into_iter().filter(|text| !text.trim_start().starts_with("<system-reminder>"));
    [prompt, own_tools.map(|tool| tool.to_string().len()).sum(), messages.map(str::len).sum()]
}

pub fn by_role() {
    let world = World::builder().muster(env!("CARGO_BIN_EXE_muster")).without_origin().build();
    story::play(&world.model);
    world.muster(&["start"]).ok();
    world.muster(&["task", "create", story::TITLE, "--queue"]).ok();
    world.wait_task("T-1", |task| task["waiting"]["cause"]["kind"] == "approval");
    world.muster(&["task", "land", "T-1"]).ok();
    for role in ["coordinator", "coder", "reviewer", "git-coder"] {
        let last = world.model.requests_of(role).pop().expect(role);
        let [prompt, tools, messages] = bytes_added(&last).map(|bytes| bytes / BYTES_A_TOKEN);
        let (all, turns) = (last.body.to_string().len() / BYTES_A_TOKEN, world.model.turns_of(role).len());
        show(
            role,
            format!("prompt {prompt}, tools {tools}, messages {messages}, of {all} tokens in all; turns {turns}"),
            "",
        );
    }
}
