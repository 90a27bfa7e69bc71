//! Times the window from outside, by watching the pixels of its screen. `ops/bench-desktop` runs it.

use std::collections::BTreeSet;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant};

use muster_bus::Bus;
use muster_kit::step::{bash, say};
use muster_kit::{DEADLINE, Screen, Step, World};
use muster_protocol::messages::*;
use muster_protocol::{Paths, Request, TaskKey, Who, WorkspaceId};

const TASKS: u64 = 1_000;
const MESSAGES: u64 = 50_000;
const CHANGED_FILES: usize = 300;
const LAUNCHES: usize = 7;
const ROUNDS: usize = 40;
/// Long enough for anything to have been drawn.
const SETTLE: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(20);

/// Parts of the window at 1280 by 800.
type Area = (Range<u64>, Range<u64>);
const BACKLOG: Area = (240..470, 90..760);
const FIRST_TITLE: Area = (248..440, 112..130);
const LAST_MESSAGES: Area = (270..1000, 600..720);
const DIFF: Area = (480..1240, 400..700);
/// They have no syntax colours, which come a little later.
const LINE_NUMBERS: Area = (475..555, 400..700);
/// Within the first letter, where the caret never is.
const FIRST_LETTER: Area = (280..286, 752..772);

struct Bench<'a> {
    world: &'a World,
    screen: Screen<'a>,
    app: PathBuf,
    runtime: tokio::runtime::Runtime,
    bus: Bus,
    paths: Paths,
    workspace: WorkspaceId,
}

fn main() {
    let programs = PathBuf::from(std::env::var_os("MUSTER_BENCH_BIN").expect("to be run by ops/bench-desktop"));
    let world = World::builder().muster(programs.join("muster")).build();
    let workspace = world.muster_json(&["start"])["workspace"].as_str().unwrap().parse().unwrap();
    let paths = Paths { runtime: world.runtime_dir(), data: world.data_dir(), config: world.config_dir() };
    // Not a first launch, which would run the check of the programs beside it.
    world.write(paths.data.join("desktop.json"), r#"{"checked": true}"#);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let bus = runtime.block_on(Bus::connect(&paths)).unwrap();
    let screen = Screen::start(&world, (1280, 800));
    let bench = Bench { world: &world, screen, app: programs.join("muster-desktop"), runtime, bus, paths, workspace };
    bench.fill();
    bench.launches();

    let mut app = bench.launch();
    let mut keyboard = bench.screen.keyboard();
    bench.screen.focus("Muster");
    sleep(SETTLE);
    bench.memory("Memory on the board");
    bench.changes();
    bench.idle("Idle on the board");
    bench.chat(&mut keyboard);
    bench.memory("Memory after the chat");
    bench.idle("Idle in the chat");
    bench.typing("A key on screen, no agent running", &mut keyboard);
    bench.review(&mut keyboard);
    bench.stream();
    bench.typing("A key on screen, three agents streaming", &mut keyboard);
    println!("Load average: {}", std::fs::read_to_string("/proc/loadavg").unwrap().trim());
    [&mut app, &mut keyboard].into_iter().for_each(end);
}

impl Bench<'_> {
    fn ask<R: Request>(&self, request: R) -> R::Reply {
        self.runtime.block_on(self.bus.request(&self.workspace, &request)).unwrap()
    }

    /// Half of the tasks stay in Backlog and half are Done: no other column holds a task without an agent.
    fn fill(&self) {
        for number in 1..=TASKS {
            let description = "The report is wrong when the list is empty. ".repeat(5);
            let task = self.ask(CreateTask {
                title: format!("Mend report number {number}"),
                description,
                ..Default::default()
            });
            if number % 2 == 0 {
                self.ask(MoveTask::to(task.key, Column::Done));
            }
        }
        let line = |id| {
            let item = match id % 2 {
                0 => ChatItem::Message(Message {
                    id: 0,
                    from: Who::User,
                    task: None,
                    text: format!("Question {id}?"),
                    images: Vec::new(),
                }),
                _ => ChatItem::Text {
                    text: format!("Answer **{id}** is in `stats.sh`:\n\n- divide by the count\n- add a test"),
                },
            };
            serde_json::to_string(&ChatEntry { at: jiff::Timestamp::now(), item }).unwrap() + "\n"
        };
        let coordinator = self.ask(StartTeam::default()).coordinator.unwrap();
        self.world.write(self.paths.chat_file(&coordinator), &(0..MESSAGES).map(line).collect::<String>());
    }

    fn launch(&self) -> Child {
        self.screen.command(&self.app).args([".", "--board"]).spawn().unwrap()
    }

    fn look(&self, (x, y): Area) -> Vec<u8> {
        self.screen.pixels(x, y)
    }

    /// The time from the start of `action` until `area` is as wanted.
    fn time(&self, area: Area, wanted: impl Fn(&[u8]) -> bool, action: impl FnOnce()) -> Duration {
        assert!(!wanted(&self.look(area.clone())), "the screen was as wanted before anything was done");
        let start = Instant::now();
        action();
        while !wanted(&self.look(area.clone())) {
            assert!(start.elapsed() < DEADLINE, "the screen never became as wanted");
            sleep(Duration::from_millis(1).max(start.elapsed() / 50));
        }
        start.elapsed()
    }

    fn time_change(&self, area: Area, action: impl FnOnce()) -> Duration {
        sleep(Duration::from_millis(100 + fastrand::u64(..50)));
        let before = self.look(area.clone());
        self.time(area, |now| now != before, action)
    }

    fn launches(&self) {
        let mut app = self.launch();
        sleep(2 * SETTLE);
        let drawn = self.look(BACKLOG);
        for (name, stop_hub) in [("Launch to a drawn board", false), ("The same, starting the hub too", true)] {
            let launch = |_| {
                end(&mut app);
                if stop_hub {
                    self.world.muster_json(&["hub", "stop"]);
                }
                sleep(Duration::from_secs(1));
                self.time(BACKLOG, |now| now == drawn, || app = self.launch())
            };
            report(name, (0..LAUNCHES).map(launch).collect());
        }
        end(&mut app);
    }

    fn changes(&self) {
        let rename = |round| {
            let edit = Edit { title: Some(format!("Renamed {round} times")), ..Default::default() };
            self.time_change(FIRST_TITLE, || drop(self.ask(EditTask { key: TaskKey(1), edit })))
        };
        report("A change made elsewhere on screen", (0..ROUNDS).map(rename).collect());
    }

    /// For a screen whose look is not known yet. Gives that look, and the time to the last change before it.
    fn time_settling(&self, area: Area, action: impl FnOnce()) -> (Vec<u8>, Duration) {
        let start = Instant::now();
        action();
        let (mut settled, mut took) = (Vec::new(), Duration::ZERO);
        while start.elapsed() < SETTLE {
            let now = self.look(area.clone());
            if now != settled {
                (settled, took) = (now, start.elapsed());
            }
            sleep(Duration::from_millis(4));
        }
        (settled, took)
    }

    /// Each file has 200 lines, of which 12 change in four places. It ends back in the chat.
    fn review(&self, keyboard: &mut Child) {
        let source: String =
            (1..=200).map(|line| format!("export const limit{line} = measure(\"row\", {line});\n")).collect();
        (0..CHANGED_FILES)
            .for_each(|number| self.world.write(format!("src/part{}/file{number}.js", number / 20), &source));
        self.world.sh("git add --all; git commit --message 'Add the sources'; git push");
        let rename = "sed -i '20,22s/measure/size/; 70,72s/measure/size/; 120,122s/measure/size/; 170,172s/measure/size/' src/*/*.js";
        self.world.model.script("coder", [bash(rename), report_done()]);
        ["reviewer", "git-coder"].into_iter().for_each(|role| self.world.model.script(role, [report_done()]));
        let task = self.ask(CreateTask {
            title: "Rename".into(),
            details: "Rename it.".into(),
            queue: true,
            ..Default::default()
        });
        self.world.wait_task(&task.key.to_string(), |task| task["waiting"]["on"] == "user");
        sleep(SETTLE);

        // The task's row in the sidebar.
        let open = |keyboard: &mut Child| send(keyboard, "mousemove 120 420 click --delay 0 1");
        let (_, took) = self.time_settling(LINE_NUMBERS, || open(keyboard));
        report("The large review opens, first time", vec![took]);
        let drawn = self.look(DIFF);
        let reopen = |_| {
            self.time_change(DIFF, || press(keyboard, "ctrl+1"));
            sleep(Duration::from_secs(1));
            self.time(DIFF, |now| now == drawn, || open(keyboard))
        };
        report("The large review opens again, with its colours", (0..LAUNCHES).map(reopen).collect());
        send(keyboard, "mousemove 800 500");
        let wheel = |_| {
            // The last turn is still gliding.
            sleep(Duration::from_millis(300));
            self.time_change(DIFF, || send(keyboard, "click --repeat 8 --delay 0 5"))
        };
        report("A turn of the wheel in it", (0..2 * ROUNDS).map(wheel).collect());
        self.time_change(DIFF, || press(keyboard, "ctrl+1"));
        sleep(SETTLE);
    }

    fn chat(&self, keyboard: &mut Child) {
        let (open, took) = self.time_settling(LAST_MESSAGES, || press(keyboard, "ctrl+1"));
        report("The long chat opens, first time", vec![took]);
        let reopen = |_| {
            self.time_change(LAST_MESSAGES, || press(keyboard, "ctrl+2"));
            sleep(Duration::from_millis(700));
            self.time(LAST_MESSAGES, |now| now == open, || press(keyboard, "ctrl+1"))
        };
        report("The long chat opens again", (0..LAUNCHES).map(reopen).collect());
    }

    /// The Coordinator, whose chat is open, and two workers each write 50 words a second.
    fn stream(&self) {
        self.world.model.set_pace(Duration::from_millis(20));
        for role in ["coordinator", "coder"] {
            self.world.model.respond(role, |_| {
                vec![say("The **average** divides by `count`, and a test covers that.\n\n".repeat(1_000))]
            });
        }
        let earlier = self.world.model.requests().len();
        self.world.muster_json(&["say", "Tell me all."]);
        for name in ["one", "two"] {
            self.world.muster_json(&["worker", "coder", "--task", "Tell me all.", "--worktree", name]);
        }
        muster_kit::wait_until("three streams", || (self.world.model.requests().len() == earlier + 3).then_some(()));
        sleep(SETTLE);
        self.time_change(LAST_MESSAGES, || ());
    }

    fn typing(&self, name: &str, keyboard: &mut Child) {
        let keys = ["m", "BackSpace"].into_iter().cycle().take(2 * ROUNDS);
        report(name, keys.map(|key| self.time_change(FIRST_LETTER, || press(keyboard, key))).collect());
    }

    /// Each of Muster's processes with the content of one of its files in `/proc`.
    fn processes(&self, file: &str) -> Vec<(String, String)> {
        let read = |pid, file| std::fs::read_to_string(format!("/proc/{pid}/{file}")).ok();
        // The broker has an empty environment, so the world does not know it.
        let broker =
            self.runtime.block_on(self.bus.request(&WorkspaceId::all(), &GetHub {})).unwrap().broker_pid as i32;
        let pids: BTreeSet<_> = self.world.processes().into_iter().chain([broker]).collect();
        let all = pids.into_iter().filter_map(|pid| Some((read(pid, "comm")?.trim().to_owned(), read(pid, file)?)));
        all.filter(|(name, _)| name != "Xvfb" && name != "xdotool").collect()
    }

    fn memory(&self, name: &str) {
        let megabytes = |rollup: &str| {
            let pss = rollup.lines().find_map(|line| line.strip_prefix("Pss:")).unwrap();
            pss.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0 / 1e6
        };
        let each: Vec<_> =
            self.processes("smaps_rollup").into_iter().map(|(name, rollup)| (name, megabytes(&rollup))).collect();
        println!("{name}: {:.0} MB PSS {each:.0?}", each.iter().map(|(_, size)| size).sum::<f64>());
    }

    fn idle(&self, name: &str) {
        // The 12th and 13th fields after the name count hundredths of a second.
        let ticks = |stat: &str| {
            stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2).flat_map(str::parse::<u64>).sum::<u64>()
        };
        sleep(3 * SETTLE);
        let before = self.processes("stat");
        sleep(IDLE);
        let used = |((name, after), (_, before)): ((String, String), (String, String))| {
            (name, 10 * (ticks(&after) - ticks(&before)))
        };
        let each: Vec<_> = self.processes("stat").into_iter().zip(before).map(used).collect();
        println!("{name}: {} ms of CPU in {IDLE:?} {each:?}", each.iter().map(|(_, time)| time).sum::<u64>());
    }
}

fn press(keyboard: &mut Child, key: &str) {
    send(keyboard, &format!("key --delay 0 {key}"));
}

fn send(keyboard: &mut Child, command: &str) {
    writeln!(keyboard.stdin.as_ref().unwrap(), "{command}").unwrap();
}

fn report_done() -> Step {
    muster_kit::step::report("done", "Done.")
}

fn end(process: &mut Child) {
    process.kill().unwrap();
    process.wait().unwrap();
}

fn report(name: &str, mut times: Vec<Duration>) {
    times.sort();
    let at = |percent: usize| times[(times.len() - 1) * percent / 100].as_millis();
    println!("{name}: median {} ms, 95th percentile {} ms, slowest {} ms, of {}", at(50), at(95), at(100), times.len());
}
