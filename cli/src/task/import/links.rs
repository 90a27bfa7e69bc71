//! Decides which parents and dependencies the new tasks get, and an order to add them in.
//!
//! Other trackers allow links that the board refuses. Those are left out here, so that no import stops halfway.

use std::collections::{BTreeSet, HashMap};

use muster_protocol::messages::{Task, TaskOrigin};
use muster_protocol::{Code, Refusal, text, words};

use super::item::{Item, MAX_ITEMS};

/// The board's own limits.
const MAX_SUBTASKS: usize = 100;
const MAX_DEPENDENCIES: usize = 100;
const MAX_NESTING: usize = 8;
/// Each dependency is checked for a cycle, which takes a search.
const MAX_LINKS: usize = 10_000;

/// Removes from the new items each link that cannot be made, and gives notes on those that the user would miss.
pub fn prune(
    wanted: &mut [(Item, TaskOrigin)],
    known: &[Option<&Task>],
    board: &[Task],
) -> Result<Vec<String>, Refusal> {
    let mut new: Vec<_> = (0..wanted.len()).filter(|place| !wanted[*place].0.done && known[*place].is_none()).collect();
    if new.iter().map(|place| wanted[*place].0.after.len()).sum::<usize>() > MAX_LINKS {
        let message = format!("The new tasks have over {MAX_LINKS} dependencies.");
        return Err(Refusal::new(Code::TooLarge, message, "Import a part of them at a time."));
    }
    // The board's tasks come first in the graph. A finished item is nothing to link to.
    let of_key: HashMap<_, _> = board.iter().enumerate().map(|(node, task)| (task.key, node)).collect();
    let node = |(place, (item, _)): (usize, &(Item, TaskOrigin))| match known[place] {
        _ if item.done => None,
        Some(task) => Some(of_key[&task.key]),
        None => Some(board.len() + place),
    };
    let nodes: Vec<_> = wanted.iter().enumerate().map(node).collect();
    let mut graph = Graph(vec![Node::default(); board.len() + wanted.len()]);
    for (node, task) in board.iter().enumerate() {
        graph.0[node].after = task.after.iter().filter_map(|key| of_key.get(key).copied()).collect();
        if let Some(parent) = task.parent.and_then(|key| of_key.get(&key)) {
            graph.0[node].parent = Some(*parent);
            graph.0[*parent].subtasks.push(node);
        }
    }

    let titles: Vec<_> = wanted.iter().map(|(item, _)| text::one_line(&item.title, 40)).collect();
    let (mut circular, mut too_many) = (Vec::new(), Vec::new());
    let mut keeps = |place: usize, word: &str, other: usize, outcome: Option<Result<(), Fault>>| {
        if let Some(Err(fault)) = outcome {
            let list = if fault == Fault::Cycle { &mut circular } else { &mut too_many };
            list.push(format!("\"{}\" {word} \"{}\"", titles[place], titles[other]));
        }
        outcome == Some(Ok(()))
    };
    // From the top down, since a subtask's depth and its inherited dependencies are its parent's.
    let parent_of = |place: &usize| wanted[*place].0.parent;
    new.sort_by_cached_key(|place| std::iter::successors(Some(*place), parent_of).take(MAX_ITEMS).count());
    for &place in &new {
        let mut link = |parent: usize| nodes[parent].map(|parent| graph.set_parent(board.len() + place, parent));
        wanted[place].0.parent.take_if(|parent| !keeps(place, "below", *parent, link(*parent)));
    }
    new.sort_by_cached_key(|place| graph.line(board.len() + place).count());
    for &place in &new {
        let mut link = |other: usize| nodes[other].map(|other| graph.add_dependency(board.len() + place, other));
        wanted[place].0.after.retain(|other| keeps(place, "after", *other, link(*other)));
    }

    let limits =
        format!("pass the limit of {MAX_SUBTASKS} subtasks, {MAX_NESTING} levels or {MAX_DEPENDENCIES} dependencies");
    let faults = [("make tasks wait for each other", circular), (&*limits, too_many)];
    let note = |(why, links)| format!("these links would {why}, and are left out: {}.", words::some_of(links));
    Ok(faults.into_iter().filter(|(_, links)| !links.is_empty()).map(note).collect())
}

/// The list's own order, but each item after its parent and after those that it waits for.
pub fn in_order_of_need(wanted: &[(Item, TaskOrigin)], known: &[Option<&Task>]) -> Vec<usize> {
    let (mut seen, mut order) = (BTreeSet::new(), Vec::new());
    let mut open: Vec<_> = (0..wanted.len()).rev().map(|place| (place, false)).collect();
    while let Some((place, is_ready)) = open.pop() {
        if is_ready {
            order.push(place);
        } else if seen.insert(place) {
            open.push((place, true));
            let (item, _) = &wanted[place];
            if !item.done && known[place].is_none() {
                open.extend(item.parent.iter().chain(&item.after).rev().map(|needed| (*needed, false)));
            }
        }
    }
    order
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Cycle,
    Limit,
}

struct Graph(Vec<Node>);

#[derive(Clone, Default)]
struct Node {
    parent: Option<usize>,
    subtasks: Vec<usize>,
    after: Vec<usize>,
}

impl Graph {
    /// A task and those above it.
    fn line(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |node| self.0[*node].parent)
    }

    fn levels_from(&self, node: usize) -> usize {
        1 + self.0[node].subtasks.iter().map(|subtask| self.levels_from(*subtask)).max().unwrap_or(0)
    }

    fn set_parent(&mut self, node: usize, parent: usize) -> Result<(), Fault> {
        if self.line(parent).any(|above| above == node) {
            return Err(Fault::Cycle);
        }
        let levels = self.line(parent).count() + self.levels_from(node);
        if levels > MAX_NESTING || self.0[parent].subtasks.len() >= MAX_SUBTASKS {
            return Err(Fault::Limit);
        }
        self.0[node].parent = Some(parent);
        self.0[parent].subtasks.push(node);
        Ok(())
    }

    fn add_dependency(&mut self, node: usize, other: usize) -> Result<(), Fault> {
        let present = || self.line(node).flat_map(|above| &self.0[above].after);
        if present().any(|it| *it == other) {
            return Ok(());
        }
        if present().count() >= MAX_DEPENDENCIES {
            return Err(Fault::Limit);
        }
        if self.end_needs_start(other, node) {
            return Err(Fault::Cycle);
        }
        self.0[node].after.push(other);
        Ok(())
    }

    /// A task ends after its subtasks. It starts after its dependencies have ended, and those of its parent.
    fn end_needs_start(&self, ending: usize, starting: usize) -> bool {
        let (mut seen, mut open) = (vec![[false; 2]; self.0.len()], vec![(ending, true)]);
        while let Some((node, is_end)) = open.pop() {
            if node == starting {
                return true;
            }
            if !std::mem::replace(&mut seen[node][usize::from(is_end)], true) {
                let Node { parent, subtasks, after } = &self.0[node];
                match is_end {
                    true => open.extend(subtasks.iter().map(|it| (*it, true)).chain([(node, false)])),
                    false => open.extend(after.iter().map(|it| (*it, true)).chain(parent.map(|it| (it, false)))),
                }
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use muster_protocol::TaskKey;

    use super::*;

    type Links = (Option<usize>, Vec<usize>);

    /// The board's tasks are the first items. Gives the links that stay, and the notes.
    fn pruned(links: &[Links], board: &[Task]) -> (Vec<Links>, String) {
        let item = |(place, (parent, after)): (usize, Links)| {
            let origin = TaskOrigin { id: String::new(), from: String::new(), closes: None };
            (Item { title: place.to_string(), parent, after, ..Item::default() }, origin)
        };
        let mut wanted: Vec<_> = links.iter().cloned().enumerate().map(item).collect();
        let known: Vec<_> = (0..links.len()).map(|place| board.get(place)).collect();
        let notes = prune(&mut wanted, &known, board).unwrap();
        let mut added = BTreeSet::new();
        for place in in_order_of_need(&wanted, &known) {
            let (item, _) = &wanted[place];
            assert!(item.parent.iter().chain(&item.after).all(|needed| added.contains(needed)));
            added.insert(place);
        }
        assert_eq!(added.len(), links.len());
        (wanted.into_iter().map(|(item, _)| (item.parent, item.after)).collect(), notes.join("\n"))
    }

    #[test]
    fn a_cycle_loses_one_link_and_a_parent_stays_before_a_dependency() {
        let free = || (None, vec![]);
        let cases: [(Vec<Links>, Vec<Links>); 6] = [
            (vec![(Some(0), vec![0])], vec![free()]),
            (vec![(None, vec![1]), (None, vec![0])], vec![(None, vec![1]), free()]),
            (vec![(Some(1), vec![]), (Some(0), vec![])], vec![(Some(1), vec![]), free()]),
            (vec![(None, vec![1]), (Some(0), vec![0])], vec![free(), (Some(0), vec![])]),
            (
                vec![(None, vec![2]), (Some(0), vec![]), (None, vec![1])],
                vec![(None, vec![2]), (Some(0), vec![]), free()],
            ),
            (vec![free(), (Some(0), vec![2]), (None, vec![0])], vec![free(), (Some(0), vec![]), (None, vec![0])]),
        ];
        for (links, expected) in cases {
            let (kept, notes) = pruned(&links, &[]);
            assert_eq!(kept, expected);
            assert!(notes.contains("wait for each other"), "{notes}");
        }
        let siblings = [(Some(2), vec![1]), (Some(2), vec![]), free()];
        assert_eq!(pruned(&siblings, &[]), (siblings.to_vec(), String::new()));
    }

    #[test]
    fn links_beyond_the_boards_limits_are_left_out() {
        let orphans = |links: Vec<Links>| -> Vec<_> {
            let (kept, notes) = pruned(&links, &[]);
            assert!(notes.contains("pass the limit"), "{notes}");
            (0..kept.len()).filter(|place| kept[*place].0.is_none()).collect()
        };
        assert_eq!(orphans((0..10_usize).map(|place| (place.checked_sub(1), vec![])).collect()), [0, 8]);
        assert_eq!(orphans((0..102).map(|place| ((place > 0).then_some(0), vec![])).collect()), [0, 101]);
        let mut links = vec![(Some(1), (62..122).collect()), (None, (2..62).collect())];
        links.resize(122, (None, vec![]));
        assert_eq!(pruned(&links, &[]).0[0].1.len(), 40);
    }

    #[test]
    fn the_links_on_the_board_count() {
        let task = |number| Task { key: TaskKey(number), ..Task::default() };
        let board = [task(1), Task { after: vec![TaskKey(1)], ..task(2) }, task(3)];
        let (kept, notes) = pruned(&[(None, vec![]), (None, vec![]), (None, vec![]), (Some(0), vec![1, 2])], &board);
        assert_eq!(kept[3], (Some(0), vec![2]));
        assert_eq!(notes, "these links would make tasks wait for each other, and are left out: \"3\" after \"1\".");
    }
}
