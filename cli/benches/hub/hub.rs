//! A hub in a scratch world, and a client of it like the CLI's.

use futures_util::{StreamExt, stream};
use muster_bus::Bus;
use muster_kit::World;
use muster_protocol::messages::*;
use muster_protocol::{Paths, Request, TaskKey, WorkspaceId};
use tokio::runtime::Runtime;

use crate::measure;

/// Only for filling a board quickly.
const AT_ONCE: usize = 128;

pub struct Hub {
    pub bus: Bus,
    pub runtime: Runtime,
    pub workspace: WorkspaceId,
    pub world: World,
}

/// It has no real harness.
pub fn world() -> World {
    World::builder().muster(env!("CARGO_BIN_EXE_muster")).without_claude().without_origin().build()
}

pub fn paths(world: &World) -> Paths {
    Paths { runtime: world.runtime_dir(), data: world.data_dir(), config: world.config_dir() }
}

pub fn new_task(number: u64) -> CreateTask {
    let description = "The report is wrong when the list is empty. It should say so.".into();
    CreateTask { title: format!("Mend report number {number}"), description, ..CreateTask::default() }
}

pub fn renaming(key: TaskKey, number: u64) -> EditTask {
    EditTask { key, edit: Edit { title: Some(format!("Renamed in round {number}")), ..Edit::default() } }
}

impl Hub {
    pub fn start(world: World) -> Self {
        world.muster_json(&["hub", "start"]);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let bus = runtime.block_on(Bus::connect(&paths(&world))).unwrap();
        let open = OpenWorkspace { path: world.repo(), create: false };
        let workspace = runtime.block_on(bus.request(&WorkspaceId::all(), &open)).unwrap().id;
        Self { bus, runtime, workspace, world }
    }

    pub fn connect(&self) -> Bus {
        self.runtime.block_on(Bus::connect(&paths(&self.world))).unwrap()
    }

    pub fn ask<R: Request>(&self, request: R) -> R::Reply {
        self.runtime.block_on(self.bus.request(&self.workspace, &request)).unwrap()
    }

    pub fn muster(&self, arguments: &[&str]) -> String {
        measure::run(self.world.muster_command().args(arguments), "")
    }

    /// The hub's and the broker's.
    pub fn pids(&self) -> [u32; 2] {
        let status = self.ask(GetHub {});
        [status.pid, status.broker_pid]
    }

    /// Creates tasks and then renames them, until the workspace has had that many tasks and published that many events.
    pub fn fill(&self, tasks: u64, events: u64) {
        let workspace = self.ask(FindWorkspace { path: self.world.repo() });
        self.send_all((workspace.last_task.map_or(0, |task| task.key.0)..tasks).map(new_task));
        // Each renaming publishes the task and a line of its log.
        let published = self.events();
        self.send_all((published / 2..events.div_ceil(2)).map(|number| renaming(TaskKey(1 + number % tasks), number)));
        assert!(self.events() >= events);
    }

    pub fn finish(&self, keys: std::ops::RangeInclusive<u64>) {
        self.send_all(keys.map(|key| MoveTask::to(TaskKey(key), Column::Done)));
    }

    fn events(&self) -> u64 {
        self.ask(ListJobs::default()).seq
    }

    fn send_all<R: Request>(&self, requests: impl Iterator<Item = R>) {
        let send = |request| async move { drop(self.bus.request(&self.workspace, &request).await.unwrap()) };
        self.runtime.block_on(stream::iter(requests).for_each_concurrent(AT_ONCE, send));
    }

    /// From starting `muster task show`, which starts the hub, to its exit.
    pub fn restarts(&self, rounds: usize) -> measure::Times {
        let restart = |_| {
            self.muster(&["hub", "stop"]);
            self.first_answer()
        };
        measure::Times((0..rounds).map(restart).collect())
    }

    pub fn first_answer(&self) -> std::time::Duration {
        measure::time(|| self.muster(&["task", "show", "T-1"]))
    }
}
