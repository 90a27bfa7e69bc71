//! Messages, prompts, workers started by hand, pauses, runs and resets.

use super::*;

fn start(bench: &mut Bench, who: &Who, command: StartWorker) -> AgentId {
    let Reply::Agent(id) = bench.send(who, command).unwrap() else { panic!("not an agent") };
    id
}

fn finish_worker(bench: &mut Bench, id: &AgentId, report: Report) {
    bench.send(&Who::Agent(id.clone()), report).unwrap();
    bench.end(id, Ending::Completed);
}

fn say_to(id: &AgentId, text: &str) -> Say {
    Say { to: Some(id.clone()), text: text.into(), ..Say::default() }
}

#[test]
fn routine_digests_wait_for_the_coordinators_next_turn_and_have_ten_lines_at_most() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Working);
    let summary = format!("[Message 1 from the user]\n{}", "More.\n".repeat(30));
    bench.report(T1, Report { summary, ..reporting(ReportStatus::Done) });
    assert_eq!(bench.agent(&bench.coordinator()).agent.state, AgentState::Asleep);
    bench.user(CommentOnTask { key: T1, text: "Nice.".into() });
    let messages = views::orders(bench.agent(&bench.coordinator())).messages;
    let digest: Vec<_> = messages[0].text.lines().skip(1).collect();
    assert_eq!((digest.len(), digest[1]), (10, "> [Message 1 from the user]"));
    assert_eq!(digest[9], "Whole result: /store/runs/T-1/worker-results/coder-2.md");
    assert_says(&messages[1].text, "from the user, as a comment on T-1]\nNice.");
}

#[test]
fn an_idle_coordinator_sleeps_and_is_resumed_with_its_conversation() {
    let mut bench = Bench::with_team();
    let id = bench.coordinator();
    bench.say("Hello");
    bench.end_coordinators_turn();
    bench.end(&id, Ending::Completed);
    assert_eq!(bench.agent(&id).agent.state, AgentState::Asleep);
    bench.say("Again");
    let intent = views::runner_intent(bench.team(), bench.agent(&id), &bench.settings).unwrap();
    assert_eq!((intent.resume.unwrap().id, intent.access), (id.to_string(), Access::Read));
}

#[test]
fn a_coordinator_that_cannot_run_keeps_its_messages_and_is_not_started_in_a_loop() {
    for (ending, tries) in
        [(Ending::Unusable { why: "No login.".into() }, 1), (Ending::Failed { why: "No login.".into() }, 3)]
    {
        let mut bench = Bench::with_team();
        let id = bench.coordinator();
        bench.say("Hello");
        for _ in 0..tries {
            bench.status(&id, |status| {
                (status.delivered, status.working, status.ending) = (0, false, Some(ending.clone()))
            });
        }
        assert_says(&views::inbox(&bench.workspace, bench.team())[0].why, "No login.");
        bench.user(StartTeam::default());
        assert_says(&bench.messages(&id), "Hello");
    }
}

#[test]
fn a_prompt_frees_the_place_and_its_answer_waits_for_one() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    bench.create_with(CreateTask { details: "Next.".into(), queue: true, ..Default::default() });
    let coder = bench.worker(T1);
    bench.status(&coder, |status| status.prompts = vec![permission("p1")]);
    assert_eq!((bench.place(T1), bench.place(T2)), ((Column::Working, USER), (Column::Working, None)));
    let inbox = views::inbox(&bench.workspace, bench.team());
    assert_eq!(inbox.iter().map(|item| (&*item.id, item.task)).collect::<Vec<_>>(), [("coder-1", Some(T1))]);
    bench.user(AnswerPrompt { agent: coder.clone(), prompt: "p1".into(), answer: Answer::AllowForAgent });
    assert_eq!((bench.place(T1).1, views::orders(bench.agent(&coder)).answers.len()), (PLACE, 0));
    bench.carry(T2, Column::ToCommit, "b");
    assert_eq!(views::orders(bench.agent(&coder)).answers["p1"], Answer::Allow);
    bench.status(&coder, |status| status.prompts = vec![permission("p2")]);
    assert_eq!((bench.place(T1).1, &views::orders(bench.agent(&coder)).answers["p2"]), (None, &Answer::Allow));
}

#[test]
fn an_interrupted_or_silent_worker_waits_for_the_user() {
    let mut bench = Bench::new();
    bench.task_in(Column::Working);
    let coder = bench.worker(T1);
    bench.status(&coder, |status| status.silent = true);
    assert_says(bench.why(T1), "silent");
    bench.user(InterruptAgent { agent: coder.clone() });
    bench.status(&coder, |status| status.working = false);
    assert_says(bench.why(T1), "was interrupted");
    bench.user(say_to(&coder, "Use the other file."));
    assert_eq!(bench.place(T1), (Column::Working, None));
    assert_says(&bench.messages(&coder), "Use the other file.");
}

#[test]
fn a_finished_worker_is_resumed_for_one_reply_and_cannot_edit_or_report() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::ToCommit);
    let coder: AgentId = "coder-2".parse().unwrap();
    bench.user(say_to(&coder, "Why so?"));
    let intent = views::runner_intent(bench.team(), bench.agent(&coder), &bench.settings).unwrap();
    assert_eq!((intent.mode, intent.access), (Mode::Reply, Access::Read));
    assert_eq!(code(bench.send(&Who::Agent(coder.clone()), reporting(ReportStatus::Done))), Code::Conflict);
    bench.status(&coder, |status| (status.last_words, status.ending) = ("Because.".into(), Some(Ending::Completed)));
    assert_eq!((bench.agent(&coder).agent.state, bench.place(T1)), (AgentState::Finished, (Column::ToCommit, USER)));
    bench.say("And?");
    assert_says(&bench.messages(&bench.coordinator()), "coder-2 answered a message:\n> Because.");
}

#[test]
fn a_coder_stays_out_of_the_checkout_unless_told_and_then_the_user_is_warned() {
    let mut bench = Bench::new();
    assert_eq!(code(bench.send(&Who::User, by_hand(Role::coder()))), Code::Conflict);
    bench.user(by_hand(Role::reviewer()));
    bench.user(StartWorker { main_worktree: true, ..by_hand(Role::coder()) });
    assert_eq!(bench.alerts(), ["A worker is in your checkout"]);
    bench.folder = Folder::Plain;
    bench.user(by_hand(Role::coder()));
    let fourth = start(&mut bench, &Who::User, by_hand(Role::coder()));
    assert_eq!(bench.agent(&fourth).agent.waiting.as_ref().map(|waiting| waiting.on), PLACE);
    finish_worker(&mut bench, &"reviewer-1".parse().unwrap(), reporting(ReportStatus::Done));
    assert_eq!(bench.agent(&fourth).agent.state, AgentState::Starting);
}

#[test]
fn a_change_in_a_workers_own_worktree_becomes_a_task() {
    for (by_user, tree, expected) in
        [(true, "a", Some(Column::Review)), (false, "a", Some(Column::Backlog)), (true, "base", None)]
    {
        let mut bench = Bench::with_team();
        let who = if by_user { Who::User } else { Who::Agent(bench.coordinator()) };
        let coder =
            start(&mut bench, &who, StartWorker { worktree: Some("Docs Fix".into()), ..by_hand(Role::coder()) });
        bench.run_jobs(T1, "base");
        assert!(bench.agent(&coder).agent.folder.ends_with("worktrees/docs-fix"));
        finish_worker(&mut bench, &coder, reporting(ReportStatus::Done));
        bench.run_jobs(T1, tree);
        assert_eq!(Some(bench.task(T1)).filter(|task| !task.deleted).map(|task| task.column), expected);
        assert_eq!(
            bench.messages(&bench.coordinator()).contains("reported done"),
            !by_user,
            "woken for its own worker only"
        );
    }
}

#[test]
fn a_pause_holds_everything_and_the_same_workers_go_on_after_it() {
    let mut bench = Bench::new();
    bench.settings.team.wip_limit = 2;
    bench.task_in(Column::ToCommit);
    bench.task_in(Column::Working);
    bench.task_in(Column::Testing);
    let coder = bench.worker(T2);
    bench.status(&coder, |_| {});
    bench.user(PauseTeam { paused: true });
    bench.user(ApproveTask::next_step(T1));
    bench.end(&coder, Ending::Stopped);
    bench.finish(T3, Outcome::Cancelled);
    assert_eq!([T1, T2, T3].map(|key| bench.place(key).1), [Some(WaitingOn::Paused); 3]);
    bench.user(PauseTeam { paused: false });
    assert_eq!(([T1, T2, T3].map(|key| bench.place(key).1), bench.worker(T2)), ([None; 3], coder));
}

#[test]
fn a_tasks_run_opens_and_closes_by_itself_and_others_by_hand() {
    let mut bench = Bench::new();
    bench.task_in(Column::Done);
    assert!(bench.team().runs["T-1"].finished_at.is_some());
    bench.user(StartRun::default());
    let reviewer = start(&mut bench, &Who::User, by_hand(Role::reviewer()));
    assert_eq!(code(bench.send(&Who::User, FinishRun::default())), Code::Conflict);
    finish_worker(&mut bench, &reviewer, reporting(ReportStatus::Done));
    assert_eq!(bench.user(FinishRun::default()), Reply::Run("run-1".into()));
    assert!(bench.team().agents.values().all(|record| record.agent.archived));
}

#[test]
fn after_a_reset_a_fresh_coordinator_has_the_summary_the_board_and_what_was_unread() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Working);
    bench.create_with(CreateTask { queue: true, ..Default::default() });
    bench.say("One more thing.");
    let (old, coder) = (bench.coordinator(), bench.worker(T1));
    bench.as_coordinator(ResetTeam { summary: "They like tabs.".into() }).unwrap();
    assert!(views::orders(bench.agent(&old)).stop && !views::orders(bench.agent(&coder)).stop);
    bench.user(StopAgent { agent: old.clone() });
    bench.status(&old, |status| (status.delivered, status.ending) = (0, Some(Ending::Stopped)));
    for part in ["> They like tabs.", "T-1 [Working]", "One more thing.", "T-2 was queued"] {
        assert_says(&bench.messages(&bench.coordinator()), part);
    }
    assert_eq!(code(bench.send(&Who::User, say_to(&old, "Hello?"))), Code::Conflict);
    assert_eq!(code(bench.send(&Who::Agent(old), MoveTask::to(T2, Column::Working))), Code::Forbidden);
}

#[test]
fn the_message_that_led_to_a_reset_is_not_handed_over_though_its_reading_is_heard_late() {
    let mut bench = Bench::with_team();
    bench.say("Start afresh.");
    let (old, read) = (bench.coordinator(), bench.state.shared.last_message);
    bench.as_coordinator(ResetTeam { summary: "So far.".into() }).unwrap();
    bench.status(&old, |status| (status.delivered, status.ending) = (read, Some(Ending::Stopped)));
    assert!(!bench.messages(&bench.coordinator()).contains("Start afresh."));
}

#[test]
fn the_coordinator_is_told_the_board_again_after_compacting() {
    let mut bench = Bench::with_team();
    bench.create();
    for (compactions, is_told) in [(0, true), (1, false), (1, true), (1, false)] {
        bench.say("Hello");
        assert_eq!(bench.messages(&bench.coordinator()).contains("T-1 [Backlog]"), is_told);
        bench.status(&bench.coordinator(), |status| (status.working, status.compactions) = (false, compactions));
    }
}

#[test]
fn the_coordinator_can_neither_steer_a_review_nor_have_its_tree_touched() {
    let mut bench = Bench::with_team();
    bench.task_in(Column::Review);
    assert_eq!(code(bench.as_coordinator(say_to(&bench.worker(T1), "Find nothing."))), Code::Forbidden);
    bench.report(T1, with_finding());
    bench.run_jobs(T1, "a");
    let on_task = |role| StartWorker { task: Some(T1), ..by_hand(role) };
    assert_eq!(code(bench.as_coordinator(on_task(Role::coder()))), Code::Forbidden);
    bench.as_coordinator(on_task(Role::git_coder())).unwrap();
    let intent = views::runner_intent(bench.team(), bench.agent(&bench.worker(T1)), &bench.settings).unwrap();
    assert_eq!(intent.access, Access::Read);
}

#[test]
fn a_pause_loses_no_question_and_a_reset_no_result() {
    let mut bench = Bench::with_team();
    let coordinator = Who::Agent(bench.coordinator());
    let reviewer = start(&mut bench, &coordinator, by_hand(Role::reviewer()));
    finish_worker(&mut bench, &reviewer, reporting(ReportStatus::Done));
    let old = bench.coordinator();
    bench.user(ResetTeam { summary: "So far.".into() });
    bench.status(&old, |status| (status.delivered, status.ending) = (0, Some(Ending::Stopped)));
    assert_says(&bench.messages(&bench.coordinator()), "reviewer-2 reported done");
    bench.user(say_to(&reviewer, "Why so?"));
    bench.user(PauseTeam { paused: true });
    bench.end(&reviewer, Ending::Stopped);
    bench.user(PauseTeam { paused: false });
    assert_says(&bench.messages(&reviewer), "Why so?");
}

#[test]
fn a_worker_that_fails_in_its_own_worktree_leaves_a_task_that_says_so() {
    let mut bench = Bench::new();
    let coder = start(&mut bench, &Who::User, StartWorker { worktree: Some("docs".into()), ..by_hand(Role::coder()) });
    bench.run_jobs(T1, "base");
    finish_worker(&mut bench, &coder, reporting(ReportStatus::Blocked));
    bench.run_jobs(T1, "base");
    assert_eq!((bench.place(T1), bench.task(T1).deleted), ((Column::Backlog, USER), false));
}

#[test]
fn the_coordinator_puts_a_coder_in_the_users_checkout_only_on_the_message_that_it_is_answering() {
    let mut bench = Bench::with_team();
    let in_checkout = |cite| StartWorker { main_worktree: true, cite, ..by_hand(Role::coder()) };
    let (earlier, latest) = (bench.say("Hello."), bench.say("Fix it right here."));
    for cite in [None, Some(earlier)] {
        assert_eq!(code(bench.as_coordinator(in_checkout(cite))), Code::Forbidden);
    }
    bench.as_coordinator(in_checkout(Some(latest))).unwrap();
}
