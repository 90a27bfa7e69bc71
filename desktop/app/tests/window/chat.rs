//! Chats: streaming, prompts, pasting, and text that tries to be more than text.

use std::net::TcpListener;

use muster_kit::step::{bash, say, tool, usage_limit};
use muster_kit::{Gate, json, story, wait_until};

use crate::driver::{self, Window};

const COMPOSER: &str = "Message the Coordinator";
const FROM_END: &str = "(t => t.scrollHeight - t.clientHeight - t.scrollTop)(document.querySelector('.timeline'))";

#[test]
fn prompts_and_questions_are_answered_in_place() {
    let world = driver::world();
    world.add_config("[team.skills.coder]\npermission_mode = 'manual'");
    let files = ["allowed.txt", "denied.txt", "trusted.txt", "unasked.txt"];
    let end = Gate::new();
    let touches = files.map(|file| bash(format!("touch {file}")));
    world.model.script("coder", touches.into_iter().chain([say("Done.").held_by(&end)]));
    let options =
        [json!({"label": "Round", "description": "To the nearest"}), json!({"label": "Cut", "description": "Down"})];
    let question =
        json!({"question": "What about fractions?", "header": "Fractions", "multiSelect": false, "options": options});
    world.model.on("coordinator", "Ask me", move |_| {
        vec![tool("AskUserQuestion", json!({"questions": [question]})), say("Noted.")]
    });

    let window = Window::open(&world, &["."]);
    window.say("Ask me");
    window.click(".prompt", "Round");
    window.screenshot("question");
    window.click(".prompt", "Answer");
    window.see(".said", "Noted.");
    assert!(world.model.requests_of("coordinator").last().unwrap().last_tool_result().text.contains("Round"));

    world.muster_json(&["task", "create", story::TITLE]);
    world.muster_json(&["task", "move", "T-1", "queue"]);
    window.click(".chip", "Answer…");
    window.see(".prompt", "touch allowed.txt");
    window.screenshot("permission");
    window.click(".prompt", "Allow once");
    window.click(".sidebar", "Inbox");
    window.see(".inbox-item", "touch denied.txt");
    window.click(".inbox-item", "");
    window.see(".inbox-detail .prompt", "touch denied.txt");
    window.fill("Reason for denying", "Not that file");
    window.screenshot("inbox-prompt");
    window.click(".prompt", "Deny");
    world.model.wait_for(|request| request.role == "coder" && request.contains("Not that file"));
    window.see(".inbox-item", "touch trusted.txt");
    window.click(".inbox-item", "");
    window.see(".prompt", "touch trusted.txt");
    window.click(".prompt", "Allow for this agent");
    end.wait_reached();
    let exists = |name| world.stored("worktrees/t-1").join(name).exists();
    assert_eq!(files.map(exists), [true, false, true, true]);
    window.see(".inbox-list", "Nothing waits for you");
    window.screenshot("inbox-empty");
}

#[test]
fn hostile_markdown_stays_text() {
    let world = driver::world();
    let outside = TcpListener::bind("127.0.0.1:0").unwrap();
    outside.set_nonblocking(true).unwrap();
    let site = format!("http://{}", outside.local_addr().unwrap());
    let hostile = format!(
        "<script>window.ran = 1</script>\n\n<img src=x onerror='window.ran = 1'> <iframe src='{site}/frame'></iframe>\n\n\
         <meta http-equiv=refresh content='0;url={site}/away'>\n\n![pixel]({site}/pixel.png)\n\n\
         [run](javascript:window.ran=1) [read](file:///etc/hostname) [mail](mailto:a@example.invalid) [manual]({site}/manual)\n\n\
         ```\"><img src={site}/fence>\n</pre><script>window.ran = 1</script>\n```\n\nThe end."
    );
    world.model.on("coordinator", "Show", move |_| vec![say(&hostile)]);
    let opened = world.root().join("opened");
    let browser = format!("#!/bin/sh\necho \"$1\" >> {}\n", opened.display());
    world.set_env("BROWSER", world.write_script(world.root().join("browser"), &browser));

    let window = Window::open(&world, &["."]);
    window.say("Show <img src=x onerror='window.ran = 1'>");
    window.see(".said", "The end.");
    window.see(".said", "<script>window.ran = 1</script>");
    window.see_all(".said a", &["Image: pixel", "manual"]);
    window.see_none("#main :is(script, img, iframe, meta)");
    window.screenshot("hostile");
    window.click(".said", "manual");
    let addresses =
        wait_until("the browser", || std::fs::read_to_string(&opened).ok().filter(|text| text.ends_with('\n')));
    assert_eq!(addresses, format!("{site}/manual\n"));
    assert_eq!(window.evaluate("[window.ran ?? 0, location.href]"), json!([0, "dioxus://index.html/"]));
    assert!(outside.accept().is_err(), "the window loaded something");
}

#[test]
fn a_chat_streams_and_follows_its_end_until_the_user_scrolls_up() {
    let world = driver::world();
    let (first, second) = (Gate::new(), Gate::new());
    let long = format!(
        "{}## Plan\n\n| Step | File |\n|---|---|\n| Divide by `$#` | stats.sh |\n\n- [x] Read\n- [ ] **Mend**\n\n```json\n{{\"count\": 3}}\n```",
        "A paragraph.\n\n".repeat(40)
    );
    let answers = [
        say(long),
        say(format!("Slowly {}there.", "and on\n\n".repeat(20))).paused_by(&first),
        say("Never finished").paused_by(&second),
    ];
    world.model.script("coordinator", answers);
    let window = Window::open(&world, &["."]);
    window.say("One");
    window.see(".said .code-block span[style]", "3");
    window.wait_for(&format!("{FROM_END} < 2"));
    window.screenshot("markdown");

    window.say("Two");
    window.see(".said", "Slowly");
    window.point_at(".timeline", "");
    window.screen().xdotool(&["click", "--repeat", "30", "--delay", "5", "4"]);
    window.wait_for("document.querySelector('.timeline').scrollTop === 0");
    first.release();
    window.see(".said", "there.");
    assert_eq!(window.evaluate("document.querySelector('.timeline').scrollTop"), 0);
    window.click(".chat", "Latest");
    window.wait_for(&format!("{FROM_END} < 2"));

    window.say("Three");
    window.see(".said", "Never");
    window.click(".composer", "Interrupt");
    window.see(".team", "Ready");

    // GTK's own input method composes a letter from its number, and ends on Enter.
    window.fill(COMPOSER, "caf");
    window.press("ctrl+shift+u e 9 Return");
    window.write("!");
    window.see_all(".composer textarea", &["café!"]);

    let image = world.root().join("pasted.png");
    window.screen().save(&image, (320, 200));
    window.screen().copy("image/png", &image);
    window.press("ctrl+v");
    window.wait_for("document.querySelector('.pasted img')?.naturalWidth === 320");
    window.screenshot("pasted");
    window.switch_to("Board");
    window.switch_to("Chat");
    window.find(".pasted img", "");
    let mut window = window;
    window.press("ctrl+q");
    assert!(wait_until("the app to end", || window.app.try_wait().unwrap()).success());
    drop(window);
    let window = Window::open(&world, &["."]);
    window.see(".pasted", "Pasted earlier");
    window.screenshot("pasted-earlier");
    window.see_focused(".composer textarea");
    window.press("Return");
    window.see(".message", "1 image");
    assert_eq!(window.texts(".message").len(), 4);
    window.see_none(".pasted");

    world.model.on("coordinator", "Four", |_| vec![usage_limit(jiff::Timestamp::now().as_second() + 3600)]);
    window.say("Four");
    window.see(".banners", "Claude Code is at its usage limit. It resets at");
    window.screenshot("usage-limit");
    let calls = world.model.requests().len();
    window.click(".banners", "Try now");
    wait_until("another try", || (world.model.requests().len() > calls).then_some(()));
}

#[test]
fn a_long_chat_is_read_by_page_and_a_long_paste_is_kept() {
    let world = driver::world();
    let coordinator = world.muster_json(&["start"])["coordinator"].as_str().unwrap().to_owned();
    let line = |number| {
        format!("{}\n", json!({"at": "2025-01-01T00:00:00Z", "kind": "text", "text": format!("Line {number}.")}))
    };
    world.write(
        world.data_dir().join("agents").join(coordinator).join("chat.jsonl"),
        &(1..=100).map(line).collect::<String>(),
    );
    let window = Window::open(&world, &["."]);
    window.see(".said", "Line 100.");
    window.wait_for(&format!("{FROM_END} < 2"));
    assert_eq!(window.texts(".said")[0], "Line 61.");
    window.click(".timeline", "");
    window.press("Home");
    window.see(".said", "Line 21.");
    window.wait_for("document.querySelector('.timeline').scrollTop > 1000");

    let log = "A line of a long log, with a ünïcode letter.\n".repeat(4_000);
    world.write("../log.txt", &log);
    window.screen().copy("UTF8_STRING", &world.root().join("log.txt"));
    window.click(".composer", COMPOSER);
    window.press("ctrl+v");
    window.find(".composer", "Send");
    window.switch_to("Board");
    window.switch_to("Chat");
    window.see_all(".composer textarea", &[&log]);
}
