//! A night on a small npm package, as a script. One task goes well, one fails its tests once, one gets a finding, and
//! one needs the user.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::json;

use crate::step::{Step, bash, mcp, report, say, write};
use crate::{Model, Request, World, story};

pub const TITLES: [&str; 4] =
    ["Fix the off-by-one in average", "Add a median", "Parse a list of numbers", "Handle an empty list"];

const MANIFEST: &str = r#"{
  "name": "stats",
  "version": "1.0.0",
  "type": "module",
  "scripts": {
    "test": "node --test"
  }
}
"#;
const SUM: &str = "export const sum = (values) => values.reduce((total, value) => total + value, 0);\n";
const AVERAGE: &str =
    "import { sum } from './sum.js';\n\nexport const average = (values) => sum(values) / values.length;\n";
const MEDIAN: &str = "export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  const middle = sorted.length >> 1;
  return sorted.length % 2 ? sorted[middle] : (sorted[middle - 1] + sorted[middle]) / 2;
}
";
const PARSE: &str = "export const parse = (text) => text.split(',').map(Number);\n";
const UNSAFE_PARSE: &str = "export const parse = (text) => eval('[' + text + ']');\n";

/// A test file's path and content.
fn test_of(function: &str, argument: &str, expected: &str) -> (String, String) {
    let imports = "import assert from 'node:assert';\nimport test from 'node:test';";
    let case = format!("test('{function}', () => assert.deepEqual({function}({argument}), {expected}));");
    (
        format!("test/{function}.test.js"),
        format!("{imports}\nimport {{ {function} }} from '../src/{function}.js';\n\n{case}\n"),
    )
}

/// Puts the package in the place of the world's sample project.
pub fn lay_out(world: &World) {
    world.link_system_tool("npm");
    world.git(&["rm", "-r", "."]);
    let (average, (test_file, test)) =
        (AVERAGE.replace("values.length", "(values.length + 1)"), test_of("sum", "[1, 2]", "3"));
    let files = [
        ("README.md", "# stats\n\nSmall functions on lists of numbers.\n"),
        (".gitignore", "node_modules\npackage-lock.json\n"),
        ("package.json", MANIFEST),
        ("src/sum.js", SUM),
        ("src/average.js", &average),
        (&test_file, &test),
    ];
    world.commit("Add sum and average", &files);
    world.git(&["push"]);
}

pub fn play(model: &Model) {
    model.respond("coordinator", |_| {
        vec![say("[scripted] I am a script, not a model. The inbox has what the night brought.")]
    });
    model.on("coordinator", story::QUEUED, |request| {
        let brief = |key| {
            let details = "[scripted] Do what the title says, in `src/`, and cover it with a test.";
            let reason = "[scripted] The Details are written.";
            [
                mcp("task_update", json!({"key": key, "details": details})),
                mcp("task_move", json!({"key": key, "column": "working", "reason": reason})),
            ]
        };
        let briefs = story::queued_keys(&request.new_text()).into_iter().flat_map(brief);
        briefs.chain([say("[scripted] The coders have their briefs.")]).collect()
    });
    for (role, part) in
        [("coder", coder as fn(usize, bool) -> Vec<Step>), ("reviewer", reviewer), ("git-coder", git_coder)]
    {
        let turns = Mutex::new(HashMap::new());
        model.respond(role, move |request| match task_of(request) {
            Some(task) => {
                [part(task, turns.lock().unwrap().insert(task, ()).is_none()), vec![say("[scripted] That is all.")]]
                    .concat()
            }
            None => vec![report("blocked", "[scripted] I am a script, and know only the four tasks of the demo.")],
        });
    }
}

/// Its place in `TITLES`. A brief names its own task before any other.
fn task_of(request: &Request) -> Option<usize> {
    let said = request.conversation();
    (0..TITLES.len()).filter_map(|task| Some((said.find(TITLES[task])?, task))).min().map(|(_, task)| task)
}

fn coder(task: usize, is_first: bool) -> Vec<Step> {
    let (function, source, argument, expected) = match (task, is_first) {
        (0, _) => ("average", AVERAGE.into(), "[2, 4, 6]", "4"),
        (1, true) => ("median", MEDIAN.replace("(a, b) => a - b", ""), "[10, 9, 2]", "9"),
        (1, false) => ("median", MEDIAN.into(), "[10, 9, 2]", "9"),
        (2, _) => ("parse", if is_first { UNSAFE_PARSE } else { PARSE }.into(), "'1,2'", "[1, 2]"),
        (_, true) => return vec![report("blocked", "[scripted] What should an empty list give: 0, or an error?")],
        (_, false) => ("isEmpty", "export const isEmpty = (values) => values.length === 0;\n".into(), "[]", "true"),
    };
    let (test_file, test) = test_of(function, argument, expected);
    vec![
        bash("cat src/*.js").saying("[scripted] I will read the code first."),
        write(format!("src/{function}.js"), source),
        write(test_file, test),
        report("done", &format!("[scripted] I wrote `{function}`, and a test for it.")),
    ]
}

fn reviewer(task: usize, is_first: bool) -> Vec<Step> {
    let text = "[scripted] `eval` runs whatever the text holds. Split it at the commas instead.";
    let finding =
        json!({"severity": "blocking", "category": "security", "file": "src/parse.js", "line": 1, "text": text});
    let findings = Vec::from_iter((task == 2 && is_first).then_some(finding));
    vec![mcp("report", json!({"status": "done", "summary": "[scripted] I read the change.", "findings": findings}))]
}

fn git_coder(task: usize, _: bool) -> Vec<Step> {
    let (title, body) = (TITLES[task], "[scripted] A test covers it.");
    vec![mcp(
        "report",
        json!({"status": "done", "summary": body, "commit_message": title, "pr_title": title, "pr_body": body}),
    )]
}
