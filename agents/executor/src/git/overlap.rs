//! Trial merges in memory, which tell early that a task will conflict with the base or with another task.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use git2::{Oid, Repository};

/// More files than this tell the user nothing new.
const MAX_FILES: usize = 50;

/// A task's content, and the commit of the base that it builds on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    pub tree: Oid,
    pub base_commit: Oid,
}

/// What earlier trials found, so that an edit in one task costs only that task's trials.
#[derive(Default)]
pub struct Known {
    touched: HashMap<Side, Arc<BTreeSet<String>>>,
    conflicts: HashMap<(Side, Side), BTreeSet<String>>,
}

pub struct Trials {
    repo: Repository,
    earlier: Known,
    known: Known,
}

impl Trials {
    pub fn open(root: &Path, earlier: Known) -> Result<Self> {
        let repo = Repository::open(root)?;
        super::watched_objects::attach(&repo)?;
        // Merged files would otherwise be written to the repository. The highest priority takes the writes.
        repo.odb()?.add_new_mempack_backend(1000)?;
        Ok(Self { repo, earlier, known: Known::default() })
    }

    /// Only what these trials have used.
    pub fn close(self) -> Known {
        self.known
    }

    pub fn repo(&self) -> &Repository {
        &self.repo
    }

    pub fn with_base(&mut self, side: Side, tip: Oid) -> Result<Vec<String>> {
        if side.base_commit == tip {
            return Ok(Vec::new());
        }
        let base = Side { tree: self.repo.find_commit(tip)?.tree_id(), base_commit: tip };
        Ok(self.conflicts(side, base)?.into_iter().take(MAX_FILES).collect())
    }

    /// Two changes that share no path are not merged at all.
    pub fn between(&mut self, one: Side, other: Side) -> Result<Vec<String>> {
        let (ours, theirs) = (self.touched(one)?, self.touched(other)?);
        if !meets(&ours, &theirs) && !meets(&theirs, &ours) {
            return Ok(Vec::new());
        }
        let mut files = self.conflicts(one, other)?;
        if one.base_commit != other.base_commit {
            // One side also holds what the base gained in between, and a conflict with that is the base's.
            files.retain(|file| ours.contains(file) && theirs.contains(file));
        }
        Ok(files.into_iter().take(MAX_FILES).collect())
    }

    fn conflicts(&mut self, one: Side, other: Side) -> Result<BTreeSet<String>> {
        let files = match self.earlier.conflicts.remove(&(one, other)) {
            Some(files) => files,
            None => self.merge(one, other)?,
        };
        self.known.conflicts.insert((one, other), files.clone());
        Ok(files)
    }

    fn merge(&self, one: Side, other: Side) -> Result<BTreeSet<String>> {
        let repo = &self.repo;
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

    fn touched(&mut self, side: Side) -> Result<Arc<BTreeSet<String>>> {
        let paths = match self.known.touched.get(&side).or(self.earlier.touched.get(&side)) {
            Some(paths) => paths.clone(),
            None => {
                let (base, tree) = (self.repo.find_commit(side.base_commit)?.tree()?, self.repo.find_tree(side.tree)?);
                let diff = self.repo.diff_tree_to_tree(Some(&base), Some(&tree), None)?;
                Arc::new(
                    diff.deltas().filter_map(|it| Some(it.new_file().path()?.to_string_lossy().into_owned())).collect(),
                )
            }
        };
        self.known.touched.insert(side, paths.clone());
        Ok(paths)
    }
}

/// Whether one of `paths`, or a folder above it, is among `others`.
fn meets(paths: &BTreeSet<String>, others: &BTreeSet<String>) -> bool {
    paths
        .iter()
        .any(|path| others.contains(path) || path.match_indices('/').any(|(end, _)| others.contains(&path[..end])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forty_tasks_are_merged_only_where_they_meet_and_only_once() {
        let folder = tempfile::tempdir().unwrap();
        let repo = Repository::init(folder.path()).unwrap();
        let tree = |name: &str, content: &str| {
            let mut tree = repo.treebuilder(None).unwrap();
            tree.insert(name, repo.blob(content.as_bytes()).unwrap(), 0o100644).unwrap();
            tree.write().unwrap()
        };
        let (who, empty) = (git2::Signature::now("Test", "test@localhost").unwrap(), repo.treebuilder(None).unwrap());
        let empty = repo.find_tree(empty.write().unwrap()).unwrap();
        let base_commit = repo.commit(None, &who, &who, "Start", &empty, &[]).unwrap();
        let sides: Vec<_> =
            (0..40).map(|n| Side { tree: tree(&format!("{}", n % 39), &n.to_string()), base_commit }).collect();
        let look = |known| {
            let mut trials = Trials::open(folder.path(), known).unwrap();
            let pairs =
                sides.iter().enumerate().flat_map(|(at, one)| sides[..at].iter().map(move |other| (*one, *other)));
            let files: Vec<_> = pairs.flat_map(|(one, other)| trials.between(one, other).unwrap()).collect();
            (files, trials.close())
        };
        let (files, known) = look(Known::default());
        assert_eq!((files, known.conflicts.len()), (vec!["0".to_owned()], 1));

        // With the objects gone, only what is known can answer.
        std::fs::remove_dir_all(folder.path().join(".git/objects")).unwrap();
        std::fs::create_dir(folder.path().join(".git/objects")).unwrap();
        assert_eq!(look(known).0, ["0"]);
    }
}
