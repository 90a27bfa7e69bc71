//! Restarts and late messages, and what the world outside the hub remembers across them.

use super::*;
use crate::state::TaskRecord;

#[derive(Default)]
pub struct Outside {
    /// The saved state, and how many events of the journal it holds.
    snapshot: Option<(Vec<u8>, usize)>,
    open_pull_requests: BTreeMap<TaskKey, u64>,
    pull_requests: u64,
    /// The tasks that are in the forge's merge queue.
    queued: BTreeSet<TaskKey>,
    /// How many of the accepted commands have been noted below.
    noted: usize,
    /// What the user was told is saved.
    comments: BTreeMap<TaskKey, usize>,
    /// Their messages to the Coordinator that no harness has taken yet.
    unread: usize,
}

impl Outside {
    /// A job finds only the open pull request that its task knows of, so the rules must not forget one.
    pub fn on_github(&mut self, task: &Task, outcome: Outcome, log: impl Fn() -> String) -> Outcome {
        let key = task.key;
        match (task.job.as_ref().map(|job| &job.work), &outcome) {
            (_, Outcome::Held { is_armed: true, .. }) => drop(self.queued.insert(key)),
            (Some(Work::Disarm), _) | (_, Outcome::Merged { .. }) => drop(self.queued.remove(&key)),
            (_, Outcome::Failed { .. } | Outcome::WorktreeLost { .. } | Outcome::Cancelled) => {}
            (Some(Work::Merge { .. }), _) => drop(self.queued.remove(&key)),
            _ => {}
        }
        let known = task.pull_request.clone().filter(|it| self.open_pull_requests.get(&key) == Some(&it.number));
        if let (Outcome::Opened { .. }, Some(pull_request)) = (&outcome, known) {
            return Outcome::Opened { pull_request };
        }
        match outcome {
            Outcome::Opened { .. } => {
                self.pull_requests += 1;
                let number = self.pull_requests;
                assert_eq!(self.open_pull_requests.insert(key, number), None, "a second pull request:\n{}", log());
                return Outcome::Opened { pull_request: PullRequest { number, url: format!("pull/{number}") } };
            }
            Outcome::PrClosed | Outcome::Merged { .. } => drop(self.open_pull_requests.remove(&key)),
            _ => {}
        }
        outcome
    }
}

/// A tick tells each runner what the others have spent meanwhile.
fn renews_budget(event: &Event) -> bool {
    matches!(event, Event::AgentChanged { agent, runtime, .. }
        if agent.is_empty() && matches!(runtime[..], [crate::state::RuntimeField::runner(Some(_))]))
}

impl Run {
    pub(super) fn a_fault_strikes(&mut self) {
        match self.rng.u8(..8) {
            0 => self.restart(),
            1..=3 => self.nothing_was_overlooked(),
            _ => self.an_old_message_arrives(),
        }
    }

    /// Goes on with only what the disk holds: a snapshot, unless it is lost, and the journal after it.
    pub(super) fn restart(&mut self) {
        let bench = &mut self.bench;
        let (mut state, replayed) = match self.outside.snapshot.as_ref().filter(|_| self.rng.u8(..8) > 0) {
            Some((saved, events)) => (rmp_serde::from_slice(saved).unwrap(), *events),
            None => (State::default(), 0),
        };
        let tail = rmp_serde::to_vec_named(&bench.journal[replayed..]).unwrap();
        for event in rmp_serde::from_slice::<Vec<Event>>(&tail).unwrap() {
            state.apply(&bench.workspace, event);
        }
        assert_eq!(state, bench.state);
        self.outside.snapshot = Some((rmp_serde::to_vec_named(&state).unwrap(), bench.journal.len()));
        bench.state = state;
        self.changes_nothing(&Who::Hub, Command::Tick);
    }

    /// A look at every parked task finds nothing to do.
    fn nothing_was_overlooked(&mut self) {
        let counters = self.bench.team().counters;
        self.bench.state.teams.get_mut(&self.bench.workspace).unwrap().counters.queue_gates ^= 1;
        let events = self.bench.journal.len();
        self.bench.hub(Command::Tick);
        let caused: Vec<_> = self.bench.journal[events..].iter().filter(|event| !renews_budget(event)).collect();
        assert_eq!(caused, [&Event::Counted(counters)]);
    }

    /// The board answers a repeat from the user or an agent before the rules see it. These it passes on.
    fn an_old_message_arrives(&mut self) {
        let latest_first = self.bench.accepted.iter().rev();
        let repeatable = latest_first.filter(|(who, _)| matches!(who, Who::Hub | Who::Runner(_) | Who::Machine(_)));
        let reach = if self.rng.bool() { 4 } else { 60 };
        if let Some((who, command)) = repeatable.take(self.rng.usize(1..reach)).last().cloned() {
            // Any status is answered with the budget as it is now.
            self.changes_nothing(&Who::Hub, Command::Tick);
            self.changes_nothing(&who, command);
        }
    }

    fn changes_nothing(&mut self, who: &Who, command: Command) {
        let (events, announcements) = (self.bench.journal.len(), self.bench.announcements.len());
        if self.bench.send(who, command.clone()).is_ok() {
            self.bench.accepted.pop();
        }
        let is_tick = matches!(command, Command::Tick);
        let events: Vec<_> = self.bench.journal[events..].iter().filter(|it| !(is_tick && renews_budget(it))).collect();
        let caused = (events, &self.bench.announcements[announcements..]);
        assert!(caused.0.is_empty() && caused.1.is_empty(), "{command:?} caused {caused:?}");
    }

    pub(super) fn check_against_outside(&mut self, before: &muster_pages::PagedMap<TaskKey, Box<TaskRecord>>) {
        let (team, outside) = (self.bench.team(), &mut self.outside);
        let coordinators = || team.agents.values().filter(|record| record.agent.role.is_coordinator());
        let queued = || coordinators().flat_map(|it| it.runtime.mailbox.iter().map(|queued| (&it.agent.id, queued)));
        let from_user = || queued().filter(|(_, queued)| queued.message.from == Who::User);
        let unread = from_user().count();
        for (who, command) in &self.bench.accepted[outside.noted..] {
            let is_coordinator = |id| team.info.coordinator.as_ref() == Some(id);
            match (who, command) {
                (Who::User, Command::Say(say)) if say.to.as_ref().is_none_or(is_coordinator) => outside.unread += 1,
                // A comment on a task that waits for an answer goes to its worker.
                (Who::User, Command::CommentOnTask(comment))
                    if !matches!(before[&comment.key].progress.stall.hold.as_deref(), Some(Wait::Blocked { .. })) =>
                {
                    *outside.comments.entry(comment.key).or_default() += 1;
                    outside.unread += 1;
                }
                (Who::Runner(id), Command::RunnerStatus(status))
                    if team.agents[id].agent.role.is_coordinator() && status.delivered > 0 =>
                {
                    outside.unread =
                        from_user().filter(|(to, it)| *to != id || it.message.id > status.delivered).count();
                }
                _ => {}
            }
        }
        outside.noted = self.bench.accepted.len();
        assert_eq!(unread, outside.unread, "a message to the Coordinator was lost or doubled");
        assert!(self.truth.keys.iter().all(|key| team.tasks.contains_key(key)), "a task was lost");
        for (key, comments) in &outside.comments {
            assert_eq!(team.logs[key].iter().filter(|entry| entry.text == COMMENT).count(), *comments, "{key}");
        }
        for (key, record) in team.tasks.iter() {
            let TaskRecord { task, progress } = &**record;
            if outside.queued.contains(key) && !crate::jobs::is_active(task) && !task.has_workers() {
                let is_awaited = task.waiting.as_ref().is_some_and(|it| {
                    matches!(it.on, WaitingOn::Checks | WaitingOn::Place) || it.remedy == Some(Remedy::Fix)
                });
                assert!(is_awaited && task.column == Column::ToMerge && !task.deleted, "{key} stays armed: {task:#?}");
            }
            let is_new = before.get(key).is_none_or(|it| it.progress.last_job != progress.last_job);
            if is_new && task.job.as_ref().is_some_and(|job| matches!(job.work, Work::Merge { .. })) {
                let number = task.pull_request.as_ref().map(|it| it.number);
                assert_eq!(number, outside.open_pull_requests.get(key).copied(), "{}", self.bench.log(*key));
            }
        }
    }
}
