//! Writes shell lines, and finds the programs that a user's line calls.

pub use shell_words::quote;

/// Programs that say nothing about what a test command needs.
const NEUTRAL: &[&str] = &["echo", "export", "set", "true", "exit", "mkdir", "rm", "cp", "tee", "tail", "grep"];
/// Programs that run the rest of their command.
const PREFIXES: &[&str] = &["env", "exec", "time", "nice", "timeout", "xvfb-run"];

#[derive(Debug, PartialEq)]
pub struct Call {
    pub program: String,
    /// Where earlier `cd` commands have led, from the folder in which the line starts.
    pub folder: String,
}

/// The programs that `line` calls. This is a rough reading: expansions and control flow are not understood.
pub fn calls(line: &str) -> Vec<Call> {
    let mut calls = Vec::new();
    let mut folder = String::new();
    let mut outer_folders = Vec::new();
    for (command, separator) in split_commands(line) {
        let words = shell_words::split(command).unwrap_or_default();
        let is_preamble = |word: &&String| {
            word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || PREFIXES.contains(&&***word)
        };
        let mut words = words.iter().skip_while(is_preamble).map(String::as_str);
        match words.next() {
            Some("cd") => folder = format!("{folder}{}/", words.next().unwrap_or(".")),
            Some(program) if !NEUTRAL.contains(&program) => {
                calls.push(Call { program: program.to_owned(), folder: folder.clone() });
            }
            _ => {}
        }
        match separator {
            '(' => outer_folders.push(folder.clone()),
            ')' => folder = outer_folders.pop().unwrap_or_default(),
            _ => {}
        }
    }
    calls
}

/// Each simple command of `line`, with the character that ends it.
pub fn split_commands(line: &str) -> Vec<(&str, char)> {
    let mut commands = Vec::new();
    let mut start = 0;
    let mut open_quote = None;
    for (index, c) in line.char_indices() {
        match (open_quote, c) {
            (None, '\'' | '"') => open_quote = Some(c),
            (None, '&' | '|' | ';' | '(' | ')' | '\n') => {
                commands.push((&line[start..index], c));
                start = index + 1;
            }
            (Some(quote), _) if c == quote => open_quote = None,
            _ => {}
        }
    }
    commands.push((&line[start..], '\n'));
    commands
}

pub fn mentions(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it == word)
}

pub fn join(commands: impl IntoIterator<Item = String>) -> Option<String> {
    commands.into_iter().reduce(|line, command| format!("{line} && {command}"))
}

/// A line that runs `command` in the folder at a relative path, and leaves later commands where they were.
pub fn run_in(path: &str, command: &str) -> String {
    if path.is_empty() { command.to_owned() } else { format!("(cd {} && {command})", quote_path(path)) }
}

/// Quotes a relative path so that no program takes it for an option.
pub fn quote_path(path: &str) -> String {
    if path.starts_with('-') { quote(&format!("./{path}")).into_owned() } else { quote(path).into_owned() }
}
