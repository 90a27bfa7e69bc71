//! Finding things, and finding one's way back.

use muster_kit::json;
use muster_kit::step::say;

use crate::driver::{self, Window};

const SIDEBAR_WIDTH: &str = "document.querySelector('.sidebar').offsetWidth";

#[test]
fn files_tasks_and_chat_text_are_found_and_the_window_keeps_its_sizes() {
    let world = driver::world();
    let long: String = (1..=900).map(|number| format!("line {number}\n")).collect();
    world.commit("Add files", &[("src/main/deep/long.txt", &long)]);
    let other = world.root().join("other");
    std::fs::create_dir(&other).unwrap();
    let elsewhere = |args: &[&str]| world.muster_json(&[args, &["--workspace", other.to_str().unwrap()]].concat());
    elsewhere(&["task", "create", "Feed the zebra"]);
    let coordinator = elsewhere(&["start"])["coordinator"].as_str().unwrap().to_owned();
    let line = |number| {
        let text = format!("Line {number}{}.", if [7, 200].contains(&number) { " has a Zebra" } else { "" });
        format!("{}\n", json!({"at": "2025-01-01T00:00:00Z", "kind": "text", "text": text}))
    };
    let chat = world.data_dir().join("agents").join(coordinator).join("chat.jsonl");
    world.write(chat, &(1..=400).map(line).collect::<String>());
    world.model.on("coordinator", "Where", |_| vec![say("In deep/long.txt:640.\n\n```sh\necho 'é'\n```")]);

    let window = Window::open(&world, &["."]);
    window.say("Where is it?");
    window.click(".said", "Copy");
    window.click(".composer", "Message the Coordinator");
    window.press("ctrl+v");
    window.see_all(".composer textarea", &["echo 'é'"]);
    window.click(".said", "deep/long.txt:640");
    window.see(".viewer [data-spot]", "line 640");
    let scrolled = "document.querySelector('.viewer')?.scrollTop > 12000";
    window.wait_for(scrolled);
    window.click(".picker", "src");
    window.see(".picker .row", "src/main/deep");

    window.press("ctrl+p");
    window.fill("Go to file", "stats");
    window.see(".palette [aria-selected=true]", "stats.sh");
    window.press("Return");
    window.see(".viewer", "average()");
    window.press("ctrl+f");
    window.fill("Find", "TOTAL");
    window.see(".find", "1 of 3");
    window.press("shift+Return");
    window.see(".viewer [data-spot]", "echo \"$total\"");
    window.click(".file-tabs", "long.txt");
    window.wait_for(scrolled);

    window.fill("Search", "zebra");
    window.see_all(".found .name", &["T-1 Feed the zebra", "Line 200 has a Zebra.", "Line 7 has a Zebra."]);
    window.screenshot("search");
    window.press("Down Down");
    window.see(".found:focus", "Line 200");
    window.press("Return");
    window.see(".header h1", "other");
    window.see(".spot-mark + .said", "Line 200");
    window.click(".timeline", "");
    window.press("ctrl+f");
    window.fill("Find", "zebra");
    window.see(".find", "1 of 2");
    window.press("Return");
    window.see(".spot-mark + .said", "Line 7 has");
    window.screenshot("chat-find");
    window.click(".chat", "Latest");
    window.see(".said", "Line 400.");
    window.press("alt+Left");
    window.see(".file-tabs", "IDE");
    window.press("alt+Left");
    window.see(".message", "Where is it?");
    window.press("alt+Right");
    window.see(".file-tabs", "IDE");

    window.point_at(".sidebar .grip", "");
    window.screen().xdotool(&["mousedown", "1", "mousemove_relative", "76", "0", "mouseup", "1"]);
    window.wait_for(&format!("{SIDEBAR_WIDTH} === 300"));
    window.press("ctrl+equal ctrl+equal");
    world.wait_for_text(world.data_dir().join("desktop.json"), "\"zoom_tenths\":2");
    drop(window);
    let window = Window::open(&world, &["."]);
    window.wait_for(&format!("innerWidth < 1100 && {SIDEBAR_WIDTH} === 300"));
    window.press("ctrl+0");
    window.wait_for("innerWidth === 1280");
}
