//! The local analyzer: a small model on this machine that classes an agent's last words, and may answer its question.
//!
//! It only advises. Each call ends within `analyzer.timeout_secs`, and an error is a sentence for the user.

mod llama_cpp;
mod model_store;
mod ollama;
mod prompts;
mod service;

use muster_protocol::messages::{AnalyzerBackend, Verdict};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;

use self::ollama::Ollama;
use self::prompts::Prompt;

pub use self::service::start;
pub use muster_config::AnalyzerSettings;
use muster_executor::machine::Machine;

/// Each run of llama.cpp loads the whole model and takes every core, so slots that finish together take turns.
static ONE_AT_A_TIME: Semaphore = Semaphore::const_new(1);

pub async fn classify(machine: &Machine, settings: &AnalyzerSettings, last_words: &str) -> Result<Verdict, String> {
    if last_words.trim().is_empty() {
        return Err("There are no words to class.".into());
    }
    ask(machine, settings, prompts::classify(last_words)).await
}

/// What the model would tell an agent that asks `question` about the task.
pub async fn answer(
    machine: &Machine,
    settings: &AnalyzerSettings,
    task_text: &str,
    question: &str,
) -> Result<String, String> {
    let answer: String = ask(machine, settings, prompts::answer(task_text, question)).await?;
    Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty()).ok_or("The model's answer was empty.".into())
}

async fn ask<T: DeserializeOwned>(machine: &Machine, settings: &AnalyzerSettings, prompt: Prompt) -> Result<T, String> {
    let run = async {
        let _turn = ONE_AT_A_TIME.acquire().await;
        match settings.backend {
            AnalyzerBackend::LlamaCpp => llama_cpp::complete(machine, settings, &prompt).await,
            AnalyzerBackend::Ollama => Ollama::at(&settings.url)?.generate(settings, &prompt).await,
        }
    };
    let output = tokio::time::timeout(settings.timeout, run).await.map_err(|_| {
        let (model, seconds) = (&settings.model, settings.timeout.as_secs());
        format!("{model} gave no answer within {seconds} s. Choose a smaller model, or raise `analyzer.timeout_secs`.")
    })??;
    read_field(&output, prompt.field).ok_or_else(|| {
        format!("The model's output does not fit the schema: {:.120?}. Try another model.", output.trim())
    })
}

/// From the first JSON value, since llama.cpp prints ` [end of text]` after it.
fn read_field<T: DeserializeOwned>(output: &str, field: &str) -> Option<T> {
    let object = serde_json::Deserializer::from_str(output).into_iter::<Value>().next()?.ok()?;
    T::deserialize(object.get(field)?).ok()
}
