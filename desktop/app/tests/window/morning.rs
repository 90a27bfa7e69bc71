//! The morning after a night of nine tasks, and what must not happen by accident.

use muster_kit::step::{bash, mcp, report, tool, write};
use muster_kit::{Step, World, json, sample};

use crate::driver::{self, Window};

const MEDIAN: &str = r#"# The middle value. Of two middle values, the mean.
median() {
  sorted=$(printf '%s\n' "$@" | sort -n)
  lower=$(echo "$sorted" | sed -n "$((($# + 1) / 2))p")
  upper=$(echo "$sorted" | sed -n "$(($# / 2 + 1))p")
  echo $(((lower + upper) / 2))
}
"#;
const READ: &str = "# Reads the values from standard input.\nread_values() {\n  read -r line\n  eval set -- \"$line\"\n  echo \"$@\"\n}\n";

fn queue(world: &World, tasks: impl IntoIterator<Item = (&'static str, Vec<Step>)>) {
    for (number, (title, steps)) in (1..).zip(tasks) {
        world.model.script_when("coder", &format!("Do T-{number}:"), steps);
        let details = format!("{title}. Keep to POSIX `sh`, and cover it in `test.sh`.");
        world.muster_json(&["task", "create", title, "--details", &details, "--queue"]);
    }
}

fn wait_for_user(world: &World, number: u32) {
    world.wait_task(&format!("T-{number}"), |task| task["waiting"]["on"] == "user");
}

fn writes(file: &str, text: &str) -> Vec<Step> {
    vec![write(file, text), report("done", &format!("I wrote `{file}`."))]
}

fn see_selected(window: &Window, key: &str) {
    window.see(".inbox-item[aria-selected=true] .task-key", key);
    window.see(".inbox-detail .header .task-link", key);
}

/// Two keys, and the text between them.
fn type_a_note(window: &Window, text: &str) {
    window.wait_for("document.querySelector('[data-keys=r]')");
    window.press("r");
    window.write(text);
    window.press("ctrl+Return");
}

#[test]
fn nine_tasks_are_settled_by_keyboard_with_at_most_two_keys_each() {
    let config = "[team]\nwip_limit = 4\nmax_attempts = 1\nauto_fix_rounds = 0";
    let world = driver::with_quick_helpers(driver::builder().without_origin().config(config).build());
    world.add_config("[team.skills.coder]\npermission_mode = 'acceptEdits'");
    let tests = format!("{}. ./median.sh\ncheck 3 median 9 1 3\ncheck 4 median 2 9 6 1\n", sample::TESTS);
    let summary = "I added `median` in `median.sh`, with cases for an odd and an even number of values.";
    let assuming =
        json!({"status": "done", "summary": summary, "assumptions": ["A half is rounded down, as in `average`."]});
    let options =
        json!([{"label": "Comma", "description": "As in 1,5"}, {"label": "Point", "description": "As in 1.5"}]);
    let question =
        json!({"question": "Which **decimal** mark?", "header": "Mark", "options": options, "multiSelect": false});
    let asking = tool("AskUserQuestion", json!({"questions": [question]}));
    let done = || report("done", "Done.");
    queue(
        &world,
        [
            ("Add a median", vec![write("median.sh", MEDIAN), write("test.sh", tests), mcp("report", assuming)]),
            ("Fix the off-by-one in average", writes(sample::SOURCE_FILE, sample::FIXED_SOURCE)),
            ("Write a manual page", writes("stats.1", ".TH STATS 1\n")),
            ("Average an empty list", vec![report("blocked", "What should an **empty** list give: 0, or an error?")]),
            ("Accept decimal numbers", [vec![asking], writes("decimal.txt", "Point\n")].concat()),
            ("List the contributors", vec![bash("sh -c 'git log --format=%an >AUTHORS'"), done()]),
            ("Read values from standard input", writes("read.sh", READ)),
            ("Load a settings file", writes("settings.sh", "eval \"$(cat ~/.statsrc)\"\n")),
            ("Speed up the sum", writes(sample::SOURCE_FILE, sample::BROKEN_SOURCE)),
        ],
    );
    (1..=9).for_each(|number| wait_for_user(&world, number));
    let second_rounds = [
        ("> An error", writes("empty.txt", "An error\n")),
        ("runs whatever the input holds", writes("read.sh", &READ.replace("eval set -- \"$line\"", "set -- $line"))),
        (
            "> Start from 0",
            [vec![write(sample::SOURCE_FILE, sample::BUGGY_SOURCE)], writes("speed.txt", "Fast\n")].concat(),
        ),
    ];
    second_rounds.into_iter().for_each(|(told, steps)| world.model.script_when("coder", told, steps));
    world.muster_json(&["away"]);

    let window = Window::open(&world, &["."]);
    window.see(".summary [aria-label='Ready to ship']", "Assumed: A half is rounded down");
    window.see_all(".inbox-list .section-title", &["Ship\n3", "Answer\n3", "Decide\n3"]);
    window.see("[aria-label='Add a median'] .size", "+10");
    window.screenshot("morning-summary");
    world.muster_json(&["back"]);
    window.see_none(".banners .note");

    window.press("j");
    see_selected(&window, "T-1");
    window.see(".files [data-sign='+']", "median()");
    window.see(".evidence", "fails without the change");
    window.screenshot("morning-ship");
    for next in ["T-2", "T-3", "T-4"] {
        window.decide("ctrl", "Land locally");
        see_selected(&window, next);
    }
    window.see(".wait strong", "empty");
    window.screenshot("morning-blocked");
    type_a_note(&window, "An error");
    see_selected(&window, "T-5");
    window.see(".choice", "As in 1.5");
    window.screenshot("morning-question");
    window.press("2");
    window.decide("ctrl", "Answer");
    see_selected(&window, "T-6");
    window.decide("ctrl", "Allow once");
    see_selected(&window, "T-7");
    window.see(".line:has(+ .remark .finding)", "eval set");
    window.screenshot("morning-findings");
    window.decide("ctrl", "Send back 1 finding");
    see_selected(&window, "T-8");
    window.decide("alt", "Dismiss all");
    window.decide("ctrl", "Land locally");
    see_selected(&window, "T-9");
    window.see(".evidence .output", "\nFAIL: sum 1 2 3 gave 7, expected 6\n");
    window.screenshot("morning-red");
    type_a_note(&window, "Start from 0");

    for key in ["T-1", "T-2", "T-3", "T-8"] {
        world.wait_column(key, "done");
    }
    window.see_all(".inbox-list [aria-label=Ship] .task-key", &["T-4", "T-5", "T-6", "T-7", "T-9"]);
    assert!(world.model.requests_of("coder").iter().any(|request| request.contains("=\"Point\"")));
    window.press("ctrl+4");
    window.wait_for("document.querySelector('[aria-label=Ship] [aria-selected=true]')");
    window.press("ctrl+a");
    window.decide("ctrl", "Settle 5…");
    window.see(".modal", "T-9 Speed up the sum\n  Land locally: 1 file, +1 −0, for main");
    window.screenshot("morning-bulk");
    window.decide("ctrl", "Do these");
    for key in ["T-4", "T-5", "T-6", "T-7", "T-9"] {
        world.wait_column(key, "done");
    }
    window.see(".summary .figures", "Landed\n9");
    assert!(!world.read("read.sh").contains("eval") && world.read("settings.sh").contains("eval"));
}

#[test]
fn no_second_click_and_no_stray_key_acts_on_the_next_item_and_an_ok_can_be_undone() {
    let world = driver::with_quick_helpers(driver::builder().config("[team]\nwip_limit = 4").build());
    world.add_config("[team.skills.coder]\npermission_mode = 'acceptEdits'");
    let asks = |file: &str| vec![bash(format!("sh -c 'echo >{file}'")), report("blocked", "And now?")];
    queue(
        &world,
        [
            ("One", writes("one.txt", "1\n")),
            ("Two", writes("two.txt", "2\n")),
            ("Three", asks("3")),
            ("Four", asks("4")),
        ],
    );
    (1..=4).for_each(|number| wait_for_user(&world, number));
    world.write(world.data_dir().join("desktop.json"), r#"{"checked": true, "last_present": "2025-01-01T00:00:00Z"}"#);
    let window = Window::open(&world, &["."]);
    window.see(".summary .figures", "Ready to ship\n2");
    window.press("ctrl+4");
    see_selected(&window, "T-1");

    // Typed as if a field had the focus.
    window.write("rename it");
    window.press("Return");
    window.see(".ship-bar .primary", "Send back 1 comment");
    window.press("ctrl+a BackSpace Escape");
    window.write("please keep the order");
    window.click(".ship", "Commit, push and open PR");
    window.see(".toast", "Approved T-1");
    window.press("ctrl+z");
    window.see_all("[aria-label=Ship] .task-key", &["T-1", "T-2"]);
    see_selected(&window, "T-1");
    window.press("Down");
    see_selected(&window, "T-2");
    window.click(".ship", "Commit, push and open PR");
    world.wait_column("T-2", "to_merge");
    assert_eq!(world.task("T-1")["waiting"]["cause"]["step"], "commit");

    // A click that comes just as another button takes the place. Only the page itself can time that.
    see_selected(&window, "T-3");
    window.find(".prompt", "Allow once");
    window.evaluate(
        "new MutationObserver((_, observer) => {
            const button = document.querySelector('.prompt .primary');
            if (!button || !document.querySelector('.prompt').innerText.includes('>4')) return;
            observer.disconnect();
            window.wasTaken = button.dispatchEvent(new MouseEvent('click', { detail: 1, bubbles: true, cancelable: true }));
        }).observe(document, { subtree: true, childList: true })",
    );
    window.press("j");
    window.wait_for("window.wasTaken === false");
    let prompts = || world.muster_json(&["inbox"]).to_string().matches("\"prompt\":{").count();
    assert_eq!(prompts(), 2);
    see_selected(&window, "T-4");
    window.click(".prompt", "Allow once");
    world.wait_task("T-4", |task| task["waiting"]["cause"]["kind"] == "blocked");
    assert_eq!(prompts(), 1);

    // What is settled elsewhere stays on screen, so the keys that follow reach no other item.
    window.click("[aria-label=Four]", "");
    window.fill("Your answer", "Half a");
    world.muster_json(&["task", "delete", "T-4"]);
    window.see(".inbox-detail", "T-4 was deleted");
    window.see(".inbox-detail .output", "Half a");
    window.screenshot("inbox-deleted");

    // An OK that is still held is sent when the window closes.
    window.click("[aria-label=One]", "");
    window.click(".ship", "Commit, push and open PR");
    window.press("ctrl+q");
    world.wait_column("T-1", "to_merge");
}
