//! Reads what `bd export` writes: one JSON object a line.

use muster_protocol::{Code, Refusal, words};
use serde::Deserialize;
use serde_json::Value;

use super::item::{Found, folded};
use super::tracker::{self, Record};

/// Beads keeps its agents' own bookkeeping as issues of these types.
const NO_WORK: [&str; 6] = ["agent", "event", "gate", "message", "rig", "role"];

#[derive(Deserialize)]
struct Issue {
    id: String,
    title: String,
    description: Option<String>,
    design: Option<String>,
    acceptance_criteria: Option<String>,
    notes: Option<String>,
    status: Option<String>,
    priority: Option<Value>,
    issue_type: Option<String>,
    dependencies: Option<Vec<Dependency>>,
    ephemeral: Option<bool>,
    pinned: Option<bool>,
    is_template: Option<bool>,
}

#[derive(Deserialize)]
struct Dependency {
    depends_on_id: String,
    #[serde(rename = "type")]
    kind: String,
}

/// An object, or an array of objects as `bd list --json` prints it.
pub fn recognises(text: &str) -> bool {
    let start: String = text.chars().filter(|c| !c.is_whitespace()).take(3).collect();
    start.trim_start_matches('[').starts_with("{\"")
}

pub fn read(text: &str, name: &str) -> Result<Found, Refusal> {
    let refuse = |line: usize, fault: String| {
        let message = format!("{name}, line {line}, is no issue of a Beads export: {fault}.");
        Refusal::new(Code::Invalid, message, "Correct it, or write the file again with `bd export`.")
    };
    let (mut records, mut no_work) = (Vec::new(), Vec::new());
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    while let Some(value) = values.next() {
        let values_here = match value.map_err(|error| refuse(error.line(), error.to_string()))? {
            Value::Array(several) => several,
            one => vec![one],
        };
        for value in values_here.iter().filter(|value| !is_header_or_memory(value)) {
            let line = || text[..values.byte_offset()].lines().count();
            let issue = Issue::deserialize(value).map_err(|error| refuse(line(), error.to_string()))?;
            if issue.is_finished() || issue.is_work() {
                records.push(issue.into_record());
            } else {
                no_work.push(issue.id);
            }
        }
    }
    let mut found = tracker::link("Beads", records, folded)?;
    if !no_work.is_empty() {
        let (count, ids) = (words::count(no_work.len(), "record"), words::some_of(no_work));
        found
            .notes
            .push(format!("left out {count} that Beads marks as ephemeral, pinned, a template or internal: {ids}."));
    }
    Ok(found)
}

fn is_header_or_memory(value: &Value) -> bool {
    value.get("_schema").is_some() || value.get("_type").is_some_and(|kind| kind != "issue")
}

impl Issue {
    fn is_finished(&self) -> bool {
        self.status.as_deref().is_some_and(tracker::is_finished)
    }

    fn is_work(&self) -> bool {
        let word = |field: &Option<String>| folded(field.as_deref().unwrap_or_default());
        let is_marked = [self.ephemeral, self.pinned, self.is_template].contains(&Some(true));
        !is_marked && word(&self.status) != "pinned" && !NO_WORK.contains(&&*word(&self.issue_type))
    }

    fn into_record(self) -> Record {
        let done = self.is_finished();
        let sections = [
            ("", self.description),
            ("## Design\n\n", self.design),
            ("## Acceptance criteria\n\n", self.acceptance_criteria),
            ("## Notes\n\n", self.notes),
        ];
        let section = |(heading, text): (&str, Option<String>)| {
            text.filter(|text| !text.trim().is_empty()).map(|text| format!("{heading}{}", text.trim()))
        };
        let dependencies = self.dependencies.unwrap_or_default();
        let linked = |kind: &'static str| {
            dependencies.iter().filter(move |it| folded(&it.kind) == kind).map(|it| it.depends_on_id.clone())
        };
        Record {
            id: self.id,
            title: self.title,
            description: sections.into_iter().filter_map(section).collect::<Vec<_>>().join("\n\n"),
            done,
            priority: tracker::priority(self.priority.unwrap_or_default().to_string().trim_matches('"')),
            parent: linked("parent-child").next(),
            after: linked("blocks").collect(),
            ..Record::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINES: [&str; 8] = [
        r#"{"_schema":"beads-jsonl/1"}"#,
        r#"{"id":"s-1.1","title":"Form","priority":0,"description":"Two fields.","notes":"No SSO.","design":"","dependencies":[{"depends_on_id":"s-1","type":"parent-child"},{"depends_on_id":"s-2","type":"blocks"},{"depends_on_id":"s-3","type":"related"}]}"#,
        r#"{"_type":"issue","id":"s-1","title":"Login","status":"in_progress","priority":"P1","dependencies":null}"#,
        r#"{"id":"s-2","title":"Table","status":"awaiting_qa","priority":4}"#,
        r#"{"id":"s-3","title":"Old","status":"Closed","priority":2}"#,
        r#"{"id":"s-4","title":"Patrol","status":"open","ephemeral":true}"#,
        r#"{"id":"s-5","title":"Hello","status":"open","issue_type":"message"}"#,
        r#"{"_type":"memory","key":"k","value":"v"}"#,
    ];

    #[test]
    fn open_issues_come_with_their_texts_parents_and_blockers() {
        let found = read(&LINES.join("\n"), "x").unwrap();
        let form = "Form (urgent) in Login after Table: Two fields.\n\n## Notes\n\nNo SSO.";
        assert_eq!(tracker::outline(&found), [form, "Login (high): ", "Table (low): "]);
        assert_eq!(found.items.len(), 4);
        assert!(found.notes[0].starts_with("left out 2 records"), "{:?}", found.notes);
        for text in [LINES.join(" \n\n"), format!("[\n{}\n]", LINES.join(",\n"))] {
            assert!(recognises(&text));
            assert_eq!(read(&text, "x").unwrap(), found);
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        for bad in ["<<<<<<< HEAD", r#"{"id":"s-9","title":"Cut"#, r#"{"id":"s-9"}"#, "7"] {
            let refusal = read(&format!("{}\n\n{bad}", LINES[3]), "x").unwrap_err();
            assert!(refusal.message.starts_with("x, line 3, is no issue"), "{refusal}");
        }
    }
}
