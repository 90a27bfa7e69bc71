//! `--host`, through a real sshd.

use muster_kit::{Sshd, run, run_with_input};

use super::shell_team::{run_task, shell_team};
use super::*;

#[test]
fn a_command_runs_on_the_host_with_its_words_input_and_status_unchanged() {
    let world = &shell_team(builder().without_claude());
    run_task(world, "touch one");
    let _sshd = Sshd::start(world);
    let laptop = world.root().join("laptop");
    let from = |folder: &str, host: &str, words: &[&str]| {
        world.write(laptop.join(folder).join(".git/description"), "");
        let mut command = world.muster_command();
        command.args(["--host", host]).args(words).current_dir(laptop.join(folder));
        command.env("MUSTER_DATA_DIR", laptop.join("data")).env("MUSTER_RUNTIME_DIR", laptop.join("run"));
        command
    };
    let repo = world.repo().display().to_string();
    let on_host = |words: &[&str]| from("stats", Sshd::HOST, &[words, &["--workspace", &repo]].concat());

    let title = "It's \"$(touch ran)\" `id` * ; done";
    assert_eq!(run(&mut on_host(&["task", "create", title, "--json"])).ok().json()["title"], title);
    run_with_input(&mut on_host(&["task", "import", "-"]), "- From the laptop\n").ok();
    assert_eq!(world.task("T-3")["title"], "From the laptop");
    run(&mut on_host(&["task", "approve", "T-1"])).ok();
    assert_says(&log(world, "T-1"), &["user: OK to commit"]);
    assert_eq!(run(&mut on_host(&["task", "show", "T-9"])).code(), 1);

    assert_says(&run(&mut from("stats", Sshd::HOST, &["task", "list"])).ok().stdout, &["T-3"]);
    assert_says(&run(&mut from("other", Sshd::HOST, &["inbox"])).ok().stdout, &["T-1"]);
    assert_says(
        &run(&mut from("other", Sshd::HOST, &["task", "list"])).stderr,
        &["No project on that host", &repo, "--workspace"],
    );
    assert_says(&run(&mut from("other", Sshd::HOST, &["start", "."])).stderr, &["No project on that host"]);
    let unreached = run(&mut from("stats", "off", &["inbox", "--json"]));
    assert_says(text(&unreached.json()["error"]["message"]), &["ssh did not reach off"]);
    assert_eq!(items(world.muster_json(&["workspace", "list"])).len(), 1);
    assert!(!laptop.join("data").exists() && !world.home().join("ran").exists());
}
