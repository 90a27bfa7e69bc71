//! The actor behind the IDE: a read-only view of a workspace's base branch, its tasks' worktrees and their changes.

mod changes;
mod diff;
mod generated;
mod guards;
mod image;
mod listing;
mod source;
mod worktree;

use std::path::{Path, PathBuf};

use futures_util::StreamExt;
use muster_bus::{Bus, Incoming, off_thread};
use muster_config::GetWorkSettings;
use muster_protocol::messages::{
    DiffAll, DiffChange, DiffFile, FileDiff, FileSource, GetTask, ListChanged, ListFolder, ListPaths, ListSources,
    ListTasks, NamedSource, ReadFile, ReadImage, Sources,
};
use muster_protocol::{Code, Refusal, WorkspaceId};

use self::source::Source;
use crate::executor::Executor;

/// Each request may hold a large diff in memory. The others wait their turn.
const AT_ONCE: usize = 4;

/// Serves the topic `file` until the bus closes.
pub async fn start(executor: Executor) -> Result<(), Refusal> {
    let requests = executor.bus.serve(&["file"]).await?;
    tokio::spawn(async move { requests.for_each_concurrent(AT_ONCE, |incoming| answer(&executor, incoming)).await });
    Ok(())
}

async fn answer(executor: &Executor, incoming: Incoming) {
    let files = Files { bus: &executor.bus, workspace: &incoming.workspace };
    incoming
        .route()
        // Agents read files with their own tools, under their own permissions.
        .only_user("read files through the hub")
        .on_async(|ListSources {}| files.sources())
        .on_async(|ask: ListFolder| files.read(ask.source.clone(), move |source| source.list_folder(&ask)))
        .on_async(|ListChanged { source, from }| files.read(source, move |source| source.list_changed(from)))
        .on_async(|ReadFile { source, path }| files.read(source, move |source| source.read(&path)))
        .on_async(|DiffFile { source, path }| files.read(source, move |source| source.diff_file(&path)))
        .on_async(|DiffAll { source, from }| files.read(source, move |source| source.diff_all(from)))
        .on_async(|ask: DiffChange| files.diff_change(ask))
        .on_async(|ListPaths { source, from }| files.read(source, move |source| source.list_paths(from)))
        .on_async(|ask: ReadImage| files.read(ask.source.clone(), move |source| source.read_image(&ask)))
        .reply()
        .await;
}

struct Files<'a> {
    bus: &'a Bus,
    workspace: &'a WorkspaceId,
}

impl Files<'_> {
    async fn root(&self) -> Result<PathBuf, Refusal> {
        let root = self.bus.workspace_root(self.workspace).await?;
        root.ok_or_else(|| Refusal::new(Code::Invalid, "Files belong to a workspace.", "Send this to one, not to all."))
    }

    async fn base_branch(&self, root: &Path) -> Result<Option<String>, Refusal> {
        Ok(self.bus.request(&WorkspaceId::all(), &GetWorkSettings { root: root.into() }).await?.git.base_branch)
    }

    async fn sources(&self) -> Result<Sources, Refusal> {
        let root = self.root().await?;
        let base = self.base_branch(&root).await?;
        let (tasks, _) = self.bus.request_all(self.workspace, ListTasks::default()).await?;
        off_thread(move || {
            let mut sources = source::base_sources(&root, base.as_deref());
            let at_work = tasks.into_iter().filter(|task| task.worktree.as_ref().is_some_and(|path| path.is_dir()));
            sources.sources.extend(at_work.map(|task| NamedSource {
                source: FileSource::Task { key: task.key },
                label: format!("{} {:.200}", task.key, task.title),
            }));
            Ok(sources)
        })
        .await
    }

    async fn diff_change(
        &self,
        DiffChange { key, tree, from }: DiffChange,
    ) -> Result<muster_protocol::Page<FileDiff>, Refusal> {
        let change =
            self.bus.request(self.workspace, &GetTask { key }).await?.change.filter(|change| change.tree == tree);
        let outdated =
            || Refusal::new(Code::Conflict, format!("That is no longer the change of {key}."), "Open it again.");
        let base_commit = change.ok_or_else(outdated)?.base_commit;
        self.read(FileSource::Change { tree, base_commit }, move |source| source.diff_all(from)).await
    }

    async fn read<T: Send + 'static>(
        &self,
        source: FileSource,
        read: impl FnOnce(&Source) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let root = self.root().await?;
        match source {
            FileSource::Base { repository } => {
                let base = self.base_branch(&root).await?;
                off_thread(move || read(&Source::base(&root, &repository, base.as_deref())?)).await
            }
            FileSource::Task { key } => {
                let task = self.bus.request(self.workspace, &GetTask { key }).await?;
                off_thread(move || read(&Source::task(key, task.worktree.as_deref(), task.base.as_deref())?)).await
            }
            FileSource::Change { tree, base_commit } => {
                off_thread(move || read(&Source::change(&root, &tree, &base_commit)?)).await
            }
            FileSource::Since { tree, base_commit, earlier_tree, earlier_base } => {
                off_thread(move || {
                    read(&Source::change(&root, &tree, &base_commit)?.since(&earlier_tree, &earlier_base)?)
                })
                .await
            }
        }
    }
}

#[cfg(test)]
mod tests;
