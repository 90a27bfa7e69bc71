//! Muster and the peer in turns, so that each meets the same disk and the same load.

use std::thread::{scope, sleep};
use std::time::Duration;

use muster_protocol::messages::ListTasks;

use crate::board::{changes, create_together};
use crate::hub::{Hub, new_task, world};
use crate::measure::{Times, memory, show, time};
use crate::peer::{self, Peer};

/// Gives each side's times over `turns` turns.
fn in_turns(turns: u64, mut turn: impl FnMut(u64) -> [Vec<Duration>; 2]) -> [Times; 2] {
    let mut times = [(); 2].map(|()| Times(Vec::new()));
    (0..turns).for_each(|number| times.iter_mut().zip(turn(number)).for_each(|(all, more)| all.0.extend(more)));
    times
}

fn compare(what: &str, [ours, theirs]: [Times; 2], goal: &str) {
    let [ours, theirs] = [ours.median(), theirs.median()];
    show(what, format!("{ours:.2} ms against {theirs:.2}; {:.2} x as fast", theirs / ours), goal);
}

pub fn race() {
    if std::env::var_os(peer::PROGRAM_VARIABLE).is_none() {
        return println!("  Not run: it needs `ops/tools vibe-kanban`, and a system that allows a network namespace.");
    }
    let (hub, mut peer) = (Hub::start(world()), Peer::start());
    let create = peer.creator();
    let creates = in_turns(20, |_| [Times::of(100, |it| hub.ask(new_task(it))).0, Times::of(100, &create).0]);
    compare("Create a task", creates, "3 x");
    let heard = in_turns(10, |turn| {
        let numbers = turn * 100..(turn + 1) * 100;
        [changes(&hub, numbers.clone()), peer.changes(numbers.map(|number| format!("Renamed in round {number}")))]
    });
    compare("Change to subscriber", heard, "3 x");
    compare(
        "Start to first answer, 2,000 tasks",
        in_turns(15, |_| [hub.restarts(1).0, vec![peer.restart()]]),
        "0.67 x",
    );

    hub.ask(new_task(0));
    peer.creator()(0);
    let pids = hub.pids();
    sleep(Duration::from_secs(12));
    for (kind, what, goal) in [("Pss", "Idle, PSS", "1 x"), ("Pss_Anon", "Idle, without mapped files", "")] {
        let ([hub, broker], theirs) = (pids.map(|pid| memory(pid, kind)), memory(peer.pid(), kind));
        show(
            what,
            format!("{hub:.1} + {broker:.1} MiB against {theirs:.1}; {:.2} x as much", (hub + broker) / theirs),
            goal,
        );
    }

    let thousands = in_turns(8, |_| {
        let writers = [(); 8].map(|()| peer.creator());
        let theirs =
            || scope(|scope| writers.map(|create| drop(scope.spawn(move || (0..125).for_each(|it| drop(create(it)))))));
        [vec![create_together(&hub, 125)], vec![time(theirs)]]
    });
    compare("1,000 creates by 8 writers", thousands, "8 x");

    let client = peer::client();
    let ours = || hub.runtime.block_on(hub.bus.request_all(&hub.workspace, ListTasks::default())).unwrap().0;
    assert!(ours().len() > 10_000 && peer.list(&client).len() > 10_000);
    compare("List 10,000 tasks", in_turns(20, |_| [vec![time(ours)], vec![time(|| peer.list(&client))]]), "2 x");
}
