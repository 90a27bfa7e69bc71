//! The same sequences on three machines that are cut off, given up, removed and back again.

use muster_protocol::MachineId;

use super::*;

#[derive(Default)]
pub struct Fleet {
    /// Each launch that was seen on a machine, and that machine.
    launches: BTreeMap<(AgentId, u32), MachineId>,
}

#[test]
fn no_loss_of_a_machine_passes_a_gate_overfills_a_slot_or_strands_a_task() {
    let reached = play_seeds(50, |run| {
        (run.fleet, run.has_nights) = (Some(Fleet::default()), run.rng.bool());
        run.bench.settings.fleet.local_slots = run.rng.choice([None, Some(0), Some(0), Some(1)]).unwrap();
        ["a", "b", "c"].into_iter().for_each(|name| run.bench.add_machine(name, run.rng.u32(1..=2)));
        if !run.has_nights && run.rng.bool() {
            run.start_pipelines();
        }
    });
    assert!(reached.as_ref().is_none_or(|columns| columns.len() == Column::ALL.len()), "only {reached:?} were reached");
}

impl Run {
    pub(super) fn is_reachable(&self, site: &Option<MachineId>) -> bool {
        let mut machines = self.bench.settings.fleet.machines.iter();
        site.as_ref().is_none_or(|name| machines.any(|it| it.name == *name && it.state == MachineState::Online))
    }

    pub(super) fn a_machine_comes_or_goes(&mut self) {
        let machine = &mut self.bench.settings.fleet.machines[self.rng.usize(..3)];
        match self.rng.u8(..10) {
            0 | 1 => machine.state = MachineState::CutOff,
            2 => machine.state = MachineState::Offline,
            3 => machine.workspaces.clear(),
            _ => (machine.state, machine.workspaces) = (MachineState::Online, [self.bench.workspace.clone()].into()),
        }
        self.bench.hub(Command::Tick);
        self.a_launch_that_is_over_reports();
    }

    /// It may be booked, and changes nothing else.
    fn a_launch_that_is_over_reports(&mut self) {
        let is_over = |(id, launch): &&(AgentId, u32)| {
            let AgentRecord { agent, runtime } = self.bench.agent(id);
            agent.launch != *launch || runtime.runner.is_none()
        };
        let launches = &self.fleet.as_ref().unwrap().launches;
        let Some(over @ (id, launch)) = self.rng.choice(launches.keys().filter(is_over).collect::<Vec<_>>()) else {
            return;
        };
        let status =
            RunnerStatus { launch: *launch, revision: 999, ending: Some(Ending::Completed), ..Default::default() };
        let before = self.bench.team().tasks.clone();
        let gone = RunnerGone { agent: id.clone(), process: None, status, missing_work: None };
        let answer = self.bench.send(&Who::Machine(launches[over].clone()), gone);
        assert!(answer.is_ok() || self.bench.agent(id).agent.machine.as_ref() != Some(&launches[over]));
        assert_eq!(self.bench.team().tasks, before);
    }

    pub(super) fn check_machines(&mut self) {
        let (Some(Fleet { launches }), team, fleet) = (&mut self.fleet, self.bench.team(), &self.bench.settings.fleet)
        else {
            return;
        };
        let mut tasks_at = BTreeMap::<Option<MachineId>, BTreeSet<TaskKey>>::new();
        for AgentRecord { agent, runtime } in team.agents.values().filter(|record| record.runtime.runner.is_some()) {
            assert!(agent.machine.is_none() || !agent.role.is_coordinator());
            launches.extend(agent.machine.clone().map(|machine| ((agent.id.clone(), agent.launch), machine)));
            tasks_at.entry(agent.machine.clone()).or_default().extend(agent.task.filter(|_| runtime.verdict.is_none()));
        }
        for task in team.tasks.values().map(|record| &record.task) {
            if let Some(job) = task.job.as_ref().filter(|job| matches!(job.work, Work::Test { .. }) && !job.cancelled) {
                tasks_at.entry(job.machine.clone()).or_default().insert(task.key);
            }
        }
        let mut placed = BTreeSet::new();
        for (site, tasks) in tasks_at {
            let machine = fleet.machines.iter().find(|it| Some(&it.name) == site.as_ref());
            assert!(
                machine.is_none_or(|it| it.state != MachineState::Offline && !it.workspaces.is_empty()),
                "{site:?} is gone"
            );
            let slots = machine.map_or(fleet.local_slots.unwrap_or(u32::MAX), |machine| machine.slots);
            assert!(tasks.len() <= slots as usize, "{tasks:?} run at {site:?}");
            assert!(tasks.iter().all(|key| placed.insert(*key)), "one of {tasks:?} runs in two places");
        }
    }
}
