//! The rules against a bench that plays the rest of the hub: no clock, disk, bus or process.

mod answers;
mod attach;
mod board;
mod briefs;
mod flow;
mod forge;
mod git_line;
mod machines;
mod money;
mod night;
mod pipeline;
mod queue;
mod random;
mod setup;
mod stacks;
mod team;
mod terms;

use std::time::Duration;

use jiff::{SignedDuration, Zoned};
use muster_protocol::messages::*;
use muster_protocol::{Code, CommitId, Harness, Role};

use super::*;
use crate::state::{AgentRecord, Event};
use muster_config::{Engine, RoleSettings};

const T1: TaskKey = TaskKey(1);
const T2: TaskKey = TaskKey(2);
const T3: TaskKey = TaskKey(3);

struct Bench {
    /// How each check of the base ends at once. Without it, the test ends them.
    base: Option<SetupState>,
    state: State,
    workspace: WorkspaceId,
    settings: Settings,
    now: Zoned,
    folder: Folder,
    journal: Vec<Event>,
    announcements: Vec<Fact>,
    /// Every command that was accepted.
    accepted: Vec<(Who, Command)>,
}

impl Bench {
    fn new() -> Self {
        let role = RoleSettings {
            engine: Engine { harness: Harness::claude_code(), model: "opus".into(), effort: "medium".into() },
            fallback_note: None,
            on_limit: None,
            permission_mode: "auto".into(),
            allowed_tools: Vec::new(),
            disallowed_tools: Vec::new(),
            compact_window: 0,
            mcp_servers: Default::default(),
        };
        let mut bench = Self {
            state: State::default(),
            workspace: WorkspaceId::new("app", 1),
            settings: Settings {
                roles: Role::built_in().map(|name| (name, role.clone())).into(),
                ..Settings::default()
            },
            now: "2030-01-07T12:00[UTC]".parse().unwrap(),
            folder: Folder::RepositoryWithRemote,
            journal: Vec::new(),
            announcements: Vec::new(),
            accepted: Vec::new(),
            base: Some(SetupState::Passed),
        };
        bench.user(Command::Open("/app".into()));
        bench
    }

    fn with_team() -> Self {
        let mut bench = Self::new();
        bench.user(StartTeam::default());
        bench
    }

    fn send(&mut self, who: &Who, command: impl Into<Command>) -> Result<Reply, Refusal> {
        let context =
            Context { now: self.now.clone(), settings: &self.settings, store: store(), folder: &|| self.folder };
        let command = command.into();
        let decision = decide(&self.state, &self.workspace, who, command.clone(), &context)?;
        self.accepted.push((who.clone(), command));
        decision.events.iter().for_each(|event| self.state.apply(&self.workspace, event.clone()));
        self.journal.extend(decision.events);
        self.announcements.extend(decision.announcements);
        if let Some(state) =
            self.base.filter(|_| self.team().info.setup.shown.job.as_ref().is_some_and(|job| job.wait.is_none()))
        {
            self.finish_check(state, false);
        }
        Ok(decision.answer)
    }

    /// Ends the check of the base, which finds `make test` unless it was given a command or finds none.
    fn finish_check(&mut self, state: SetupState, may_need_other_commands: bool) {
        let SetupJob { id, mut commands, .. } = self.team().info.setup.shown.job.clone().expect("a check of the base");
        commands.test_command = commands.test_command.or((state != SetupState::NoTests).then(|| "make test".into()));
        let (commit, output) = (Some("base".into()), format!("The base's output: {}", state.label()));
        self.hub(FinishSetup {
            job: id,
            check: BaseCheck { state, commands, commit, output, may_need_other_commands },
        });
    }

    #[track_caller]
    fn user(&mut self, command: impl Into<Command>) -> Reply {
        self.send(&Who::User, command).unwrap()
    }

    #[track_caller]
    fn hub(&mut self, command: impl Into<Command>) {
        self.send(&Who::Hub, command).unwrap();
    }

    fn as_coordinator(&mut self, command: impl Into<Command>) -> Result<Reply, Refusal> {
        self.send(&Who::Agent(self.coordinator()), command)
    }

    /// It also plays the scheduler.
    fn pass(&mut self, time: SignedDuration) {
        self.now = &self.now + time;
        for Limit { harness, resets_at, .. } in self.state.shared.limits.clone().into_values() {
            if resets_at + self.settings.timeouts.limit_grace <= self.now.timestamp() {
                self.hub(LiftLimit { harness, resets_at });
            }
        }
        self.hub(Command::Tick);
    }

    fn team(&self) -> &Team {
        &self.state.teams[&self.workspace]
    }

    fn task(&self, key: TaskKey) -> &Task {
        &self.team().tasks[&key].task
    }

    fn agent(&self, id: &AgentId) -> &AgentRecord {
        &self.team().agents[id]
    }

    fn coordinator(&self) -> AgentId {
        self.team().info.coordinator.clone().unwrap()
    }

    #[track_caller]
    fn worker(&self, key: TaskKey) -> AgentId {
        self.task(key).worker.clone().unwrap_or_else(|| panic!("no worker: {:#?}", self.task(key)))
    }

    fn work(&self, key: TaskKey) -> Option<&Work> {
        self.task(key).job.as_ref().map(|job| &job.work)
    }

    /// The column, and what the task waits on there.
    fn place(&self, key: TaskKey) -> (Column, Option<WaitingOn>) {
        (self.task(key).column, self.task(key).waiting.as_ref().map(|waiting| waiting.on))
    }

    fn why(&self, key: TaskKey) -> &str {
        self.task(key).waiting.as_ref().map_or("", |waiting| &waiting.why)
    }

    fn log(&self, key: TaskKey) -> String {
        self.team().logs[&key].iter().map(|entry| format!("{}: {}\n", entry.who, entry.text)).collect()
    }

    /// All that the agent's runner is to give it now.
    fn messages(&self, id: &AgentId) -> String {
        views::orders(self.agent(id)).messages.iter().map(|message| format!("{}\n", message.text)).collect()
    }

    fn alerts(&self) -> Vec<&str> {
        let titles = self.announcements.iter().filter_map(|fact| match fact {
            Fact::Alert { title, .. } => Some(title.as_str()),
            _ => None,
        });
        titles.collect()
    }

    /// A task with Details, in Backlog.
    fn create(&mut self) -> TaskKey {
        self.create_with(CreateTask { details: "Do it.".into(), ..Default::default() })
    }

    fn create_with(&mut self, task: CreateTask) -> TaskKey {
        let Reply::Task(key) = self.user(CreateTask { title: "A task".into(), ..task }) else { panic!("not a task") };
        key
    }

    #[track_caller]
    fn move_to(&mut self, key: TaskKey, column: Column) {
        self.user(MoveTask::to(key, column));
    }

    /// Gives the number by which the message can be cited.
    fn say(&mut self, text: &str) -> u64 {
        self.user(Say { text: text.into(), ..Say::default() });
        self.team().said.back().unwrap().id
    }

    #[track_caller]
    fn finish(&mut self, key: TaskKey, outcome: Outcome) {
        let job = self.task(key).job.as_ref().unwrap_or_else(|| panic!("no job: {:#?}", self.task(key))).id;
        self.hub(FinishJob { key, job, outcome });
    }

    /// Has the task's jobs go well, on a worktree that holds `tree`, until a worker or the user is due.
    fn run_jobs(&mut self, key: TaskKey, tree: &str) {
        while let Some(job) = self.task(key).job.as_ref().filter(|job| job.cancelled || !job.work.is_watch()) {
            self.finish(key, good_outcome(&job.work, tree));
        }
    }

    /// A status in which the runner has taken all its messages, and is at work unless `change` says otherwise.
    #[track_caller]
    fn status(&mut self, id: &AgentId, change: impl FnOnce(&mut RunnerStatus)) {
        let record = self.agent(id);
        let runner = record.runtime.runner.as_ref().unwrap_or_else(|| panic!("no runner: {record:#?}"));
        let mut status = RunnerStatus {
            launch: record.agent.launch,
            revision: runner.revision + 1,
            session: Some(Session { id: id.to_string(), memo: String::new() }),
            working: true,
            delivered: views::orders(record).messages.last().map_or(0, |message| message.id),
            usage: runner.booked,
            compactions: runner.compactions,
            ..RunnerStatus::default()
        };
        change(&mut status);
        let machine = self.agent(id).agent.machine.clone().filter(|_| status.ending.is_some());
        self.send(&Who::Runner(id.clone()), status.clone()).unwrap();
        if let Some(machine) = machine {
            self.send(
                &Who::Machine(machine),
                RunnerGone { agent: id.clone(), process: None, status, missing_work: None },
            )
            .unwrap();
        }
    }

    #[track_caller]
    fn end(&mut self, id: &AgentId, ending: Ending) {
        self.status(id, |status| (status.working, status.ending) = (false, Some(ending)));
    }

    /// The headless launch, if there is one, gives way to the terminal's.
    #[track_caller]
    fn attach(&mut self, id: &AgentId) {
        let is_running = self.agent(id).runtime.runner.is_some();
        if is_running {
            self.status(id, |_| {});
        }
        self.user(attach(id));
        if is_running {
            self.end(id, Ending::Stopped);
        }
        assert!(self.agent(id).runtime.runner.as_ref().unwrap().terminal.is_some());
    }

    fn end_coordinators_turn(&mut self) {
        self.status(&self.coordinator(), |status| status.working = false);
    }

    /// The task's worker reports and ends. The jobs that follow are the test's to finish.
    #[track_caller]
    fn report(&mut self, key: TaskKey, report: Report) {
        let worker = self.worker(key);
        self.send(&Who::Agent(worker.clone()), report).unwrap();
        self.end(&worker, Ending::Completed);
    }

    fn cause(&self, key: TaskKey) -> Option<&Wait> {
        self.task(key).waiting.as_ref().map(|waiting| &waiting.cause)
    }

    fn summary(&self) -> Summary {
        let context =
            Context { now: self.now.clone(), settings: &self.settings, store: store(), folder: &|| self.folder };
        summary::of(&self.workspace, self.team(), None, &context)
    }

    /// A new task, taken as far as `column` with every step going well, on the tree `a`.
    #[track_caller]
    fn task_in(&mut self, column: Column) -> TaskKey {
        let key = self.create();
        self.move_to(key, Column::Queue);
        self.run_jobs(key, "a");
        self.carry(key, column, "a");
        key
    }

    #[track_caller]
    fn carry(&mut self, key: TaskKey, column: Column, tree: &str) {
        while self.task(key).column < column || (column == Column::ToCommit && self.task(key).texts.is_none()) {
            match (self.work(key), &self.task(key).worker) {
                (Some(work), _) if !work.is_watch() || self.place(key).1.is_none() => {
                    self.finish(key, good_outcome(work, tree));
                }
                (_, Some(_)) => self.report(key, reporting(ReportStatus::Done)),
                _ => drop(self.user(ApproveTask::next_step(key))),
            }
        }
        if column != Column::Testing {
            self.run_jobs(key, tree);
        }
    }
}

fn reporting(status: ReportStatus) -> Report {
    Report { status, commit_message: Some("The message".into()), ..Report::done(format!("It is {status}.")) }
}

fn with_finding() -> Report {
    let text = "It divides by zero.".into();
    let finding =
        Finding { severity: Severity::High, category: Category::Behavior, file: "a.rs".into(), line: Some(3), text };
    Report { findings: vec![finding], ..reporting(ReportStatus::Done) }
}

/// The tree called `base` is no change.
fn change(tree: &str) -> Change {
    let files = vec![ChangedFile { path: format!("{tree}.rs"), mark: Mark::Modified, added: 1, removed: 1 }];
    Change {
        tree: tree.into(),
        file_count: usize::from(tree != "base"),
        since_previous: files.clone(),
        files,
        ..Change::default()
    }
}

fn tested(tree: &str, status: TestStatus) -> Outcome {
    let output = "2 + 2 was 5".into();
    let result =
        TestResult { tree: tree.into(), status, command: Some("make test".into()), output, ..TestResult::default() };
    Outcome::Tested { change: change(tree), result }
}

fn carried(from: &str, to: &str, layers: &[Layer]) -> Outcome {
    let (plainly_from, stacked_on) = (Some(from.into()), layers.to_vec());
    Outcome::Carried(Carried { change: change(to), plainly_from, stacked_on, ..Carried::default() })
}

fn good_outcome(work: &Work, tree: &str) -> Outcome {
    match work {
        Work::Prepare { name, layers, .. } => Outcome::Prepared(Prepared {
            stacked_on: layers.clone(),
            base: "main".into(),
            branch: format!("muster/{name}"),
            worktree: format!("/store/worktrees/{name}").into(),
            test_command: Some("make test".into()),
            readiness: Readiness { base_commit: "base".into(), ..Readiness::default() },
            ..Prepared::default()
        }),
        Work::Restack { layers, .. } => carried(tree, tree, layers),
        Work::CatchUp { .. } => Outcome::Inspected { change: change(tree) },
        Work::HandOff { .. } => Outcome::HandedOff { change: change(tree), file: None, trouble: None },
        Work::Inspect { .. } | Work::Restore { .. } | Work::Rewind { .. } => {
            Outcome::Inspected { change: change(tree) }
        }
        Work::Test { .. } => tested(tree, TestStatus::Passed),
        Work::Commit { tree: wanted, .. }
        | Work::Push { tree: wanted, .. }
        | Work::OpenPr { tree: wanted, .. }
        | Work::Merge { tree: wanted, .. }
        | Work::Land { tree: wanted, .. }
            if &**wanted != tree =>
        {
            Outcome::Changed { change: change(tree) }
        }
        Work::Commit { .. } => Outcome::Committed { commit: CommitId::new(format!("commit-{tree}")) },
        Work::Push { commit, .. } => Outcome::Pushed { commit: commit.clone() },
        Work::OpenPr { .. } => Outcome::Opened { pull_request: PullRequest { number: 1, url: "pull/1".into() } },
        Work::Merge { .. } | Work::Land { .. } => Outcome::Merged { commit: CommitId::new(format!("merge-{tree}")) },
        Work::ReadFeedback { .. } | Work::ReadFailedChecks => {
            Outcome::Feedback { text: "lint failed".into(), left_out: Vec::new() }
        }
        Work::WatchHolds => Outcome::Released,
        Work::Disarm => Outcome::Disarmed { was_armed: false },
        Work::CleanUp => Outcome::CleanedUp { notices: Vec::new() },
        Work::WatchPr | Work::WatchBase => Outcome::Cancelled,
    }
}

fn code<T: std::fmt::Debug>(answer: Result<T, Refusal>) -> Code {
    answer.unwrap_err().code
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

fn permission(id: &str) -> Prompt {
    Prompt { id: id.into(), ask: Asked::Permission { tool: "Bash".into(), detail: "rm -r build".into() } }
}

fn attach(agent: &AgentId) -> AttachAgent {
    let owner = Process { pid: 1, started: 1 };
    AttachAgent {
        agent: agent.clone(),
        terminal: Terminal { device: "/dev/pts/1".into(), owner, variables: Default::default() },
    }
}

fn by_hand(role: Role) -> StartWorker {
    StartWorker {
        role,
        text: "Tidy the docs".into(),
        task: None,
        worktree: None,
        main_worktree: false,
        cite: None,
        model: None,
        effort: None,
    }
}

const USER: Option<WaitingOn> = Some(WaitingOn::User);
const PLACE: Option<WaitingOn> = Some(WaitingOn::Place);
const GRACE: Duration = Duration::from_secs(30);

fn store() -> WorkspaceDir {
    WorkspaceDir("/store".into())
}
