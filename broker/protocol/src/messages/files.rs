//! The read-only view of a workspace's files: the topic `file`.
//!
//! A path is relative to its source, with `/` between its parts. What a guard holds back of a file comes as a
//! `Withheld` in the answer; a path or source that cannot be looked at at all is a refusal.

use serde::{Deserialize, Serialize};

use super::Mark;
use crate::TaskKey;
use crate::request;
use crate::{CommitId, TreeId};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileSource {
    /// The committed base branch. `repository` is empty for the workspace itself, else a folder one level down.
    Base { repository: String },
    /// A task's worktree as it is now, against its merge base.
    Task { key: TaskKey },
    /// Exactly `Change::tree` against `Change::base_commit`: what an approval is for.
    Change { tree: TreeId, base_commit: CommitId },
    /// A change against an earlier version of it, leaving out what only a newer base has brought.
    Since { tree: TreeId, base_commit: CommitId, earlier_tree: TreeId, earlier_base: CommitId },
}

request!(Ask "file" "sources": ListSources => Sources);
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListSources {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sources {
    /// Base branches first, then each task that has a worktree.
    pub sources: Vec<NamedSource>,
    /// Why there is none.
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedSource {
    pub source: FileSource,
    /// Such as `main`, `api (main)` or `T-3 Add a login`.
    pub label: String,
}

request!(Ask "file" "list": ListFolder => [FileEntry]);
/// One folder's entries, folders first, deleted files included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListFolder {
    pub source: FileSource,
    /// Empty for the top.
    #[serde(default)]
    pub path: String,
    /// Only changed files, and the folders that lead to one.
    #[serde(default)]
    pub changed_only: bool,
    #[serde(default)]
    pub from: u64,
}

request!(Ask "file" "changed": ListChanged => [FileEntry]);
/// Every changed file, by path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListChanged {
    pub source: FileSource,
    #[serde(default)]
    pub from: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileEntry {
    pub path: String,
    pub kind: FileKind,
    /// A folder that holds a change is `Modified`.
    pub mark: Option<Mark>,
    /// Shown with a lock: neither its content nor its diff is ever sent.
    pub secret: bool,
}

impl FileEntry {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Folder,
    File,
    Symlink,
    Submodule,
}

request!(Ask "file" "paths": ListPaths => [String]);
/// The path of each file that git does not ignore, up to 200,000.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListPaths {
    pub source: FileSource,
    #[serde(default)]
    pub from: u64,
}

request!(Ask "file" "image": ReadImage => [String]);
/// The pieces of a `data:` address that holds an image of up to 8 MB.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadImage {
    pub source: FileSource,
    pub path: String,
    /// As it was before the source's change.
    #[serde(default)]
    pub before: bool,
    #[serde(default)]
    pub from: u64,
}

impl ReadImage {
    /// `None` for a file that is not named as an image.
    pub fn media_type(path: &str) -> Option<&'static str> {
        Some(match &*path.rsplit_once('.')?.1.to_lowercase() {
            "png" => "image/png",
            "jpg" | "jpeg" => "image/jpeg",
            "gif" => "image/gif",
            "webp" => "image/webp",
            "bmp" => "image/bmp",
            "ico" => "image/x-icon",
            _ => return None,
        })
    }
}

request!(Ask "file" "read": ReadFile => FileContent);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadFile {
    pub source: FileSource,
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileContent {
    pub path: String,
    /// Empty if withheld.
    pub text: String,
    pub withheld: Option<Withheld>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub guard: FileGuard,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileGuard {
    Secret,
    Binary,
    TooLarge,
    Symlink,
    Submodule,
    /// Inside `.git`, `target`, `node_modules` or `.team`.
    Skipped,
    /// The file is gone: open its diff.
    Deleted,
}

request!(Ask "file" "diff": DiffFile => FileDiff);
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffFile {
    pub source: FileSource,
    pub path: String,
}

request!(Ask "file" "change": DiffChange => [FileDiff]);
/// As `file.diffs`, for a task's present change. It is refused if that is no longer `tree`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffChange {
    pub key: TaskKey,
    pub tree: TreeId,
    #[serde(default)]
    pub from: u64,
}

request!(Ask "file" "diffs": DiffAll => [FileDiff]);
/// The diff of every changed file, by path. No changed file is left out, even if its lines are withheld.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffAll {
    pub source: FileSource,
    #[serde(default)]
    pub from: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    pub renamed_from: Option<String>,
    /// `None` for a file that has not changed.
    pub mark: Option<Mark>,
    pub added: usize,
    pub removed: usize,
    /// A change that the lines do not show, such as "Made executable."
    pub note: Option<String>,
    pub hunks: Vec<Hunk>,
    /// A lock file, or one that a tool writes.
    #[serde(default)]
    pub is_generated: bool,
    /// The same for as long as the file's change is, even if its lines have moved.
    #[serde(default)]
    pub version: String,
    pub withheld: Option<Withheld>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hunk {
    /// Such as `@@ -3,7 +3,8 @@`.
    pub header: String,
    pub lines: Vec<DiffLine>,
}

/// Its fields travel under one letter each, since a diff has up to 20,000 lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffLine {
    /// Its number in the old file, from 1. `None` for an added line.
    #[serde(rename = "o", default, skip_serializing_if = "Option::is_none")]
    pub old: Option<u32>,
    /// Its number in the new file. `None` for a removed line.
    #[serde(rename = "n", default, skip_serializing_if = "Option::is_none")]
    pub new: Option<u32>,
    /// Without its line end.
    #[serde(rename = "t")]
    pub text: String,
    /// The byte ranges of `text` that changed, in order, each as start and end.
    #[serde(rename = "m", default, skip_serializing_if = "Vec::is_empty")]
    pub marked: Vec<(u32, u32)>,
}

impl DiffLine {
    /// `+`, `-` or a space.
    pub fn sign(&self) -> char {
        match (self.old, self.new) {
            (None, _) => '+',
            (_, None) => '-',
            _ => ' ',
        }
    }
}
