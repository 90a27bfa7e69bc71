//! Opens a folder in the user's file manager, editor or terminal, or runs a command in that terminal.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Stdio;

use muster_protocol::{Code, Refusal};

const EDITORS: &[&str] = &["zed", "code", "cursor", "codium", "subl"];
const TERMINALS: &[&str] =
    &["xdg-terminal-exec", "x-terminal-emulator", "gnome-terminal", "konsole", "kitty", "alacritty", "foot", "xterm"];

pub fn open_folder(folder: &Path) -> Result<(), Refusal> {
    start(&["xdg-open"], folder, |_| vec![folder.into()], "Install xdg-utils.")
}

/// `chosen` is the user's own command. If it is empty, the first well-known editor that is installed runs.
pub fn open_editor(chosen: &str, folder: &Path) -> Result<(), Refusal> {
    let own = [chosen];
    start(
        if chosen.is_empty() { EDITORS } else { &own },
        folder,
        |_| vec![folder.into()],
        "Name your editor in Settings.",
    )
}

pub fn open_terminal(chosen: &str, folder: &Path) -> Result<(), Refusal> {
    start_terminal(chosen, folder, |_| Vec::new())
}

/// If the command fails, the terminal stays open on its message.
pub fn run_in_terminal(chosen: &str, folder: &Path, command: &[OsString]) -> Result<(), Refusal> {
    const KEEP_OPEN: &str = r#""$@" || { printf 'Press Enter to close.'; read -r _; }"#;
    start_terminal(chosen, folder, |terminal| {
        let shell = before_command(terminal).into_iter().chain(["sh", "-c", KEEP_OPEN, "sh"]);
        shell.map(OsString::from).chain(command.iter().cloned()).collect()
    })
}

/// The flag after which a terminal takes a program and its arguments.
fn before_command(terminal: &str) -> Option<&'static str> {
    match terminal.rsplit('/').next()? {
        "xdg-terminal-exec" | "kitty" | "foot" => None,
        "gnome-terminal" | "ptyxis" | "kgx" => Some("--"),
        "xfce4-terminal" | "mate-terminal" | "terminator" => Some("-x"),
        _ => Some("-e"),
    }
}

fn start_terminal(chosen: &str, folder: &Path, more: impl Fn(&str) -> Vec<OsString>) -> Result<(), Refusal> {
    let own = [chosen];
    start(if chosen.is_empty() { TERMINALS } else { &own }, folder, more, "Name your terminal in Settings.")
}

/// Runs in `folder` the first of `commands` that is installed, with the `more` arguments of its program.
fn start(commands: &[&str], folder: &Path, more: impl Fn(&str) -> Vec<OsString>, hint: &str) -> Result<(), Refusal> {
    if !folder.is_dir() {
        return Err(Refusal::new(Code::NotFound, format!("The folder {} does not exist.", folder.display()), ""));
    }
    for command in commands {
        let failed =
            |why: &dyn std::fmt::Display| Refusal::new(Code::Failed, format!("`{command}` failed: {why}."), hint);
        let words = shell_words::split(command).map_err(|error| failed(&error))?;
        let Some((program, arguments)) = words.split_first() else { continue };
        let mut process = tokio::process::Command::new(program);
        process.args(arguments).args(more(program)).current_dir(folder).stdin(Stdio::null()).process_group(0);
        match process.spawn() {
            Ok(_) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(failed(&error)),
        }
    }
    Err(Refusal::new(Code::NotFound, format!("Could not find {}.", commands.join(", ")), hint))
}
