//! The llama.cpp back end: one run of `llama-completion` for each prompt.

use std::path::PathBuf;

use muster_executor::machine::Machine;

use super::prompts::{CONTEXT_TOKENS, Prompt};
use super::{AnalyzerSettings, model_store};

/// One chat turn in the model's own template, with only the answer on stdout.
const FLAGS: &str = "-cnv -st --jinja --temp 0 --no-escape --no-warmup --no-display-prompt --simple-io --offline";

pub fn program(machine: &Machine, settings: &AnalyzerSettings) -> Result<PathBuf, String> {
    machine.locate(&settings.command).ok_or_else(|| {
        let hint = "Install llama.cpp, set `analyzer.command` to its llama-completion, or use the ollama back end.";
        format!("{} was not found. {hint}", settings.command)
    })
}

pub async fn complete(machine: &Machine, settings: &AnalyzerSettings, prompt: &Prompt) -> Result<String, String> {
    let (program, model) = (program(machine, settings)?, model_store::gguf_file(machine, settings)?);
    let failed = |error: std::io::Error| format!("{} could not be run: {error}.", program.display());
    // Any user can read a command line, so the agent's words go in a private file.
    let file = tempfile::NamedTempFile::new().map_err(failed)?;
    std::fs::write(&file, &prompt.text).map_err(failed)?;

    let mut command = machine.command(&program);
    command.arg("-m").arg(&model).arg("-f").arg(file.path()).args(FLAGS.split(' '));
    command.args(["-sys", prompt.system, "-j", &prompt.schema.to_string()]);
    command.args(["-n", &prompt.max_tokens.to_string(), "-c", &CONTEXT_TOKENS.to_string()]);
    if settings.threads > 0 {
        command.args(["-t", &settings.threads.to_string()]);
    }
    let output = command.output().await.map_err(failed)?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let log = String::from_utf8_lossy(&output.stderr);
    // Its first error is the cause, and the others follow from it.
    let cause = log.lines().find_map(|line| Some(line.split_once(" E ")?.1)).or(log.trim_end().lines().last());
    Err(format!("llama.cpp failed on {} ({}): {:.300}", settings.model, output.status, cause.unwrap_or_default()))
}
