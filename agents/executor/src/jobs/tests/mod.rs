//! Jobs carried out with the real git and `gh`, without a hub.

mod checkouts;
mod destinations;
mod evidence;
mod landing;
mod locks;
mod rewritten;
mod safekeeping;
mod stacks;
mod upgraded;
mod worktrees;

use std::path::PathBuf;
use std::sync::Arc;

use muster_config::{Layer, Layers, project_file};
use muster_kit::{World, WorldBuilder, json, sample};
use muster_protocol::messages::*;
use muster_protocol::paths::WorkspaceDir;
use muster_protocol::{Paths, TaskKey, TreeId};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use super::dispatch::{JobRequest, carry_out};
use crate::machine::Machine;
use crate::shell::Shell;

struct Bench {
    world: World,
    runtime: Runtime,
}

/// Takes a value apart, or fails the test with what it is instead.
macro_rules! unpack {
    ($value:expr, $pattern:pat => $result:expr) => {
        match $value {
            $pattern => $result,
            other => panic!("Expected {}, got {other:#?}", stringify!($pattern)),
        }
    };
}
use unpack;

#[track_caller]
fn assert_fails(outcome: Outcome, with: &str) {
    let why = unpack!(outcome, Outcome::Failed { why } | Outcome::HookRefused { output: why, .. } => why);
    assert!(why.contains(with), "{why}");
}

fn task(number: u64) -> Task {
    let task = json!({
        "key": TaskKey(number), "title": "Fix the average", "description": "", "details": "", "priority": "normal",
        "column": "working", "rank": 0, "after": [], "attempts": 0, "results": [], "notices": [], "conflicts": [],
        "usage": Usage::default(), "created_by": "user", "archived": false, "deleted": false, "port": 20_010,
        "created_at": "2030-01-01T00:00:00Z", "moved_at": "2030-01-01T00:00:00Z",
    });
    serde_json::from_value(task).unwrap()
}

fn worktree(task: &Task) -> PathBuf {
    task.worktree.clone().unwrap()
}

fn tree(task: &Task) -> TreeId {
    task.change.as_ref().unwrap().tree.clone()
}

fn paths_of(files: &[ChangedFile]) -> Vec<&str> {
    files.iter().map(|file| file.path.as_str()).collect()
}

fn prepare(task: &Task) -> Work {
    Work::Prepare { name: task.key.lower(), containing: Vec::new(), layers: Vec::new() }
}

fn inspect(_: &Task) -> Work {
    Work::Inspect { label: "after the coder".into() }
}

fn test(_: &Task) -> Work {
    Work::Test { base_if_red: true }
}

fn commit(task: &Task) -> Work {
    Work::Commit { tree: tree(task), message: "Fix the average".into() }
}

fn push(task: &Task) -> Work {
    Work::Push { tree: tree(task), commit: task.commit.clone().unwrap() }
}

fn open(task: &Task) -> Work {
    Work::OpenPr { tree: tree(task), title: "--title".into(), body: "Why".into() }
}

fn merge(task: &Task) -> Work {
    Work::Merge { tree: tree(task), commit: task.commit.clone().unwrap() }
}

fn land(task: &Task) -> Work {
    Work::Land { tree: tree(task), commit: task.commit.clone().unwrap() }
}

fn clean_up(_: &Task) -> Work {
    Work::CleanUp
}

impl Bench {
    fn new() -> Self {
        Self::of(World::builder())
    }

    fn of(world: WorldBuilder) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self { world: world.without_claude().config("[timeouts]\npr_poll_secs = 1").build(), runtime }
    }

    fn shell_with(&self, cancel: CancellationToken) -> Shell {
        let world = &self.world;
        let paths = Paths { runtime: world.runtime_dir(), data: world.data_dir(), config: world.config_dir() };
        let read =
            |file: PathBuf, scope| Arc::new(Layer::parse(&Layer::read_text(&file).unwrap(), &file, scope).unwrap());
        let (user, project) =
            (read(paths.config_file(), Scope::User), read(project_file(&world.repo()), Scope::Project));
        let settings = Layers { user: user.clone(), project, ..Layers::default() }.resolve(&|_| true).for_work();
        let variables = world.env().into_iter().map(|(name, value)| (name, value.into_string().unwrap()));
        let machine = Machine::new(
            paths,
            muster_kit::built_muster(),
            variables.collect(),
            Box::new(move |key| user.text(key).map(String::from)),
        );
        Shell::new(Arc::new(machine), &world.repo(), settings, self.runtime.handle().clone(), cancel)
    }

    fn store(&self) -> WorkspaceDir {
        WorkspaceDir(self.world.data_dir().join("workspaces/app-1"))
    }

    fn shell(&self) -> Shell {
        self.shell_with(CancellationToken::new())
    }

    fn order(&self, task: &Task, work: Work, cancel: CancellationToken) -> JobRequest {
        let (shell, root) = (self.shell_with(cancel), self.world.repo());
        let (team, mut task) = (shell.settings.team.clone(), task.clone());
        (task.test_command, task.setup_command) = (team.test_command.or(task.test_command), team.setup_command);
        JobRequest {
            elsewhere: None,
            // The task's `attempts` stands in for the board's count of jobs.
            job: Job {
                machine: None,
                defers_set_up: false,
                id: task.attempts.into(),
                cancelled: false,
                has_own_ok: true,
                work,
            },
            task,
            shell,
            root,
            store: self.store(),
            worker_times: Vec::new(),
            tell: Box::new(drop),
        }
    }

    /// Runs a job whose outcome the board never hears, as when the hub dies just then.
    fn run_unheard(&self, task: &Task, work: impl Fn(&Task) -> Work) -> Outcome {
        carry_out(self.order(task, work(task), CancellationToken::new()))
    }

    /// Runs a job, and notes on the task what the board would.
    fn run(&self, task: &mut Task, work: impl Fn(&Task) -> Work) -> Outcome {
        let outcome = self.run_unheard(task, work);
        task.attempts += 1;
        match outcome.clone() {
            Outcome::Prepared(Prepared { base, branch, worktree, test_command, destination, .. }) => {
                (task.test_command, task.destination) = (test_command, destination);
                (task.base, task.branch, task.worktree) = (Some(base), Some(branch), Some(worktree));
            }
            Outcome::Inspected { change }
            | Outcome::Tested { change, .. }
            | Outcome::Changed { change }
            | Outcome::HookRewrote { change }
            | Outcome::Conflicted { change, .. } => task.change = Some(change),
            Outcome::BaseMerged { change, commit } => (task.change, task.commit) = (Some(change), Some(commit)),
            Outcome::Carried(Carried { change, branch, .. }) => {
                (task.change, task.branch, task.commit) = (Some(change), Some(branch), None);
            }
            Outcome::Committed { commit } => task.commit = Some(commit),
            Outcome::Opened { pull_request } => task.pull_request = Some(pull_request),
            Outcome::Merged { commit } => task.merged = Some(commit),
            Outcome::CleanedUp { .. } => task.worktree = None,
            _ => {}
        }
        outcome
    }

    #[track_caller]
    fn prepared(&self, number: u64) -> Task {
        let mut task = task(number);
        unpack!(self.run(&mut task, prepare), Outcome::Prepared(Prepared { setup_failure: None, .. }) => task)
    }

    #[track_caller]
    fn edit(&self, task: &mut Task, files: &[(&str, &str)]) -> Change {
        files.iter().for_each(|(path, content)| self.world.write(worktree(task).join(path), content));
        unpack!(self.run(task, inspect), Outcome::Inspected { change } => change)
    }

    #[track_caller]
    fn fixed(&self, number: u64) -> Task {
        let mut task = self.prepared(number);
        self.edit(&mut task, &[(sample::SOURCE_FILE, sample::FIXED_SOURCE)]);
        task
    }

    #[track_caller]
    fn committed(&self, number: u64) -> Task {
        let mut task = self.fixed(number);
        unpack!(self.run(&mut task, commit), Outcome::Committed { .. } => task)
    }

    #[track_caller]
    fn opened(&self, number: u64) -> Task {
        let mut task = self.committed(number);
        unpack!(self.run(&mut task, push), Outcome::Pushed { .. } => ());
        unpack!(self.run(&mut task, open), Outcome::Opened { .. } => task)
    }

    fn hook(&self, name: &str, script: &str) {
        self.world.write_script(format!(".git/hooks/{name}"), &format!("#!/bin/sh\n{script}\n"));
    }

    #[track_caller]
    fn git_in(&self, task: &Task, args: &[&str]) -> String {
        self.world.git_in(worktree(task), args)
    }

    /// Adds a submodule `lib` to the base, and gives the repository that it comes from.
    fn add_submodule(&self) -> PathBuf {
        let (world, library) = (&self.world, self.world.root().join("library"));
        world.git(&["config", "--global", "protocol.file.allow", "always"]);
        world.git(&["clone", "../origin.git", library.to_str().unwrap()]);
        world.git(&["submodule", "add", library.to_str().unwrap(), "lib"]);
        world.git(&["commit", "-m", "Add a library"]);
        world.git(&["push"]);
        library
    }
}
