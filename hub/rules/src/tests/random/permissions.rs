//! Which git steps the manual allows, worked out from what was sent and done, and from none of the rules' own records.

use std::collections::{BTreeMap, BTreeSet};

use muster_protocol::messages::{Carried, Change, Column, GitStep, Outcome, Task, TestStatus, Work};
use muster_protocol::{TaskKey, TreeId, Who};

use crate::Command;
use muster_config::Git;

#[derive(Default)]
pub struct Oracle(BTreeMap<TaskKey, Allowed>);

#[derive(Debug, Default)]
struct Allowed {
    passed: BTreeSet<TreeId>,
    reviewed: BTreeSet<TreeId>,
    /// It failed along with its base, which withdrew every OK. A later one is given in view of that.
    red_with_base: Option<TreeId>,
    /// The trees that the user has moved past a gate.
    skipped: BTreeSet<TreeId>,
    /// The user's latest move also covers the tree that is read next.
    is_skipping: bool,
    /// The tree, and the last step that was approved for it.
    approved: Option<(TreeId, GitStep)>,
    may_land: Option<TreeId>,
    alarms_overridden: bool,
    /// An override that came with an OK to land lets nothing else through.
    overridden_for_landing: bool,
    /// After a closed pull request or a move back, no switch acts before the next approval.
    switches_held: bool,
    /// The user's messages up to this number are about something else.
    stale_until: u64,
}

impl Allowed {
    fn withdraw(&mut self) {
        (self.approved, self.may_land) = (None, None);
    }

    fn approve(&mut self, tree: TreeId, through: GitStep) {
        let earlier = self.approved.take().filter(|(approved, _)| *approved == tree);
        self.approved = Some((tree, earlier.map_or(through, |(_, step)| step.max(through))));
        (self.may_land, self.switches_held) = (None, false);
    }
}

impl Oracle {
    /// `task` is as it was before the command, which the rules have accepted.
    pub fn accepted(&mut self, who: &Who, command: &Command, task: &Task, last_message: u64) {
        let allowed = self.0.entry(task.key).or_default();
        let tree = task.change.as_ref().map(|change| change.tree.clone()).unwrap_or_default();
        let (through, cite) = match command {
            Command::ApproveTask(approve) => {
                allowed.alarms_overridden |= approve.override_alarms && *who == Who::User;
                (approve.through.or(task.column.git_step()), approve.cite)
            }
            Command::MoveTask(to) if task.column.git_step().is_some() && to.column > task.column => {
                assert_eq!(*who, Who::User, "an agent's move stood for an OK");
                (task.column.steps_until(to.column).last(), to.cite)
            }
            Command::MoveTask(to) if to.column != task.column => {
                allowed.withdraw();
                allowed.switches_held |= task.column.git_step().is_some() && to.column.git_step().is_some();
                let passes_a_gate =
                    to.column == Column::Review || (to.column > Column::Review && task.column.git_step().is_none());
                if *who == Who::User && passes_a_gate {
                    allowed.skipped.insert(tree);
                    allowed.is_skipping = true;
                }
                return;
            }
            Command::LandTask(land) => {
                allowed.overridden_for_landing |= land.override_alarms;
                allowed.stale_until = last_message;
                return allowed.may_land = Some(tree);
            }
            Command::StopTask(_) | Command::DeleteTask(_) | Command::RestoreTask(_) | Command::FixTask(_) => {
                return allowed.withdraw();
            }
            _ => return,
        };
        let Some(through) = through else { return };
        if *who == Who::User {
            return allowed.approve(tree, through);
        }
        assert!(cite > Some(allowed.stale_until), "{command:?} cites a message from before {allowed:?}");
        allowed.approve(tree, through.min(GitStep::OpenPr));
    }

    pub fn reviewed(&mut self, key: TaskKey, tree: TreeId) {
        self.0.entry(key).or_default().reviewed.insert(tree);
    }

    /// `task` is as it was before the outcome. `last_message` is the number of the newest message.
    pub fn job_ended(&mut self, task: &Task, outcome: &Outcome, keeps_its_footing: bool, last_message: u64) {
        let allowed = self.0.entry(task.key).or_default();
        let known = task.change.clone().unwrap_or_default();
        let is_only_moved = match outcome {
            Outcome::Carried(it) => keeps_its_footing && it.plainly_from.as_ref() == Some(&known.tree),
            _ => matches!(outcome, Outcome::BaseMerged { .. }),
        };
        match outcome {
            Outcome::Tested { result, .. } if result.status == TestStatus::Passed => {
                allowed.passed.insert(result.tree.clone());
            }
            Outcome::Tested { result, .. } if result.fails_with_base() && !task.job.as_ref().unwrap().cancelled => {
                allowed.red_with_base = Some(result.tree.clone());
                allowed.withdraw();
            }
            Outcome::Inspected { change } if allowed.is_skipping => drop(allowed.skipped.insert(change.tree.clone())),
            Outcome::BaseMerged { change, .. } | Outcome::Carried(Carried { change, .. }) if is_only_moved => {
                let approved = allowed.approved.iter_mut().map(|(tree, _)| tree);
                approved.chain(&mut allowed.may_land).for_each(|tree| tree.clone_from(&change.tree));
                let is_cleared = allowed.reviewed.contains(&known.tree) || allowed.skipped.contains(&known.tree);
                allowed.reviewed.extend(is_cleared.then(|| change.tree.clone()));
            }
            Outcome::Carried(_) | Outcome::Conflicted { .. } => {
                (allowed.passed, allowed.reviewed) = Default::default();
                allowed.withdraw();
            }
            // More work on a merged task is a new change.
            Outcome::Merged { .. } => allowed.switches_held = false,
            Outcome::PrClosed => {
                allowed.withdraw();
                (allowed.switches_held, allowed.stale_until) = (true, last_message);
            }
            _ => {}
        }
        if let Some(change) = change_in(&mut outcome.clone()) {
            if change.alarms.iter().any(|alarm| !known.alarms.contains(alarm)) {
                (allowed.alarms_overridden, allowed.overridden_for_landing) = (false, false);
            }
            if change.touches_hooks && !known.touches_hooks {
                allowed.withdraw();
            }
            if change.tree != known.tree && !is_only_moved {
                allowed.withdraw();
            }
        }
        allowed.is_skipping &= !matches!(outcome, Outcome::Committed { .. });
    }

    /// Why the manual forbids this job, which the rules have just started.
    pub fn objection(&self, task: &Task, work: &Work, switches: &Git) -> Option<String> {
        let (step, tree) = match work {
            Work::Commit { tree, .. } => (Some(GitStep::Commit), tree),
            Work::Push { tree, .. } if task.column == Column::ToPush => (Some(GitStep::Push), tree),
            Work::OpenPr { tree, .. } => (Some(GitStep::OpenPr), tree),
            Work::Push { tree, .. } | Work::Merge { tree, .. } => (Some(GitStep::Merge), tree),
            Work::Land { tree, .. } => (None, tree),
            _ => return None,
        };
        let (allowed, change) = (&self.0[&task.key], task.change.as_ref().expect("a git step has a change"));
        let is_proven = allowed.passed.contains(tree) && allowed.reviewed.contains(tree);
        let approved = allowed.approved.as_ref().filter(|(approved, _)| approved == tree).map(|(_, step)| *step);
        let switch_may_act = is_proven && !allowed.switches_held && (!change.touches_hooks || approved.is_some());
        let is_wanted = match step {
            Some(GitStep::Commit) if allowed.may_land.as_ref() == Some(tree) => true,
            Some(step) => approved >= Some(step) || (switches.is_automatic(step) && switch_may_act),
            None => allowed.may_land.as_ref() == Some(tree),
        };
        let is_overridden =
            allowed.alarms_overridden || (step <= Some(GitStep::Commit) && allowed.overridden_for_landing);
        let is_knowingly_red = allowed.red_with_base.as_ref() == Some(tree) && allowed.reviewed.contains(tree);
        let faults = [
            (
                !is_proven && !allowed.skipped.contains(tree) && !is_knowingly_red,
                "it is neither proven nor moved on by the user",
            ),
            (!change.alarms.is_empty() && !is_overridden, "it passes an alarm"),
            (!is_wanted, "it has no approval, and no switch may act"),
        ];
        faults.iter().find(|(applies, _)| *applies).map(|(_, fault)| format!("{work:?}: {fault}. {allowed:?}"))
    }
}

pub fn change_in(outcome: &mut Outcome) -> Option<&mut Change> {
    match outcome {
        Outcome::Inspected { change }
        | Outcome::Tested { change, .. }
        | Outcome::HandedOff { change, .. }
        | Outcome::Changed { change }
        | Outcome::HookRewrote { change }
        | Outcome::BaseMerged { change, .. }
        | Outcome::Conflicted { change, .. }
        | Outcome::Carried(Carried { change, .. }) => Some(change),
        _ => None,
    }
}
