//! Drives the real window on an X server of its own, with the pointer and the keys of `xdotool`.
//!
//! Every button that acts is double-clicked, and must act once.
//!
//! Controls are found by their accessible names. With `MUSTER_SCREENSHOTS` set to a folder, the tests save what they
//! see there, at three sizes, in the theme that `MUSTER_SCREENSHOT_THEME` names.

use std::cell::RefCell;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

use muster_kit::{Output, Screen, Value, World, WorldBuilder, json, run, story, wait_until};

use crate::inspector::Inspector;

const APP: &str = env!("CARGO_BIN_EXE_muster-desktop");
pub const BROAD: (u32, u32) = (1440, 900);
const WIDE: (u32, u32) = (1280, 800);
const NARROW: (u32, u32) = (720, 640);

const FIND: &str = "controls => {
    for (const e of controls()) {
        e.scrollIntoView({ block: 'nearest', inline: 'nearest' });
        const box = e.getClientRects()[0];
        const point = box && [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)];
        if (point && e.contains(document.elementFromPoint(...point))) return point;
    }
}";

/// Gives how many clicks the control under the pointer is to get, once the page would take them.
const AIM: &str = "(controls, [x, y]) => {
    const isIn = target => controls().some(e => e.contains(target));
    const target = document.elementFromPoint(x, y);
    const wouldRepeat = Math.hypot(x - lastPress.x, y - lastPress.y) < 10 && performance.now() - lastPress.at < 600;
    if (!isIn(target) || !isSettled(target, true) || wouldRepeat) return 0;
    window.aim = Object.assign(new AbortController(), { taken: 0, releases: 0 });
    const watch = event => {
        if (!event.isTrusted) return;
        if (event.type === 'pointerup') return setTimeout(() => aim.releases++);
        if (event.type === 'click' && isIn(event.target) || aim.taken) return aim.taken += event.type === 'click';
        if (isIn(event.target)) return;
        event.stopImmediatePropagation();
        event.preventDefault();
    };
    for (const type of ['pointerdown', 'mousedown', 'pointerup', 'click'])
        addEventListener(type, watch, { capture: true, signal: aim.signal });
    return target.closest(`${ACTING}, .menu button`) ? 2 : 1;
}";

/// A script's function that lists the enabled controls of this name within `scope`, or `scope` itself for an empty name.
fn controls(scope: &str, name: &str) -> String {
    let kinds = ":is(button, a, input, textarea, select, summary, label, [role=option])";
    let selector = json!(if name.is_empty() { scope.into() } else { format!("{scope} {kinds}") });
    let name = json!(name);
    let named = format!("!{name} || (e.ariaLabel ?? (e.querySelector('.name') ?? e).innerText).trim() === {name}");
    format!("() => [...document.querySelectorAll({selector})].filter(e => !e.disabled && ({named}))")
}

pub fn builder() -> WorldBuilder {
    let theme = std::env::var("MUSTER_SCREENSHOT_THEME").map(|theme| format!("[desktop]\ntheme = {theme:?}"));
    World::builder().muster(muster_kit::built_muster()).config(&theme.unwrap_or_default())
}

/// Its reviewer and git-coder are shell scripts, which start in no time. The reviewer objects to each `eval`.
pub fn with_quick_helpers(world: World) -> World {
    const REVIEWER: &str = r#"found=$(grep -rnw --include='*.sh' eval . | while IFS=: read -r file line _; do
    printf '{"severity":"high","category":"security","file":"%s","line":%s,"text":"`eval` runs whatever the input holds."}\n' "$file" "$line"
done | tr '\n' , | sed 's/,$//')
mcp report '{"status":"done","summary":"I read the change against its brief.","findings":['"$found"']}'"#;
    world.run_role_on_agy("reviewer", REVIEWER);
    world.run_role_on_agy("git-coder", r#"mcp report '{"status":"done","summary":"Done."}'"#);
    world.add_config("[team.skills.coder]\nharness = 'claude-code'");
    story::play(&world.model);
    world
}

/// A world in which every role plays the story.
pub fn world() -> World {
    let world = builder().build();
    story::play(&world.model);
    world
}

pub struct Window<'a> {
    screen: Screen<'a>,
    pub app: Child,
    inspector: RefCell<Inspector>,
}

impl<'a> Window<'a> {
    pub fn open(world: &'a World, arguments: &[&str]) -> Self {
        let screen = Screen::start(world, BROAD);
        let address = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).unwrap().to_string();
        let app = screen.command(APP).args(arguments).env("WEBKIT_INSPECTOR_HTTP_SERVER", &address).spawn().unwrap();
        let inspector = wait_until("the page", || Inspector::connect(&address)).into();
        let window = Self { screen, app, inspector };
        window.wait_for("document.querySelector('.frame, .empty')");
        window.screen.focus("Muster( on .*)?");
        window
    }

    /// Starts the app once more on this screen, and waits for that process to end.
    pub fn launch_again(&self, arguments: &[&str]) -> Output {
        run(self.screen.command(APP).args(arguments))
    }

    pub fn screen(&self) -> &Screen<'a> {
        &self.screen
    }

    pub fn start_script(&self, script: &str) {
        self.inspector.borrow_mut().start(script);
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.inspector.borrow_mut().evaluate(expression)
    }

    #[track_caller]
    pub fn wait_for(&self, condition: &str) {
        wait_until(condition, || (self.evaluate(&format!("Boolean({condition})")) == true).then_some(()));
    }

    /// The visible text of the elements that `selector` matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let text = "e => e.matches('input, textarea') ? e.value : e.innerText.trim()";
        let all = format!("[...document.querySelectorAll({})].map({text})", json!(selector));
        serde_json::from_value(self.evaluate(&all)).unwrap()
    }

    #[track_caller]
    pub fn see(&self, selector: &str, text: &str) {
        let what = format!("{text:?} in {selector}");
        wait_until(&what, || self.texts(selector).iter().any(|shown| shown.contains(text)).then_some(()));
    }

    #[track_caller]
    pub fn see_all(&self, selector: &str, texts: &[&str]) {
        wait_until(&format!("{texts:?} in {selector}"), || (self.texts(selector) == texts).then_some(()));
    }

    #[track_caller]
    pub fn see_none(&self, selector: &str) {
        self.see_all(selector, &[]);
    }

    #[track_caller]
    pub fn see_focused(&self, selector: &str) {
        self.wait_for(&format!("document.activeElement.matches({})", json!(selector)));
    }

    /// The middle of the first of the [`controls`], once it is in view and nothing covers it.
    #[track_caller]
    pub fn find(&self, scope: &str, name: &str) -> (i64, i64) {
        let search = format!("({FIND})({})", controls(scope, name));
        wait_until(&format!("{name:?} in {scope}"), || serde_json::from_value(self.evaluate(&search)).ok())
    }

    /// Moves the pointer there, again if the page has shifted meanwhile.
    #[track_caller]
    pub fn point_at(&self, scope: &str, name: &str) -> (i64, i64) {
        let mut point = (-1, -1);
        loop {
            let now = self.find(scope, name);
            if std::mem::replace(&mut point, now) == now {
                return now;
            }
            self.screen.xdotool(&["mousemove", &now.0.to_string(), &now.1.to_string()]);
        }
    }

    #[track_caller]
    pub fn click(&self, scope: &str, name: &str) {
        self.click_at_most(2, scope, name);
    }

    /// For a button that opens one of GTK's dialogs, which would get the second click.
    #[track_caller]
    pub fn click_once(&self, scope: &str, name: &str) {
        self.click_at_most(1, scope, name);
    }

    /// Clicks again if the page shifted under the pointer at the last moment. The page never sees the miss.
    #[track_caller]
    fn click_at_most(&self, most: u64, scope: &str, name: &str) {
        wait_until(&format!("a click on {name:?} in {scope}"), || {
            let aim = format!("({AIM})({}, {})", controls(scope, name), json!(self.point_at(scope, name)));
            let clicks = self.evaluate(&aim).as_u64().filter(|clicks| *clicks > 0)?.min(most);
            self.screen.xdotool(&["click", "--repeat", &clicks.to_string(), "--delay", "70", "1"]);
            self.wait_for(&format!("aim.releases === {clicks}"));
            let taken = self.evaluate("aim.abort(), aim.taken").as_u64();
            assert!(clicks == 1 || taken < Some(2), "a double click on {name:?} in {scope} acted twice");
            (taken > Some(0)).then_some(())
        });
    }

    #[track_caller]
    pub fn right_click(&self, scope: &str, name: &str) {
        self.point_at(scope, name);
        self.screen.xdotool(&["click", "3"]);
        self.see_focused(".menu");
    }

    /// Presses Ctrl or Alt with Enter, twice, once the button for that has this name and has been there long enough.
    #[track_caller]
    pub fn decide(&self, modifier: &str, name: &str) {
        let is_ready = format!("b => b?.innerText.trim() === {} && !b.disabled && isSettled(b, false)", json!(name));
        self.wait_for(&format!("({is_ready})(controlFor('{modifier}+enter', document.activeElement))"));
        self.press(&format!("{modifier}+Return {modifier}+Return"));
    }

    pub fn resize(&self, (width, height): (u32, u32)) {
        self.screen.xdotool(&["getwindowfocus", "windowsize", &width.to_string(), &height.to_string()]);
        self.wait_for(&format!("innerWidth === {width}"));
    }

    /// Each view draws its own header, so a click on the old one's tabs would be lost.
    #[track_caller]
    pub fn switch_to(&self, tab: &str) {
        self.click(".header", tab);
        self.see(".header [aria-selected=true]", tab);
    }

    /// Starts to drag a task's card. The button stays down.
    #[track_caller]
    pub fn lift(&self, key: &str) {
        self.point_at(&format!(".card[data-key={key}] .title"), "");
        self.screen.xdotool(&["mousedown", "1", "mousemove_relative", "12", "0"]);
        self.see(".ghost", key);
    }

    /// Such as `ctrl+k` or `Down Return`.
    pub fn press(&self, keys: &str) {
        self.screen.xdotool(&["key"].into_iter().chain(keys.split(' ')).collect::<Vec<_>>());
    }

    pub fn write(&self, text: &str) {
        self.screen.xdotool(&["type", "--", text]);
    }

    /// Replaces what is in a field.
    #[track_caller]
    pub fn fill(&self, name: &str, text: &str) {
        self.click("body", name);
        self.press("ctrl+a");
        self.write(text);
        self.see(&format!("[aria-label={}]", json!(name)), text);
    }

    #[track_caller]
    pub fn say(&self, text: &str) {
        self.fill("Message the Coordinator", text);
        self.press("Return");
        self.see(".message", text);
        self.see_all(".composer textarea", &[""]);
    }

    #[track_caller]
    pub fn command(&self, words: &str) {
        self.press("ctrl+k");
        self.see_focused(".palette input");
        self.write(words);
        self.see(".palette input", words);
        self.press("Return");
        self.see_none(".palette");
    }

    pub fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("MUSTER_SCREENSHOTS").map(PathBuf::from) else { return };
        for (suffix, (width, height)) in [("-narrow", NARROW), ("-broad", BROAD), ("", WIDE)] {
            self.resize((width, height));
            // Nothing tells when the frame has reached the X server.
            std::thread::sleep(Duration::from_millis(400));
            self.screen.save(&folder.join(format!("{name}{suffix}.png")), (width, height));
        }
    }
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let name = std::thread::current().name().unwrap_or("test").replace(':', "-");
            let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.png"));
            self.screen.save(&file, WIDE);
            eprintln!("The window at the failure: {}", file.display());
        }
        // It may have ended by itself.
        _ = self.app.kill();
        self.app.wait().unwrap();
    }
}
