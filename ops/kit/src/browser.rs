//! Debian's Chromium with the screen of a phone, driven over the DevTools protocol by real clicks and typed text.
//!
//! With `MUSTER_SCREENSHOTS` set to a folder, `screenshot` saves the page there: narrow and wide, light and dark.

use std::cell::{Cell, RefCell};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};

use base64::prelude::*;
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use crate::tools::system;
use crate::wait::poll;
use crate::{DEADLINE, World, wait_until};

const PHONE: (u32, u32) = (390, 844);
const WIDE: (u32, u32) = (1280, 800);

/// Gives the middle of the control with this name, once it has stood still for longer than the page asks.
const AIM: &str = "name => {
    const named = e => (e.ariaLabel ?? e.innerText).trim();
    const all = [...document.querySelectorAll('a, button, summary, label, input, textarea')].filter(e => e.checkVisibility());
    const control = all.find(e => named(e) === name) ?? all.find(e => named(e).startsWith(name));
    if (!control || document.readyState !== 'complete' || document.documentElement.ariaBusy) return null;
    control.scrollIntoView({ block: 'center' });
    const box = control.getClientRects()[0], point = [box.x + box.width / 2, box.y + box.height / 2];
    const state = [point, scrollY, control.form?.outerHTML].join();
    if (control.seen?.state !== state) control.seen = { state, at: performance.now() };
    const isSettled = performance.now() - control.seen.at > (control.matches('button') ? 750 : 100);
    return isSettled && control.contains(document.elementFromPoint(...point)) ? point : null;
}";

pub struct Browser {
    chromium: Child,
    socket: RefCell<WebSocket<TcpStream>>,
    sent: Cell<u64>,
}

impl Browser {
    pub fn start(world: &World) -> Self {
        let profile = world.root().join("chromium");
        let mut command = world.command(system("chromium").expect("Chromium: run ops/test"));
        command.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--no-first-run",
        ]);
        command.args(["--disable-background-networking", "--disable-component-update", "--remote-debugging-port=0"]);
        command.arg(format!("--user-data-dir={}", profile.display())).arg("about:blank").env("PATH", "/usr/bin:/bin");
        let chromium = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("Chromium");
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        let socket = wait_until("Chromium's page", || {
            let address = format!(
                "127.0.0.1:{}",
                std::fs::read_to_string(profile.join("DevToolsActivePort")).ok()?.lines().next()?
            );
            let listing =
                agent.get(format!("http://{address}/json/list")).call().ok()?.body_mut().read_to_vec().ok()?;
            let page =
                serde_json::from_slice::<Vec<Value>>(&listing).ok()?.into_iter().find(|it| it["type"] == "page")?;
            let stream = TcpStream::connect(address).ok()?;
            stream.set_read_timeout(Some(DEADLINE)).and(stream.set_nodelay(true)).ok()?;
            Some(tungstenite::client(page["webSocketDebuggerUrl"].as_str()?, stream).ok()?.0)
        });
        let browser = Self { chromium, socket: socket.into(), sent: Cell::new(0) };
        browser.look_like(PHONE, "light");
        browser
    }

    /// `null` if it fails, as it may while one page gives way to the next.
    fn call(&self, method: &str, parameters: Value) -> Value {
        let (id, mut socket) = (self.sent.replace(self.sent.get() + 1), self.socket.borrow_mut());
        socket
            .send(Message::text(json!({"id": id, "method": method, "params": parameters}).to_string()))
            .expect("a living browser");
        loop {
            let mut answer: Value =
                serde_json::from_slice(&socket.read().expect("a browser that answers").into_data()).expect("JSON");
            if answer["id"] == id {
                return answer["result"].take();
            }
        }
    }

    fn look_like(&self, size: (u32, u32), scheme: &str) {
        let metrics = json!({"width": size.0, "height": size.1, "deviceScaleFactor": 1, "mobile": size == PHONE});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    pub fn open(&self, url: &str) {
        // A form that is on its way would lead elsewhere afterwards.
        wait_until("the page to rest", || {
            (self.evaluate("window.isOld = !document.documentElement.ariaBusy") == true).then_some(())
        });
        self.call("Page.navigate", json!({"url": url}));
        wait_until(url, || (self.evaluate("!window.isOld && document.readyState") == "complete").then_some(()));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true, "awaitPromise": true}))["result"]["value"].take()
    }

    /// The cookies, as any server on the page's host would get them.
    pub fn cookies(&self) -> String {
        let cookies = self.call("Network.getCookies", json!({}))["cookies"].take();
        let pair = |it: &Value| Some(format!("{}={}; ", it["name"].as_str()?, it["value"].as_str()?));
        cookies.as_array().into_iter().flatten().filter_map(pair).collect()
    }

    pub fn text(&self) -> String {
        self.evaluate("document.body?.innerText").as_str().unwrap_or_default().into()
    }

    #[track_caller]
    pub fn see(&self, text: &str) {
        assert!(
            poll(|| self.text().contains(text).then_some(())).is_some(),
            "{text:?} is not on the page:\n{}",
            self.text()
        );
    }

    #[track_caller]
    pub fn see_no(&self, text: &str) {
        let is_gone = || Some(self.text()).filter(|page| !page.is_empty() && !page.contains(text));
        assert!(poll(is_gone).is_some(), "{text:?} is still on the page:\n{}", self.text());
    }

    /// It taps again if the page says that the button had just moved.
    #[track_caller]
    pub fn tap(&self, name: &str) {
        const WAS_TURNED_DOWN: &str = "(told => told?.innerText.startsWith('This has just changed') && !told.click())(document.getElementById('status'))";
        let point = poll(|| Some(self.evaluate(&format!("({AIM})({})", json!(name)))).filter(Value::is_array));
        let point = point.unwrap_or_else(|| panic!("{name:?} cannot be tapped on:\n{}", self.text()));
        for kind in ["mousePressed", "mouseReleased"] {
            self.call(
                "Input.dispatchMouseEvent",
                json!({"type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1}),
            );
        }
        if self.evaluate(WAS_TURNED_DOWN) == true {
            self.tap(name);
        }
    }

    #[track_caller]
    pub fn fill(&self, name: &str, text: &str) {
        self.tap(name);
        self.call("Input.insertText", json!({"text": text}));
    }

    /// It also checks that the page is no wider than the phone.
    #[track_caller]
    pub fn screenshot(&self, name: &str) {
        assert_eq!(self.evaluate("document.documentElement.scrollWidth"), PHONE.0, "{name} scrolls sideways");
        let Some(folder) = std::env::var_os("MUSTER_SCREENSHOTS") else { return };
        for (size, scheme) in [(WIDE, "dark"), (WIDE, "light"), (PHONE, "dark"), (PHONE, "light")] {
            self.look_like(size, scheme);
            let image = self.call("Page.captureScreenshot", json!({"captureBeyondViewport": true}))["data"].take();
            let file = Path::new(&folder).join(format!("web-{name}-{}-{scheme}.png", size.0));
            std::fs::write(file, BASE64_STANDARD.decode(image.as_str().unwrap_or_default()).expect("an image"))
                .expect("a folder");
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.chromium.kill().and_then(|()| self.chromium.wait());
    }
}
