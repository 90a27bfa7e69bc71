//! The read-only IDE and its guards.

use muster_kit::step::{bash, say, write};
use muster_kit::{Gate, sample, story};

use crate::driver::{self, Window};

const SECRET: &str = "not-a-real-secret";

#[test]
fn files_and_diffs_are_shown_and_each_guard_says_why_not() {
    let world = driver::world();
    let (huge, long) = ("x\n".repeat(600_000), (1..=3000).map(|number| format!("line {number}\n")).collect::<String>());
    let files = [
        (".env", SECRET),
        (".env.example", "KEY="),
        ("huge.txt", &huge),
        ("long.txt", &long),
        ("logo.png", "PNG\0\0\0"),
        ("node_modules/left.js", ""),
        (
            "src/main.rs",
            "//! A sample.\n\nfn main() {\n    let total: u32 = [2, 4, 6].iter().sum();\n    println!(\"{}\", total / 3);\n}\n",
        ),
    ];
    let icons = "Cargo.toml Cargo.lock a.json a.yml notes.md a.js a.ts a.py a.html a.css Dockerfile .gitignore LICENSE";
    std::os::unix::fs::symlink(world.config_file(), world.repo().join("outside")).unwrap();
    world.git(&["add", "outside"]);
    world.commit(
        "Add files of every kind",
        &files.into_iter().chain(icons.split(' ').map(|name| (name, ""))).collect::<Vec<_>>(),
    );
    world.git(&["push"]);
    world.add_config("[team]\ntest_command = 'make test'");
    let (second_edit, end) = (Gate::new(), Gate::new());
    let mut coder = story::coder();
    coder.truncate(2);
    coder.push(bash(
        "rm README.md; mv long.txt lines.txt; echo KEY=2 > .env; echo new > new.txt; seq 20001 > numbers.txt",
    ));
    coder.extend([bash("echo '# A later edit.' >> stats.sh").held_by(&second_edit), say("Done.").held_by(&end)]);
    world.model.script("coder", coder);
    world.muster_json(&["start"]);
    world.muster_json(&["task", "create", story::TITLE]);
    world.muster_json(&["task", "move", "T-1", "queue"]);

    let window = Window::open(&world, &["."]);
    window.press("ctrl+3");
    window.see(".picker .row:first-child", "src");
    window.screenshot("ide-empty");
    assert!(
        !window.texts(".picker .name").iter().any(|name| ["node_modules", ".git", ".team"].contains(&name.as_str()))
    );
    let guards = [
        (".env", "secret"),
        ("huge.txt", "1 MB"),
        ("logo.png", "binary"),
        ("outside", "link"),
        (".env.example", "KEY="),
    ];
    for (name, shown) in guards {
        window.click(".picker", name);
        window.see(".viewer", shown);
        assert!(!window.texts("body")[0].contains(SECRET));
    }
    window.click(".picker", "long.txt");
    window.see(".viewer", "line 1");
    window.click(".viewer", "");
    window.press("End");
    window.see(".viewer", "line 3000");
    window.click(".picker", "src");
    window.click(".picker", "main.rs");
    window.see(".file-text span[style]", "fn");
    window.screenshot("ide-file");

    second_edit.wait_reached();
    window.command("T-1 off-by-one");
    window.click(".panel", "IDE");
    window.click(".picker", "Changed only");
    let changed = [".env\nM", "lines.txt\nR", "new.txt\nA", "numbers.txt\nA", "README.md\nD", "stats.sh\nM"];
    window.see_all(".picker .row", &changed);
    window.click(".picker", "numbers.txt");
    window.see(".viewer", "This diff is over 20,000 lines");
    window.click(".viewer-bar", "File");
    window.see(".file-text", "20");
    window.click(".viewer-bar", "Diff");
    window.see(".viewer", "This diff is over 20,000 lines");
    window.click(".file-tabs", "Close numbers.txt");
    window.see(".file-tab[data-active]", "main.rs");
    window.command("IDE source T-1");
    window.command("IDE all files");
    window.find(".picker", "Makefile");
    window.command("IDE changed only");
    window.see_all(".picker .row", &changed);
    window.click(".picker", ".env");
    window.see(".viewer", "secret");
    window.screenshot("ide-secret");
    window.click(".picker", "README.md");
    window.see(".diff [data-sign='-']", "# Stats");
    window.click(".picker", sample::SOURCE_FILE);
    window.see(".diff [data-sign='-'] .marked", "+");
    second_edit.release();
    window.see(".diff [data-sign='+']", "# A later edit.");
    window.screenshot("ide-diff");
    window.command("IDE show the file");
    window.see(".file-text", "# A later edit.");

    window.click(".file-tabs", "main.rs");
    window.see(".picker select option:checked", "main");
    window.point_at(".file-tab[data-active]", "");
    window.screen().xdotool(&["click", "2"]);
    window.see(".file-tab[data-active]", ".env");
    window.press("ctrl+alt+b");
    window.find(".picker", "Expand the file picker");
    world.wait_for_text(world.config_file(), "right_bar_collapsed = true");

    world.muster_json(&["task", "delete", "T-1"]);
    window.see_all(".file-tab", &[".env", "huge.txt", "logo.png", "outside", ".env.example", "long.txt"]);
}

#[test]
fn a_plain_folder_lists_the_repositories_below_it_becomes_one_and_lands_a_task() {
    let world = driver::builder().without_git().config("[team]\nmax_task_cost = 1").build();
    story::play(&world.model);
    let costly = bash("true").tokens(1000, 100_000);
    let fix = write(sample::SOURCE_FILE, sample::FIXED_SOURCE);
    world.model.script("coder", [fix, costly, say("Still at it.").held_by(&Gate::new())]);
    let window = Window::open(&world, &["."]);
    window.click(".sidebar", "IDE");
    window.see(".empty", "repository");
    window.screenshot("ide-none");

    let api = world.repo().join("api");
    let commit_all = || {
        world.git_in(&api, &["add", "."]);
        world.git_in(&api, &["commit", "--quiet", "-m", "Add files"]);
    };
    (0..=20_000).for_each(|number| world.write(format!("api/many/{number}"), ""));
    world.git_in(&api, &["init", "--initial-branch", "trunk"]);
    commit_all();
    window.click(".empty", "Refresh");
    window.see_all(".picker option", &["api (trunk)"]);
    window.click(".picker", "many");
    window.see(".picker .note", "over 20,000 entries");
    window.screenshot("ide-too-many");
    world.write("api/late.txt", "");
    commit_all();
    window.click(".picker", "Refresh");
    window.find(".picker", "late.txt");
    std::fs::remove_dir_all(&api).unwrap();
    window.command("IDE refresh");
    window.see(".empty", "repository");

    window.press("ctrl+n");
    window.fill("Title", story::TITLE);
    window.screenshot("new-task");
    window.click(".modal", "Add and queue");
    window.see_none(".modal");
    window.press("ctrl+2");
    window.click(".header", "Start team");
    window.click(".card", "Create a repository…");
    window.see(".modal", "git init");
    window.screenshot("confirm");
    window.click(".modal", "Create and commit");
    window.click(".card", "Allow more spending");
    world.model.wait_for(|request| request.role == "coder" && request.contains("You were cut off"));

    // Dragged past its tests and review, it still commits nothing before its diff has been seen.
    window.lift("T-1");
    window.point_at("[data-column=to_push] .cards", "");
    window.screen().xdotool(&["mouseup", "1"]);
    window.see(".review .files", sample::SOURCE_FILE);
    window.see(".review .evidence", "Not reviewed");
    window.find(".ship", "Commit");
    window.see_all(".ship option", &["Commit", "Land locally"]);
    let task = world.task("T-1");
    assert!(task["column"] == "to_commit" && task["approval"].is_null(), "{task}");
    window.click(".ship", "Commit");
    window.click("[data-column=to_push] .card", "Land locally…");
    window.see(".review .files", sample::SOURCE_FILE);
    window.screenshot("review-land");
    window.click(".ship", "Land locally");
    world.wait_column("T-1", "done");
    assert_eq!(world.read(sample::SOURCE_FILE), sample::FIXED_SOURCE);
}
