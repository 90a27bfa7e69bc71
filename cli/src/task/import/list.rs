//! Makes tasks of a Markdown list's items, each with its heading as context.

use muster_protocol::messages::TaskOrigin;
use muster_protocol::{Code, Refusal, words};

use super::item::{Found, Item, MAX_ITEMS};
use super::{checklist, known};

const MAX_LIST_BYTES: usize = 10_000_000;

pub fn read(text: &str, name: &str) -> Result<Found, Refusal> {
    let refuse = |code, fault: &str, hint| Err(Refusal::new(code, format!("{name} {fault}."), hint));
    if text.len() > MAX_LIST_BYTES {
        return refuse(Code::TooLarge, &format!("is over {} MB", MAX_LIST_BYTES / 1_000_000), "Split it.");
    }
    let checklist::Checklist { items, stray_lines } = checklist::read(text);
    if items.is_empty() {
        let hint = "Begin each task's line with `- `, `- [ ] `, `* ` or `1. `.";
        return refuse(Code::Invalid, "has no list items", hint);
    }
    if items.len() > MAX_ITEMS {
        return refuse(Code::TooLarge, &format!("has over {MAX_ITEMS} items"), "Split it.");
    }
    let mut found = Found::default();
    if !stray_lines.is_empty() {
        let lines = words::some_of(&stray_lines);
        found.notes.push(format!("these lines of {name} belong to no list item, and are left out: {lines}."));
    }
    let ids = known::list_ids(&items);
    let origin = |id| TaskOrigin { id, from: name.into(), closes: None };
    found.items = items.into_iter().map(with_context).zip(ids.into_iter().map(origin)).collect();
    Ok(found)
}

fn with_context(item: Item) -> Item {
    match item.heading.as_str() {
        "" => item,
        heading => {
            Item { description: format!("Section: {heading}\n\n{}", item.description).trim_end().into(), ..item }
        }
    }
}
