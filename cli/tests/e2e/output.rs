//! What the commands print, as a snapshot. `UPDATE_EXPECT=1` rewrites it.

use regex::Regex;

use super::kills::{WORKER_STOPS, stand_in_team};
use super::*;

#[test]
fn a_task_from_backlog_to_done_reads_as_it_did() {
    let world = stand_in_team();
    WORKER_STOPS.iter().for_each(|stop| world.pass_stop(stop));
    let mut transcript = String::new();
    let mut show = |lines: &[&str]| {
        for line in lines {
            let output = muster_kit::run(world.command("sh").args(["-c", &format!("muster {line}")]));
            transcript += &format!("$ muster {line}\n{}{}[exit {}]\n\n", output.stdout, output.stderr, output.code());
        }
    };
    show(&[
        "task list",
        "inbox",
        "task create 'Fix the average' --details 'Divide by the count.'",
        "task create 'Write the docs' --after T-1 --priority high",
        "task list",
        "task show T-2",
        "task show T-9",
        "task approve T-1",
        "task move T-1 nowhere",
    ]);
    world.muster(&["task", "queue", "T-1"]).ok();
    wait_for_user(&world, "T-1", "to_commit");
    show(&["inbox", "task show T-1", "task diff T-1", "task approve T-1", "task land T-1", "task log T-1"]);

    let root = regex::escape(&world.root().display().to_string());
    let varying = [
        (&*root, "<root>"),
        (r"\b[0-9a-f]{7,40}\b", "<id>"),
        (r"(\d{4}-\d\d-\d\d.)?\d\d:\d\d(:\d\d)?", "<time>"),
        (r"\b\d+(\.\d+)? ?m?s\b", "<duration>"),
        (r"\b2\d{4}\b", "<port>"),
    ];
    let steady = varying
        .iter()
        .fold(transcript, |text, (pattern, name)| Regex::new(pattern).unwrap().replace_all(&text, *name).into_owned());
    expect_test::expect_file!["../snapshots/commands.txt"].assert_eq(&steady);
}
