//! Trial merges in memory, which tell early that a task will conflict with the base or with another task.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use git2::{Oid, Repository};

/// More files than this tell the user nothing new.
const MAX_FILES: usize = 50;

/// A task's content, and the commit of the base that it builds on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Side {
    pub tree: Oid,
    pub base_commit: Oid,
}

pub struct Trials(Repository);

impl Trials {
    pub fn open(root: &Path) -> Result<Self> {
        let repo = Repository::open(root)?;
        super::watched_objects::attach(&repo)?;
        // Merged files would otherwise be written to the repository. The highest priority takes the writes.
        repo.odb()?.add_new_mempack_backend(1000)?;
        Ok(Self(repo))
    }

    pub fn repo(&self) -> &Repository {
        &self.0
    }

    pub fn with_base(&self, side: Side, tip: Oid) -> Result<Vec<String>> {
        let base = Side { tree: self.0.find_commit(tip)?.tree_id(), base_commit: tip };
        Ok(self.conflicts(side, base)?.into_iter().take(MAX_FILES).collect())
    }

    pub fn between(&self, one: Side, other: Side) -> Result<Vec<String>> {
        let mut files = self.conflicts(one, other)?;
        if one.base_commit != other.base_commit && !files.is_empty() {
            // One side also holds what the base gained in between, and a conflict with that is the base's.
            let (ours, theirs) = (self.touched(one)?, self.touched(other)?);
            files.retain(|file| ours.contains(file) && theirs.contains(file));
        }
        Ok(files.into_iter().take(MAX_FILES).collect())
    }

    fn conflicts(&self, one: Side, other: Side) -> Result<BTreeSet<String>> {
        let repo = &self.0;
        let ancestor = repo.find_commit(repo.merge_base(one.base_commit, other.base_commit)?)?.tree()?;
        if [one.tree, other.tree].contains(&ancestor.id()) {
            return Ok(BTreeSet::new());
        }
        let merged = repo.merge_trees(&ancestor, &repo.find_tree(one.tree)?, &repo.find_tree(other.tree)?, None)?;
        let mut files = BTreeSet::new();
        for conflict in merged.conflicts()? {
            let conflict = conflict?;
            let entry = conflict.our.or(conflict.their).or(conflict.ancestor);
            files.extend(entry.map(|entry| String::from_utf8_lossy(&entry.path).into_owned()));
        }
        Ok(files)
    }

    fn touched(&self, side: Side) -> Result<BTreeSet<String>> {
        let (base, tree) = (self.0.find_commit(side.base_commit)?.tree()?, self.0.find_tree(side.tree)?);
        let diff = self.0.diff_tree_to_tree(Some(&base), Some(&tree), None)?;
        Ok(diff.deltas().filter_map(|delta| Some(delta.new_file().path()?.to_string_lossy().into_owned())).collect())
    }
}
