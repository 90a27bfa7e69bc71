//! The Ollama back end, and the keeper of models for both: its REST API.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use muster_protocol::messages::{PullModel, PullProgress};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{oneshot, watch};
use ureq::http::{Method, Request, StatusCode, Uri};

use super::AnalyzerSettings;
use super::model_store::{is_file_name, not_pulled};
use super::prompts::{CONTEXT_TOKENS, Prompt};

const QUICK: Duration = Duration::from_secs(10);
/// Ollama is silent while it checks a download of many gigabytes.
const LONGEST_SILENCE: Duration = Duration::from_secs(900);

#[derive(Clone)]
pub struct Ollama {
    url: String,
}

#[derive(Deserialize)]
pub struct Tag {
    pub name: String,
    pub size: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PullLine {
    status: String,
    digest: Option<String>,
    completed: u64,
    total: u64,
    error: Option<String>,
}

impl Ollama {
    /// Takes `host:port` too, as `OLLAMA_HOST` does.
    pub fn at(typed: &str) -> Result<Self, String> {
        let url = typed.trim_end_matches('/').trim_end_matches("/api").trim_end_matches("/v1");
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        match url.parse::<Uri>() {
            Ok(uri) if uri.scheme_str() == Some("http") => Ok(Self { url }),
            _ => Err(format!("`analyzer.url` is {typed:.80?}. Use plain HTTP, such as http://127.0.0.1:11434.")),
        }
    }

    pub async fn generate(self, settings: &AnalyzerSettings, prompt: &Prompt) -> Result<String, String> {
        #[derive(Deserialize)]
        struct Generated {
            response: String,
        }
        Self::check_name(&settings.model)?;
        let mut options = json!({"temperature": 0, "num_predict": prompt.max_tokens, "num_ctx": CONTEXT_TOKENS});
        if settings.threads > 0 {
            options["num_thread"] = settings.threads.into();
        }
        let body = json!({
            "model": settings.model, "system": prompt.system, "prompt": prompt.text, "format": prompt.schema,
            "stream": false, "think": false, "options": options,
        });
        // The caller's own timeout comes first, and has the better message. This one hangs up, which stops the model.
        let wait = settings.timeout + Duration::from_secs(1);
        on_thread(move || Ok(self.read::<Generated>(self.send(Method::POST, "generate", body, wait)?)?.response)).await
    }

    pub async fn models(self) -> Result<Vec<Tag>, String> {
        #[derive(Deserialize)]
        struct Tags {
            models: Vec<Tag>,
        }
        on_thread(move || Ok(self.read::<Tags>(self.send(Method::GET, "tags", Value::Null, QUICK)?)?.models)).await
    }

    pub async fn delete(self, model: &str) -> Result<(), String> {
        Self::check_name(model)?;
        let body = json!({"model": model});
        on_thread(move || self.send(Method::DELETE, "delete", body, QUICK).map(drop)).await
    }

    pub async fn pull(self, model: &str, progress: watch::Sender<PullProgress>) -> Result<(), String> {
        Self::check_name(model)?;
        let model = model.to_owned();
        on_thread(move || {
            let lines = self.send(Method::POST, "pull", json!({"model": model}), PullModel::WAIT)?.into_reader();
            let mut parts = BTreeMap::new();
            for line in BufReader::new(lines).lines().map_while(Result::ok) {
                let line: PullLine = serde_json::from_str(&line).unwrap_or_default();
                if let Some(error) = line.error {
                    return Err(format!(
                        "Ollama could not pull {model}: {error:.300}. Check the name and the network."
                    ));
                }
                if line.status == "success" {
                    return Ok(());
                }
                parts.extend(line.digest.map(|digest| (digest, (line.completed, line.total))));
                progress.send_modify(|progress| {
                    progress.status = line.status;
                    progress.completed_bytes = parts.values().map(|part| part.0).sum();
                    progress.total_bytes = parts.values().map(|part| part.1).sum();
                });
            }
            Err(format!("Ollama stopped before {model} was complete. Pull it again to go on from there."))
        })
        .await
    }

    pub fn check_name(model: &str) -> Result<(), String> {
        match is_file_name(model) {
            true => Err(format!("{model} is a file, which only llama.cpp loads. Ollama takes a model's name.")),
            false => Ok(()),
        }
    }

    fn send(&self, method: Method, path: &str, body: Value, wait: Duration) -> Result<ureq::Body, String> {
        // An agent's words must not go to a proxy that the environment names, or wherever a redirect points.
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let agent = config.timeout_global(Some(wait)).timeout_per_read(Some(LONGEST_SILENCE)).build().new_agent();
        let request = Request::builder().method(method).uri(format!("{}/api/{path}", self.url));
        let sent = match &body {
            Value::Null => request.body(()).map(|request| agent.run(request)),
            body => request.header("content-type", "application/json").body(body.to_string()).map(|it| agent.run(it)),
        };
        let response = sent.map_err(ureq::Error::from).and_then(|sent| sent).map_err(|error| {
            format!("Ollama does not answer at {}: {error}. Run `ollama serve`, or set `analyzer.url`.", self.url)
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        let answer: Value = self.read(response.into_body())?;
        Err(match body["model"].as_str() {
            Some(model) if status == StatusCode::NOT_FOUND && path == "generate" => not_pulled(model),
            _ => format!("Ollama refused: {:.300}.", answer["error"].as_str().unwrap_or(status.as_str())),
        })
    }

    fn read<T: DeserializeOwned>(&self, mut body: ureq::Body) -> Result<T, String> {
        let answer = body.read_to_vec().ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        answer.ok_or_else(|| format!("What answers at {} is not Ollama's API. Check `analyzer.url`.", self.url))
    }
}

/// Not on tokio's pool, whose threads the hub would wait for when it stops.
async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T, String> + Send + 'static) -> Result<T, String> {
    let (sender, outcome) = oneshot::channel();
    // A caller that has timed out no longer listens.
    let started = std::thread::Builder::new().spawn(move || drop(sender.send(work())));
    started.map_err(|error| format!("The hub cannot start a thread: {error}."))?;
    outcome.await.map_err(|_| "The call to Ollama failed. This is a bug. Please report it.".to_owned())?
}
