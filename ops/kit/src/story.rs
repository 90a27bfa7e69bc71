//! The main job as a script: from "the average is off by one" to the texts of its pull request.
//!
//! The end-to-end tests and the benchmark share it. Whatever a person might read is marked as scripted.

use serde_json::json;

use crate::sample::{FIXED_SOURCE, SOURCE_FILE, TEST_FILE, TESTS_WITH_AVERAGE};
use crate::step::{Step, bash, computed, mcp, say, write};
use crate::{Model, Request};

/// What the user writes to begin the story. Any message with the word "average" does.
pub const USER_MESSAGE: &str = "the average is off by one, fix it";
pub const TITLE: &str = "Fix the off-by-one in average";
pub const DESCRIPTION: &str = "[scripted] `average 2 4 6` gives 3. It should give 4.";
pub const DETAILS: &str = "[scripted]

## Brief
`average` in `stats.sh` divides by one more than the number of values.

## Plan
1. Divide by `$#`.
2. Add a case for `average` to `test.sh`.

## Acceptance criteria
- `average 2 4 6` prints 4.
- `make test` passes.";
pub const COMMIT_MESSAGE: &str =
    "Divide the average by the number of values\n\n[scripted] It divided by one more, so results came out too low.";
pub const PR_TITLE: &str = "Fix the off-by-one in average";
pub const PR_BODY: &str = "[scripted] `average` now divides by the number of values, and a test covers it.";

/// The words by which the hub's message about a queued task is known.
pub(crate) const QUEUED: &str = "was queued";

/// Makes every role play its part, any number of times. Scripts that a test queues go first, so it
/// need only write down where it departs from the story.
pub fn play(model: &Model) {
    model.respond("coordinator", chat);
    brief_queued_tasks(model);
    model.respond("coder", |request| first_turn(request, coder()));
    model.respond("reviewer", |request| first_turn(request, reviewer()));
    model.respond("git-coder", |request| first_turn(request, git_coder()));
}

/// Makes the Coordinator write Details for each task that is queued, and move it to Working.
pub fn brief_queued_tasks(model: &Model) {
    model.on("coordinator", QUEUED, |request| {
        let keys = queued_keys(&request.new_text());
        let closing = say(format!("[scripted] I wrote the Details of {} for the team.", keys.join(" and ")));
        keys.iter().flat_map(|key| brief(key)).chain([closing]).collect()
    });
}

/// The Coordinator's two calls for a queued task.
pub fn brief(key: &str) -> [Step; 2] {
    [
        mcp("task_update", json!({"key": key, "details": DETAILS})),
        mcp("task_move", json!({"key": key, "column": "working", "reason": "[scripted] The Details are written."})),
    ]
}

pub fn coder() -> Vec<Step> {
    let summary = "[scripted] `average` now divides by the number of values. I added a test for it.";
    vec![
        bash(format!("cat {SOURCE_FILE}")).saying("[scripted] I will read the code first."),
        write(SOURCE_FILE, FIXED_SOURCE).saying("[scripted] It divides by one more than the number of values."),
        write(TEST_FILE, TESTS_WITH_AVERAGE).saying("[scripted] No test covered this, so I am adding one."),
        mcp("report", json!({"status": "done", "summary": summary})),
        say("[scripted] The fix is ready for the tests."),
    ]
}

pub fn reviewer() -> Vec<Step> {
    let verdict = json!({"status": "done", "summary": "[scripted] The divisor is right, and a test covers it."});
    vec![mcp("report", verdict).saying("[scripted] I have read the change."), say("[scripted] No findings.")]
}

pub fn git_coder() -> Vec<Step> {
    let texts = json!({
        "status": "done", "summary": "[scripted] I wrote the commit message and the pull request.",
        "commit_message": COMMIT_MESSAGE, "pr_title": PR_TITLE, "pr_body": PR_BODY,
    });
    vec![mcp("report", texts), say("[scripted] The texts are ready.")]
}

/// Every task key in `text`, such as `T-12`, in order.
pub fn task_keys(text: &str) -> Vec<String> {
    let is_key = |word: &&str| word.strip_prefix("T-").is_some_and(|number| number.parse::<u64>().is_ok());
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(is_key).map(str::to_owned).collect()
}

/// The first key on each line that says "was queued". Other lines may speak of other tasks.
pub(crate) fn queued_keys(message: &str) -> Vec<String> {
    message.lines().filter(|line| line.contains(QUEUED)).filter_map(|line| task_keys(line).into_iter().next()).collect()
}

fn chat(request: &Request) -> Vec<Step> {
    let task_exists = request.conversation().contains(DESCRIPTION);
    if task_exists || !request.new_text().to_lowercase().contains("average") {
        return vec![say(format!(
            "[scripted] I am a script, not a model. All I know is how to answer \"{USER_MESSAGE}\", once, and how to \
             brief a task that you queue."
        ))];
    }
    let create = mcp("task_create", json!({"title": TITLE, "description": DESCRIPTION}));
    let answer = computed(|request| {
        let result = request.last_tool_result();
        match task_keys(&result.text).first().filter(|_| !result.is_error) {
            Some(key) => say(format!("[scripted] I put {key} in Backlog. Queue it when you want the team to start.")),
            None => say(format!("[scripted] The task could not be created: {}", result.text)),
        }
    });
    vec![create.saying("[scripted] That sounds like a wrong divisor in `stats.sh`. I will make a task of it."), answer]
}

fn first_turn(request: &Request, steps: Vec<Step>) -> Vec<Step> {
    if request.starts_conversation() {
        steps
    } else {
        vec![say("[scripted] I am a script, and I have played my part.")]
    }
}
