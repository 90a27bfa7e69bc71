//! `muster hook`: refuses an agent's own commits, pushes and pull requests before its shell runs them.
//!
//! It is a guide rail for a model that means well. It reads the command line, not the scripts that it starts.

mod rules;
pub(crate) mod shell;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use serde_json::{Value, json};

/// With this argument the hook only proves that it runs, by printing [`CANARY`] on stderr.
pub(crate) const CANARY_FLAG: &str = "--canary";
pub(crate) const CANARY: &str = "muster-guard-ready";

/// With this argument a denial takes the form that `agy` reads.
pub(crate) const ANTIGRAVITY_FLAG: &str = "--antigravity";

const MAX_INPUT_BYTES: u64 = 4 << 20;

/// Reads a pre-tool event on stdin. It prints a denial, or nothing, which leaves the decision to the harness.
pub fn main() -> ExitCode {
    let has = |flag| std::env::args_os().any(|argument| argument == flag);
    if has(CANARY_FLAG) {
        eprintln!("{CANARY}");
    } else if let Err(reason) = check_event(std::io::stdin().lock().take(MAX_INPUT_BYTES)) {
        let nested =
            json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason});
        let flat = json!({"decision": "deny", "reason": reason});
        println!("{}", if has(ANTIGRAVITY_FLAG) { flat } else { json!({"hookSpecificOutput": nested}) });
    }
    ExitCode::SUCCESS
}

fn check_event(input: impl Read) -> Result<(), String> {
    let unreadable = |cause| format!("Muster's guard could not read this tool call ({cause}), so it was not run.");
    let event: Value = serde_json::from_reader(input).map_err(|error| unreadable(error.to_string()))?;
    let command = event["tool_input"]["command"].as_str().or(event["toolCall"]["args"]["CommandLine"].as_str());
    let command = command.ok_or_else(|| unreadable("it has no command".into()))?;
    check(command, Path::new(event["cwd"].as_str().unwrap_or(".")))
}

/// The reason to refuse `script`, worded for the agent.
pub(crate) fn check(script: &str, folder: &Path) -> Result<(), String> {
    let git_alias = |name: &str| ask_git(&["config", "--get", &format!("alias.{name}")], folder);
    let is_commit = |word: &str| word == "-" || ask_git(&["rev-parse", "--verify", "--quiet", word], folder).is_some();
    let is_only_file = |word: &str| folder.join(word).exists() && !is_commit(word);
    rules::Rules { git_alias: &git_alias, is_only_file: &is_only_file, is_commit: &is_commit }.script(script, 0)
}

fn ask_git(arguments: &[&str], folder: &Path) -> Option<String> {
    let mut git = Command::new("git");
    git.args(arguments).current_dir(folder).stdin(Stdio::null());
    let output = git.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The shell line that runs the guard. Harnesses let a tool run when its hook crashes, unless the exit code is 2.
pub(crate) fn hook_line(muster: &Path, flags: &[&str]) -> String {
    format!("{} || exit 2", shell_words::join([&muster.to_string_lossy(), "hook"].iter().chain(flags)))
}
