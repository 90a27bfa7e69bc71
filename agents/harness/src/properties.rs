//! Whatever a harness prints, its adapter stays sound. Seeds mutate a well-formed turn; a failure prints its seed.

use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use fastrand::Rng;
use muster_protocol::Harness;
use muster_protocol::messages::{Answer, ChatItem, Launch, Usage};
use serde_json::{Value, json};

use crate::adapter::{Event, Exit, Input, Json, Outcome, Port};

const SEEDS: u64 = 150;
/// What the last line but one of each turn says.
const WORDS: &str = "All done.";

const CLAUDE: &str = r#"{"type":"system","subtype":"hook_response","stderr":"muster-guard-ready"}
{"type":"system","subtype":"init","permissionMode":"auto","mcp_servers":[{"name":"muster","status":"connected"}]}
{"type":"command_lifecycle","state":"started","command_uuid":"$ID"}
{"type":"stream_event","event":{"type":"message_start","message":{"model":"sonnet","usage":{"input_tokens":9}}}}
{"type":"stream_event","event":{"type":"content_block_delta","delta":{"type":"text_delta","text":"Hm"}}}
{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Edit","input":{"file_path":"a","old_string":"b","new_string":"c"}}]}}
{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"AskUserQuestion","input":{"questions":[{"question":"Which?","options":[{"label":"A"}]}]}}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1","content":[{"type":"text","text":"ok"}]}]}}
{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1900000000}}
{"type":"assistant","message":{"content":[{"type":"text","text":"All done."}]}}
{"type":"result","is_error":false,"result":"ok","total_cost_usd":0.5,"model_usage_since_last_result":{"m":{"inputTokens":9,"outputTokens":2,"costUSD":0.5}}}"#;

const CODEX: &str = r#"{"type":"thread.started","thread_id":"t"}
{"type":"item.started","item":{"id":"1","type":"command_execution","command":"ls"}}
{"type":"item.completed","item":{"id":"1","type":"command_execution","aggregated_output":"a","status":"completed"}}
{"type":"item.completed","item":{"id":"2","type":"file_change","changes":[{"path":"a"}]}}
{"type":"item.completed","item":{"id":"3","type":"mcp_tool_call","server":"muster","tool":"report","arguments":{},"result":{"content":[{"text":"ok"}]}}}
{"type":"turn.failed","error":{"message":"You've hit your usage limit. Try again at Jan 5th, 2031 3:05 PM."}}
{"type":"item.completed","item":{"id":"4","type":"agent_message","text":"All done."}}
{"type":"turn.completed","usage":{"input_tokens":9,"cached_input_tokens":3,"output_tokens":2}}"#;

const OPENCODE: &str = r#"{"type":"muster.ready","gateway":{"status":"connected"}}
{"type":"session.status","properties":{"sessionID":"s","status":{"type":"retry","next":1000,"attempt":2,"message":"Busy"}}}
{"type":"step_start","sessionID":"s"}
{"type":"muster.running","part":{"tool":"bash","callID":"1","state":{"input":{"command":"ls"}}}}
{"type":"tool_use","part":{"tool":"bash","callID":"1","state":{"status":"completed","output":"a","metadata":{"exit":0}}}}
{"type":"error","error":{"name":"APIError","data":{"statusCode":429,"message":"usage limit"}}}
{"type":"text","part":{"text":"All done."}}
{"type":"step_finish","part":{"cost":0.5,"tokens":{"input":9,"output":2,"reasoning":1,"cache":{"read":3,"write":0}}}}"#;

const ANTIGRAVITY: &str = r#"{"event":"init","conversation_id":"c"}
{"event":"step_update","step_update":{"step_index":1,"state":"ACTIVE","step_type":"tool","tool_name":"run_command","tool_info":{"parameters":{"CommandLine":"ls"}}}}
{"event":"step_update","step_update":{"step_index":1,"state":"ERROR","step_type":"tool","tool_info":{"error":{"message":"no"}}}}
{"event":"step_update","step_update":{"step_index":2,"state":"DONE","step_type":"agent_response","text_delta":"All done."}}
{"event":"result","result":{"conversation_id":"c","status":"SUCCESS","error":"Resets in 2h39m52s.","usage":{"input_tokens":9,"output_tokens":2,"thinking_tokens":1,"total_tokens":12},"denied_actions":[]}}"#;

const ACP: &str = r#"{"jsonrpc":"2.0","id":"$ID","result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}}
{"jsonrpc":"2.0","id":"$ID","result":{"sessionId":"s"}}
{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","toolCallId":"1","title":"ls","kind":"execute","status":"in_progress"}}}
{"jsonrpc":"2.0","id":7,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"2","kind":"edit","locations":[{"path":"/a"}]},"options":[{"optionId":"y","name":"Yes","kind":"allow_once"}]}}
{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"usage_update","used":9,"size":99}}}
{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"All done."}}}}
{"jsonrpc":"2.0","id":"$ID","result":{"stopReason":"end_turn","usage":{"totalTokens":11,"inputTokens":9,"outputTokens":2}}}"#;

const TURNS: [(&str, &str); 5] = [
    (Harness::CLAUDE_CODE, CLAUDE),
    (Harness::CODEX, CODEX),
    (Harness::OPENCODE, OPENCODE),
    (Harness::ANTIGRAVITY, ANTIGRAVITY),
    (Harness::GEMINI, ACP),
];

fn launch(harness: &str, folder: &Path) -> Arc<Launch> {
    std::fs::create_dir_all(folder.join("agents/coder-1")).unwrap();
    let launch = json!({
        "paths": {"runtime": folder, "data": folder, "config": folder}, "workspace": "w", "agent": "coder-1",
        "launch": 1, "role": "coder", "mode": {"kind": "job"}, "harness": harness, "program": "/never-run", "model": "",
        "effort": "", "permission_mode": "auto", "allowed_tools": [], "disallowed_tools": [], "access": "edit",
        "compact_window": 0, "skill": "", "folder": folder, "readable": [], "env": {"HOME": folder, "PATH": folder},
        "withheld_keys": [], "muster": "/never-run", "budget": {}, "silence_secs": 0,
    });
    Arc::new(serde_json::from_value(launch).unwrap())
}

/// What a turn came to.
#[derive(Debug, PartialEq)]
struct Played {
    texts: Vec<String>,
    finished: bool,
    usage: Usage,
}

/// Feeds the lines to an adapter, with `$ID` as the id of what it last asked, and checks what must always hold.
fn play(launch: &Arc<Launch>, lines: &[String]) -> Played {
    let (port, mut events) = tokio::sync::mpsc::unbounded_channel();
    let mut adapter = crate::adapter(launch.clone(), None, Port(port)).unwrap();
    let message = Input { last_message: 1, text: "Work.".into(), images: Vec::new() };
    adapter.command(&message).unwrap();
    adapter.send(message);
    let (mut asked, mut texts, mut outcome) = (Value::Null, Vec::new(), None);
    for line in lines.iter().map(Some).chain([None]) {
        while let Ok(event) = events.try_recv() {
            match event {
                Event::Write(written) => {
                    let written: Value = serde_json::from_str(&written).unwrap_or_default();
                    let request = written.get("method").and(written.get("id"));
                    asked = request.or(written.get("uuid")).cloned().unwrap_or(asked);
                }
                Event::Asked { id, .. } => adapter.answer(&id, &Answer::Reply { answers: vec!["A".into()] }),
                Event::Held(message) => assert!(message <= 1, "message {message} was never sent"),
                Event::Chat(ChatItem::Text { text }) => texts.push(text),
                Event::TurnEnded(ended) => outcome = outcome.or(Some(ended)),
                _ => {}
            }
        }
        if let Some(line) = line {
            adapter.read(&line.replace("\"$ID\"", &asked.to_string()));
            adapter.read_error(line);
        }
        // A cost below zero would lift a cap, and one that is not finite cannot be saved.
        let cost = adapter.usage().cost;
        assert!((0.0..1e12).contains(&cost), "{cost}");
    }
    let exited = adapter.exited(&Exit { status: ExitStatus::from_raw(0), stderr: String::new() });
    adapter.finish();
    Played { texts, finished: matches!(outcome.unwrap_or(exited), Outcome::Finished { .. }), usage: adapter.usage() }
}

fn for_each_seed(check: impl Fn(&Arc<Launch>, Vec<String>, &mut Rng)) {
    for (harness, turn) in TURNS {
        let folder = tempfile::tempdir().unwrap();
        let launch = launch(harness, folder.path());
        for seed in 0..SEEDS {
            let run = || check(&launch, turn.lines().map(Into::into).collect(), &mut Rng::with_seed(seed));
            assert!(catch_unwind(AssertUnwindSafe(run)).is_ok(), "{harness}, seed {seed}");
        }
    }
}

fn odd_value(rng: &mut Rng) -> Value {
    let long = "é\u{0}".repeat(rng.usize(..2000));
    let odd = json!([null, true, -1, 0, u64::MAX, i64::MAX, 1.7e308, -0.5, "", long, [], [[null]], {}, {"type": 1}]);
    rng.choice(odd.items()).unwrap().clone()
}

/// Gives each part of `value` one chance in twelve of becoming something else.
fn mutate(value: &mut Value, rng: &mut Rng) {
    match value {
        _ if rng.u8(..12) == 0 => *value = odd_value(rng),
        Value::Array(items) => items.iter_mut().for_each(|item| mutate(item, rng)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mutate(field, rng)),
        Value::Number(_) if rng.bool() => *value = odd_value(rng),
        Value::String(text) if rng.u8(..12) == 0 => *text = text.chars().filter(|_| rng.u8(..8) > 0).collect(),
        _ => {}
    }
}

#[test]
fn wrong_types_and_cut_lost_repeated_or_swapped_lines_break_no_adapter() {
    for_each_seed(|launch, mut lines, rng| {
        for _ in 0..rng.usize(1..8) {
            let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
            match (rng.u8(..8), serde_json::from_str::<Value>(&lines[at])) {
                (0, _) => lines.swap(at, other),
                (1, _) => lines.insert(other, lines[at].clone()),
                (2, _) => lines[at] = lines[at].chars().take(rng.usize(..=lines[at].len())).collect(),
                (_, Ok(mut event)) => {
                    mutate(&mut event, rng);
                    lines[at] = event.to_string();
                }
                (_, Err(_)) => lines[at].clear(),
            }
        }
        play(launch, &lines);
    });
}

#[test]
fn noise_between_the_lines_changes_nothing() {
    for_each_seed(|launch, mut lines, rng| {
        let clean = play(launch, &lines);
        assert!(clean.finished && clean.texts == [WORDS] && clean.usage.output > 0, "{clean:?}");
        for _ in 0..rng.usize(1..6) {
            let noise = match rng.u8(..4) {
                0 => String::from_utf8_lossy(&Vec::from_iter((0..rng.u8(..)).map(|_| rng.u8(..)))).into_owned(),
                1 => "{\"a\":".repeat(rng.usize(1..500)),
                2 => "Update available! Run npm install.".into(),
                _ => json!({"jsonrpc": "2.0", "method": "new/thing", "type": "new", "event": "new", "params": {"a": odd_value(rng)}})
                    .to_string(),
            };
            lines.insert(rng.usize(..=lines.len()), noise);
        }
        assert_eq!(play(launch, &lines), clean);
    });
}
