//! Sets up and tests a workspace's base whenever the board asks for that.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use muster_bus::listener::{Heard, Listener};
use muster_protocol::messages::{
    BaseCheck, Commands, Fact, FinishSetup, ListWorkspaces, SetupJob, SetupState, Task, Workspace,
};
use muster_protocol::paths::WorkspaceDir;
use muster_protocol::{CommitId, WorkspaceId};
use regex::Regex;
use tokio_util::sync::CancellationToken;

use super::context::open_repository;
use super::restock::restock;
use super::starting_point::{fetch_base, has_commits, start_commit};
use crate::executor::Executor;
use crate::git::base::contains;
use crate::git::describe;
use crate::git::record::lock_repository;
use crate::git::worktree::Worktree;
use crate::project::checkout;
use crate::project::decoy::Revision;
use crate::project::run::{Run, Verdict};
use crate::project::trials::Elsewhere;
use crate::project::workshop::Workshop;
use crate::shell::Shell;

/// The ranges of the checks lie below those of the tasks.
const FIRST_PORT: u16 = 19_000;
const PORT_RANGES: u16 = 100;

/// Tests that fail like this may only lack a part of their set-up.
static LACKS_SOMETHING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?i-u)no module named|cannot find (module|package)|command not found|: not found|ERR_MODULE_NOT_FOUND\
        |unrecognized arguments|cannot load such file|no tests ran|missing script|fixture '\\w*' not found";
    Regex::new(pattern).expect("the pattern is valid")
});

pub async fn run(executor: Executor, mut listener: Listener) {
    // The latest check that was started for each workspace.
    let mut started: HashMap<WorkspaceId, (u64, CancellationToken)> = HashMap::new();
    while let Some(heard) = listener.next().await {
        let workspaces = match heard {
            Heard::Event(event) => match &event.fact {
                Fact::Workspace(workspace) => vec![Workspace::clone(workspace)],
                _ => continue,
            },
            Heard::Behind => executor.bus.insist(&WorkspaceId::all(), &ListWorkspaces {}).await.unwrap_or_default(),
        };
        for Workspace { id, path, setup, removed, .. } in workspaces {
            let latest = started.get(&id);
            if let Some((latest, cancel)) = latest
                && setup.job.as_ref().is_none_or(|job| job.id > *latest)
            {
                cancel.cancel();
            }
            if removed {
                let pool = executor.machine.paths.workspace_dir(&id).checkouts();
                tokio::spawn(muster_platform::on_thread(move || checkout::free_all(&pool)));
            }
            let is_due = |job: &SetupJob| job.wait.is_none() && latest.is_none_or(|(latest, _)| job.id > *latest);
            let Some(job) = setup.job.filter(is_due) else { continue };
            let cancel = CancellationToken::new();
            started.insert(id.clone(), (job.id, cancel.clone()));
            let executor = executor.clone();
            tokio::spawn(async move {
                perform(&executor, &id, &path, job, cancel).await;
                restock(&executor, &id, &path).await;
            });
        }
    }
}

async fn perform(executor: &Executor, id: &WorkspaceId, root: &Path, job: SetupJob, cancel: CancellationToken) {
    tracing::info!("{id}: setting up and testing the base");
    let (store, commands) = (executor.machine.paths.workspace_dir(id), job.commands.clone());
    let elsewhere = executor.elsewhere(id, job.id, job.machine);
    let checked =
        executor.run(root, cancel, move |root, shell| check(root, &store, &shell, commands, elsewhere.as_ref())).await;
    let check = checked.unwrap_or_else(|error| BaseCheck {
        state: SetupState::Failed,
        commands: job.commands,
        output: describe(&error),
        ..BaseCheck::default()
    });
    if let Err(refusal) = executor.bus.insist(id, &FinishSetup { job: job.id, check }).await {
        tracing::warn!("{id}: the check of the base was not taken: {refusal}");
    }
}

fn check(
    root: &Path,
    store: &WorkspaceDir,
    shell: &Shell,
    commands: Commands,
    elsewhere: Option<&Elsewhere>,
) -> Result<BaseCheck> {
    let settings = &shell.settings;
    let shell = shell.take_turn(&store.checkouts().join("base.turn"))?;
    let main = open_repository(root)?.map(|repo| Worktree::of(root, repo, &shell));
    let Some(main) = main.filter(has_commits) else { return Ok(BaseCheck { commands, ..BaseCheck::default() }) };
    let lock = lock_repository(&main.repo)?;
    let (base, _) = fetch_base(&main, settings.git.base_branch.clone(), &mut Vec::new())?;
    drop(lock);
    let commit = start_commit(&main.repo, &base, &[], &mut Vec::new())?;

    let (revision, package) = (Revision { tree: main.tree_of(commit)?, commit }, commands.package.clone());
    let timeout = settings.timeouts.test;
    let range =
        store.0.as_os_str().as_encoded_bytes().iter().fold(0, |sum, &byte| (sum + u16::from(byte)) % PORT_RANGES);
    let port = Some(FIRST_PORT + range * Task::PORTS);
    let workshop = Workshop {
        main: &main,
        pool: store.checkouts(),
        commands,
        task: None,
        port,
        elsewhere,
        timeout,
        keeps_installed: false,
    };
    let Run { verdict, recipe, mut output } = workshop.test(revision, &store.0.join("base.log"))?;
    let (state, may_need_other_commands) = match verdict {
        Verdict::NotSetUp => (SetupState::Failed, recipe.missing.is_empty()),
        _ if recipe.test.is_none() => (SetupState::NoTests, true),
        Verdict::Passed => (SetupState::Passed, false),
        Verdict::Failed => (SetupState::Red, LACKS_SOMETHING.is_match(&output)),
        Verdict::Stopped => (SetupState::Red, true),
    };
    let has_other_work = || {
        let edits = main.git(["status", "--porcelain", "--ignore-submodules=dirty", "-uno"]).run().unwrap_or_default();
        !edits.is_empty() || main.head().is_ok_and(|head| !contains(&main.repo, commit, head))
    };
    if matches!(state, SetupState::Failed | SetupState::Red) && has_other_work() {
        let place = base.remote.as_ref().map_or(base.name.clone(), |remote| format!("{remote}/{}", base.name));
        output += &format!("\n[This is {place}. Your checkout has work that it lacks: a fix counts once it is there.]");
    }
    let commands = Commands { package, setup_command: recipe.setup, test_command: recipe.test };
    Ok(BaseCheck { state, commands, commit: Some(CommitId::new(commit)), output, may_need_other_commands })
}
