//! The actor for the topic `analyzer`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt, TryFutureExt};
use muster_bus::{Bus, Incoming};
use muster_executor::machine::Machine;
use muster_protocol::messages::{
    Ack, AnalyzerBackend, AnalyzerStatus, DeleteModel, GetAnalyzer, ListModels, LocalModel, PullModel, PullProgress,
    Trial, TryAnalyzer, Verdict,
};
use muster_protocol::{Code, Refusal, subject};
use tokio::sync::watch;

use super::model_store::{self, is_same, not_pulled};
use super::{AnalyzerSettings, Ollama, llama_cpp};
use crate::host::Host;

/// Ollama reports many times a second.
const PROGRESS_PAUSE: Duration = Duration::from_millis(200);

/// Serves the topic until the bus closes.
pub async fn start(bus: Bus, host: Arc<Host>) -> Result<(), Refusal> {
    let mut requests = bus.serve(&["analyzer"]).await?;
    tokio::spawn(async move {
        while let Some(incoming) = requests.next().await {
            let service =
                Service { bus: bus.clone(), settings: host.user_layers().analyzer(), machine: host.machine.clone() };
            tokio::spawn(service.answer(incoming));
        }
    });
    Ok(())
}

struct Service {
    bus: Bus,
    machine: Arc<Machine>,
    settings: AnalyzerSettings,
}

impl Service {
    async fn answer(self, incoming: Incoming) {
        incoming
            .route()
            .only_user("use the analyzer")
            .on_async(|GetAnalyzer {}| self.status().map(Ok))
            .on_async(|ListModels {}| self.models().map_err(failed))
            .on_async(|request: PullModel| self.pull(request))
            .on_async(|request: DeleteModel| self.delete(request))
            .on_async(|request: TryAnalyzer| self.trial(request).map_err(failed))
            .reply()
            .await;
    }

    async fn status(&self) -> AnalyzerStatus {
        let AnalyzerSettings { enabled, backend, model, .. } = self.settings.clone();
        let ready = async {
            match backend {
                AnalyzerBackend::LlamaCpp => {
                    llama_cpp::program(&self.machine, &self.settings)?;
                    model_store::gguf_file(&self.machine, &self.settings).map(drop)
                }
                AnalyzerBackend::Ollama => {
                    Ollama::check_name(&model)?;
                    self.models().await?.iter().find(|model| model.chosen).map(drop).ok_or_else(|| not_pulled(&model))
                }
            }
        };
        AnalyzerStatus { problem: ready.await.err(), enabled, backend, model }
    }

    async fn models(&self) -> Result<Vec<LocalModel>, String> {
        let model = |name: String, bytes| LocalModel { chosen: is_same(&name, &self.settings.model), name, bytes };
        let mut models: Vec<_> = match self.settings.backend {
            AnalyzerBackend::LlamaCpp => (model_store::list(&self.machine, &self.settings).into_iter())
                .map(|stored| model(stored.name, stored.file.metadata().map_or(0, |about| about.len())))
                .collect(),
            AnalyzerBackend::Ollama => {
                let tags = Ollama::at(&self.settings.url)?.models().await?;
                tags.into_iter().map(|tag| model(tag.name, tag.size)).collect()
            }
        };
        models.sort_by(|one, other| one.name.cmp(&other.name));
        models.dedup_by(|one, other| one.name == other.name);
        Ok(models)
    }

    async fn pull(&self, PullModel { model }: PullModel) -> Result<Ack, Refusal> {
        let (name, ollama) = (named(&model)?, Ollama::at(&self.settings.url).map_err(failed)?);
        let (sender, mut progress) = watch::channel(PullProgress { model: name.into(), ..PullProgress::default() });
        let report = async {
            while progress.changed().await.is_ok() {
                let latest = progress.borrow_and_update().clone();
                self.publish(&latest).await;
                tokio::time::sleep(PROGRESS_PAUSE).await;
            }
        };
        let (pulled, ()) = tokio::join!(ollama.pull(name, sender), report);
        let status = pulled.clone().err().unwrap_or("success".into());
        let last = PullProgress { status, ended: true, ..progress.borrow().clone() };
        self.publish(&last).await;
        pulled.map(|()| Ack {}).map_err(failed)
    }

    async fn publish(&self, progress: &PullProgress) {
        // Progress is only for the eye: the request's answer carries the outcome.
        let _ = self.bus.publish(subject::live_pull(), progress).await;
    }

    async fn delete(&self, DeleteModel { model }: DeleteModel) -> Result<Ack, Refusal> {
        let ollama = Ollama::at(&self.settings.url).map_err(failed)?;
        ollama.delete(named(&model)?).await.map(|()| Ack {}).map_err(failed)
    }

    async fn trial(&self, TryAnalyzer { text, task }: TryAnalyzer) -> Result<Trial, String> {
        let started = Instant::now();
        let verdict = super::classify(&self.machine, &self.settings, &text).await?;
        let answer = match task.filter(|_| verdict == Verdict::Question) {
            Some(task) => Some(super::answer(&self.machine, &self.settings, &task, &text).await?),
            None => None,
        };
        Ok(Trial { verdict, answer, took_ms: started.elapsed().as_millis() as u64 })
    }
}

fn named(model: &str) -> Result<&str, Refusal> {
    Some(model.trim()).filter(|name| !name.is_empty()).ok_or_else(|| {
        Refusal::new(Code::Invalid, "No model was named.", "Give a name from Ollama's library, such as qwen2.5:1.5b.")
    })
}

/// The analyzer's errors carry their own next step.
fn failed(message: String) -> Refusal {
    Refusal::new(Code::Failed, message, "")
}
