//! Runs each trial that the hub lists, once, and keeps its result until the hub can have no more use for it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::mirror::Mirrors;
use crate::git::describe;
use crate::git::worktree::Worktree;
use crate::project::decoy::Revision;
use crate::project::trials::{OpenTrial, Trial, TrialResult};
use crate::project::workshop::Workshop;
use crate::remote::messages::{Assignment, FinishTrial};
use crate::shell::Shell;

/// A hub that has just started lists a trial only once its job has come that far again.
const RUNS_UNLISTED: Duration = Duration::from_secs(10);
/// Such a job asks again for each of its trials, also for those that were over.
const KEPT_UNLISTED: Duration = Duration::from_secs(3 * 3600);
const MAX_LOG_BYTES: usize = 200_000;

#[derive(Default)]
pub struct TrialRuns {
    runs: HashMap<String, TrialRun>,
    ended: Arc<Notify>,
}

struct TrialRun {
    open: OpenTrial,
    cancel: CancellationToken,
    result: Arc<OnceLock<TrialResult>>,
    running: JoinHandle<()>,
    unlisted_since: Option<Instant>,
}

impl TrialRuns {
    /// Returns when a trial has ended.
    pub async fn has_news(&self) {
        self.ended.notified().await;
    }

    pub fn follow(&mut self, mirrors: &Mirrors, listed: Vec<OpenTrial>) {
        self.runs.retain(|id, run| {
            if listed.iter().any(|open| open.id == *id) {
                run.unlisted_since = None;
                return true;
            }
            let unlisted = run.unlisted_since.get_or_insert_with(Instant::now).elapsed();
            let is_same_task =
                |other: &OpenTrial| (&other.workspace, other.trial.task) == (&run.open.workspace, run.open.trial.task);
            let is_replaced = listed.iter().any(|other| is_same_task(other) && other.trial.tree != run.open.trial.tree);
            if run.result.get().is_none() && (unlisted > RUNS_UNLISTED || is_replaced) {
                run.cancel.cancel();
            }
            !run.cancel.is_cancelled() && unlisted < KEPT_UNLISTED
        });
        for open in listed {
            let run = self.runs.entry(open.id.clone()).or_insert_with(|| TrialRun::start(mirrors, &open, &self.ended));
            if let Some(result) = run.result.get().cloned() {
                let bus = mirrors.executor.bus.clone();
                // If it is lost, the trial is still listed the next time.
                tokio::spawn(async move { bus.request(&open.workspace, &FinishTrial { id: open.id, result }).await });
            }
        }
    }

    pub async fn stop(&mut self) {
        self.runs.values().for_each(|run| run.cancel.cancel());
        for (_, run) in self.runs.drain() {
            // Its panic has been logged.
            let _ = run.running.await;
        }
    }
}

impl TrialRun {
    fn start(mirrors: &Mirrors, open: &OpenTrial, ended: &Arc<Notify>) -> Self {
        let (cancel, result) = (CancellationToken::new(), Arc::new(OnceLock::new()));
        let running = tokio::spawn({
            let (mirrors, open, ended, cancel, result) =
                (mirrors.clone(), open.clone(), ended.clone(), cancel.clone(), result.clone());
            async move {
                let failure =
                    |error| TrialResult { run: Err(describe(&error)), log: String::new(), had_included_files: false };
                let outcome = run(&mirrors, open, cancel).await.unwrap_or_else(failure);
                result.get_or_init(|| outcome);
                ended.notify_one();
            }
        });
        Self { open: open.clone(), cancel, result, running, unlisted_since: None }
    }
}

async fn run(
    mirrors: &Mirrors,
    OpenTrial { id, workspace, trial, .. }: OpenTrial,
    cancel: CancellationToken,
) -> anyhow::Result<TrialResult> {
    let name = trial.task.map_or("base".into(), String::from);
    tracing::info!("{workspace} {name}: running the tests");
    let fetching = mirrors.fetch(&workspace, Assignment::Trial(id));
    let parcel = cancel.run_until_cancelled(fetching).await.context("It was stopped.")??;
    let (store, had_included_files) =
        (mirrors.executor.machine.paths.workspace_dir(&workspace), parcel.has_included_files);
    let test = move |root: &Path, shell: Shell| {
        let Trial { task, tree, commit, commands, port, timeout, keeps_installed } = trial;
        let shell = shell.take_turn(&store.checkouts().join(format!("{name}.turn")))?;
        let main = Worktree::open(root, &shell).context("The machine's copy of the project is gone.")?;
        let workshop = Workshop {
            main: &main,
            pool: store.checkouts(),
            commands,
            task,
            port,
            elsewhere: None,
            timeout,
            keeps_installed,
        };
        let logs = tempfile::tempdir_in(&store.0)?;
        let run =
            workshop.test(Revision { tree: tree.parse()?, commit: commit.parse()? }, &logs.path().join("test.log"))?;
        let log = std::fs::read_to_string(logs.path().join("test.log")).unwrap_or_else(|_| run.output.clone());
        Ok(TrialResult {
            run: Ok(run),
            log: muster_protocol::text::tail(&log, MAX_LOG_BYTES).into(),
            had_included_files,
        })
    };
    mirrors.executor.under(parcel.settings).run(&mirrors.root(&workspace), cancel, test).await
}
