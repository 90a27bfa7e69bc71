//! Finds the task that an item has already become.
//!
//! A list's item has no id of its own. Its origin is `list N: parent / title`, and its heading on a second line if it
//! has one. Boards store these, so the form must stay. An origin without a heading matches under any.

use std::collections::{BTreeSet, HashMap};

use muster_protocol::messages::{Task, TaskOrigin};

use super::item::{Item, MAX_TITLE_CHARS, folded};

pub fn list_ids(items: &[Item]) -> Vec<String> {
    let ids = numbered(items.iter().map(|item| name(item.parent.map(|place| &*items[place].title), &item.title)));
    let with_heading =
        |(id, item): (String, &Item)| format!("{id}\n{}", folded(&item.heading)).trim_end_matches('\n').into();
    ids.into_iter().zip(items).map(with_heading).collect()
}

/// For each item, its task. Only the hub knows the deleted ones.
pub fn find<'a>(wanted: &[(Item, TaskOrigin)], board: &'a [Task]) -> Vec<Option<&'a Task>> {
    let by_origin: HashMap<_, _> = board.iter().filter_map(|task| Some((&*task.origin.as_ref()?.id, task))).collect();
    let mut found: Vec<_> = wanted.iter().map(|(_, origin)| by_origin.get(&*origin.id).copied()).collect();

    // A namesake that is added above an item changes its number.
    take_free(wanted, board, &mut found, |now, earlier| heading(now).is_some() && heading(now) == heading(earlier));

    // Without the heading: imported before it had one, made by hand, or read from this board's own export.
    let taken: BTreeSet<_> = found.iter().flatten().filter(|task| has_heading(task)).map(|task| task.key).collect();
    let by_name = by_present_name(board);
    let ids: Vec<_> = wanted.iter().map(|(_, origin)| origin.id.lines().next().unwrap_or_default()).collect();
    let spoken_for: BTreeSet<_> = ids.iter().filter_map(|id| Some(by_origin.get(id)?.key)).collect();
    for (((item, _), id), task) in wanted.iter().zip(ids).zip(&mut found) {
        let fits = |task: &&&Task| item.heading.is_empty() || !has_heading(task) && !spoken_for.contains(&task.key);
        let namesake = by_origin.get(id).or(by_name.get(id).filter(fits)).copied();
        *task = task.or(namesake.filter(|task| !taken.contains(&task.key)));
    }

    // The item has moved in its file, or its heading was reworded.
    take_free(wanted, board, &mut found, |now, earlier| {
        now.from == earlier.from || [now, earlier].iter().any(|it| it.from == "stdin")
    });
    found
}

/// Gives each open item that has no task one of its name that fits, and that no other item has.
fn take_free<'a>(
    wanted: &[(Item, TaskOrigin)],
    board: &'a [Task],
    found: &mut [Option<&'a Task>],
    fits: impl Fn(&TaskOrigin, &TaskOrigin) -> bool,
) {
    let mut taken: BTreeSet<_> = found.iter().flatten().map(|task| task.key).collect();
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (task, origin) in board.iter().filter_map(|task| Some((task, task.origin.as_ref()?))) {
        by_name.entry(name_in(origin)).or_default().push((task, origin));
    }
    by_name.remove(&None);
    for ((_, now), found) in wanted.iter().zip(found).filter(|((item, _), task)| !item.done && task.is_none()) {
        let mut namesakes = by_name.get(&name_in(now)).into_iter().flatten();
        *found = namesakes.find(|(task, earlier)| fits(now, earlier) && taken.insert(task.key)).map(|(task, _)| *task);
    }
}

fn by_present_name(board: &[Task]) -> HashMap<String, &Task> {
    let titles: HashMap<_, _> = board.iter().map(|task| (task.key, task.title.as_str())).collect();
    let names = board.iter().map(|task| name(task.parent.and_then(|key| titles.get(&key).copied()), &task.title));
    numbered(names).into_iter().zip(board).collect()
}

fn name(parent: Option<&str>, title: &str) -> String {
    let short = |title: &str| folded(title).chars().take(MAX_TITLE_CHARS).collect::<String>();
    format!("{} / {}", short(parent.unwrap_or_default()), short(title))
}

/// Several of the same name are counted.
fn numbered(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut counts = HashMap::new();
    let id = |name: String| format!("list {}: {name}", counts.entry(name.clone()).and_modify(|n| *n += 1).or_insert(1));
    names.map(id).collect()
}

/// Nothing unless it comes from a list.
fn name_in(origin: &TaskOrigin) -> Option<&str> {
    origin.id.strip_prefix("list ")?.split_once(": ")?.1.lines().next()
}

fn heading(origin: &TaskOrigin) -> Option<&str> {
    origin.id.lines().nth(1)
}

fn has_heading(task: &Task) -> bool {
    task.origin.as_ref().and_then(heading).is_some()
}

#[cfg(test)]
mod tests {
    use muster_protocol::TaskKey;

    use super::super::list;
    use super::*;

    /// The board has a task "Add tests" for each origin. Each item gives its task's number, or 0.
    fn check(origins: &[&str], file: &str, text: &str, expected: &[u64]) {
        let task = |(number, id): (_, &&str)| Task {
            key: TaskKey(number),
            title: "Add tests".into(),
            origin: (!id.is_empty()).then(|| TaskOrigin { id: (*id).into(), from: "a.md".into(), closes: None }),
            ..Task::default()
        };
        let board: Vec<_> = (1..).zip(origins).map(task).collect();
        let found = find(&list::read(text, file).unwrap().items, &board);
        let numbers: Vec<_> = found.iter().map(|task| task.map_or(0, |task| task.key.0)).collect();
        assert_eq!(numbers, expected, "{origins:?} {text:?}");
    }

    const API: &str = "list 1:  / add tests\napi";
    const BOTH: &str = "# Page\n- Add tests\n# API\n- Add tests";

    #[test]
    fn items_of_one_name_are_told_apart_by_their_headings() {
        check(&[API], "a.md", BOTH, &[0, 1]);
        check(&[API], "b.md", "# Page\n- Add tests", &[0]);
        check(&[API], "b.md", "## api\n- Add tests", &[1]);
        check(&[API], "a.md", "# API\n- [x] Add tests\n# Page\n- Add tests", &[1, 0]);
        check(&[API], "a.md", "- Add tests\n# API\n- Add tests", &[0, 1]);
    }

    #[test]
    fn an_item_is_still_known_when_its_heading_changes() {
        check(&[API], "a.md", "# Now\n- Add tests\n# Later\n- Add tests", &[1, 0]);
        check(&[API], "stdin", "# Now\n- Add tests", &[1]);
        check(&[API], "board.md", "## Backlog\n- [ ] **T-1** Add tests", &[1]);
        check(&[""], "a.md", BOTH, &[1, 0]);
    }

    #[test]
    fn origins_without_a_heading_still_match() {
        let (first, second) = ("list 1:  / add tests", "list 2:  / add tests");
        check(&[first, second], "b.md", BOTH, &[1, 2]);
        check(&[first, API], "a.md", "# API\n- Add tests\n# Page\n- Add tests", &[2, 1]);
        check(&[second], "a.md", BOTH, &[0, 1]);
    }
}
