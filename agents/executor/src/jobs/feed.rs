//! The tasks that have a job or a worktree, as they change or lose it, with nothing missed across reconnects.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use muster_bus::Bus;
use muster_bus::listener::{Heard, Listener};
use muster_protocol::messages::{Event, Fact, ListWorkspaces, Task};
use muster_protocol::{Paged, Refusal, TaskKey, WorkspaceId};
use tokio::sync::mpsc;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub struct Update {
    pub workspace: WorkspaceId,
    pub root: PathBuf,
    pub tasks: Vec<Task>,
    /// These are the whole list, read afresh, and not just a task that changed.
    pub whole: bool,
}

/// `list` is the request that reads a workspace's tasks, at the start and whenever events may have been lost.
pub async fn follow<L>(bus: &Bus, list: L) -> Result<mpsc::Receiver<Update>, Refusal>
where
    L: Paged<Item = Task> + Clone + 'static,
{
    let (updates, receiver) = mpsc::channel(64);
    let feed = Feed { bus: bus.clone(), list, updates, known: HashMap::new(), followed: HashSet::new() };
    tokio::spawn(feed.run(Listener::start(bus).await?));
    Ok(receiver)
}

struct Feed<L> {
    bus: Bus,
    list: L,
    updates: mpsc::Sender<Update>,
    /// Each workspace's folder, and the number of its last event that was passed on.
    known: HashMap<WorkspaceId, (PathBuf, u64)>,
    /// The tasks that last had a job or a worktree.
    followed: HashSet<(WorkspaceId, TaskKey)>,
}

impl<L: Paged<Item = Task> + Clone> Feed<L> {
    async fn run(mut self, mut listener: Listener) {
        while let Some(heard) = listener.next().await {
            match heard {
                Heard::Event(event) => self.hear(&event).await,
                Heard::Behind => self.catch_up(None).await,
            }
        }
    }

    async fn hear(&mut self, event: &Event) {
        match self.known.get_mut(&event.workspace) {
            Some((_, last)) if event.seq <= *last => {}
            Some((root, last)) if event.seq == *last + 1 => {
                *last = event.seq;
                match &event.fact {
                    Fact::Task(task) => {
                        let id = (event.workspace.clone(), task.key);
                        if task.job.is_some() || task.worktree.is_some() {
                            self.followed.insert(id);
                        } else if !self.followed.remove(&id) {
                            return;
                        }
                        let (workspace, root) = (event.workspace.clone(), root.clone());
                        self.pass_on(Update { workspace, root, tasks: vec![(**task).clone()], whole: false }).await;
                    }
                    Fact::Workspace(moved) if moved.path != *root => self.catch_up(Some(&event.workspace)).await,
                    _ => {}
                }
            }
            _ => self.catch_up(Some(&event.workspace)).await,
        }
    }

    async fn catch_up(&mut self, only: Option<&WorkspaceId>) {
        while let Err(refusal) = self.read(only).await {
            tracing::warn!("Cannot read the board, and will try again: {refusal}");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn read(&mut self, only: Option<&WorkspaceId>) -> Result<(), Refusal> {
        let workspaces = self.bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
        for workspace in workspaces.into_iter().filter(|workspace| only.is_none_or(|only| *only == workspace.id)) {
            let (tasks, seq) = self.bus.request_all(&workspace.id, self.list.clone()).await?;
            self.known.insert(workspace.id.clone(), (workspace.path.clone(), seq));
            self.followed.extend(tasks.iter().map(|task| (workspace.id.clone(), task.key)));
            self.pass_on(Update { workspace: workspace.id, root: workspace.path, tasks, whole: true }).await;
        }
        Ok(())
    }

    async fn pass_on(&self, update: Update) {
        // The listener goes only when the hub does.
        let _ = self.updates.send(update).await;
    }
}
