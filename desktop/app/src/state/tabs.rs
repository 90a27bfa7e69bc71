//! The IDE's open files.

use std::collections::HashSet;

use muster_protocol::messages::FileSource;

const MAX_TABS: usize = 20;

#[derive(Default)]
pub struct Tabs {
    pub open: Vec<FileTab>,
    active: usize,
    /// The source that the file picker shows. Without one, the first that the hub lists.
    pub source: Option<FileSource>,
    pub changed_only: bool,
    /// The folders that the user has toggled, with the `changed_only` that they did it under.
    pub toggled: HashSet<(bool, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileTab {
    pub source: FileSource,
    pub path: String,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    File,
    Diff,
}

impl Tabs {
    pub fn active(&self) -> Option<&FileTab> {
        self.open.get(self.active)
    }

    /// A file that is open already keeps its mode.
    pub fn show(&mut self, tab: FileTab) {
        if let Some(index) = self.open.iter().position(|open| open.source == tab.source && open.path == tab.path) {
            return self.focus(index);
        }
        if self.open.len() == MAX_TABS {
            let oldest_inactive = usize::from(self.active == 0);
            self.open.remove(oldest_inactive);
        }
        self.open.push(tab);
        self.focus(self.open.len() - 1);
    }

    pub fn focus(&mut self, index: usize) {
        if let Some(tab) = self.open.get(index) {
            self.active = index;
            self.source = Some(tab.source.clone());
        }
    }

    pub fn set_mode(&mut self, mode: Mode) {
        if let Some(tab) = self.open.get_mut(self.active) {
            tab.mode = mode;
        }
    }

    pub fn close(&mut self, index: usize) {
        if index >= self.open.len() {
            return;
        }
        self.open.remove(index);
        if index == self.active {
            self.focus(index.min(self.open.len().saturating_sub(1)));
        } else if index < self.active {
            self.active -= 1;
        }
    }

    pub fn close_active(&mut self) {
        self.close(self.active);
    }

    pub fn keep_sources(&mut self, exists: impl Fn(&FileSource) -> bool) {
        while let Some(index) = self.open.iter().position(|tab| !exists(&tab.source)) {
            self.close(index);
        }
        self.source.take_if(|source| !exists(source));
    }
}

#[cfg(test)]
mod tests {
    use muster_protocol::TaskKey;

    use super::*;

    fn source(number: u64) -> FileSource {
        FileSource::Task { key: TaskKey(number % 2) }
    }

    fn opened(numbers: std::ops::Range<u64>) -> Tabs {
        let mut tabs = Tabs::default();
        numbers.for_each(|number| tabs.show(tab(number)));
        tabs
    }

    fn tab(number: u64) -> FileTab {
        FileTab { source: source(number), path: number.to_string(), mode: Mode::File }
    }

    #[test]
    fn the_oldest_inactive_tab_makes_room() {
        let mut tabs = opened(0..20);
        tabs.focus(0);
        tabs.show(tab(20));
        assert_eq!((tabs.open.len(), &tabs.open[..2], tabs.active()), (20, &[tab(0), tab(2)][..], Some(&tab(20))));
    }

    #[test]
    fn closing_activates_a_neighbour_and_its_source() {
        let mut tabs = opened(0..4);
        tabs.focus(1);
        tabs.close(0);
        assert_eq!(tabs.active(), Some(&tab(1)));
        tabs.close_active();
        assert_eq!((tabs.active(), &tabs.source), (Some(&tab(2)), &Some(source(2))));
    }

    #[test]
    fn a_tab_remembers_its_mode() {
        let mut tabs = opened(0..1);
        tabs.set_mode(Mode::Diff);
        tabs.show(tab(1));
        tabs.show(tab(0));
        assert_eq!(tabs.active().map(|tab| tab.mode), Some(Mode::Diff));
    }

    #[test]
    fn the_tabs_of_a_removed_worktree_go() {
        let mut tabs = opened(0..4);
        tabs.keep_sources(|kept| *kept == source(0));
        assert_eq!(
            (&tabs.open[..], tabs.active(), &tabs.source),
            (&[tab(0), tab(2)][..], Some(&tab(2)), &Some(source(0)))
        );
    }
}
