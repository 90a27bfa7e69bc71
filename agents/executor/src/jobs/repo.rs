//! Serves the topic `repo`: a first commit, a task's checkpoints, how far it can ship, and disk use.

use std::path::Path;

use anyhow::Result;
use futures_util::{Stream, StreamExt};
use muster_bus::Incoming;
use muster_protocol::messages::{
    Checkpoint, CollectGarbage, DiskUse, GetRoute, GetTask, InitRepository, ListCheckpoints, ListTasks, ShippingRoute,
};
use muster_protocol::{Code, Refusal, WorkspaceId};
use tokio_util::sync::CancellationToken;

use super::context::open_repository;
use super::{first_commit, garbage, publish};
use crate::executor::Executor;
use crate::git::record::Record;
use crate::git::{checkpoints, describe};
use crate::shell::Shell;

pub async fn serve(executor: Executor, mut requests: impl Stream<Item = Incoming> + Unpin) {
    while let Some(request) = requests.next().await {
        let server = Server { executor: executor.clone(), workspace: request.workspace.clone() };
        tokio::spawn(async move {
            request
                .route()
                .on_async(|request: ListCheckpoints| server.checkpoints(request))
                .only_user("create a repository")
                .on_async(|InitRepository {}| server.in_project(first_commit::init))
                .only_user("ask the forge")
                .on_async(|request: GetRoute| server.route(request))
                .only_user("free disk space")
                .on_async(|request: CollectGarbage| server.collect(request))
                .reply()
                .await;
        });
    }
}

struct Server {
    executor: Executor,
    workspace: WorkspaceId,
}

impl Server {
    async fn checkpoints(&self, ListCheckpoints { key }: ListCheckpoints) -> Result<Vec<Checkpoint>, Refusal> {
        let task = self.executor.bus.request(&self.workspace, &GetTask { key }).await?;
        let list = move |root: &Path, _: &Shell| {
            let Some(repo) = open_repository(root)? else { return Ok(None) };
            Record::of_task(&repo, &task)?.map(|record| checkpoints::list(&repo, &record)).transpose()
        };
        Ok(self.in_project(list).await?.unwrap_or_default())
    }

    async fn route(&self, GetRoute { key }: GetRoute) -> Result<ShippingRoute, Refusal> {
        let task = self.executor.bus.request(&self.workspace, &GetTask { key }).await?;
        self.in_project(move |root, shell| publish::route(root, shell, &task)).await
    }

    async fn collect(&self, CollectGarbage { free }: CollectGarbage) -> Result<Vec<DiskUse>, Refusal> {
        let (tasks, _) = self.executor.bus.request_all(&self.workspace, ListTasks { all: true, from: 0 }).await?;
        let store = self.executor.machine.paths.workspace_dir(&self.workspace);
        self.in_project(move |root, shell| garbage::collect(root, &store, shell, &tasks, free)).await
    }

    async fn in_project<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path, &Shell) -> Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let nowhere = || Refusal::new(Code::NotFound, "That needs one workspace.", "Open its folder first.");
        let root = self.executor.bus.workspace_root(&self.workspace).await?.ok_or_else(nowhere)?;
        let done = self.executor.run(&root, CancellationToken::new(), |root, shell| work(root, &shell)).await;
        done.map_err(|error| Refusal::new(Code::Failed, describe(&error), ""))
    }
}
