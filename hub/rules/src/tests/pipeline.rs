use std::sync::Arc;

use super::*;
use SlotState::*;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

impl Bench {
    /// The built-in pipeline on T-1, with its first slot started.
    pub(super) fn with_pipeline(modes: Modes) -> Self {
        let mut bench = Self::new();
        bench.know_pipelines();
        bench.user(RunPipeline { text: "Add a median".into(), modes, ..RunPipeline::default() });
        bench.run_jobs(T1, "base");
        bench
    }

    pub(super) fn know_pipelines(&mut self) {
        let coder = self.settings.roles[&Role::coder()].clone();
        self.settings.definitions = Arc::new(muster_config::definitions::load(&[], &|_| true));
        self.settings.roles =
            self.settings.definitions.roles.iter().map(|it| (it.role.clone(), coder.clone())).collect();
        self.settings.installed.insert(Harness::claude_code(), coder.engine);
    }

    /// In the Design stage, where the architect manages the frontend.
    fn in_design(modes: Modes) -> (Self, AgentId, AgentId) {
        let mut bench = Self::with_pipeline(modes);
        bench.slot_reports("pm", "R1: a median");
        bench.run_jobs(T1, "a");
        let (architect, frontend) = (bench.slot("architect"), bench.slot("frontend"));
        (bench, architect, frontend)
    }

    fn run(&self) -> &PipelineRun {
        self.task(T1).pipeline.as_ref().unwrap()
    }

    fn states(&self) -> (usize, Vec<SlotState>) {
        (self.run().stage, self.run().current().slots.iter().map(|slot| slot.state).collect())
    }

    #[track_caller]
    fn slot(&self, name: &str) -> AgentId {
        self.run().current().slots.iter().find(|slot| slot.name == name).unwrap().agent.clone().unwrap()
    }

    #[track_caller]
    fn slot_reports(&mut self, name: &str, summary: &str) {
        let id = self.slot(name);
        self.status(&id, |_| {});
        self.send(&Who::Agent(id.clone()), Report::done(summary.into())).unwrap();
        self.end(&id, Ending::Completed);
    }

    #[track_caller]
    fn call(&mut self, id: &AgentId, signal: SlotSignal) {
        self.status(id, |_| {});
        self.send(&Who::Agent(id.clone()), signal).unwrap();
    }

    #[track_caller]
    fn signal(&mut self, id: &AgentId, signal: SlotSignal, working: bool) {
        let number = self.agent(id).runtime.runner.as_ref().unwrap().signalled + 1;
        self.status(id, |status| (status.working, status.signals) = (working, vec![(number, signal)]));
    }

    #[track_caller]
    fn falls_quiet(&mut self, id: &AgentId, last_words: &str) {
        self.signal(id, SlotSignal::Quiet { last_words: last_words.into() }, false);
    }

    fn falls_silent(&mut self, id: &AgentId) {
        self.status(id, |status| (status.working, status.silent) = (false, true));
    }

    #[track_caller]
    fn advise(&mut self, advice: Advice) {
        let consult = self.run().current().slots.iter().find_map(|slot| slot.consult.as_ref()).unwrap().id;
        self.hub(Advise { key: T1, consult, advice });
    }

    /// Time passes, and the hub wakes when it is due to.
    fn work_for(&mut self, minutes: i32) {
        for _ in 0..minutes {
            let context =
                Context { now: self.now.clone(), settings: &self.settings, store: store(), folder: &|| self.folder };
            assert_eq!(next_deadline(&self.state.shared, self.team(), &context), Some(self.now.timestamp() + MINUTE));
            self.pass(MINUTE);
        }
    }

    fn is_told_to_stop(&self, id: &AgentId) -> bool {
        views::orders(self.agent(id)).stop
    }
}

fn lenient() -> Modes {
    Modes { strict: false, ..Modes::default() }
}

fn ask(question: &str) -> SlotSignal {
    SlotSignal::Ask { question: question.into() }
}

fn resume(from: Option<&str>) -> ResumePipeline {
    ResumePipeline { key: T1, from: from.map(Into::into) }
}

#[test]
fn stages_follow_each_other_into_the_tests_and_a_red_test_goes_to_a_coder() {
    let (mut bench, architect, frontend) = Bench::in_design(Modes::default());
    assert_says(&bench.messages(&frontend), "Yours to edit: docs/specs/t-1/interface.md");
    assert_says(&bench.messages(&architect), "`pm` reported done:\n> R1: a median");
    for (manager, tree) in [("architect", "b"), ("backend", "c")] {
        bench.slot_reports(manager, "My own part");
        assert_eq!(bench.work(T1), None, "no job touches the worktree under a slot");
        bench.slot_reports("frontend", "The screens");
        bench.run_jobs(T1, tree);
        let manager = bench.slot(manager);
        assert_says(&bench.messages(&manager), "> The screens");
        bench.call(&manager, SlotSignal::StageDone { summary: "It all fits".into() });
        bench.end(&manager, Ending::Completed);
        bench.run_jobs(T1, tree);
    }
    for handed in ["R1: a median", "It all fits", "Earlier: My own part", "The screens"] {
        assert_says(&bench.messages(&bench.slot("qa")), handed);
    }
    bench.slot_reports("qa", "All pass");
    bench.finish(T1, Outcome::Inspected { change: change("d") });
    assert_eq!((bench.run().state, bench.task(T1).column), (PipelineState::Finished, Column::Testing));
    bench.finish(T1, tested("d", TestStatus::Failed));
    assert_eq!(bench.agent(&bench.worker(T1)).agent.role, Role::coder());
}

#[test]
fn a_question_goes_to_the_manager_and_to_the_user_if_the_manager_leaves_it() {
    let (mut bench, architect, frontend) = Bench::in_design(Modes::default());
    bench.slot_reports("architect", "My own part");
    bench.call(&frontend, ask("Tabs or a list?"));
    bench.falls_quiet(&frontend, "Waiting.");
    assert_eq!(bench.messages(&frontend), "", "one that waits for an answer is not reminded");
    assert_says(&bench.messages(&architect), "> Tabs or a list?");
    let dispatch = |to: &str| SlotSignal::Dispatch { to: to.into(), text: "A list.".into() };
    assert_eq!(code(bench.send(&Who::Agent(frontend.clone()), dispatch("architect"))), Code::Forbidden);
    assert_eq!(code(bench.send(&Who::Agent(architect.clone()), dispatch("qa"))), Code::Invalid);
    bench.call(&architect, dispatch("Frontend"));
    bench.falls_quiet(&architect, "Sent.");
    assert_says(&bench.messages(&frontend), "> A list.");

    bench.call(&frontend, ask("Which colour?"));
    bench.falls_quiet(&frontend, "Waiting.");
    bench.falls_quiet(&architect, "No idea.");
    assert_eq!(bench.place(T1), (Column::Working, USER));
    let [item] = &views::inbox(&bench.workspace, bench.team())[..] else { panic!("not one item") };
    let answer = Answer::Reply { answers: vec!["Blue".into()] };
    bench.user(AnswerPrompt { agent: frontend.clone(), prompt: item.prompt.clone().unwrap().id, answer });
    assert_says(&bench.messages(&frontend), "Blue");
    assert_eq!(bench.place(T1), (Column::Working, None));
}

#[test]
fn a_slot_that_the_manager_cuts_short_is_never_done() {
    let (mut bench, architect, frontend) = Bench::in_design(Modes::default());
    bench.call(&architect, SlotSignal::StageDone { summary: String::new() });
    assert!(bench.is_told_to_stop(&frontend));
    bench.end(&frontend, Ending::Stopped);
    bench.end(&architect, Ending::Completed);
    assert_eq!(bench.states(), (1, vec![Done, Ended]));
    bench.run_jobs(T1, "b");
    assert_says(&bench.messages(&bench.slot("backend")), "`frontend` did NOT finish");
}

#[test]
fn unreported_idle_and_capped_ask_when_strict_and_are_told_on_when_not() {
    type Way = fn(&mut Bench, &AgentId);
    let ways: [(SlotState, Way); 3] = [
        (Unreported, |bench, pm| {
            bench.falls_quiet(pm, "Hm.");
            assert_says(&bench.messages(pm), "without a report");
            bench.falls_quiet(pm, "Hm.");
        }),
        (Idle, Bench::falls_silent),
        (Capped, |bench, pm| {
            bench.work_for(59);
            assert!(!bench.is_told_to_stop(pm));
            bench.pass(MINUTE);
        }),
    ];
    for (state, way) in ways {
        for modes in [Modes::default(), lenient()] {
            let mut bench = Bench::with_pipeline(modes);
            let pm = bench.slot("pm");
            bench.status(&pm, |_| {});
            way(&mut bench, &pm);
            assert!(bench.is_told_to_stop(&pm));
            bench.end(&pm, Ending::Stopped);
            bench.run_jobs(T1, "a");
            if modes.strict {
                assert_eq!((bench.states(), bench.place(T1).1), ((0, vec![state]), USER));
                bench.user(NextStage { key: T1 });
                bench.run_jobs(T1, "a");
            }
            assert_eq!(bench.run().stages[0].slots[0].state, state);
            assert_says(&bench.messages(&bench.slot("architect")), &format!("did NOT finish: it is {}", state.label()));
        }
    }
}

#[test]
fn the_cap_counts_no_pause_no_wait_for_the_user_and_no_night_with_the_machine_off() {
    let mut bench = Bench::with_pipeline(Modes::default());
    let pm = bench.slot("pm");
    bench.work_for(30);
    // The machine sleeps.
    bench.pass(MINUTE * 600);
    bench.status(&pm, |status| status.prompts = vec![permission("p")]);
    bench.pass(MINUTE * 600);
    bench.user(PausePipeline { key: T1 });
    bench.end(&pm, Ending::Stopped);
    bench.pass(MINUTE * 600);
    assert_eq!(bench.place(T1).1, Some(WaitingOn::Paused));
    bench.user(resume(None));
    assert_eq!((bench.slot("pm"), bench.agent(&pm).agent.launch), (pm.clone(), 2));
    bench.work_for(28);
    assert!(!bench.is_told_to_stop(&pm));
    bench.work_for(1);
    assert!(bench.is_told_to_stop(&pm));
}

#[test]
fn a_manager_keeps_its_question_its_failure_and_its_finished_part() {
    let (mut bench, architect, frontend) = Bench::in_design(Modes::default());
    bench.call(&architect, ask("Which database?"));
    bench.call(&frontend, ask("Tabs or a list?"));
    assert_says(bench.why(T1), "Which database?");

    let (mut bench, architect, frontend) = Bench::in_design(Modes::default());
    bench.send(&Who::Agent(architect.clone()), reporting(ReportStatus::Done)).unwrap();
    bench.send(&Who::Agent(architect.clone()), reporting(ReportStatus::Blocked)).unwrap();
    bench.end(&architect, Ending::Completed);
    bench.call(&frontend, ask("Tabs or a list?"));
    assert_eq!((bench.states(), bench.place(T1).1), ((1, vec![Blocked, Running]), USER));

    let (mut bench, architect, frontend) = Bench::in_design(Modes::default());
    bench.slot_reports("architect", "My own part");
    bench.call(&frontend, ask("Tabs or a list?"));
    bench.falls_quiet(&architect, "Answered.");
    bench.falls_silent(&architect);
    bench.slot_reports("frontend", "The screens");
    assert_says(&bench.messages(&architect), "The other slots are over");
    bench.end(&architect, Ending::SessionLost);
    bench.run_jobs(T1, "b");
    assert_says(&bench.messages(&bench.slot("architect")), "do not repeat it\n> My own part");
}

#[test]
fn the_analyzer_classes_a_quiet_turn_and_a_wrong_or_missing_verdict_blocks_nothing() {
    let quiet = || {
        let mut bench = Bench::with_pipeline(Modes::default());
        bench.settings.analyzer.enabled = true;
        let pm = bench.slot("pm");
        bench.falls_quiet(&pm, "That is all.");
        assert_eq!(bench.messages(&pm), "");
        (bench, pm)
    };
    let (mut bench, pm) = quiet();
    bench.advise(Advice::Signal(SlotSignal::Finished { state: LooksDone, words: "That is all.".into() }));
    bench.end(&pm, Ending::Completed);
    assert_eq!(bench.states(), (0, vec![LooksDone]));

    for (signal, waits) in [(SlotSignal::Question { text: "Shall I?".into() }, USER), (SlotSignal::InProgress, None)] {
        let (mut bench, pm) = quiet();
        bench.advise(Advice::Signal(signal));
        assert_eq!((bench.place(T1).1, bench.messages(&pm)), (waits, String::new()));
        bench.falls_silent(&pm);
        assert_says(&bench.messages(&pm), "without a report");
        assert_eq!(bench.place(T1).1, None);
    }
    // What it left running keeps it from ever being idle.
    let (mut bench, pm) = quiet();
    bench.advise(Advice::Signal(SlotSignal::InProgress));
    bench.work_for(60);
    assert!(bench.is_told_to_stop(&pm));

    let (mut bench, pm) = quiet();
    bench.advise(Advice::Failed("No model.".into()));
    assert_says(&bench.messages(&pm), "without a report");
}

#[test]
fn in_full_auto_the_analyzer_answers_questions_and_never_a_permission() {
    let mut bench = Bench::with_pipeline(Modes::default());
    let full_auto = SetModes { key: T1, modes: Modes { full_auto: true, ..Modes::default() } };
    assert_eq!(code(bench.send(&Who::User, full_auto.clone())), Code::Conflict);
    bench.settings.analyzer.enabled = true;
    bench.user(full_auto);
    let pm = bench.slot("pm");
    bench.call(&pm, ask("Round it?"));
    assert_eq!((bench.place(T1).1, bench.alerts()), (None, vec![]));
    bench.advise(Advice::Answers(vec!["No.".into()]));
    assert_says(&bench.messages(&pm), "not the user.) No.");
    assert_says(&bench.log(T1), "the analyzer's model answered: No.");
    bench.status(&pm, |status| status.prompts = vec![permission("p")]);
    assert_eq!((bench.place(T1).1, &bench.run().current().slots[0].consult), (USER, &None));
}

#[test]
fn a_stop_repeats_no_finished_slot_and_going_back_waits_for_the_agents_to_leave() {
    let (mut bench, architect, frontend) = Bench::in_design(Modes::default());
    bench.slot_reports("frontend", "The screens");
    bench.user(StopPipeline { key: T1 });
    bench.end(&architect, Ending::Stopped);
    bench.run_jobs(T1, "b");
    assert_eq!((bench.states(), bench.place(T1).1), ((1, vec![Pending, Done]), USER));
    bench.user(resume(None));
    bench.run_jobs(T1, "b");
    assert_eq!(bench.slot("frontend"), frontend);
    let second = bench.slot("architect");
    assert_says(&bench.messages(&second), "An earlier worker was cut off");

    assert_eq!(code(bench.send(&Who::User, resume(Some("testing")))), Code::Conflict);
    bench.user(resume(Some(" DESIGN")));
    assert_eq!(bench.work(T1), None);
    bench.end(&second, Ending::Stopped);
    bench.finish(T1, Outcome::Inspected { change: change("c") });
    assert_eq!(bench.work(T1), Some(&Work::Rewind { tree: Some("a".into()) }));
    bench.run_jobs(T1, "a");
    assert_eq!(bench.states(), (1, vec![Running, Running]));
    assert!(!bench.messages(&bench.slot("architect")).contains("The screens"));
}

#[test]
fn without_continuous_each_stage_waits_and_a_failure_waits_in_any_mode() {
    let mut bench = Bench::with_pipeline(Modes { continuous: false, ..lenient() });
    assert_eq!(code(bench.send(&Who::User, NextStage { key: T1 })), Code::Conflict);
    bench.end(&bench.slot("pm"), Ending::Failed { why: "It crashed.".into() });
    bench.run_jobs(T1, "base");
    assert_says(bench.why(T1), "pm is failed. It crashed.");
    bench.user(RetryTask::new(T1));
    bench.slot_reports("pm", "R1");
    bench.run_jobs(T1, "a");
    assert_says(bench.why(T1), "Requirements is over");
    bench.user(Say { to: Some(bench.slot("pm")), text: "Add R2".into(), images: Vec::new() });
    assert_eq!(bench.states(), (0, vec![Running]));
    bench.slot_reports("pm", "R2");
    bench.run_jobs(T1, "b");
    bench.user(NextStage { key: T1 });
    assert_eq!(bench.run().stage, 1);
}

#[test]
fn added_slots_pass_the_worker_limit_and_two_that_edit_one_file_are_flagged() {
    let (mut bench, architect, frontend) = Bench::in_design(Modes::default());
    let add = AddSlot { key: T1, stage: None, role: "frontend".parse().unwrap(), harness: None, text: String::new() };
    bench.user(add.clone());
    bench.user(add);
    assert_eq!(bench.states(), (1, vec![Running; 4]));
    let extra = bench.slot("frontend-c");
    assert_eq!(bench.agent(&extra).agent.state, AgentState::Starting);
    bench.user(RemoveSlot { key: T1, stage: None, slot: "frontend-c".into() });
    bench.end(&extra, Ending::Stopped);
    assert_eq!(bench.states().1[3], Removed);
    for id in [&architect, &architect, &frontend] {
        assert_eq!(bench.task(T1).notices, [""; 0]);
        bench.signal(id, SlotSignal::Edited { path: "a.md".into() }, true);
    }
    assert_says(&bench.task(T1).notices[0], "architect and frontend both edited a.md");
}

#[test]
fn the_coordinator_only_proposes() {
    for accepts in [true, false] {
        let mut bench = Bench::with_team();
        bench.know_pipelines();
        bench.create();
        let modes = Modes { yolo: true, ..Modes::default() };
        bench.as_coordinator(RunPipeline { key: Some(T1), modes, ..RunPipeline::default() }).unwrap();
        assert_eq!(code(bench.as_coordinator(NextStage { key: T1 })), Code::Forbidden);
        bench.move_to(T1, Column::Queue);
        assert_eq!((bench.place(T1), bench.run().modes.yolo), ((Column::Queue, USER), false));
        bench.user(if accepts { Command::from(NextStage { key: T1 }) } else { StopPipeline { key: T1 }.into() });
        bench.run_jobs(T1, "base");
        let role = bench.agent(bench.task(T1).workers().next().unwrap()).agent.role.to_string();
        assert_eq!(role, if accepts { "pm" } else { "coder" });
    }
}

/// Commands, signals and endings in any order: nothing panics, no job runs under a slot, and every wait is visible.
#[test]
fn a_pipeline_is_always_moving_or_says_why_not() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bench =
            Bench::with_pipeline(Modes { continuous: random.u8(..4) > 0, strict: random.bool(), ..lenient() });
        bench.settings.analyzer.enabled = random.bool();
        for step in 0..120 {
            shake(&mut bench, &mut random);
            let (task, at) = (bench.task(T1), format!("seed {seed}, step {step}"));
            let Some(run) = task.pipeline.as_ref().filter(|run| run.is_open() && !task.deleted) else { continue };
            assert!(task.job.is_none() || run.at_work.is_empty(), "{at}");
            let progress = &bench.team().tasks[&T1].progress;
            let is_moving = |id: &AgentId| {
                let record = bench.agent(id);
                let runner = record.runtime.runner.as_ref();
                runner
                    .is_some_and(|it| it.stop.is_some() || record.agent.report.is_some() || record.has_waking_message())
                    || matches!(record.agent.state, AgentState::Starting | AgentState::Working)
            };
            let is_timed = |slot_progress: &crate::state::SlotProgress| slot_progress.span.is_some();
            let is_alive =
                task.workers().any(is_moving) || progress.pipeline.slots.iter().any(is_timed) || task.job.is_some();
            assert!(
                is_alive || task.waiting.is_some() || task.column == Column::Backlog,
                "{at}: {task:#?}\n{progress:#?}"
            );
        }
    }
}

fn shake(bench: &mut Bench, random: &mut fastrand::Rng) {
    let task = bench.task(T1).clone();
    if let Some(job) = task.job.as_ref().filter(|_| random.u8(..5) > 0) {
        let failed = Outcome::Failed { why: "No space.".into() };
        return bench.finish(T1, if random.u8(..15) == 0 { failed } else { good_outcome(&job.work, "a") });
    }
    let running: Vec<_> = task.workers().filter(|id| bench.agent(id).runtime.runner.is_some()).cloned().collect();
    if let Some(id) = random.choice(running).filter(|_| random.u8(..4) > 0) {
        let orders = views::orders(bench.agent(&id));
        let dispatch =
            SlotSignal::Dispatch { to: ["", "all", "frontend"][random.usize(..3)].into(), text: "Do".into() };
        return match random.u8(..14) {
            _ if orders.stop => bench.end(&id, Ending::Stopped),
            _ if orders.reported && orders.messages.is_empty() && random.bool() => bench.end(&id, Ending::Completed),
            0..4 => {
                drop(bench.send(&Who::Agent(id), reporting(ReportStatus::ALL[random.usize(..9).saturating_sub(6)])))
            }
            4..7 => bench.falls_quiet(&id, "Hm."),
            7 => bench.signal(&id, ask("Why?"), true),
            8 => bench.signal(&id, dispatch, true),
            9 => bench.signal(&id, SlotSignal::StageDone { summary: String::new() }, true),
            10 => bench.falls_silent(&id),
            11 => bench.end(
                &id,
                [Ending::Lost, Ending::SessionLost, Ending::UsageLimit { resets_at: None }][random.usize(..3)].clone(),
            ),
            _ => bench.status(&id, |_| {}),
        };
    }
    let slots = task.pipeline.iter().flat_map(|run| run.current().slots.clone()).collect::<Vec<_>>();
    let slot = random.choice(slots);
    if let Some(consult) = slot.as_ref().and_then(|slot| slot.consult.as_ref()) {
        let signals = [
            SlotSignal::InProgress,
            SlotSignal::Question { text: "?".into() },
            SlotSignal::Finished { state: LooksDone, words: "ok".into() },
        ];
        return bench.hub(Advise {
            key: T1,
            consult: consult.id,
            advice: Advice::Signal(random.choice(signals).unwrap()),
        });
    }
    let command: Command = match random.u8(..22) {
        0 => PausePipeline { key: T1 }.into(),
        1 => StopPipeline { key: T1 }.into(),
        2 => resume(Some(&random.usize(1..4).to_string())).into(),
        3 => AddSlot { key: T1, stage: None, role: Role::coder(), harness: None, text: String::new() }.into(),
        4 => RemoveSlot { key: T1, stage: None, slot: slot.map(|slot| slot.name).unwrap_or_default() }.into(),
        5 => MoveTask::to(T1, Column::ALL[random.usize(..Column::ALL.len())]).into(),
        6 => RunPipeline { key: Some(T1), ..RunPipeline::default() }.into(),
        7 => SetModes { key: T1, modes: Modes { yolo: random.bool(), ..Modes::default() } }.into(),
        8 => RestoreTask { key: T1, checkpoint: None }.into(),
        9..12 => match slot.and_then(|slot| slot.agent) {
            Some(id) => Say { to: Some(id), text: "More".into(), images: Vec::new() }.into(),
            None => return,
        },
        12..15 => NextStage { key: T1 }.into(),
        15..19 => resume(None).into(),
        _ => return bench.pass(MINUTE * 25),
    };
    // Many are refused, which is as it should be.
    let _ = bench.send(&Who::User, command);
}

#[test]
fn a_finished_slot_gets_no_second_agent_while_it_is_attached() {
    let (mut bench, architect, frontend) = Bench::in_design(Modes::default());
    bench.slot_reports("architect", "The design");
    bench.attach(&architect);
    bench.call(&frontend, ask("Which colour?"));
    assert_eq!(bench.slot("architect"), architect);
    assert_says(bench.why(T1), "is attached to a terminal");
    bench.end(&architect, Ending::Completed);
    assert_says(&bench.messages(&bench.slot("architect")), "Which colour?");

    bench.user(PausePipeline { key: T1 });
    assert_eq!(code(bench.send(&Who::User, attach(&frontend))), Code::Conflict);
}
