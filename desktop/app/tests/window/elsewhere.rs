//! The window on a hub that it reaches through a real sshd, and pairing a phone or another machine from it.

use muster_kit::step::say;
use muster_kit::{Gate, Machine, Sshd, own_loopback, story, wait_until};

use crate::driver::{self, Window};

const SERVER: &str =
    r#"node -e "require('http').createServer((_, out) => out.end('From the host')).listen(process.env.PORT)""#;

#[test]
fn a_hosts_folders_are_browsed_its_port_is_forwarded_and_a_cut_line_comes_back() {
    let world = &driver::with_quick_helpers(driver::builder().build());
    let opened = world.root().join("opened");
    let browser =
        world.write_script(world.root().join("browser"), &format!("#!/bin/sh\necho \"$1\" >> {}\n", opened.display()));
    world.set_env("BROWSER", browser);
    world.add_config(&format!("[web]\nlisten = '{}:7420'", own_loopback()));
    world.muster_json(&["task", "create", "Fix the average", "--details", story::DETAILS, "--queue"]);
    world.wait_task("T-1", |task| task["column"] == "to_commit" && task["waiting"]["on"] == "user");
    world.sh(&format!("mkdir ~/code; ln -s {} ~/code/linked", world.repo().display()));
    let mut sshd = Sshd::start(world);

    let window = Window::open(world, &["--host", Sshd::HOST]);
    window.see(".brand", Sshd::HOST);
    window.click(".welcome", "Continue");
    window.click(".welcome", "Browse…");
    window.click_once(".folders", "code");
    window.click_once(".folders", "linked");
    window.see(".folders", "..");
    window.screenshot("host-folders");
    window.click(".welcome", "New team");
    window.see(".sidebar", "Fix the average");

    sshd.take_down();
    window.see(".banners", "The hub on server is out of reach");
    world.muster(&["hub", "stop"]).ok();
    world.muster_json(&["task", "edit", "T-1", "--title", "Renamed meanwhile"]);
    sshd.bring_up();
    window.see(".sidebar", "Renamed meanwhile");

    window.launch_again(&["--host", Sshd::HOST, "code/linked", "--task", "T-1"]).ok();
    window.click(".panel", "Approve…");
    window.click(".header", "Run");
    window.fill("Run command", SERVER);
    window.press("Return");
    let address = world.wait_for_text(&opened, "\n");
    // Both ends are on one machine here, where the task's own port is taken.
    assert!(!address.contains(&world.task("T-1")["port"].to_string()), "{address}");
    let fetch = format!("fetch('{}').then(page => page.text()).then(console.log)", address.trim());
    assert_eq!(muster_kit::run(world.command("node").args(["-e", &fetch])).ok().stdout, "From the host\n");

    window.click(".sidebar", "Settings");
    window.click(".sections", "Phone");
    window.click(".sheet", "Pair a device");
    window.see(".pairing", "/pair/");
    window.screenshot("pairing");
    let pair = format!("fetch('{}', {{redirect: 'manual'}})", window.texts(".pairing .output")[0].trim());
    muster_kit::run(world.command("node").args(["-e", &pair])).ok();
    window.see_none(".pairing");
    window.click(".sheet", "Revoke");
    wait_until("no device", || (world.muster_json(&["web", "devices"]) == muster_kit::json!([])).then_some(()));
}

#[test]
fn a_machine_is_invited_shows_its_task_and_is_removed() {
    let world = &driver::builder().config("[machines]\nlisten = '127.0.0.1:16999'\nlocal_slots = 0").build();
    let lender = driver::builder().without_git().build();
    let gate = Gate::new();
    lender.model.script("coder", [say("Working.").held_by(&gate)]);
    let mut machine = Machine::join(world, "build-box", lender);
    world.muster_json(&["task", "create", "Fix the average", "--details", story::DETAILS, "--queue"]);
    gate.wait_reached();

    let window = Window::open(world, &[world.repo().to_str().unwrap()]);
    window.click(".sidebar", "Settings");
    window.click(".sections", "Machines");
    ["build-box", "Online", "1 of 1", "Claude Code", "T-1"].iter().for_each(|text| window.see(".machine", text));
    window.fill("The machine's name", "laptop");
    window.press("Return");
    window.see(".sheet", "muster machine join muster1_");
    window.screenshot("machines");
    window.click(".machine[aria-label=build-box]", "Remove");
    assert_eq!(machine.wait_for_exit(), Some(1));
}
