//! Where a card goes when it is moved across the board.

use crate::prelude::*;

/// The column `by` places to the right.
pub fn neighbour(column: Column, by: isize) -> Option<Column> {
    Column::ALL.get((column as usize).checked_add_signed(by)?).copied()
}

/// What `moved` must stand above to take the place of `other`: it goes below a task that it comes down to.
pub fn place_of(column: &[Rc<Task>], moved: TaskKey, other: TaskKey) -> Option<TaskKey> {
    let position = |key| column.iter().position(|task| task.key == key);
    match (position(moved), position(other)) {
        (Some(from), Some(to)) if from < to => column.get(to + 1).map(|task| task.key),
        _ => Some(other),
    }
}
