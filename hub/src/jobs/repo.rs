//! Serves the topic `repo`: a first commit, a task's checkpoints, and disk use.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use futures_util::{Stream, StreamExt};
use muster_broker::messages::{
    Ack, Checkpoint, CollectGarbage, DiskUse, FirstCommit, GetTask, InitRepository, ListCheckpoints, ListTasks,
};
use muster_broker::{Bus, Code, Incoming, Refusal, WorkspaceId};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::context::open_repository;
use super::{first_commit, garbage};
use crate::git::checkpoints;
use crate::git::describe;
use crate::git::record::Record;
use crate::git::shell::Shell;
use crate::host::{Host, workspace_root};

pub async fn serve(bus: Bus, host: Arc<Host>, mut requests: impl Stream<Item = Incoming> + Unpin) {
    while let Some(request) = requests.next().await {
        let server = Server { bus: bus.clone(), host: host.clone() };
        tokio::spawn(async move {
            if request.is::<InitRepository>() {
                request.reply(&server.init(&request).await).await;
            } else if request.is::<ListCheckpoints>() {
                request.reply(&server.checkpoints(&request).await).await;
            } else if request.is::<CollectGarbage>() {
                request.reply(&server.collect(&request).await).await;
            } else {
                request.reply::<Ack>(&Err(request.unknown())).await;
            }
        });
    }
}

struct Server {
    bus: Bus,
    host: Arc<Host>,
}

impl Server {
    async fn init(&self, request: &Incoming) -> Result<FirstCommit, Refusal> {
        request.only_user("create a repository")?;
        self.in_project(&request.workspace, first_commit::init).await
    }

    async fn checkpoints(&self, request: &Incoming) -> Result<Vec<Checkpoint>, Refusal> {
        let ListCheckpoints { key } = request.decode()?;
        let task = self.bus.request(&request.workspace, &GetTask { key }).await?;
        let list = move |root: &Path, _: &Shell| {
            let Some(repo) = open_repository(root)? else { return Ok(None) };
            Record::of_task(&repo, &task)?.map(|record| checkpoints::list(&repo, &record)).transpose()
        };
        Ok(self.in_project(&request.workspace, list).await?.unwrap_or_default())
    }

    async fn collect(&self, request: &Incoming) -> Result<Vec<DiskUse>, Refusal> {
        request.only_user("free disk space")?;
        let CollectGarbage { free } = request.decode()?;
        let (tasks, _) = self.bus.request_all(&request.workspace, ListTasks { all: true, from: 0 }).await?;
        let (host, store) = (self.host.clone(), self.host.paths.workspace_dir(&request.workspace));
        let collect =
            move |root: &Path, shell: &Shell| garbage::collect(root, &store, &host.settings(root), shell, &tasks, free);
        self.in_project(&request.workspace, collect).await
    }

    async fn in_project<T: Send + 'static>(
        &self,
        workspace: &WorkspaceId,
        work: impl FnOnce(&Path, &Shell) -> Result<T> + Send + 'static,
    ) -> Result<T, Refusal> {
        let nowhere = || Refusal::new(Code::NotFound, "That needs one workspace.", "Open its folder first.");
        let root = workspace_root(&self.bus, workspace).await?.ok_or_else(nowhere)?;
        let shell = super::shell(&self.host, &root, &Handle::current(), CancellationToken::new());
        let done = super::on_thread(move || work(&root, &shell)).await.and_then(|done| done);
        done.map_err(|error| Refusal::new(Code::Failed, describe(&error), ""))
    }
}
