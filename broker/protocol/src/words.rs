//! Short forms for messages.

use std::fmt::Display;

/// The first few, and how many more.
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// An object id as people quote it.
pub fn short_id(id: impl Display) -> String {
    id.to_string().chars().take(8).collect()
}
