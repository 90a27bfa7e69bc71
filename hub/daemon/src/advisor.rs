//! Puts to the analyzer what the rules want to know about a pipeline's slot, and brings its answer back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use muster_bus::Bus;
use muster_bus::listener::{Heard, Listener};
use muster_protocol::messages::*;
use muster_protocol::{Refusal, TaskKey, WorkspaceId};

use crate::analyzer;
use crate::host::Host;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

struct Advisor {
    bus: Bus,
    host: Arc<Host>,
    /// The highest consult of each task that has been taken up.
    taken: HashMap<(WorkspaceId, TaskKey), u64>,
}

pub async fn start(bus: Bus, host: Arc<Host>) -> Result<(), Refusal> {
    let mut listener = Listener::start(&bus).await?;
    let mut advisor = Advisor { bus, host, taken: HashMap::new() };
    tokio::spawn(async move {
        while let Some(heard) = listener.next().await {
            match heard {
                Heard::Event(event) => {
                    if let Fact::Task(task) = &event.fact {
                        advisor.take_up(&event.workspace, task);
                    }
                }
                Heard::Behind => {
                    while let Err(refusal) = advisor.catch_up().await {
                        tracing::warn!("The pipelines could not be read: {refusal}");
                        tokio::time::sleep(RETRY_PAUSE).await;
                    }
                }
            }
        }
    });
    Ok(())
}

impl Advisor {
    async fn catch_up(&mut self) -> Result<(), Refusal> {
        for workspace in self.bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await? {
            for task in self.bus.request_all(&workspace.id, ListPipelines::default()).await?.0 {
                self.take_up(&workspace.id, &task);
            }
        }
        Ok(())
    }

    fn take_up(&mut self, workspace: &WorkspaceId, task: &Task) {
        let id = (workspace.clone(), task.key);
        let Some(run) = task.pipeline.as_ref().filter(|run| run.is_open()) else {
            self.taken.remove(&id);
            return;
        };
        let known = self.taken.get(&id).copied().unwrap_or_default();
        for consult in run.current().slots.iter().filter_map(|slot| slot.consult.clone()).filter(|it| it.id > known) {
            let highest = self.taken.entry(id.clone()).or_default();
            *highest = consult.id.max(*highest);
            tokio::spawn(answer(self.bus.clone(), self.host.clone(), workspace.clone(), task.clone(), consult));
        }
    }
}

async fn answer(bus: Bus, host: Arc<Host>, workspace: WorkspaceId, task: Task, consult: Consult) {
    let advice = advice(&host, &task, consult.about).await.unwrap_or_else(Advice::Failed);
    let advise = Advise { key: task.key, consult: consult.id, advice };
    // The board refuses advice that is no longer wanted.
    let _ = bus.insist(&workspace, &advise).await;
}

async fn advice(host: &Host, task: &Task, about: ConsultAbout) -> Result<Advice, String> {
    let settings = host.user_layers().analyzer();
    match about {
        ConsultAbout::LastWords { text } => {
            Ok(Advice::Signal(match analyzer::classify(&host.machine, &settings, &text).await? {
                Verdict::Question => SlotSignal::Question { text },
                Verdict::Completion => SlotSignal::Finished { state: SlotState::LooksDone, words: text },
                Verdict::InProgress => SlotSignal::InProgress,
            }))
        }
        ConsultAbout::Questions { texts, .. } => {
            let about = [&*task.title, &task.description, &task.details].join("\n");
            let mut answers = Vec::new();
            for question in texts {
                answers.push(analyzer::answer(&host.machine, &settings, &about, &question).await?);
            }
            Ok(Advice::Answers(answers))
        }
    }
}
