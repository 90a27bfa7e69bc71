//! Tells the format from a path and its content, and hands it to that format's reader.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use muster_protocol::{Code, Refusal, words};

use super::item::{Found, plain};
use super::project::Choice;
use super::{backlog_md, beads, list, vibe_csv, vibe_database};
use crate::input::read_at_most;

const MAX_TEXT_BYTES: u64 = 50_000_000;

pub fn read(path: &Path, choice: &Choice) -> Result<Found> {
    let path = &if path.is_dir() && path != "-" { find_in(path)? } else { path.to_owned() };
    let name = path.file_name().filter(|name| *name != "-").map_or("stdin".into(), |name| name.display().to_string());
    let refuse = |code, fault: &str, hint| Err(Refusal::new(code, format!("{name} {fault}."), hint).into());
    let one_project = |found| match choice.name {
        Some(_) => refuse(Code::Invalid, "has no projects to choose from", "Leave out `--project`."),
        None => Ok(found),
    };
    if path.is_dir() && path != "-" {
        return one_project(backlog_md::read(path)?);
    }
    let start = first_bytes(path);
    if start.starts_with(b"SQLite format 3\0") {
        return Ok(vibe_database::read(path, &name, choice)?);
    }
    if start.starts_with(b"PK\x03\x04") {
        return refuse(
            Code::Invalid,
            "is a ZIP file",
            "Unpack it and import its `issues.csv`, or save a sheet as CSV.",
        );
    }
    let Some(text) = read_at_most(path, MAX_TEXT_BYTES)? else {
        return refuse(Code::TooLarge, &format!("is over {} MB", MAX_TEXT_BYTES / 1_000_000), "Split it.");
    };
    if text.contains('\0') {
        return refuse(Code::Invalid, "is not UTF-8 text", "Save it as UTF-8.");
    }
    let text = plain(&text);
    if text.trim().is_empty() {
        return refuse(Code::Invalid, "is empty", "If a program was to write it, check that it succeeded.");
    }
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension == "jsonl" || beads::recognises(&text) {
        one_project(beads::read(&text, &name)?)
    } else if extension == "csv" || vibe_csv::recognises(&text) {
        Ok(vibe_csv::read(&text, &name, choice)?)
    } else {
        one_project(list::read(&text, &name)?)
    }
}

/// Nothing of a pipe, which can be read only once. Reading the text reports what fails here.
fn first_bytes(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    if path != "-" && path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(16).read_to_end(&mut bytes));
    }
    bytes
}

/// The one board that a folder holds: a file, or the `tasks` folder of Backlog.md.
fn find_in(folder: &Path) -> Result<PathBuf, Refusal> {
    if folder.canonicalize().is_ok_and(|folder| folder.ends_with("tasks")) {
        return Ok(folder.to_owned());
    }
    // Of each kind, the first that exists.
    let kinds: [&[&str]; 4] = [
        &["db.v2.sqlite", "db.sqlite"],
        &["issues.csv"],
        &["issues.jsonl", ".beads/issues.jsonl"],
        &["backlog/tasks", ".backlog/tasks", "tasks"],
    ];
    let first = |names: &[&str]| names.iter().map(|name| folder.join(name)).find(|path| path.exists());
    let found: Vec<_> = kinds.into_iter().filter_map(first).collect();
    let (fault, hint) = match found.as_slice() {
        [only] => return Ok(only.clone()),
        [] => (
            "holds no board of Vibe Kanban, Beads or Backlog.md".into(),
            "Name a file, or a folder with `tasks` in it. For Beads, run `bd export | muster task import -`.",
        ),
        several => (format!("holds {}", words::some_of(several.iter().map(|it| it.display()))), "Name one of them."),
    };
    Err(Refusal::new(Code::Invalid, format!("The folder {} {fault}.", folder.display()), hint))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first item's origin, or the refusal.
    fn outcome(files: &[(&str, &str)], path: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = folder.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let found = read(&folder.path().join(path), &Choice::default());
        found.map_or_else(|error| error.to_string(), |found| found.items[0].1.from.clone())
    }

    #[test]
    fn the_format_is_known_from_the_path_and_the_content() {
        let bead = "\u{feff}\r\n{\"id\":\"a-1\",\"title\":\"One\"}\r\n";
        let rows = "\u{feff}Issue ID,Title,Status\rA-1,One,To do\r";
        let task = "---\nid: task-1\ntitle: One\n---\n";
        let cases: [(&[_], _, _); 13] = [
            (&[("out.txt", bead)], "out.txt", "Beads a-1"),
            (&[(".beads/issues.jsonl", bead)], ".", "Beads a-1"),
            (&[("out.txt", rows)], "out.txt", "Vibe Kanban A-1"),
            (&[("issues.csv", rows)], ".", "Vibe Kanban A-1"),
            (&[(".backlog/tasks/1.md", task)], ".", "Backlog.md task-1"),
            (&[("plan/tasks/1.md", task)], "plan", "Backlog.md task-1"),
            (&[("plan/tasks/1.md", task)], "plan/tasks", "Backlog.md task-1"),
            (&[("a.md", "[ ] Show Issue ID, Title, Status")], "a.md", "a.md"),
            (&[("a.CSV", "Name,State\n- a,b")], "a.CSV", "has no row with the columns"),
            (&[("a.zip", "PK\x03\x04")], "a.zip", "Unpack it"),
            (&[("issues.csv", rows), ("issues.jsonl", bead)], ".", "Name one of them"),
            (&[("a.jsonl", "\n")], "a.jsonl", "is empty"),
            (&[], ".", "holds no board"),
        ];
        for (files, path, expected) in cases {
            let outcome = outcome(files, path);
            assert!(outcome.contains(expected), "{files:?}: {outcome}");
        }
    }
}
