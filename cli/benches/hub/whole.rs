//! A whole task, from Queue to Done, beside the bare git commands that it needs.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use muster_kit::wait_until;
use muster_protocol::messages::*;

use crate::agents::{add_files, world_on_agy};
use crate::hub::{Hub, new_task};
use crate::measure::{Times, run, show, time};

/// A worktree for the coder, and a checkout for the tests. Muster keeps the latter for the next task.
const FOLDERS: &str = "git worktree add -q -b bare ../bare && git checkout-index --all --prefix=../fresh/";
/// The edit, its diff for the reviewer and its copy for the tests, the commit, the merge and the clean-up.
const REST: &str = "
cd ../bare && date +%N >>src/part-0/file-0.txt && git add --all && git diff --cached >/dev/null
git checkout-index --force --prefix=../fresh/ src/part-0/file-0.txt
git commit -qm 'Mend it' && cd - >/dev/null && git merge -q --ff-only bare
git worktree remove ../bare && git branch -qd bare";

const BETWEEN: &str = "between steps";

fn step_of(task: &Task) -> &'static str {
    let worker = task.worker.as_ref().map(|_| "three workers, from launch to end");
    worker.or(task.job.as_ref().map(|job| job.work.doing())).unwrap_or(BETWEEN)
}

pub fn task() {
    const DONE: &str = r#"mcp report '{"status":"done","summary":"Done.","commit_message":"Mend it"}'"#;
    let world = world_on_agy();
    world.add_config("[team]\ntest_command = 'true'");
    add_files(&world);
    world.run_role_on_agy("coder", &format!("date +%N >>src/part-0/file-0.txt\n{DONE}"));
    ["reviewer", "git-coder"].iter().for_each(|role| world.run_role_on_agy(role, DONE));
    let hub = Hub::start(world);
    hub.muster(&["setup"]);
    let mut steps = BTreeMap::<&str, Vec<Duration>>::new();
    let mut ours = async |number| {
        let mut events = hub.bus.events(Some(&hub.workspace)).await.unwrap();
        let create = CreateTask { details: "Mend it.".into(), queue: true, ..new_task(number) };
        let (mut spent, mut present) = (BTreeMap::<_, Duration>::new(), (BETWEEN, Instant::now()));
        let key = hub.bus.request(&hub.workspace, &create).await.unwrap().key;
        let mut wait_for = async |is_so: fn(&Task) -> bool| {
            loop {
                let Fact::Task(task) = events.next().await.unwrap().fact else { continue };
                if task.key == key {
                    let (step, since) = std::mem::replace(&mut present, (step_of(&task), Instant::now()));
                    *spent.entry(step).or_default() += since.elapsed();
                    if is_so(&task) {
                        return;
                    }
                }
            }
        };
        wait_for(|task| task.waiting.as_ref().is_some_and(|it| matches!(it.cause, Wait::Approval { .. }))).await;
        hub.bus
            .request(&hub.workspace, &LandTask { key, tree: None, override_alarms: false, commit_message: None })
            .await
            .unwrap();
        wait_for(|task| task.column == Column::Done).await;
        spent.into_iter().for_each(|(step, time)| steps.entry(step).or_default().push(time));
    };
    let [mut muster, mut bare, mut warm] = [(); 3].map(|()| Times(Vec::new()));
    for number in 0..7 {
        sleep(Duration::from_secs(3));
        muster.0.push(time(|| hub.runtime.block_on(ours(number))));
        wait_until("the clean-up", || hub.ask(ListWorktrees::default()).items.is_empty().then_some(()));
        sleep(Duration::from_secs(3));
        let [folders, rest] =
            [FOLDERS, REST].map(|script| time(|| run(hub.world.command("sh").args(["-ec", script]), "")));
        bare.0.push(folders + rest);
        warm.0.push(rest);
        hub.world.sh("rm -r ../fresh");
    }
    show("Bare git", &bare, "");
    show("The same, with both folders made beforehand, as Muster does", &warm, "");
    show("Queue to Done", format!("{muster}; {:.2} x", muster.median() / bare.median()), "1.5 x");
    steps.into_iter().for_each(|(step, times)| show(&format!("Of that, {step}"), Times(times), ""));
}
