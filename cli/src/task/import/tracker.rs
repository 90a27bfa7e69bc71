//! What the readers of other trackers share: their records name each other by id.

use std::collections::HashMap;

use muster_protocol::messages::{Priority, TaskOrigin};
use muster_protocol::{Code, Refusal, text, words};

use super::item::{Found, Item, MAX_ITEMS, folded, plain};

/// Within what the board takes.
const MAX_DESCRIPTION_BYTES: usize = 500_000;

#[derive(Default)]
pub struct Record {
    /// As the tracker shows it.
    pub id: String,
    /// What tells it from an earlier record with this id, in a tracker that reuses ids.
    pub created: String,
    pub title: String,
    pub description: String,
    pub done: bool,
    pub priority: Priority,
    pub parent: Option<String>,
    pub after: Vec<String>,
}

/// `same_id` gives the one spelling of an id. Stored origins hold it and `tracker`, so neither may change.
pub fn link(tracker: &str, records: Vec<Record>, same_id: fn(&str) -> String) -> Result<Found, Refusal> {
    let records = with_origin_ids(tracker, records, same_id);
    if records.iter().filter(|(record, _)| !record.done).count() > MAX_ITEMS {
        let message = format!("This {tracker} board has over {MAX_ITEMS} open items.");
        return Err(Refusal::new(Code::TooLarge, message, "Close some, or import a part of it at a time."));
    }
    let mut places = HashMap::new();
    for (place, (record, _)) in records.iter().enumerate() {
        // Of two with one id, a link means the open one.
        places.entry(same_id(&record.id)).and_modify(|it| *it = if record.done { *it } else { place }).or_insert(place);
    }
    let (mut found, mut dangling) = (Found::default(), Vec::new());
    for (record, origin_id) in records {
        let Record { id, title, description, done, priority, parent, after, .. } = record;
        let (title, mut description) = (plain(&title), plain(&description));
        let from = format!("{tracker} {id}");
        if !done && title.trim().is_empty() {
            return Err(Refusal::new(Code::Invalid, format!("{from} has no title."), "Give it one, and import again."));
        }
        if description.len() > MAX_DESCRIPTION_BYTES {
            let start = text::head(&description, MAX_DESCRIPTION_BYTES);
            description = format!("{start}\n\n(Cut here. The rest is in {from}.)");
        }
        let mut place_of = |other: &String| {
            let place = places.get(&same_id(other)).copied();
            dangling.extend((place.is_none() && !done).then(|| format!("{id} to {other}")));
            place
        };
        let parent = parent.as_ref().and_then(&mut place_of);
        let after = after.iter().filter_map(place_of).collect();
        let (title, description) = (title.split_whitespace().collect::<Vec<_>>().join(" "), description.trim().into());
        let item = Item { title, description, done, priority, parent, after, ..Item::default() };
        found.items.push((item, TaskOrigin { id: origin_id, from, closes: None }));
    }
    if !dangling.is_empty() {
        found.notes.push(format!("these links lead to no item, and are left out: {}.", words::some_of(dangling)));
    }
    Ok(found)
}

/// A merge can leave an id twice. With the same title the later record counts; with another title both do.
fn with_origin_ids(tracker: &str, records: Vec<Record>, same_id: fn(&str) -> String) -> Vec<(Record, String)> {
    let (mut kept, mut places) = (Vec::<(Record, String)>::new(), HashMap::<String, usize>::new());
    for record in records {
        let mut id = folded(&format!("{tracker} {} {}", same_id(&record.id), record.created));
        if places.get(&id).is_some_and(|place| folded(&kept[*place].0.title) != folded(&record.title)) {
            id = format!("{id} / {}", text::head(&folded(&record.title), 1000));
        }
        match *places.entry(id.clone()).or_insert(kept.len()) {
            place if place < kept.len() => kept[place].0 = record,
            _ => kept.push((record, id)),
        }
    }
    kept
}

/// Users name their own statuses, so any other one counts as open.
pub fn is_finished(status: &str) -> bool {
    let letters: String = status.to_lowercase().chars().filter(|c| c.is_alphabetic()).collect();
    let finished = ["done", "closed", "complete", "completed", "finished", "resolved"];
    let cancelled = ["cancelled", "canceled", "archived", "duplicate", "tombstone", "wontdo", "wontfix"];
    finished.contains(&&*letters) || cancelled.contains(&&*letters)
}

pub fn priority(word: &str) -> Priority {
    match &*folded(word) {
        "urgent" | "critical" | "0" | "p0" => Priority::Urgent,
        "high" | "1" | "p1" => Priority::High,
        "low" | "3" | "p3" | "4" | "p4" => Priority::Low,
        _ => Priority::Normal,
    }
}

/// Each open item in a line, for the readers' tests.
#[cfg(test)]
pub fn outline(found: &Found) -> Vec<String> {
    let line = |Item { title, description, priority, parent, after, .. }: &Item| {
        let links = parent.iter().map(|place| ("in", place)).chain(after.iter().map(|place| ("after", place)));
        let links: String = links.map(|(word, place)| format!(" {word} {}", found.items[*place].0.title)).collect();
        format!("{title} ({priority}){links}: {description}")
    };
    found.items.iter().filter(|(item, _)| !item.done).map(|(item, _)| line(item)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(id: &str, title: &str) -> Record {
        Record { id: id.into(), title: title.into(), ..Record::default() }
    }

    #[test]
    fn repeated_ids_and_links_to_nothing_lose_no_item() {
        let records = vec![
            record("a", "Old"),
            Record { parent: Some("gone".into()), after: vec!["C".into()], ..record("b", "One") },
            record("B", "Two"),
            record("c", "\x1b[32mThree\x1b[0m"),
            Record { done: true, ..record("a", "old") },
        ];
        let found = link("Beads", records, folded).unwrap();
        assert_eq!(outline(&found), ["One (normal) after Three: ", "Two (normal): ", "Three (normal): "]);
        let ids: Vec<_> = found.items.iter().map(|(_, origin)| &origin.id).collect();
        assert_eq!(ids, ["beads a", "beads b", "beads b / two", "beads c"]);
        assert_eq!(found.notes, ["these links lead to no item, and are left out: b to gone."]);
    }

    #[test]
    fn what_the_board_would_refuse_is_refused_or_cut_beforehand() {
        let many = |done| (0..=MAX_ITEMS).map(|n| Record { done, ..record(&n.to_string(), "T") }).collect();
        assert_eq!(link("Beads", many(false), folded).unwrap_err().code, Code::TooLarge);
        assert!(link("Beads", many(true), folded).is_ok());
        assert_eq!(link("Beads", vec![record("a", " ")], folded).unwrap_err().message, "Beads a has no title.");
        let long = link("Beads", vec![Record { description: "é".repeat(300_000), ..record("a", "T") }], folded);
        assert!(long.unwrap().items[0].0.description.ends_with("é\n\n(Cut here. The rest is in Beads a.)"));
    }
}
