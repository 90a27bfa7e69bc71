//! Each gets one message with the cause and the fix. The hub stays up, and nothing is lost.

use muster_kit::{Login, Output};

use super::*;

#[track_caller]
pub fn assert_refused(output: Output, parts: &[&str]) {
    assert_eq!(output.code(), 1, "{output}");
    assert_says(&output.stderr, parts);
}

#[test]
fn without_claude_code_the_board_works_and_a_message_is_kept() {
    let world = builder().without_claude().build();
    assert_refused(world.muster(&["say", "Are you there?"]), &["kept", "`commands.claude`", "npm install"]);
    queue_briefed(&world, "Fix the average");
    assert_says(text(&wait_for_user(&world, "T-1", "working")["waiting"]["why"]), &["claude", "muster task retry T-1"]);
    assert_says(&world.muster(&["logs", "coordinator-1"]).ok().stdout, &["you: Are you there?"]);
    assert_eq!(items(world.muster_json(&["inbox"])).len(), 2);
}

#[test]
fn an_api_key_reaches_a_harness_only_when_it_is_named() {
    let world = scripted(builder().login(Login::ApiKey));
    world.add_config("[team]\npass_env = []");
    assert_refused(world.muster(&["start"]), &["not logged in", "ANTHROPIC_API_KEY", "pass_env"]);
    assert_refused(world.muster(&["say", "--wait", "Hello"]), &["ANTHROPIC_API_KEY", "pass_env", "kept"]);
    assert_eq!(world.model.requests().len(), 0);
    world.add_config("[team]\npass_env = ['ANTHROPIC_API_KEY']");
    world.muster(&["start"]).ok();
    let request = world.model.wait_for(|request| request.contains("Hello"));
    assert_eq!(Some(request.credential.into()), world.env().remove("ANTHROPIC_API_KEY"));
}

#[test]
fn a_second_hub_and_a_runtime_path_that_is_too_long_are_refused() {
    let world = builder().build();
    let hub = world.muster_json(&["hub", "start"]);
    assert_refused(world.muster(&["hub", "run"]), &["hub", "muster hub stop"]);
    assert_eq!(world.muster_json(&["hub", "status"]), hub);
    world.muster(&["hub", "stop"]).ok();
    assert_refused(world.muster(&["hub", "status"]), &["hub"]);
    world.set_env("MUSTER_RUNTIME_DIR", world.root().join("x".repeat(120)));
    assert_refused(world.muster(&["task", "list"]), &["too long", "MUSTER_RUNTIME_DIR"]);
}

#[test]
fn a_plain_folder_has_a_board_and_is_offered_git_init() {
    let world = scripted(builder().without_git());
    world.muster(&["say", "--wait", story::USER_MESSAGE]).ok();
    world.muster(&["task", "move", "1", "On", "Queue"]).ok();
    assert_says(text(&wait_for_user(&world, "T-1", "working")["waiting"]["why"]), &["`muster init`", "git init"]);
    assert_says(&world.muster(&["init"]).ok().stdout, &["T-1 goes on"]);
    wait_for_user(&world, "T-1", "to_commit");
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    assert_says(&world.muster(&["inbox"]).ok().stdout, &["`muster task approve T-1`"]);
    let from_elsewhere =
        |arguments: &[&str]| muster_kit::run(world.muster_command().current_dir(world.home()).args(arguments)).ok();
    let repo = world.repo().display().to_string();
    assert_says(&from_elsewhere(&["inbox"]).stdout, &[&format!("`muster --workspace {repo} task approve T-1`")]);
    world.write(world.home().join("other/README.md"), "");
    let other = world.home().join("other").display().to_string();
    assert_eq!(world.muster(&["--workspace", &other, "inbox", "allow", "T-1"]).code(), 1);
    from_elsewhere(&["--workspace", "other", "task", "create", "Another T-1"]);
    assert_refused(world.muster(&["--workspace", &other, "inbox", "allow", "T-1"]), &["Nothing called \"T-1\" waits"]);
    from_elsewhere(&["--workspace", &repo, "task", "approve", "T-1"]);
}

#[test]
fn wrong_usage_exits_2_and_a_refusal_exits_1() {
    let world = builder().build();
    world.muster(&["task", "create", "Only one"]).ok();
    for wrong in [
        &["task", "move", "T-1", "sideways"][..],
        &["task", "show", "banana"],
        &["task", "edit", "T-1"],
        &["worker", "coder"],
    ] {
        assert_eq!(world.muster(wrong).code(), 2, "{wrong:?}");
    }
    let missing = world.muster(&["task", "show", "T-9", "--json"]);
    assert_eq!(missing.json()["error"]["code"], "not_found");
    assert_refused(missing, &["no task T-9", "Hint: See `muster task list --all`"]);
    world.write("empty.txt", "\r\n");
    assert_refused(world.muster(&["task", "edit", "T-1", "--description-file", "empty.txt"]), &["is empty"]);
    world.write("big.txt", &"x".repeat(2_000_000));
    assert_refused(world.muster(&["task", "edit", "T-1", "--description-file", "big.txt"]), &["too large", "100 KB"]);
    assert_refused(world.muster(&["task", "list", "--workspace", "/no/such/folder"]), &["/no/such/folder"]);
}

#[test]
fn the_board_is_listed_and_exported_as_text_and_survives_a_restart() {
    let world = builder().build();
    world.write("description.md", "\u{feff}First line\r\n\r\n# Not a heading\r\n");
    let title = "<b>[x](http://a)</b> \u{1b}[31m";
    world.muster(&["task", "create", title, "--description-file", "description.md", "--priority", "High"]).ok();
    world.muster(&["task", "create", "Second", "--after", "t-1"]).ok();
    world.muster(&["task", "create", "Third"]).ok();
    world.muster(&["task", "move", "3", "backlog", "--before", "2"]).ok();
    assert_refused(world.muster(&["task", "edit", "1", "--after", "2"]), &["cycle"]);
    world.muster(&["task", "delete", "3"]).ok();
    world.muster(&["hub", "stop"]).ok();
    assert_eq!(world.muster_json(&["task", "create", "Fourth"])["key"], "T-4");
    assert!(!world.muster(&["task", "list"]).ok().stdout.contains('\u{1b}'));

    world.write("docs/board.md", "My own notes\n");
    assert_refused(world.muster(&["task", "export"]), &["not an export", "--out"]);
    world.muster(&["task", "export", "--out", "docs/board.md"]).ok();
    world.muster(&["task", "export"]).ok();
    let expected = "## Backlog\n\n\
        - [ ] **T-1** \\<b\\>\\[x\\](http\\://a)\\</b\\>  \\[31m _(high)_\n  > First line\n  > \n  > \\# Not a heading\n\
        - [ ] **T-2** Second _(after T-1)_\n\
        - [ ] **T-4** Fourth\n";
    assert_says(&world.read("docs/board.md"), &[expected]);
}
