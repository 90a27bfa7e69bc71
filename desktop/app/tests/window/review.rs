//! The review screen.

use muster_kit::step::{bash, report, write};
use muster_kit::{json, sample, wait_until};

use crate::driver::{self, Window};

const DEEP: &str = "lib/shell/stats/parse.sh";
const SERVER: &str = r#"echo written >junk.txt; node -e "require('http').createServer((_, out) => out.end(require('fs').readFileSync('notes.txt'))).listen(process.env.PORT, () => console.log('Serving'))""#;

fn notes(changed: &str) -> String {
    (1..=120).map(|number| if number == 60 { format!("{changed}\n") } else { format!("Note {number}\n") }).collect()
}

#[test]
fn a_large_change_is_read_remarked_on_sent_back_tried_and_shipped() {
    let world = driver::with_quick_helpers(driver::builder().build());
    let opened = world.root().join("opened");
    let browser = format!("#!/bin/sh\necho \"$1\" >> {}\n", opened.display());
    world.set_env("BROWSER", world.write_script(world.root().join("browser"), &browser));
    let window = Window::open(&world, &[".", "--board"]);
    window.screen().save(&world.repo().join("logo.png"), (64, 48));
    window.screen().save(&world.repo().join("larger.png"), (96, 64));
    world.write("notes.txt", &notes("Note 60"));
    world.sh("git add --all; git commit --message 'Add notes and a logo'; git push");
    let many = "mkdir many; for n in $(seq 10 49); do seq 30 | sed \"s/^/Line of $n: /\" >many/$n.txt; done";
    let first = [
        bash(format!("seq 900 >Cargo.lock; cp larger.png logo.png; {many}")),
        write(DEEP, "parse() {\n  eval \"$1\"\n}\nload() {\n  eval \"$2\"\n}\n"),
        write("notes.txt", notes("The changed note")),
        report("done", "I added a parser."),
    ];
    world.model.script("coder", first);
    let second = [write(DEEP, "# Mended.\nparse() {\n  echo \"$1\"\n}\n"), report("done", "Mended.")];
    world.model.script_when("coder", "Say why", second);
    world.muster_json(&["task", "create", "Parse the settings", "--details", "Read **every** line.", "--queue"]);
    window.see(".card[data-key=T-1]", "2 findings");
    window.click(".task-row", "Parse the settings");

    window.see(".overview", "I added a parser.");
    window.see(".overview .target", "main");
    window.see(".totals", "44 files");
    window.see(".file-tree .row:first-child", "lib/shell/stats");
    window.see(".line:has(+ .remark .finding)", "eval \"$2\"");
    window.click(".remark ~ .line ~ .remark", "Dismiss");
    window.click(".files [data-sign='+']", "Comment on line 1");
    window.fill("Your comment on line 1", "Say why");
    window.screenshot("review");
    window.press("Escape j v");
    window.see(".totals", "1 viewed");

    window.click(".file-tree", "Cargo.lock");
    window.find(".file:last-child[aria-label='Cargo.lock'] [aria-expanded=false]", "");
    window.click(".file-tree", "logo.png");
    window
        .wait_for("[...document.querySelectorAll('.images img')].map(image => image.naturalWidth).join() === '64,96'");
    window.click("[aria-label='notes.txt']", "More context");
    window.see("[aria-label='notes.txt'] .line", "Note 37");
    window.click("[aria-label='notes.txt']", "Show the rest");
    window.find("[aria-label='notes.txt'] .number[data-number='120']", "");
    window.press("s");
    window.see(".pair:has([data-sign='-']):has([data-sign='+'])", "The changed note");
    window.click(".file-tree", "logo.png");
    window.screenshot("review-side-by-side");
    window.press("ctrl+f");
    window.fill("Find", "OF 33: 2");
    window.see(".find", "1 of 11");
    window.press("Return");
    window.see(".line[data-spot]", "Line of 33: 20");
    window.see(".file-tree [aria-current=true]", "33.txt");
    window.wait_for("CSS.highlights.get('found')?.size > 0");
    window.screenshot("review-find");
    window.press("Escape");
    window.fill("Comment on the whole change", "Keep it short");
    window.press("ctrl+q");
    let mut window = window;
    wait_until("the app to end", || window.app.try_wait().unwrap());
    drop(window);

    let window = Window::open(&world, &[".", "--board"]);
    window.click(".task-row", "Parse the settings");
    window.see(".totals", "1 viewed");
    window.click(".ship-bar", "Send back 1 finding and 2 comments");
    let request = world.model.wait_for(|request| request.role == "coder" && request.contains("Say why"));
    let brief = request.prompt();
    let (in_force, to_mend) = brief.split_once("What to put right").unwrap();
    assert!(in_force.contains("parse.sh:5") && !to_mend.contains("parse.sh:5"), "{brief}");
    assert!(
        ["Keep it short", "parse.sh:1\n> parse() {\nSay why", "parse.sh:2"].iter().all(|it| to_mend.contains(it)),
        "{brief}"
    );

    window.click("[data-column=to_commit] .card", "Approve…");
    window.see(".totals", "0 viewed");
    window.see(".pair:has(+ .remark.sent)", "parse() {");
    window.click(".totals", "Changes since I last looked");
    window.see_all(".file-header code", &[DEEP]);
    window.see(".files [data-sign='-']", "eval");
    window.screenshot("review-since");

    window.click(".header", "Run");
    window.fill("Run command", SERVER);
    window.press("Return");
    window.see(".run-pane .output", "Serving");
    let port = world.task("T-1")["port"].take();
    assert_eq!(world.wait_for_text(&opened, "\n"), format!("http://localhost:{port}/\n"));
    let fetch = format!("fetch('http://localhost:{port}').then(page => page.text()).then(console.log)");
    assert!(world.sh(&format!("node -e \"{fetch}\"")).contains("The changed note"));
    assert!(
        world.read(".team/config.toml").contains("run_command") && !world.stored("worktrees/t-1/junk.txt").exists()
    );
    window.screenshot("review-run");
    window.click(".run-pane", "Stop");
    window.see(".run-pane .output", "[Stopped.]");
    window.click(".run-pane", "Start");
    window.find(".run-pane a", "");

    // The OK is for the tree on screen, and a run does not outlive that tree either.
    window.click(".files [data-sign='+']", "Comment on line 1");
    window.fill("Your comment on line 1", "This line will go");
    world.write(world.stored("worktrees/t-1").join(DEEP), "# Written after the user looked.\n");
    window.see(".ship-bar", "no longer the one on screen");
    window.see(".run-pane .output", "[Stopped.]");
    window.see_all(".ship button:disabled", &["Commit, push and open PR"]);
    window.click(".ship-bar", "Show the new one");
    window.see(".files", "Written after the user looked.");
    window.screenshot("review-displaced");
    window.click(".displaced", "Remove the comment");
    window.see_none(".displaced");

    // A drag along the git line names its steps, and runs none before the diff has been seen.
    window.press("alt+Left");
    window.find("[data-column=to_commit] .card", "Approve…");
    window.lift("T-1");
    window.point_at("[data-column=to_open_pr] .cards", "");
    window.see(".ghost", "Will commit and push");
    window.screen().xdotool(&["mouseup", "1"]);
    window.find(".ship", "Commit and push");
    assert_eq!(world.task("T-1")["commit"], json!(null));
    window.click(".ship", "Commit and push");
    world.wait_column("T-1", "to_open_pr");
    assert_eq!(world.origin_file("muster/t-1", sample::SOURCE_FILE), sample::BUGGY_SOURCE);
}
