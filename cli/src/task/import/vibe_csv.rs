//! Reads the `issues.csv` of a Vibe Kanban export, also after a spreadsheet has saved it.

use std::collections::BTreeSet;

use csv::{Reader, ReaderBuilder, StringRecord, Trim};
use muster_protocol::{Code, Refusal};

use super::item::{Found, folded};
use super::project::{Choice, Project};
use super::tracker::{self, Record};

const NEEDED: [&str; 3] = ["issueid", "title", "status"];
/// A sheet may have a title above its header.
const MAX_ROWS_TO_HEADER: usize = 20;

pub fn recognises(text: &str) -> bool {
    after_header(text).is_some()
}

pub fn read(text: &str, name: &str, choice: &Choice) -> Result<Found, Refusal> {
    let refuse = |fault: String| {
        let hint = "Import the `issues.csv` of a Vibe Kanban export, or correct this one.";
        Refusal::new(Code::Invalid, format!("{name}{fault}."), hint)
    };
    let (header, mut reader) =
        after_header(text).ok_or_else(|| refuse(" has no row with the columns Issue ID, Title and Status".into()))?;
    let column = |name: &str| header.iter().position(|it| it == name);
    let mut rows = Vec::new();
    for row in reader.records() {
        let row = row.map_err(|error| refuse(format!(" cannot be read: {error}")))?;
        if row.iter().all(str::is_empty) || column_names(&row) == header {
            continue;
        }
        let cell = |name: &str| column(name).and_then(|place| row.get(place));
        let line = row.position().map_or(0, |position| position.line());
        let is_too_long = row.iter().skip(header.len()).any(|cell| !cell.is_empty());
        if is_too_long || NEEDED.iter().any(|name| cell(name).is_none()) {
            let (cells, columns) = (row.len(), header.len());
            return Err(refuse(format!(", line {line}, has {cells} cell(s) where the header has {columns}")));
        }
        let cell = |name: &str| cell(name).unwrap_or_default().to_owned();
        if cell("issueid").is_empty() {
            return Err(refuse(format!(", line {line}, has no Issue ID")));
        }
        let record = Record {
            id: cell("issueid"),
            title: cell("title"),
            description: cell("description"),
            done: tracker::is_finished(&cell("status")),
            priority: tracker::priority(&cell("priority")),
            parent: Some(cell("parentissue")).filter(|id| !id.is_empty()),
            ..Record::default()
        };
        rows.push((cell("project"), record));
    }
    let mut seen = BTreeSet::new();
    let names = rows.iter().map(|(name, _)| name).filter(|name| seen.insert(folded(name)));
    let projects: Vec<_> =
        names.map(|name| Project { id: folded(name), name: name.clone(), repositories: Vec::new() }).collect();
    let Some(project) = choice.among(&projects, name)? else { return Ok(Found::default()) };
    let records = rows.into_iter().filter(|(name, _)| folded(name) == project.id).map(|(_, record)| record);
    let mut found = tracker::link("Vibe Kanban", records.collect(), folded)?;
    if choice.name.is_none() && projects.len() > 1 {
        found.notes.push(format!("took the project \"{}\". `--project` chooses another.", project.name));
    }
    Ok(found)
}

/// The columns' names, and a reader at the row below them.
fn after_header(text: &str) -> Option<(Vec<String>, Reader<&[u8]>)> {
    b",;\t".iter().find_map(|delimiter| {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(*delimiter).has_headers(false).flexible(true).trim(Trim::All);
        let mut reader = builder.from_reader(text.as_bytes());
        let mut rows = reader.records().take(MAX_ROWS_TO_HEADER).flatten().map(|row| column_names(&row));
        let header = rows.find(|names| NEEDED.iter().all(|needed| names.iter().any(|name| name == needed)))?;
        Some((header, reader))
    })
}

fn column_names(row: &StringRecord) -> Vec<String> {
    row.iter().map(|cell| cell.to_lowercase().replace([' ', '\u{a0}', '_', '"'], "")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: &str = "Issue ID,Title,Description,Status,Priority,Project,Parent Issue\n\
        S-2,Form,\"Two \"\"fields\"\".\nNo more.\",In review,Urgent,Shop,S-1\n\
        S-1,Login,,Backlog,Medium,Shop,\n\
        S-3,Old,,Cancelled,,Shop,\n\
        S-4,Post,,To do,Low,Blog,\n";

    fn of_shop(text: &str) -> Result<Found, Refusal> {
        read(text, "x", &Choice { name: None, workspace: "/code/shop".into() })
    }

    #[test]
    fn a_projects_open_issues_are_the_same_however_the_sheet_is_saved() {
        let found = of_shop(ROWS).unwrap();
        assert_eq!(tracker::outline(&found), ["Form (urgent) in Login: Two \"fields\".\nNo more.", "Login (normal): "]);
        assert_eq!(found.items.len(), 3);
        let saved = [
            format!("sep=;\nOur issues\n\n{};;;\n", ROWS.replace(',', ";")),
            ROWS.replace(',', "\t").replace("Issue ID", " ISSUE_ID ").replace("Cancelled", "CANCELLED"),
            ROWS.replace("Shop,\n", "shop\n\n").replace(",S-1", ", s-1,,"),
            ROWS.repeat(2),
        ];
        for text in saved {
            assert_eq!(of_shop(&text).unwrap(), found, "{text}");
        }
    }

    #[test]
    fn a_broken_row_is_named() {
        let cases = [
            ("S-5,Cut,\"off\nS-6,Lost,,To do,,Shop,\n", "x, line 7, has 3 cell(s) where the header has 7."),
            ("S-5,One, two,,To do,,Shop,S-1\n", "x, line 7, has 8 cell(s) where the header has 7."),
            (",New,,To do,,Shop,\n", "x, line 7, has no Issue ID."),
        ];
        for (row, message) in cases {
            assert_eq!(of_shop(&format!("{ROWS}{row}")).unwrap_err().message, message);
        }
    }
}
