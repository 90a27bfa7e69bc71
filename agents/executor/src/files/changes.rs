//! Which files of a source differ from its merge base, and how.

use std::collections::BTreeMap;

use git2::{Delta, Diff, DiffFindOptions, DiffOptions, FileMode};
use muster_protocol::Refusal;
use muster_protocol::messages::{FileKind, Mark};

use super::guards::{MAX_ENTRIES, git_failure};
use super::source::{Files, Source};
use crate::git::secrets::is_secret_file;

#[derive(Default)]
pub struct Changes<'a> {
    pub diff: Option<Diff<'a>>,
    pub files: BTreeMap<String, Changed>,
}

pub struct Changed {
    /// Its place in the diff. A file that became a link, or the other way round, has two: the old and the new.
    pub deltas: Vec<usize>,
    pub mark: Mark,
    pub kind: FileKind,
    pub renamed_from: Option<String>,
    /// By its present or its former name.
    pub secret: bool,
}

impl Source {
    pub fn changes(&self) -> Result<Changes<'_>, Refusal> {
        let Some(against) = self.against else { return Ok(Changes::default()) };
        let diff = self.diff_against(against).map_err(git_failure)?;
        let mut files = BTreeMap::<String, Changed>::new();
        for (index, delta) in diff.deltas().enumerate() {
            let [old, path] = [delta.old_file(), delta.new_file()]
                .map(|file| String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned());
            let mark = match delta.status() {
                Delta::Untracked if self.is_not_the_tasks(&path) => continue,
                Delta::Added | Delta::Untracked | Delta::Copied => Mark::Added,
                Delta::Deleted => Mark::Deleted,
                Delta::Renamed => Mark::Renamed,
                Delta::Modified | Delta::Typechange | Delta::Conflicted => Mark::Modified,
                Delta::Unmodified | Delta::Ignored | Delta::Unreadable => continue,
            };
            let kind = match if mark == Mark::Deleted { delta.old_file() } else { delta.new_file() }.mode() {
                FileMode::Link => FileKind::Symlink,
                // Only a repository of its own is reported as a whole folder.
                FileMode::Commit | FileMode::Tree => FileKind::Submodule,
                _ => FileKind::File,
            };
            let secret = is_secret_file(&path) || is_secret_file(&old);
            let renamed_from = Some(old).filter(|_| mark == Mark::Renamed);
            let mut changed = Changed { deltas: vec![index], mark, kind, renamed_from, secret };
            let path = path.trim_end_matches('/').to_owned();
            if let Some(earlier) = files.remove(&path) {
                changed.deltas.splice(..0, earlier.deltas);
                changed.mark = Mark::Modified;
                changed.secret |= earlier.secret;
            }
            files.insert(path, changed);
        }
        Ok(Changes { diff: Some(diff), files })
    }

    fn diff_against(&self, against: git2::Oid) -> Result<Diff<'_>, git2::Error> {
        let old = self.repo.find_tree(against)?;
        let mut options = DiffOptions::new();
        let mut diff = match &self.files {
            Files::Tree(tree) => {
                // Otherwise a `-diff` attribute, which the change itself may bring, would hide lines from the approver.
                self.repo.diff_tree_to_tree(
                    Some(&old),
                    Some(&self.repo.find_tree(*tree)?),
                    Some(options.force_text(true)),
                )?
            }
            Files::Worktree { .. } => {
                options.force_text(true).include_untracked(true).recurse_untracked_dirs(true);
                self.repo.diff_tree_to_workdir_with_index(Some(&old), Some(options.show_untracked_content(true)))?
            }
        };
        // Looking for renames reads every added file.
        if diff.deltas().len() <= MAX_ENTRIES && diff.deltas().any(|delta| delta.status() == Delta::Deleted) {
            diff.find_similar(Some(DiffFindOptions::new().renames(true).for_untracked(true)))?;
        }
        Ok(diff)
    }

    fn is_not_the_tasks(&self, path: &str) -> bool {
        matches!(&self.files, Files::Worktree { copied, .. } if copied.contains(path) || path.starts_with(".team/"))
    }
}
