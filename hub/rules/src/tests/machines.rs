//! Where work runs, and what becomes of it when its machine does not answer.

use muster_config::Lender;
use muster_protocol::MachineId;

use super::*;

pub fn name(text: &str) -> MachineId {
    text.parse().unwrap()
}

impl Bench {
    /// Home runs nothing, and each of these has one slot and Claude Code.
    fn with_machines(names: &[&str]) -> Self {
        let mut bench = Self::with_team();
        (bench.settings.team.wip_limit, bench.settings.fleet.local_slots) = (8, Some(0));
        names.iter().for_each(|machine| bench.add_machine(machine, 1));
        bench
    }

    pub(super) fn add_machine(&mut self, machine: &str, slots: u32) {
        let (harnesses, workspaces) = ([Harness::claude_code()].into(), [self.workspace.clone()].into());
        let lender = Lender { name: name(machine), state: MachineState::Online, slots, harnesses, workspaces };
        self.settings.fleet.machines.push(lender);
        self.hub(Command::Tick);
    }

    fn change_machine(&mut self, machine: &str, change: impl FnOnce(&mut Lender)) {
        change(self.settings.fleet.machines.iter_mut().find(|it| it.name == name(machine)).unwrap());
        self.hub(Command::Tick);
    }

    /// Where the task's worker runs now.
    fn site(&self, key: TaskKey) -> Option<&str> {
        let record = self.agent(self.task(key).worker.as_ref()?);
        record.runtime.runner.as_ref().map(|_| record.agent.machine.as_ref().map_or("home", MachineId::as_str))
    }

    fn gone(&mut self, sender: &str, id: &AgentId, cost: f64, missing_work: Option<&str>) -> Result<Reply, Refusal> {
        let usage = Usage { cost, ..Usage::default() };
        let status =
            RunnerStatus { launch: 1, revision: 99, usage, ending: Some(Ending::Completed), ..Default::default() };
        let gone = RunnerGone { agent: id.clone(), process: None, status, missing_work: missing_work.map(Into::into) };
        self.send(&Who::Machine(name(sender)), gone)
    }
}

#[test]
fn a_task_takes_a_free_slot_and_keeps_it_from_its_coder_to_its_reviewer() {
    let mut bench = Bench::with_machines(&["a", "b"]);
    (0..3).for_each(|_| _ = bench.task_in(Column::Working));
    assert_eq!([T1, T2, T3].map(|key| bench.site(key)), [Some("a"), Some("b"), None]);
    assert_eq!(bench.cause(T3), Some(&Wait::MachineSlot));

    bench.carry(T2, Column::Testing, "a");
    assert_eq!(bench.task(T2).job.as_ref().unwrap().machine, Some(name("b")));
    bench.carry(T2, Column::Review, "a");
    assert_eq!([T2, T3].map(|key| bench.site(key)), [Some("b"), None]);
    bench.carry(T2, Column::ToCommit, "a");
    assert_eq!(bench.task(T2).review.as_ref().unwrap().machine, Some(name("b")));
    assert_eq!(bench.site(T3), Some("b"));
}

#[test]
fn home_takes_what_the_machines_have_no_room_for_and_always_the_coordinator() {
    let mut bench = Bench::with_machines(&["a"]);
    bench.say("Hello.");
    assert_eq!(bench.agent(&bench.coordinator()).agent.state, AgentState::Starting);
    assert_eq!(bench.agent(&bench.coordinator()).agent.machine, None);
    assert_eq!(code(bench.send(&Who::User, by_hand(Role::reviewer()))), Code::Conflict);

    bench.settings.fleet.local_slots = Some(1);
    (0..3).for_each(|_| _ = bench.task_in(Column::Working));
    assert_eq!([T1, T2, T3].map(|key| bench.site(key)), [Some("a"), Some("home"), None]);
}

#[test]
fn work_that_no_machine_can_do_waits_for_the_user_and_says_why() {
    type Obstacle = fn(&mut Bench);
    let cases: [(Obstacle, &str); 4] = [
        (|it| it.change_machine("a", |it| it.harnesses.clear()), "no machine that is online has claude-code"),
        (|it| it.change_machine("a", |it| it.workspaces.clear()), "no machine that may get this workspace's code"),
        (|it| it.change_machine("a", |it| it.state = MachineState::Offline), "is online"),
        (|it| it.settings.fleet.why_code_stays = Some("it has submodules".into()), "it has submodules"),
    ];
    for (obstruct, why) in cases {
        let mut bench = Bench::with_machines(&["a"]);
        obstruct(&mut bench);
        let key = bench.create();
        bench.move_to(key, Column::Queue);
        bench.run_jobs(key, "a");
        assert_eq!(bench.place(key).1, USER);
        assert_says(bench.why(key), why);

        bench.settings.fleet.why_code_stays = None;
        bench.add_machine("b", 1);
        bench.run_jobs(key, "a");
        assert!(bench.site(key).is_some(), "{why}");
    }
}

#[test]
fn a_usage_limit_holds_only_the_machine_that_met_it() {
    let mut bench = Bench::with_machines(&["a", "b"]);
    bench.task_in(Column::Working);
    let resets_at = Some(bench.now.timestamp() + SignedDuration::from_hours(2));
    bench.end(&bench.worker(T1), Ending::UsageLimit { resets_at });
    bench.run_jobs(T1, "a");
    assert_eq!(bench.site(T1), Some("b"));
    bench.task_in(Column::Working);
    assert_eq!(bench.cause(T2), Some(&Wait::MachineSlot));

    bench.end(&bench.worker(T1), Ending::UsageLimit { resets_at });
    bench.run_jobs(T1, "a");
    assert_eq!([T1, T2].map(|key| bench.place(key).1), [Some(WaitingOn::UsageLimit); 2]);
    bench.say("How is it going?");
    assert_eq!(bench.agent(&bench.coordinator()).agent.state, AgentState::Starting);
    bench.pass(SignedDuration::from_hours(3));
    assert!([T1, T2].iter().all(|key| bench.site(*key).is_some()));
}

#[test]
fn a_report_counts_only_once_its_own_machine_has_sent_the_work() {
    for (missing_work, place) in [(None, (Column::Testing, None)), (Some("The disk is full."), (Column::Working, USER))]
    {
        let mut bench = Bench::with_machines(&["a", "b"]);
        bench.task_in(Column::Working);
        let coder = bench.worker(T1);
        bench.send(&Who::Agent(coder.clone()), reporting(ReportStatus::Done)).unwrap();
        let ended = RunnerStatus { launch: 1, revision: 1, ending: Some(Ending::Completed), ..Default::default() };
        bench.send(&Who::Runner(coder.clone()), ended).unwrap();
        assert_eq!(code(bench.gone("b", &coder, 0.0, None)), Code::Forbidden);
        assert_eq!((bench.site(T1), bench.work(T1)), (Some("a"), None));

        bench.gone("a", &coder, 0.0, missing_work).unwrap();
        bench.finish(T1, Outcome::Inspected { change: change("a") });
        assert_eq!(bench.place(T1), place);
    }
}

#[test]
fn a_task_waits_for_a_machine_that_is_cut_off_and_then_goes_on_without_it() {
    let mut bench = Bench::with_machines(&["a", "b"]);
    bench.task_in(Column::Working);
    let coder = bench.worker(T1);
    bench.status(&coder, |status| status.usage.cost = 1.0);
    bench.send(&Who::Agent(coder.clone()), reporting(ReportStatus::Done)).unwrap();
    bench.change_machine("a", |it| it.state = MachineState::CutOff);
    assert_eq!((bench.site(T1), bench.cause(T1)), (Some("a"), Some(&Wait::MachineCutOff { machine: name("a") })));

    bench.change_machine("a", |it| it.state = MachineState::Offline);
    bench.run_jobs(T1, "half");
    assert_eq!((bench.task(T1).column, bench.site(T1), bench.task(T1).attempts), (Column::Working, Some("b"), 0));
    let successor = bench.worker(T1);
    assert_says(&bench.messages(&successor), "cut off");

    bench.change_machine("a", |it| it.state = MachineState::Online);
    assert_eq!(code(bench.send(&Who::Agent(coder.clone()), reporting(ReportStatus::Done))), Code::Conflict);
    (0..2).for_each(|_| _ = bench.gone("a", &coder, 1.5, None).unwrap());
    assert_eq!((bench.worker(T1), bench.task(T1).usage.cost), (successor, 1.5));
    assert_eq!(bench.log(T1).matches("counts for nothing").count(), 1);
}

#[test]
fn tests_and_the_check_of_the_base_run_again_when_their_machine_is_removed() {
    let mut bench = Bench::with_machines(&["a", "b"]);
    bench.task_in(Column::Testing);
    bench.base = None;
    bench.user(CheckSetup::default());
    let checker = |bench: &Bench| bench.team().info.setup.shown.job.clone().unwrap().machine;
    assert_eq!(checker(&bench), Some(name("b")));

    bench.settings.fleet.machines.clear();
    bench.add_machine("c", 1);
    assert_eq!(checker(&bench), Some(name("c")));
    bench.finish(T1, tested("a", TestStatus::Passed));
    assert_eq!((bench.task(T1).column, &bench.task(T1).tests), (Column::Testing, &None));
    assert_eq!(bench.task(T1).job.as_ref().unwrap().machine, Some(name("c")));
}

#[test]
fn a_conversation_goes_on_only_on_its_own_machine() {
    let mut bench = Bench::with_machines(&["a", "b"]);
    bench.task_in(Column::Working);
    let coder = bench.worker(T1);
    bench.status(&coder, |_| {});
    assert_says(&bench.send(&Who::User, attach(&coder)).unwrap_err().message, "its conversation is on a");
    bench.user(PauseTeam { paused: true });
    bench.end(&coder, Ending::Stopped);
    bench.change_machine("a", |it| it.state = MachineState::CutOff);
    bench.user(PauseTeam { paused: false });
    assert_eq!((bench.worker(T1), bench.site(T1)), (coder.clone(), None));

    bench.change_machine("a", |it| it.state = MachineState::Offline);
    bench.run_jobs(T1, "a");
    assert!(bench.worker(T1) != coder && bench.site(T1) == Some("b"));
}

#[test]
fn workspaces_share_a_machines_slots() {
    let mut bench = Bench::with_machines(&["a"]);
    bench.task_in(Column::Working);
    let other = WorkspaceId::new("other", 2);
    bench.settings.fleet.machines[0].workspaces.insert(other.clone());
    bench.workspace = other;
    bench.user(Command::Open("/other".into()));
    bench.task_in(Column::Working);
    assert_eq!(bench.cause(T1), Some(&Wait::MachineSlot));
}
