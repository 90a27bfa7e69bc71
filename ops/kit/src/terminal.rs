//! A program on a terminal of its own, as a user would sit before it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_platform::process;
use parking_lot::Mutex;
use rustix::termios::{self, LocalModes, Winsize};

use crate::wait::{DEADLINE, poll};

/// Questions that terminal UIs wait on: the cursor's position, and the kind of terminal.
const QUERIES: [(&[u8], &str); 2] = [(b"\x1b[6n", "\x1b[1;1R"), (b"\x1b[c", "\x1b[?62c")];
/// Harnesses take keys that come faster than a hand could type them for a paste, in which Enter sends nothing.
const BEFORE_ENTER: Duration = Duration::from_millis(700);
const KEYS_ARE_LOST: Duration = Duration::from_secs(20);

pub struct Terminal {
    keyboard: File,
    child: Child,
    screen: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    pub fn run(mut command: Command) -> Self {
        let (keyboard, device) = process::open_terminal().expect("a free pseudo-terminal");
        let size = Winsize { ws_row: 50, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&keyboard, size).expect("a terminal");
        process::detach(&mut command);
        process::run_on_terminal(&mut command, device).expect("a free file descriptor");
        let child = command.env("TERM", "xterm-256color").spawn().expect("the program starts");
        let screen = Arc::new(Mutex::new(vt100::Parser::new(size.ws_row, size.ws_col, 0)));
        let (mut output, shared) = (keyboard.try_clone().expect("a free file descriptor"), screen.clone());
        std::thread::spawn(move || {
            let mut bytes = [0; 1 << 14];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shared.lock().process(&bytes[..length]);
                for (_, answer) in
                    QUERIES.iter().filter(|(query, _)| bytes[..length].windows(query.len()).any(|it| it == *query))
                {
                    // The program may have ended.
                    let _ = output.write_all(answer.as_bytes());
                }
            }
        });
        Self { keyboard, child, screen }
    }

    pub fn screen(&self) -> String {
        self.screen.lock().screen().contents()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let seen = poll(|| self.screen().contains(text).then_some(()));
        assert!(seen.is_some(), "{text:?} did not show within {DEADLINE:?}:\n{}", self.screen());
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).expect("an open terminal");
    }

    /// A UI that is still starting may throw keys away, so they are pressed again if nothing comes of them.
    #[track_caller]
    fn press_until(&mut self, keys: &str, shows_effect: impl Fn(&str) -> bool) {
        let mut due = Instant::now();
        let seen = poll(|| {
            if Instant::now() >= due {
                self.press(keys);
                due = Instant::now() + KEYS_ARE_LOST;
            }
            shows_effect(&self.screen()).then_some(())
        });
        assert!(seen.is_some(), "{keys:?} had no effect within {DEADLINE:?}:\n{}", self.screen());
    }

    /// Waits for a menu with this option, and closes it with the option's key.
    #[track_caller]
    pub fn choose(&mut self, option: &str, key: &str) {
        self.wait_for(option);
        self.press_until(key, |screen| !screen.contains(option));
    }

    /// Types a line, waits until it shows, and presses Enter.
    #[track_caller]
    pub fn enter(&mut self, line: &str) {
        self.press_until(line, |screen| screen.contains(line));
        std::thread::sleep(BEFORE_ENTER);
        self.press("\r");
    }

    /// Whether lines are edited and echoed, as a shell expects to find it.
    pub fn is_cooked(&self) -> bool {
        termios::tcgetattr(&self.keyboard)
            .expect("a terminal")
            .local_modes
            .contains(LocalModes::ICANON | LocalModes::ECHO)
    }

    pub fn kill(&mut self) {
        self.child.kill().expect("our own child");
    }

    #[track_caller]
    pub fn wait_exit(&mut self) -> ExitStatus {
        let status = poll(|| self.child.try_wait().expect("our own child"));
        status.unwrap_or_else(|| panic!("Still running after {DEADLINE:?}:\n{}", self.screen()))
    }
}
