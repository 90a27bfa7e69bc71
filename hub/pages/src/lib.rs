//! A board keeps its tasks for good, and seldom reads the old ones. So its maps are cut into pages, each of which is
//! read from a file when it is first asked for.

mod file;
mod keys;
mod map;
#[cfg(test)]
mod tests;

pub use file::{Damaged, HasPages, PageFile, Pages, Spot};
pub use keys::PageKey;
pub use map::PagedMap;
