//! Where an agent or a test runs: at home, or on a joined machine.
//!
//! A task holds one slot, on one machine, from its first launch until it waits or takes a git step. Its worktree at home
//! has all its work whenever no worker runs, so it can then move to any other machine.

use muster_config::Lender;
use muster_protocol::messages::*;
use muster_protocol::{Harness, MachineId, Role, TaskKey, Who};

use crate::limits;
use crate::state::{AgentKind, AgentRecord, TaskRecord};
use crate::transaction::Transaction;

/// `None` is home.
pub type Site = Option<MachineId>;

/// What a piece of work asks of its site.
#[derive(Default)]
struct Need<'a> {
    /// Each harness with its model.
    engines: Vec<(&'a Harness, &'a str)>,
    /// The only site that will do.
    pinned: Option<&'a Site>,
    /// The task that needs a slot.
    task: Option<&'a TaskRecord>,
}

struct Candidate {
    site: Site,
    slots: u32,
    is_online: bool,
}

/// Whether there is anything to decide.
pub fn is_on(tx: &Transaction) -> bool {
    tx.settings.fleet.local_slots.is_some() || !tx.settings.fleet.machines.is_empty()
}

/// The machines that may have this workspace's work, and have not been given up.
fn lenders<'a>(tx: &'a Transaction) -> impl Iterator<Item = &'a Lender> {
    let fleet = &tx.settings.fleet;
    fleet.machines.iter().filter(|machine| {
        let is_there = matches!(machine.state, MachineState::Online | MachineState::CutOff);
        is_there && machine.workspaces.contains(tx.workspace)
    })
}

pub fn may_travel(tx: &Transaction) -> bool {
    (lenders(tx).next().is_some() && tx.settings.fleet.why_code_stays.is_none()) || is_closed(tx, &None)
}

/// Whether nothing more may start at `site`.
fn is_closed(tx: &Transaction, site: &Site) -> bool {
    site.as_ref().map_or(tx.settings.fleet.local_slots == Some(0), |machine| is_given_up(tx, machine))
}

/// It is removed, may no longer have this workspace, or has been silent for too long.
pub fn is_given_up(tx: &Transaction, machine: &MachineId) -> bool {
    lenders(tx).all(|lender| lender.name != *machine)
}

/// The wait of work that is under way at `site`.
pub fn cut_off(tx: &Transaction, site: &Site) -> Option<Wait> {
    let lender = lenders(tx).find(|lender| Some(&lender.name) == site.as_ref())?;
    (lender.state == MachineState::CutOff).then(|| Wait::MachineCutOff { machine: lender.name.clone() })
}

fn candidates(tx: &Transaction, need: &Need) -> Vec<Candidate> {
    let fleet = &tx.settings.fleet;
    let harnesses = || need.engines.iter().map(|(harness, _)| *harness);
    let able = lenders(tx).filter(|lender| harnesses().all(|harness| lender.harnesses.contains(harness)));
    let able = able.filter(|_| fleet.why_code_stays.is_none());
    let others = able.map(|lender| Candidate {
        site: Some(lender.name.clone()),
        slots: lender.slots,
        is_online: lender.state == MachineState::Online,
    });
    let home = Candidate { site: None, slots: fleet.local_slots.unwrap_or(u32::MAX), is_online: true };
    let home = Some(home).filter(|_| !harnesses().any(|harness| fleet.missing_at_home.contains(harness)));
    let wanted = |it: &Candidate| it.slots > 0 && need.pinned.is_none_or(|pinned| *pinned == it.site);
    others.chain(home).filter(wanted).collect()
}

/// Drops the candidates whose login is at a limit. If none is left, gives the wait that ends first.
fn without_limited(tx: &Transaction, need: &Need, candidates: &mut Vec<Candidate>) -> Option<Wait> {
    let mut limits = Vec::new();
    candidates.retain(|it| {
        let limit = need.engines.iter().find_map(|(harness, model)| limits::holding(tx, &it.site, harness, model));
        limits.extend(limit);
        limit.is_none()
    });
    let first = limits.into_iter().min_by_key(|limit| limit.resets_at).filter(|_| candidates.is_empty());
    first.map(|limit| limits::wait(tx, limit))
}

/// The usage limit that holds `role` on this harness, wherever it could run.
pub fn limit(tx: &Transaction, role: &Role, harness: &Harness, model: &str) -> Option<Wait> {
    if role.is_coordinator() || !is_on(tx) {
        return limits::wait_at_home(tx, harness, model);
    }
    let need = Need { engines: vec![(harness, model)], ..Need::default() };
    without_limited(tx, &need, &mut candidates(tx, &need))
}

/// The site that the task is warm on, else the least busy machine, else home.
fn choose(tx: &Transaction, need: &Need) -> Result<Site, Wait> {
    let mut candidates = candidates(tx, need);
    if let Some(limit) = without_limited(tx, need, &mut candidates) {
        return Err(limit);
    }
    if candidates.iter().all(|it| !it.is_online) {
        return Err(candidates.iter().find_map(|it| cut_off(tx, &it.site)).unwrap_or_else(|| no_machine(tx, need)));
    }
    let own_key = need.task.map(|record| record.task.key);
    let warm = need.task.filter(|record| record.progress.environment.was_placed).map(|record| &record.task.machine);
    let holders = if is_on(tx) { tx.slot_holders(own_key) } else { Vec::new() };
    let keeps_its_slot = |site: &Site| need.task.is_none_or(|it| it.progress.holds_slot && it.task.machine == *site);
    let free = candidates.iter().filter(|it| it.is_online).filter_map(|Candidate { site, slots, .. }| {
        let taken = holders.iter().filter(|held| **held == site).count() as u32;
        (taken < *slots || keeps_its_slot(site)).then_some((
            warm != Some(site),
            site.is_none(),
            taken * 1000 / slots,
            site,
        ))
    });
    free.min().map(|(.., site)| site.clone()).ok_or(Wait::MachineSlot)
}

fn no_machine(tx: &Transaction, need: &Need) -> Wait {
    let fleet = &tx.settings.fleet;
    let mut harnesses: Vec<_> = need.engines.iter().map(|(harness, _)| harness.as_str()).collect();
    harnesses.sort_unstable();
    harnesses.dedup();
    let home = match fleet.local_slots {
        Some(0) => "`[machines] local_slots` is 0",
        _ => "Its harness is not installed on the hub's machine",
    };
    let others = match &fleet.why_code_stays {
        Some(why) => format!("the project cannot go to another machine: {why}"),
        None if lenders(tx).next().is_none() => "no machine that may get this workspace's code is online".into(),
        None => format!("no machine that is online has {}", harnesses.join(" and ")),
    };
    Wait::NoMachine { why: format!("{home}, and {others}.") }
}

/// The Coordinator passes on the user's word, and a worker without a task works in the user's own checkout.
fn stays_home(record: &AgentRecord) -> bool {
    record.agent.task.is_none() && record.kind() != AgentKind::Scout
}

/// The task whose slot the agent runs in. A finished worker only answers, and needs none.
pub fn task_of(record: &AgentRecord) -> Option<TaskKey> {
    record.agent.task.filter(|_| record.runtime.verdict.is_none())
}

fn has_runner(tx: &Transaction, task: &Task) -> bool {
    task.workers().any(|id| tx.runtime(id).runner.is_some())
}

/// Whether its conversation lies where it can no longer run.
pub fn has_lost_session(tx: &Transaction, record: &AgentRecord) -> bool {
    let site = &record.agent.machine;
    let others_work_elsewhere =
        task_of(record).map(|key| tx.task(key)).is_some_and(|it| it.machine != *site && has_runner(tx, it));
    record.runtime.session.is_some() && !stays_home(record) && (is_closed(tx, site) || others_work_elsewhere)
}

pub fn of_agent(tx: &Transaction, record: &AgentRecord) -> Result<Site, Wait> {
    let agent = &record.agent;
    if stays_home(record) || !is_on(tx) {
        return limits::wait_at_home(tx, &agent.harness, &agent.model).map_or(Ok(None), Err);
    }
    let task = task_of(record).map(|key| tx.task_record(key));
    // The slots of a stage share one worktree, so one machine must have the harnesses of all.
    let fellows = task.iter().flat_map(|record| record.task.workers()).map(|id| tx.agent(id));
    let engines = fellows.chain([agent]).map(|agent| (&agent.harness, agent.model.as_str())).collect();
    let of_session = record.runtime.session.as_ref().map(|_| &agent.machine);
    let of_fellows = task.filter(|record| has_runner(tx, &record.task)).map(|record| &record.task.machine);
    choose(tx, &Need { engines, pinned: of_session.or(of_fellows), task })
}

/// For a task's tests, or without one for the check of the base.
pub fn of_tests(tx: &Transaction, key: Option<TaskKey>) -> Result<Site, Wait> {
    choose(tx, &Need { task: key.map(|key| tx.task_record(key)), ..Need::default() })
}

pub fn take_slot(tx: &mut Transaction, key: TaskKey, site: &Site) {
    if tx.task(key).machine != *site {
        let place = site.as_ref().map_or("the hub's machine".into(), MachineId::to_string);
        tx.log(key, &Who::Hub, ActivityKind::Worker, format!("Its work goes to {place}"));
        tx.task_mut(key).machine.clone_from(site);
    }
    if is_on(tx) {
        let progress = tx.progress_mut(key);
        (progress.holds_slot, progress.environment.was_placed) = (true, true);
        progress.environment.may_lack_set_up |= site.is_some();
    }
}

/// Between two steps the task keeps its slot, so that it stays where its environment is warm.
pub fn free_idle_slot(tx: &mut Transaction, key: TaskKey, is_waiting: bool) {
    let TaskRecord { task, progress } = tx.task_record(key);
    let work = task.job.as_ref().map(|job| &job.work);
    let is_on_its_way = !task.deleted && (Column::Working..Column::Done).contains(&task.column);
    let is_idle = is_waiting || !is_on_its_way || work.is_some_and(Work::is_git_line);
    if progress.holds_slot && is_idle && !matches!(work, Some(Work::Test { .. })) && !has_runner(tx, task) {
        tx.progress_mut(key).holds_slot = false;
    }
}
