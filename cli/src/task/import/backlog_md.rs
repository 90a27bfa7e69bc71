//! Reads the `tasks` folder of Backlog.md: one Markdown file a task, with a YAML head.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use muster_protocol::{Code, Refusal, words};
use regex::Regex;

use super::item::{Found, folded, plain};
use super::tracker::{self, Record};
use super::yaml::Fields;
use crate::input::read_at_most;

const MAX_FILES: usize = 20_000;
const MAX_FILE_BYTES: u64 = 2_000_000;
const FIELDS: [&str; 8] =
    ["id", "title", "status", "priority", "dependencies", "parent_task_id", "ordinal", "created_date"];

/// The comments that fence each section, and the first section's heading.
static SCAFFOLD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)\A\s*(?i:## Description)[ \t]*$|^<!-- [A-Z_:]+:(?:BEGIN|END) -->[ \t]*\n?")
        .expect("a valid pattern")
});

pub fn read(tasks: &Path) -> Result<Found> {
    let root = tasks.join("..");
    let last_status = last_status(&root)?;
    let mut open = Vec::new();
    for file in markdown_files(tasks)? {
        let (ordinal, record) = task(&text_of(&file)?, last_status.as_deref()).map_err(|fault| {
            let hint = "Correct it, or move it out of the folder.";
            Refusal::new(Code::Invalid, format!("{} is no task of Backlog.md: {fault}.", file.display()), hint)
        })?;
        open.push((ordinal, record));
    }
    open.sort_by(|(a, first), (b, second)| a.total_cmp(b).then_with(|| numbers(&first.id).cmp(&numbers(&second.id))));
    let mut records: Vec<_> = open.into_iter().map(|(_, record)| record).collect();
    // These are only counted and linked to, and a file's name begins with its id.
    for file in [markdown_files(&root.join("completed"))?, markdown_files(&root.join("archive/tasks"))?].concat() {
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let id = name.split(' ').next().unwrap_or_default().into();
        records.push(Record { id, created: name.into(), done: true, ..Record::default() });
    }
    let mut found = tracker::link("Backlog.md", records, same_id)?;
    let drafts = markdown_files(&root.join("drafts"))?.len();
    if drafts > 0 {
        found
            .notes
            .push(format!("left out {}. `backlog draft promote` makes one a task.", words::count(drafts, "draft")));
    }
    Ok(found)
}

/// The task's place in its column, and the task.
fn task(text: &str, last_status: Option<&str>) -> Result<(f64, Record), String> {
    let mut lines = text.trim_start().lines();
    if lines.next().map(str::trim_end) != Some("---") || !lines.clone().any(|line| line.trim_end() == "---") {
        return Err("it does not begin with a head between two `---` lines".into());
    }
    let head: String = lines.by_ref().take_while(|line| line.trim_end() != "---").flat_map(|it| ["\n", it]).collect();
    let head =
        Fields::read(&head, &FIELDS).map_err(|error| format!("line {}: {}", error.marker().line(), error.info()))?;
    if head.one("id").is_empty() {
        return Err("its head has no `id`".into());
    }
    let status = head.one("status");
    let record = Record {
        id: head.one("id").into(),
        created: head.one("created_date").chars().filter(char::is_ascii_digit).take(8).collect(),
        title: head.one("title").into(),
        description: SCAFFOLD.replace_all(&lines.collect::<Vec<_>>().join("\n"), "").into(),
        done: tracker::is_finished(status) || last_status == Some(&folded(status)),
        priority: tracker::priority(head.one("priority")),
        parent: head.all("parent_task_id").first().cloned(),
        after: head.all("dependencies").iter().flat_map(|ids| ids.split(',')).map(|id| id.trim().into()).collect(),
    };
    Ok((head.one("ordinal").parse().unwrap_or(f64::MAX), record))
}

/// The last column holds the finished tasks. Where there is a Done, one after it may be Blocked, and is open.
fn last_status(root: &Path) -> Result<Option<String>> {
    let files = ["config.yml", "config.yaml", "../backlog.config.yml"].map(|name| root.join(name));
    let Some(file) = files.iter().find(|file| file.is_file()) else { return Ok(None) };
    let config = Fields::read(&text_of(file)?, &["statuses"]).map_err(|error| {
        Refusal::new(
            Code::Invalid,
            format!("{} is not valid YAML: {error}.", file.display()),
            "Correct its `statuses`.",
        )
    })?;
    let mut statuses: Vec<_> = config.all("statuses").iter().map(|status| folded(status)).collect();
    Ok(statuses.pop().filter(|_| !statuses.is_empty() && !statuses.contains(&"done".into())))
}

/// `TASK-07.1`, `task-7.1` and `7.1` are one task, and links keep an old prefix after it is changed.
fn same_id(id: &str) -> String {
    numbers(id).map_or_else(|| folded(id), |parts| parts.iter().map(u64::to_string).collect::<Vec<_>>().join("."))
}

fn numbers(id: &str) -> Option<Vec<u64>> {
    let is_other_kind = folded(id).starts_with("draft-");
    id.rsplit('-').next().filter(|_| !is_other_kind)?.split('.').map(|part| part.trim().parse().ok()).collect()
}

fn markdown_files(folder: &Path) -> Result<Vec<PathBuf>, Refusal> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = folder.read_dir().and_then(|entries| entries.take(MAX_FILES + 1).collect::<Result<Vec<_>, _>>());
    let entries = entries.map_err(|error| Refusal::of_file(folder, &error))?;
    if entries.len() > MAX_FILES {
        let message = format!("{} has over {MAX_FILES} files.", folder.display());
        return Err(Refusal::new(Code::TooLarge, message, "Import a copy that holds only the open tasks."));
    }
    let is_task = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with(".md") && !name.starts_with('.') && name != "readme.md" && file.is_file()
    };
    let mut files: Vec<_> = entries.iter().map(|entry| entry.path()).filter(is_task).collect();
    files.sort();
    Ok(files)
}

fn text_of(file: &Path) -> Result<String> {
    let text = read_at_most(file, MAX_FILE_BYTES)?.ok_or_else(|| {
        let message = format!("{} is over {} MB.", file.display(), MAX_FILE_BYTES / 1_000_000);
        Refusal::new(Code::TooLarge, message, "Shorten it, or move it out of the folder.")
    })?;
    Ok(plain(&text))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORM: &str = "---\nid: WEB-1.10\ntitle: >-\n  Form:\n  two fields\nstatus: To Do\nassignee: @me\n\
        created_date: '2025-06-04 10:00'\ndependencies:\n- task-02\n- 3\nparent_task_id: 1\npriority: High\n---\n\n\
        ## Description\n\n<!-- SECTION:DESCRIPTION:BEGIN -->\nNo SSO.\n<!-- SECTION:DESCRIPTION:END -->\n\n\
        ## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 It signs in\n<!-- AC:END -->\n";

    fn folder_with(form: &str, statuses: &str) -> Result<Found> {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("config.yml", &*format!("project_name: a: b\nstatuses: [{statuses}]\n")),
            ("tasks/web-1.10 - Form.md", form),
            ("tasks/web-1 - Login.md", "---\nid: web-1\ntitle: Login\nparent_task_id: null\ndependencies: []\n---"),
            ("tasks/web-2 - Table.md", "---\nid: web-2\ntitle: Table\nordinal: 10\nparent_task_id:\n---\n"),
            ("tasks/web-4 - Logo.md", "---\nid: web-4\ntitle: Logo\nstatus: live\n---\n"),
            ("tasks/README.md", "About these files"),
            ("completed/web-3 - Old.md", ""),
            ("archive/tasks/web-2 - Dropped.md", ""),
            ("drafts/draft-1 - Idea.md", ""),
        ];
        for (name, text) in files {
            let file = folder.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        read(&folder.path().join("tasks"))
    }

    #[test]
    fn open_tasks_come_in_order_with_their_links_however_they_are_saved() {
        let found = folder_with(FORM, "To Do, Live").unwrap();
        let form = "Form: two fields (high) in Login after Table after : \
            No SSO.\n\n## Acceptance Criteria\n- [ ] #1 It signs in";
        assert_eq!(tracker::outline(&found), ["Table (normal): ", "Login (normal): ", form]);
        assert_eq!((found.items.len(), &*found.items[2].1.id), (6, "backlog.md 1.10 20250604"));
        assert_eq!(found.notes, ["left out 1 draft. `backlog draft promote` makes one a task."]);
        let saved = format!("\u{feff}\n{}", FORM.replace("---", "--- ").replace("priority", "Priority"));
        assert_eq!(folder_with(&saved.replace('\n', "\r\n"), "To Do, Live").unwrap(), found);
        assert_eq!(tracker::outline(&folder_with(FORM, "To Do, Done, Live").unwrap())[3], "Logo (normal): ");
    }

    #[test]
    fn a_broken_file_is_named() {
        let cases = [
            ("# Notes", "it does not begin with a head"),
            ("---\nid: a-1\ntitle: Cut", "it does not begin with a head"),
            ("---\ntitle: Form\n---", "its head has no `id`"),
            ("---\nid: a-1\ntitle: Fix: it\n---", "line 3: "),
        ];
        for (text, fault) in cases {
            let error = folder_with(text, "").unwrap_err().to_string();
            assert!(error.contains(&format!("Form.md is no task of Backlog.md: {fault}")), "{error}");
        }
    }
}
