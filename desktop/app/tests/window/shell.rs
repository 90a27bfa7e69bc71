//! The frame: a hub that goes away, the Welcome screen, settings, and the tray.

use muster_kit::{World, run, story, wait_until};

use crate::driver::{self, Window};

fn see_saved(world: &World, line: &str) {
    world.wait_for_text(world.config_file(), line);
}

/// Types a message and presses Ctrl and `key` before the page can draw again, as happens on a busy machine.
fn type_and_leave_at_once(window: &Window, text: &str, key: char) {
    window.see_focused(".composer textarea");
    window.start_script(&format!(
        "setTimeout(() => {{
            const field = document.activeElement;
            field.select();
            for (const letter of {text:?}) document.execCommand('insertText', false, letter);
            field.dispatchEvent(new KeyboardEvent('keydown', {{ key: '{key}', ctrlKey: true, bubbles: true }}));
        }})"
    ));
}

#[test]
fn the_window_outlives_the_hub_and_keeps_what_was_typed() {
    let world = driver::world();
    let window = Window::open(&world, &["."]);
    window.fill("Message the Coordinator", story::USER_MESSAGE);
    let hub = world.muster_json(&["hub", "status"])["pid"].to_string();
    run(world.command("sh").args(["-c", "kill -KILL $0", &hub])).ok();
    window.see(".banners", "The hub is away");
    window.press("Return");
    window.see(".chat-foot", "nothing was sent");
    window.screenshot("hub-away");

    world.muster_json(&["task", "create", "Made while the window was cut off"]);
    window.see_none(".note");
    window.switch_to("Board");
    window.see(".card", "Made while the window was cut off");
    window.switch_to("Chat");
    window.see_focused(".composer textarea");
    window.press("Return");
    window.see(".chip", story::TITLE);
    window.see_all(".message", &[story::USER_MESSAGE]);

    window.command("T-1 cut off");
    window.see(".panel .activity", "You");
    world.muster_json(&["hub", "stop"]);
    window.see(".banners", "The hub is away");
    window.fill("Description", "Typed with the hub away.");
    window.press("Escape");
    window.see(".panel .refusal", "nothing was sent");
    window.see(".panel .activity", "You");
    window.screenshot("panel-unsaved");
    window.press("ctrl+1");
    window.click(".banners", "Start the hub");
    window.see_none(".note");
    window.command("T-1 cut off");
    window.click(".unsaved", "Save");
    world.wait_task("T-1", |task| task["description"] == "Typed with the hub away.");
    window.see_none(".unsaved");
    window.press("ctrl+1");
    window.see_none(".panel");

    type_and_leave_at_once(&window, "For later", '2');
    window.see_none(".composer");
    window.press("ctrl+1");
    window.see_all(".composer textarea", &["For later"]);
    type_and_leave_at_once(&window, "For tomorrow", 'q');
    let mut window = window;
    assert!(wait_until("the app to end", || window.app.try_wait().unwrap()).success());
    drop(window);
    Window::open(&world, &["."]).see_all(".composer textarea", &["For tomorrow"]);
}

#[test]
fn a_hub_that_cannot_start_says_why() {
    let world = driver::world();
    world.set_env("MUSTER_RUNTIME_DIR", world.root().join("long".repeat(40)));
    let window = Window::open(&world, &[]);
    window.see(".empty", "MUSTER_RUNTIME_DIR");
    window.screenshot("hub-failed");
}

#[test]
fn settings_are_saved_with_the_users_comments_kept() {
    let world = driver::world();
    world.write(world.config_file(), &format!("# My own note.\n{}", world.read(world.config_file())));
    let window = Window::open(&world, &["."]);
    window.press("ctrl+comma");
    // Antigravity, the built-in choice, is not installed. The card shows what runs, and that is what is saved.
    window.see_all("[aria-label='Coder harness'] option:checked", &["Claude Code"]);
    window.fill("Coder model", "haiku");
    window.press("Return");
    window.see("[aria-label=Coder]", "user, this role");
    let see_coder = |wanted: [&str; 3]| {
        wait_until(&format!("a coder on {wanted:?}"), || {
            let coder = world.muster_json(&["agents", "show"])["coder"].take();
            (["harness", "model", "effort"].map(|field| coder[field].as_str().unwrap()) == wanted).then_some(())
        })
    };
    see_coder(["claude-code", "haiku", "medium"]);
    window.press("Tab Down");
    see_coder(["claude-code", "haiku", "high"]);
    window.press("Tab Down");
    window.see(".cell:has([aria-label='Coder permissions'])", "user, this role");
    see_saved(&world, &format!("permission_mode = {:?}", window.texts("[aria-label='Coder permissions'] :checked")[0]));
    window.press("shift+Tab shift+Tab shift+Tab Down");
    window.see("[aria-label=Coder] .note", "Codex is not installed");
    window.fill("Coder model", "gpt-6-luna");
    window.press("Return");
    see_saved(&world, "model = \"gpt-6-luna\"");
    see_saved(&world, "harness = \"codex\"");
    window.click("main", "Apply to this team");
    window.fill("Reviewer model", "sonet");
    window.press("Return");
    window.see("[aria-label=Reviewer] .note", "Did you mean sonnet?");
    window.click("main", "Apply to this team");
    window.fill("Reviewer model", "sonnet");
    window.press("Return");
    world.wait_for_text(".team/config.toml", "sonnet");
    window.screenshot("settings-roles");

    window.click(".header", "Git");
    window.click("main", "Auto push");
    see_saved(&world, "auto_push = true");
    window.fill("Base branch", "main");
    window.press("Return");
    world.wait_for_text(".team/config.toml", "base_branch");
    window.screenshot("settings-git");
    window.click(".header", "Team and budgets");
    // A project's commands are its own, and each value is saved where it comes from.
    window.fill("Test command", "make check");
    window.press("Return");
    window.see(".toast", "Saved “Test command” for stats");
    window.fill("Test command", "make all");
    window.press("Return");
    world.wait_for_text(".team/config.toml", "make all");
    world.muster_json(&["config", "unset", "--project", "team.test_command"]);
    window.press("Tab");
    window.fill("Setup command", "make tools");
    window.press("Return");
    assert!(!world.wait_for_text(".team/config.toml", "make tools").contains("test_command"));
    assert!(!world.read(world.config_file()).contains("make "));
    window.click("main", "Use for all projects: Setup command");
    window.see(".toast", "for all projects");
    assert!(
        world.read(world.config_file()).contains("make tools") && !world.read(".team/config.toml").contains("make")
    );
    window.fill("Max day cost", "plenty");
    window.press("Return");
    window.see(".setting .note", "max_day_cost");
    window.screenshot("settings-team");
    window.fill("Max day cost", "12.5");
    window.press("Tab");
    see_saved(&world, "max_day_cost = 12.5");
    window.command("settings programs");
    window.see(".check", "GitHub CLI");
    window.screenshot("settings-programs");

    window.click(".header", "Appearance");
    window.screenshot("settings-appearance");
    window.click("main", "Dracula");
    window.wait_for("document.querySelector('.window[data-theme=dracula]')");
    window.screenshot("dracula");
    window.command("theme tokyo");
    see_saved(&world, "theme = \"tokyo-night\"");
    window.press("ctrl+b");
    see_saved(&world, "left_bar_collapsed = true");
    window.click(".strip", "Pause all");
    window.see(".banners", "paused");
    window.screenshot("tokyo-night");
    assert!(world.read(world.config_file()).starts_with("# My own note.\n"));

    drop(window);
    let window = Window::open(&world, &["."]);
    window.wait_for("document.querySelector('[data-theme=tokyo-night] .sidebar[data-collapsed=true]')");
}

#[test]
fn welcome_lists_creates_and_asks_for_trust() {
    let world = driver::builder().without_claude().build();
    world.set_command("claude", "");
    let npm = format!("#!/bin/sh\necho \"$@\" > {}/npm-ran\necho 'No network.'\nexit 1\n", world.root().display());
    world.write_script(world.bin_dir().join("npm"), &npm);
    let gone = world.root().join("old-project");
    std::fs::create_dir(&gone).unwrap();
    world.muster_json(&["task", "create", "Lost", "--workspace", gone.to_str().unwrap()]);
    std::fs::remove_dir_all(gone).unwrap();
    world.muster_json(&["task", "create", "Add a median"]);
    world.write(".team/config.toml", "[team]\nsetup_command = 'make tools'\n");

    let window = Window::open(&world, &[]);
    window.see(".check[aria-label='Claude Code'] pre", "npm install -g");
    assert!(!world.root().join("npm-ran").exists());
    window.click(".check[aria-label='Claude Code']", "Run this");
    window.see(".check .note", "No network.");
    assert!(world.read(world.root().join("npm-ran")).contains("@anthropic-ai/claude-code"));
    window.screenshot("first-check-failing");
    let claude = world.write_script(world.root().join("claude"), "#!/bin/sh\necho 2.1.999\n");
    let npm = format!("#!/bin/sh\ncp {} {}\n", claude.display(), world.bin_dir().display());
    world.write_script(world.bin_dir().join("npm"), &npm);
    window.click(".check[aria-label='Claude Code']", "Run this");
    window.see(".check[aria-label='Claude Code']", "2.1.999");
    window.see_none(".check[aria-label='Claude Code'] :is(pre, .note)");
    window.click("main", "Continue");

    window.see(".recent", "T-1 Add a median");
    window.see(".recent[data-missing]", "Folder missing");
    window.click(".recent", "Pin old-project");
    window.see(".recent:first-child", "old-project");
    window.fill("Folder", "~/fresh");
    window.press("Return");
    window.find(".note", "Create the folder");
    window.screenshot("welcome");
    window.click(".note", "Create the folder");
    window.see(".header h1", "fresh");
    assert!(world.home().join("fresh").is_dir());

    window.fill("Search", world.repo().file_name().unwrap().to_str().unwrap());
    window.press("Return");
    window.click(".banners", "Review");
    window.see(".modal pre", "make tools");
    window.screenshot("trust");
    window.press("Escape");
    window.press("ctrl+k");
    window.see(".palette", "Add a median");
    window.screenshot("palette");
}

#[test]
fn browse_picks_a_folder_and_the_theme_follows_the_system() {
    let world = driver::world();
    world.add_config("[desktop]\ntheme = 'system'");
    world.set_env("GTK_THEME", "Adwaita:dark");
    let window = Window::open(&world, &[]);
    window.wait_for("document.querySelector('.window[data-theme=dark]')");
    window.click("main", "Continue");
    window.click_once("main", "Browse…");
    window.screen().focus("Open a folder");
    // Its Open button works once GTK has read the home folder, and nothing shows when that is.
    wait_until("the chosen folder", || {
        window.press("alt+o");
        (window.texts(".welcome input") == [world.home().display().to_string()]).then_some(())
    });
}

#[test]
fn a_collapsed_sidebar_keeps_its_scroll_position() {
    let world = driver::world();
    for number in 1..=30 {
        world.muster_json(&["task", "create", &format!("Chore {number}")]);
    }
    let window = Window::open(&world, &["."]);
    window.fill("Search", "chore");
    window.click(".sidebar", "T-1 Chore 1");
    window.see(".panel", "T-1");
    let scrolled = || window.evaluate("document.querySelector('.sidebar .rows').scrollTop");
    let before = scrolled();
    assert_ne!(before, 0);
    window.click(".sidebar", "Collapse the sidebar");
    window.click(".sidebar", "Expand the sidebar");
    window.find(".sidebar", "Collapse the sidebar");
    assert_eq!(scrolled(), before);
}
