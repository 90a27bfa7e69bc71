//! Seeded sequences of commands from everyone, with what must hold checked after each.
//!
//! `MUSTER_SEEDS=100000` runs more seeds, and `MUSTER_SEED=n` repeats one.

mod faults;
mod machines;
mod nights;
mod permissions;
mod pipelines;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;

const STEPS: usize = 440;
const COMMENT: &str = "Mind the edge cases.";

/// What is really so, whatever the rules believe.
#[derive(Default)]
struct Truth {
    /// The tree in each task's worktree.
    trees: BTreeMap<TaskKey, String>,
    /// The tasks whose branch holds a secret, and those for which a git hook has changed.
    alarmed: BTreeSet<TaskKey>,
    hooked: BTreeSet<TaskKey>,
    /// The tasks whose work each worktree holds below its own.
    below: BTreeMap<TaskKey, Vec<TaskKey>>,
    oracle: permissions::Oracle,
    keys: BTreeSet<TaskKey>,
}

struct Run {
    bench: Bench,
    rng: Rng,
    truth: Truth,
    outside: faults::Outside,
    /// Otherwise all that they do is queue tasks.
    user_is_awake: bool,
    has_pipelines: bool,
    /// The user comes and goes, and tasks depend on each other.
    has_nights: bool,
    /// `None` unless machines come and go.
    fleet: Option<machines::Fleet>,
}

#[test]
fn no_sequence_of_commands_passes_a_gate_reuses_a_key_or_strands_a_task() {
    let reached = play_seeds(50, |_| {});
    assert!(reached.as_ref().is_none_or(|columns| columns.len() == Column::ALL.len()), "only {reached:?} were reached");
}

/// Gives the columns that were reached, if there were enough seeds to judge by.
fn play_seeds(usual: u64, set_up: fn(&mut Run)) -> Option<BTreeSet<Column>> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = number("MUSTER_SEED").map_or(0..number("MUSTER_SEEDS").unwrap_or(usual), |seed| seed..seed + 1);
    let (mut reached, mut failing) = (BTreeSet::new(), Vec::new());
    for seed in seeds.clone() {
        let columns = std::panic::catch_unwind(|| {
            let mut run = Run::new(seed);
            set_up(&mut run);
            run.play()
        });
        match columns {
            Ok(columns) => reached.extend(columns),
            Err(_) => {
                eprintln!("MUSTER_SEED={seed} fails");
                failing.push(seed)
            }
        }
    }
    assert!(failing.is_empty(), "these seeds fail: {failing:?}");
    (seeds.count() >= 50).then_some(reached)
}

impl Run {
    fn new(seed: u64) -> Self {
        let (mut bench, mut rng) = (Bench::with_team(), Rng::with_seed(seed));
        bench.settings.team.wip_limit = rng.usize(1..=3);
        let git = &mut bench.settings.git;
        (git.auto_commit, git.auto_push, git.auto_open_pr, git.auto_merge_pr) =
            (rng.bool(), rng.bool(), rng.bool(), rng.bool());
        bench.hub(Command::Tick);
        Self {
            bench,
            user_is_awake: rng.bool(),
            has_pipelines: false,
            has_nights: false,
            fleet: None,
            rng,
            truth: Truth::default(),
            outside: Default::default(),
        }
    }

    fn play(mut self) -> BTreeSet<Column> {
        let mut reached = BTreeSet::new();
        for _ in 0..STEPS {
            let before = self.bench.team().tasks.clone();
            match self.rng.u8(..24) {
                0 | 1 => self.user_acts(),
                22 | 23 if self.user_is_awake => self.someone_ships(),
                2..=5 => self.an_agent_tries_anything(),
                6..=11 => self.a_runner_speaks(),
                12 => self.bench.pass(SignedDuration::from_mins(self.rng.i64(..).rem_euclid(600))),
                13 | 14 => self.a_fault_strikes(),
                15 if self.fleet.is_some() => self.a_machine_comes_or_goes(),
                _ => self.a_job_ends(),
            }
            self.check(&before);
            self.check_against_outside(&before);
            self.check_machines();
            reached.extend(self.bench.team().tasks.values().map(|record| record.task.column));
        }
        self.restart();
        self.check_rounds();
        for event in &self.bench.journal {
            if let Event::Logged { activity, .. } = event {
                assert_suits_a_window(&activity.text);
            }
        }
        for fact in &self.bench.announcements {
            if let Fact::Alert { text, .. } | Fact::Message { message: Message { text, .. }, .. } = fact {
                assert_suits_a_window(text);
            }
        }
        reached
    }

    fn any_key(&mut self) -> TaskKey {
        TaskKey(self.rng.u64(1..=self.bench.team().counters.key.clamp(1, 6)))
    }

    fn any_command(&mut self) -> Command {
        if self.has_pipelines && self.rng.bool() {
            return self.any_pipeline_command();
        }
        let (key, other) = (self.any_key(), self.any_key());
        let rng = &mut self.rng;
        let cite = rng.bool().then(|| self.bench.state.shared.last_message.saturating_sub(rng.u64(..6)));
        let agent = rng.choice(self.bench.team().agents.keys().collect::<Vec<_>>()).unwrap().clone();
        let task = CreateTask { title: "A task".into(), details: "Do it.".into(), ..Default::default() };
        let worker = by_hand(rng.choice(Role::built_in()).unwrap());
        match rng.u8(..25) {
            0 => CreateTask { parent: rng.bool().then_some(key), queue: rng.bool(), ..task }.into(),
            1..=5 => MoveTask { cite, ..MoveTask::to(key, *rng.choice(Column::ALL).unwrap()) }.into(),
            6..=9 => {
                ApproveTask { cite, through: rng.choice(GitStep::ALL).copied(), ..ApproveTask::next_step(key) }.into()
            }
            10 => EditTask { key, edit: Edit { after: Some(vec![other]), ..Edit::default() } }.into(),
            11 => EditTask { key, edit: Edit { details: Some("Do it so.".into()), ..Edit::default() } }.into(),
            12 if rng.u8(..3) == 0 => CommentOnTask { key, text: COMMENT.into() }.into(),
            12 | 13 => RetryTask { cite, ..RetryTask::new(key) }.into(),
            14 => [
                StopTask { key }.into(),
                DeleteTask { key }.into(),
                LandTask { key, tree: None, override_alarms: false, commit_message: None }.into(),
            ]
            .into_iter()
            .nth(rng.usize(..3))
            .unwrap(),
            15 => RestoreTask { key, checkpoint: None }.into(),
            16 => FixTask::new(key, String::new()).into(),
            17 => Say { to: rng.bool().then_some(agent), text: "Go on.".into(), ..Say::default() }.into(),
            18 => StartWorker { task: Some(key), ..worker }.into(),
            19 => StartWorker { worktree: Some(format!("side-{}", rng.u8(..3))), ..worker }.into(),
            20 => {
                if rng.bool() {
                    StopAgent { agent }.into()
                } else {
                    InterruptAgent { agent }.into()
                }
            }
            21 => AnswerPrompt { agent, prompt: "p".into(), answer: Answer::Allow }.into(),
            23 => attach(&agent).into(),
            22 => PauseTeam { paused: rng.u8(..4) == 0 }.into(),
            _ => {
                if rng.bool() {
                    ResetTeam { summary: "So far.".into() }.into()
                } else {
                    AllowSpending {}.into()
                }
            }
        }
    }

    fn user_acts(&mut self) {
        let details = if self.rng.bool() { "Do it." } else { "" }.into();
        let latest = self.bench.team().counters.key;
        let after = Vec::from_iter((self.has_nights && latest > 0).then(|| TaskKey(self.rng.u64(1..=latest))));
        let command = match latest < 3 {
            true => CreateTask { title: "A task".into(), details, after, queue: true, ..Default::default() }.into(),
            false if self.has_nights && self.rng.u8(..4) == 0 => self.any_night_command(),
            false if self.user_is_awake => self.any_command(),
            false => return,
        };
        self.send(&Who::User, command);
    }

    /// What is done about a task that has come as far as the git columns.
    fn someone_ships(&mut self) {
        let tasks = self.bench.team().tasks.iter().filter(|(_, it)| it.task.column.git_step().is_some());
        let Some(key) = self.rng.choice(tasks.map(|(key, _)| *key).collect::<Vec<_>>()) else { return };
        let (through, cite) = (self.rng.choice(GitStep::ALL).copied(), self.bench.team().said.back().map(|it| it.id));
        let approve =
            ApproveTask { through, cite, override_alarms: self.rng.u8(..4) == 0, ..ApproveTask::next_step(key) };
        match self.rng.u8(..12) {
            0 => self.truth.alarmed.insert(key),
            1 => self.truth.hooked.insert(key),
            2 => self.send(&Who::User, Say { text: "Ship it.".into(), ..Say::default() }.into()),
            3..=5 => self.send(&Who::Agent(self.bench.coordinator()), approve.into()),
            6..=8 => self.send(
                &Who::User,
                LandTask { key, tree: None, override_alarms: approve.override_alarms, commit_message: None }.into(),
            ),
            _ => self.send(&Who::User, approve.into()),
        };
    }

    fn an_agent_tries_anything(&mut self) {
        let anyone = self.rng.choice(self.bench.team().agents.keys().collect::<Vec<_>>()).unwrap().clone();
        let who = Who::Agent(if self.rng.u8(..4) == 0 { anyone } else { self.bench.coordinator() });
        let forged =
            FinishJob { key: self.any_key(), job: self.rng.u64(..8), outcome: tested("forged", TestStatus::Passed) };
        let command = if self.rng.u8(..10) == 0 { forged.into() } else { self.any_command() };
        let before = self.bench.team().tasks.clone();
        let latest_word = self.bench.team().said.back().map(|message| message.id);
        let cites_it = matches!(&command, Command::MoveTask(it) if it.cite.is_some() && it.cite == latest_word);
        self.send(&who, command);
        for (key, record) in self.bench.team().tasks.iter() {
            let (task, was) = (&record.task, before.get(key).map(|record| &record.task));
            let from = was.map_or(Column::Backlog, |task| task.column);
            assert!(from < Column::ToCommit || task.column >= from, "{who} moved {key} back from {from}");
            let may_queue =
                cites_it || task.parent.is_some_and(|parent| before[&parent].task.column != Column::Backlog);
            assert!(
                from != Column::Backlog || task.column == from || may_queue,
                "{who} queued {key}:\n{}",
                self.bench.log(*key)
            );
            // The task that was made for a worker's own worktree goes again if that worker ends with no change.
            let was_only_a_worktree =
                record.progress.worktree_name.is_some() && task.change.as_ref().is_none_or(Change::is_empty);
            assert!(
                was.is_none_or(|was| (&was.title, was.priority) == (&task.title, task.priority)),
                "{who} edited {key}"
            );
            assert!(was.is_none_or(|was| was.deleted == task.deleted || was_only_a_worktree), "{who} deleted {key}");
        }
    }

    fn send(&mut self, who: &Who, command: Command) -> bool {
        let creates = matches!(command, Command::CreateTask(_));
        let key = match &command {
            Command::ApproveTask(it) => Some(it.key),
            Command::MoveTask(it) => Some(it.key),
            Command::LandTask(it) => Some(it.key),
            Command::StopTask(it) => Some(it.key),
            Command::DeleteTask(it) => Some(it.key),
            Command::RestoreTask(it) => Some(it.key),
            Command::FixTask(it) => Some(it.key),
            _ => None,
        };
        let task = key.and_then(|key| self.bench.team().tasks.get(&key)).map(|record| record.task.clone());
        let last_message = self.bench.state.shared.last_message;
        let answer = self.bench.send(who, command.clone());
        if let Some(refusal) = answer.as_ref().err().filter(|_| *who == Who::User) {
            assert_suits_a_window(&refusal.message);
            assert_suits_a_window(if refusal.hint_is_for_cli { "" } else { &refusal.hint });
        }
        if let Some(task) = task.filter(|_| answer.is_ok()) {
            self.truth.oracle.accepted(who, &command, &task, last_message);
        }
        if let (true, Ok(Reply::Task(key))) = (creates, &answer) {
            assert!(self.truth.keys.insert(*key), "{key} was reused");
        }
        answer.is_ok()
    }

    fn a_runner_speaks(&mut self) {
        let running: Vec<_> =
            self.bench.team().agents.values().filter(|record| record.runtime.runner.is_some()).collect();
        let Some(AgentRecord { agent, runtime }) = self.rng.choice(running).cloned() else { return };
        if !self.is_reachable(&agent.machine) {
            return;
        }
        let id = &agent.id;
        if let Some(key) =
            agent.task.filter(|_| runtime.verdict.is_none() && self.rng.u8(..12) < if runtime.edits { 11 } else { 1 })
        {
            self.truth.trees.insert(key, format!("tree-{}", self.rng.u32(..)));
        }
        let resets_at = self.rng.bool().then(|| self.bench.now.timestamp() + SignedDuration::from_mins(20));
        match self.rng.u8(..40) {
            _ if runtime.runner.is_some_and(|runner| runner.stop.is_some()) => self.bench.end(id, Ending::Stopped),
            0 => self.bench.end(id, Ending::UsageLimit { resets_at }),
            1 => self.bench.end(id, Ending::Unreported),
            2 => self.bench.end(id, Ending::SessionLost),
            3 => {
                let status = RunnerStatus { launch: agent.launch, ..Default::default() };
                let gone = RunnerGone { agent: id.clone(), process: None, status, missing_work: None };
                self.bench.send(&agent.machine.clone().map_or(Who::Hub, Who::Machine), gone).unwrap();
            }
            4 => self.bench.status(id, |status| status.prompts = vec![permission("p")]),
            5 => self.bench.status(id, |status| status.usage.cost += 11.0),
            30..38 if agent.seat.is_some() => self.a_slot_signals(id),
            38 => self.bench.end(id, Ending::Outage { why: "It is overloaded.".into() }),
            39 => self.bench.end(id, Ending::Failed { why: "It was killed.".into() }),
            _ if agent.role.is_coordinator() => self.bench.status(id, |status| status.working = false),
            roll => {
                let report = match roll {
                    6 => reporting(ReportStatus::Blocked),
                    7 => reporting(ReportStatus::Failed),
                    8..=10 => {
                        let mut report = with_finding();
                        report.findings[0].text = self.rng.u8(..3).to_string();
                        report
                    }
                    _ => reporting(ReportStatus::Done),
                };
                let is_clean_review = agent.role == Role::reviewer() && runtime.started_by.is_none() && roll > 10;
                if self.send(&Who::Agent(id.clone()), report.into()) && is_clean_review {
                    agent
                        .task
                        .zip(runtime.tree)
                        .into_iter()
                        .for_each(|(key, tree)| self.truth.oracle.reviewed(key, tree));
                }
                self.bench.end(id, Ending::Completed);
            }
        }
    }

    fn a_job_ends(&mut self) {
        let jobs = self.bench.team().tasks.iter().filter_map(|(key, record)| Some((*key, record.task.job.clone()?)));
        let Some((key, job)) = self.rng.choice(jobs.collect::<Vec<_>>()) else { return };
        if !job.cancelled && !self.is_reachable(&job.machine) {
            return;
        }
        let tree = self.truth.trees.entry(key).or_insert("base".into()).clone();
        let other_tree = format!("tree-{}", self.rng.u32(..));
        let task = self.bench.task(key).clone();
        let (is_alarmed, is_hooked) = (self.truth.alarmed.contains(&key), self.truth.hooked.contains(&key));
        let is_news = |known: &Change| (is_alarmed && known.alarms.is_empty()) || (is_hooked && !known.touches_hooks);
        let is_git_step = task.column.git_step().is_some() && job.work.is_git_line() && job.work != Work::CleanUp;
        if job.work.is_watch() && !job.cancelled && self.has_nights && self.rng.bool() {
            return self.a_watch_sees_something(key, &job);
        }
        let outcome = match (&job.work, self.rng.u8(..16)) {
            (_, 0) => Outcome::Failed { why: "It broke.".into() },
            (_, 1..=8) if job.cancelled => Outcome::Cancelled,
            (Work::WatchPr | Work::WatchBase, 1..=4) if task.pull_request.is_some() => Outcome::PrClosed,
            (Work::WatchPr | Work::WatchBase, _) if !job.cancelled => return,
            (Work::Prepare { layers, .. } | Work::Restack { layers, .. }, 1) if !layers.is_empty() => {
                Outcome::LayersConflict
            }
            (Work::Restack { layers, .. }, 2..=9) => carried(&tree, &other_tree, layers),
            (Work::Restack { layers, .. }, 10) => {
                let (conflicts, stacked_on) = (vec!["a".into()], layers.clone());
                Outcome::Carried(Carried { change: change(&other_tree), conflicts, stacked_on, ..Carried::default() })
            }
            (Work::Prepare { name, containing, .. }, _) if task.branch.is_some() => {
                let layers = task.stacked_on.clone();
                good_outcome(&Work::Prepare { name: name.clone(), containing: containing.clone(), layers }, &tree)
            }
            (
                Work::WatchPr
                | Work::WatchBase
                | Work::WatchHolds
                | Work::Disarm
                | Work::ReadFeedback { .. }
                | Work::ReadFailedChecks
                | Work::Restack { .. },
                _,
            ) => good_outcome(&job.work, &tree),
            _ if is_git_step && task.change.as_ref().is_some_and(is_news) => Outcome::Changed { change: change(&tree) },
            (_, 15) if is_git_step => {
                let branch = task.branch.clone().unwrap_or_default();
                let change = change(self.rng.choice([&tree, &other_tree]).unwrap());
                Outcome::Carried(Carried { change, branch, stacked_on: task.stacked_on.clone(), ..Carried::default() })
            }
            (Work::Restore { .. }, 1..=8) => Outcome::Inspected { change: change(&other_tree) },
            (Work::Land { .. }, 7..=9) => Outcome::Failed { why: "A file is in the way.".into() },
            (Work::Test { .. }, 4) if self.has_nights => {
                let result = TestResult {
                    tree: tree.as_str().into(),
                    status: TestStatus::Failed,
                    base_red: Some(true),
                    ..TestResult::default()
                };
                Outcome::Tested { change: change(&tree), result }
            }
            (Work::Test { .. }, 1..=3) => tested(&tree, TestStatus::Failed),
            (Work::Commit { .. }, 1) => Outcome::HookRewrote { change: change(&other_tree) },
            (Work::Commit { .. } | Work::Push { .. }, 2) => {
                let hook = self.rng.choice(["pre-commit", "commit-msg"]).unwrap().into();
                Outcome::HookRefused { hook, output: other_tree.clone() }
            }
            (Work::Merge { .. }, 7..=10) => {
                let checks = Checks { holds: vec!["the merge queue".into()], ..Checks::default() };
                Outcome::Held { checks, is_armed: self.rng.bool() }
            }
            (Work::Merge { .. }, 1) => Outcome::ChecksFailed { checks: vec!["ci".into()] },
            (Work::Merge { .. } | Work::Land { .. } | Work::CatchUp { .. }, 2) => {
                Outcome::Conflicted { change: change(&other_tree), files: vec!["a".into()] }
            }
            (Work::Merge { tree: wanted, .. } | Work::Land { tree: wanted, .. }, 3..=6)
            | (Work::CatchUp { tree: wanted, .. }, 3..)
                if **wanted == tree =>
            {
                Outcome::BaseMerged {
                    change: change(&other_tree),
                    commit: CommitId::new(format!("commit-{other_tree}")),
                }
            }
            (work, _) => good_outcome(work, &tree),
        };
        let mut outcome = self.outside.on_github(&task, outcome, || self.bench.log(key));
        if let Some(change) = permissions::change_in(&mut outcome) {
            change.alarms.extend(is_alarmed.then(|| Alarm {
                commit: None,
                file: ".env".into(),
                line: None,
                what: "a secret".into(),
            }));
            change.touches_hooks = is_hooked;
            self.truth.trees.insert(key, change.tree.to_string());
        }
        if matches!(outcome, Outcome::CleanedUp { .. }) {
            self.truth.trees.remove(&key);
        }
        let keeps_its_footing = self.note_what_lies_below(key, &outcome);
        self.truth.oracle.job_ended(&task, &outcome, keeps_its_footing, self.bench.state.shared.last_message);
        // Twice, as a message may come.
        self.bench.hub(FinishJob { key, job: job.id, outcome: outcome.clone() });
        let once = self.bench.team().tasks.clone();
        self.bench.hub(FinishJob { key, job: job.id, outcome });
        assert_eq!(self.bench.team().tasks, once);
    }

    fn check(&self, before: &muster_pages::PagedMap<TaskKey, Box<crate::state::TaskRecord>>) {
        let (team, settings) = (self.bench.team(), &self.bench.settings);
        let workers = || team.agents.values().filter(|record| !record.agent.role.is_coordinator());
        let is_headless = |record: &AgentRecord| record.runtime.runner.as_ref().is_some_and(|it| it.terminal.is_none());
        let is_at_work = |it: &&AgentRecord| it.agent.waiting.is_none() && it.agent.seat.is_none() && is_headless(it);
        let is_stopping = |it: &&AgentRecord| it.runtime.runner.as_ref().is_some_and(|runner| runner.stop.is_some());
        assert!(workers().filter(is_at_work).filter(|it| !is_stopping(it)).count() <= settings.team.wip_limit + 2);
        assert!(team.tasks.values().filter(|record| record.progress.has_wip_slot).count() <= settings.team.wip_limit);
        let lands = |job: &&Job| !job.cancelled && matches!(job.work, Work::Merge { .. } | Work::Land { .. });
        assert!(team.tasks.values().flat_map(|record| &record.task.job).filter(lands).count() <= 1);
        for (key, record) in team.tasks.iter() {
            let task = &record.task;
            assert_eq!(task.column, record.progress.phase.column(), "{key}");
            let at_work = workers().filter(|it| it.agent.task == Some(*key) && it.runtime.verdict.is_none());
            let slots = task.pipeline.as_ref().map_or(&[][..], |run| &run.at_work[..]);
            assert!(slots.is_empty() || task.worker.is_none(), "{key} has a worker beside its slots");
            let own: BTreeSet<_> = task.worker.iter().chain(slots).collect();
            assert_eq!(at_work.map(|it| &it.agent.id).collect::<BTreeSet<_>>(), own, "{key}");
            let is_moving = flow_is_on(task) || own.into_iter().any(|id| team.agents[id].runtime.runner.is_some());
            let is_at_rest = task.deleted || matches!(task.column, Column::Backlog | Column::Done);
            assert!(
                is_moving || task.waiting.is_some() || (is_at_rest && task.worker.is_none()),
                "stranded: {record:?}\n{}",
                self.bench.log(*key)
            );
            if let Some(job) = task
                .job
                .as_ref()
                .filter(|_| before.get(key).is_none_or(|it| it.progress.last_job != record.progress.last_job))
            {
                self.check_gates(task, &job.work);
            }
        }
    }

    fn check_gates(&self, task: &Task, work: &Work) {
        let log = || self.bench.log(task.key);
        assert_eq!(self.truth.oracle.objection(task, work, &self.bench.settings.git), None, "{}", log());
        if matches!(work, Work::Commit { .. } | Work::Push { .. } | Work::Land { .. } | Work::CatchUp { .. }) {
            assert!(
                self.truth.below.get(&task.key).is_none_or(Vec::is_empty),
                "{work:?} holds others' work\n{}",
                log()
            );
        }
        if let Work::Push { tree, commit } | Work::Merge { tree, commit } | Work::Land { tree, commit } = work {
            assert_eq!(**commit, format!("commit-{tree}"), "{}", log());
        }
    }
}

fn flow_is_on(task: &Task) -> bool {
    crate::jobs::is_active(task)
}

#[track_caller]
fn assert_suits_a_window(text: &str) {
    assert!(!text.contains("`muster "), "a command line in {text:?}");
}
