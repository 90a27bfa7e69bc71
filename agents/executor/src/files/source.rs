//! Where files are read from: a committed tree or a worktree, and the tree that its changes are measured against.

use super::guards::Found;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository, TreeEntry};
use muster_protocol::messages::{FileContent, FileKind, FileSource, Mark, NamedSource, Sources, Withheld};
use muster_protocol::{Code, Refusal, TaskKey};

use super::guards::{self, MAX_ENTRIES, MAX_FILE_BYTES, git_failure};
use super::worktree;
use crate::git::base::Base;
use crate::git::default_branch;
use crate::git::record::Record;
use crate::git::secrets::is_secret_file;

/// How far git itself looks for a zero byte.
const BINARY_PROBE: usize = 8000;

pub struct Source {
    pub repo: Repository,
    pub files: Files,
    /// `None` for a base branch, which has no changes.
    pub against: Option<Oid>,
}

pub enum Files {
    Tree(Oid),
    /// `copied` came from the main checkout, and is no part of the task's change.
    Worktree {
        folder: PathBuf,
        copied: BTreeSet<String>,
    },
}

/// The workspace's base branch, or those of the repositories one level down.
pub fn base_sources(root: &Path, base_branch: Option<&str>) -> Sources {
    let repositories = if Repository::open(root).is_ok() { vec![String::new()] } else { repositories_below(root) };
    let sources: Vec<_> = (repositories.iter())
        .filter_map(|repository| {
            let (branch, _) = base_of(&Repository::open(root.join(repository)).ok()?, base_branch)?;
            let label = if repository.is_empty() { branch } else { format!("{repository} ({branch})") };
            Some(NamedSource { source: FileSource::Base { repository: repository.clone() }, label })
        })
        .collect();
    let note = match repositories.is_empty() {
        true => "This folder is not a git repository, and there is none in the folders directly below it.",
        false => "There is no commit yet, and only committed files are shown.",
    };
    Sources { note: sources.is_empty().then(|| note.into()), sources }
}

fn repositories_below(root: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(root).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let names = folders.filter_map(|entry| entry.file_name().into_string().ok());
    let shown = names.filter(|name| !name.starts_with('.') && guards::skipped_part(name, true).is_none());
    let mut names: Vec<_> = shown.filter(|name| crate::git::is_checkout(&root.join(name))).collect();
    names.sort_by_cached_key(|name| name.to_lowercase());
    names
}

fn base_of(repo: &Repository, configured: Option<&str>) -> Option<(String, Oid)> {
    let with_tip = |name: String| Base::named(repo, &name).newest_tip(repo).map(|tip| (name, tip));
    let detached = || Some(("HEAD".into(), repo.refname_to_id("HEAD").ok()?));
    configured.map(String::from).and_then(with_tip).or_else(|| with_tip(default_branch(repo)?)).or_else(detached)
}

fn tree_of(repo: &Repository, commit: Oid) -> Result<Oid, Refusal> {
    Ok(repo.find_commit(commit).map_err(git_failure)?.tree_id())
}

fn gone(message: String) -> Refusal {
    Refusal::new(Code::NotFound, message, "Choose another source.")
}

impl Source {
    pub fn base(root: &Path, repository: &str, base_branch: Option<&str>) -> Result<Self, Refusal> {
        let is_listed = repository.is_empty() || repositories_below(root).iter().any(|name| name == repository);
        let folder = root.join(repository);
        let repo = is_listed.then(|| Repository::open(&folder).ok()).flatten();
        let repo = repo.ok_or_else(|| {
            gone(format!("{:.200} is not a repository of this workspace.", folder.display().to_string()))
        })?;
        let (_, tip) = base_of(&repo, base_branch).ok_or_else(|| gone("The repository has no commit yet.".into()))?;
        Ok(Self { files: Files::Tree(tree_of(&repo, tip)?), against: None, repo })
    }

    pub fn task(key: TaskKey, folder: Option<&Path>, base: Option<&str>) -> Result<Self, Refusal> {
        let opened = folder.and_then(|folder| Some((folder, Repository::open(folder).ok()?)));
        let (folder, repo) = opened.ok_or_else(|| gone(format!("{key} has no worktree.")))?;
        let record = Record::of_worktree(&repo, key, folder).map_err(guards::unreadable)?.unwrap_or_default();
        let start = base.and_then(|base| record.footing.base_commit(&repo, &Base::named(&repo, base)));
        let start = start.map_or_else(|| repo.refname_to_id("HEAD"), Ok);
        let files = Files::Worktree { folder: folder.into(), copied: record.left_out(folder) };
        Ok(Self { files, against: Some(tree_of(&repo, start.map_err(git_failure)?)?), repo })
    }

    pub fn change(root: &Path, tree: &str, base_commit: &str) -> Result<Self, Refusal> {
        let open = || {
            let repo = Repository::open(root)?;
            let tree = repo.find_tree(tree.parse()?)?.id();
            let against = repo.find_commit(base_commit.parse()?)?.tree_id();
            Ok(Self { files: Files::Tree(tree), against: Some(against), repo })
        };
        open().map_err(|_: git2::Error| gone(format!("The repository does not hold the change {tree:.8}.")))
    }

    /// The same change against an earlier version of it, which is first moved to the present base if it merges there.
    pub fn since(self, earlier_tree: &str, earlier_base: &str) -> Result<Self, Refusal> {
        let moved = || {
            let (repo, base) = (&self.repo, self.against.unwrap_or(Oid::ZERO_SHA1));
            let (earlier, ancestor) =
                (repo.find_tree(earlier_tree.parse()?)?, repo.find_commit(earlier_base.parse()?)?);
            // What the merge writes stays in memory.
            repo.odb()?.add_new_mempack_backend(1000)?;
            let mut merged = repo.merge_trees(&ancestor.tree()?, &repo.find_tree(base)?, &earlier, None)?;
            if merged.has_conflicts() { Ok(earlier.id()) } else { merged.write_tree_to(repo) }
        };
        let against = moved().map_err(|_| gone(format!("The repository no longer holds {earlier_tree:.8}.")))?;
        Ok(Self { against: Some(against), ..self })
    }

    /// A change that is up for approval hides no folder, since all of it would be committed.
    pub fn skipped<'a>(&self, path: &'a str, is_folder: bool) -> Option<&'a str> {
        let is_for_approval = matches!(self.files, Files::Tree(_)) && self.against.is_some();
        guards::skipped_part(path, is_folder).filter(|_| !is_for_approval)
    }

    pub fn read(&self, path: &str) -> Result<FileContent, Refusal> {
        let path = guards::clean_path(path)?;
        let changed = self.changes()?.files.remove(&path);
        let is_secret = is_secret_file(&path) || changed.as_ref().is_some_and(|file| file.secret);
        let found = match self.skipped(&path, false) {
            Some(folder) => Found::Withheld(guards::skipped(folder)),
            None if is_secret => Found::Withheld(guards::secret()),
            None => self.find(&path)?,
        };
        let text = match found {
            Found::File(bytes) => text_of(&bytes),
            Found::Withheld(withheld) => Err(withheld),
            Found::Folder(_) => return Err(Refusal::new(Code::Invalid, format!("{path}/ is a folder."), "List it.")),
            Found::Nothing if changed.is_some_and(|file| file.mark == Mark::Deleted) => Err(guards::deleted()),
            Found::Nothing => return Err(guards::not_found(&path)),
        };
        Ok(FileContent { path, withheld: text.as_ref().err().cloned(), text: text.unwrap_or_default() })
    }

    /// `path` is clean.
    pub fn find(&self, path: &str) -> Result<Found, Refusal> {
        self.find_within(path, MAX_FILE_BYTES)
    }

    pub fn find_within(&self, path: &str, max_bytes: u64) -> Result<Found, Refusal> {
        match &self.files {
            Files::Tree(tree) => self.find_in_tree(*tree, path, max_bytes).map_err(git_failure),
            Files::Worktree { folder, .. } => worktree::find(folder, path, max_bytes).map_err(guards::unreadable),
        }
    }

    pub fn find_in_tree(&self, top: Oid, path: &str, max_bytes: u64) -> Result<Found, git2::Error> {
        let (mut id, mut kind) = (top, FileKind::Folder);
        for part in path.split('/').filter(|part| !part.is_empty()) {
            let folder = (kind == FileKind::Folder).then(|| self.repo.find_tree(id)).transpose()?;
            let Some(entry) = folder.as_ref().and_then(|folder| folder.get_name(part)) else {
                return Ok(Found::Nothing);
            };
            (id, kind) = (entry.id(), kind_of(&entry));
            match kind {
                FileKind::Symlink => return Ok(Found::Withheld(guards::symlink(part))),
                FileKind::Submodule => return Ok(Found::Withheld(guards::submodule())),
                FileKind::Folder | FileKind::File => {}
            }
        }
        if kind == FileKind::Folder {
            let named = |entry: TreeEntry| (String::from_utf8_lossy(entry.name_bytes()).into(), kind_of(&entry));
            return Ok(Found::Folder(self.repo.find_tree(id)?.iter().take(MAX_ENTRIES + 1).map(named).collect()));
        }
        Ok(match self.blob_size(id)? {
            size if size > max_bytes => Found::Withheld(guards::file_too_large(size, max_bytes)),
            _ => Found::File(self.repo.find_blob(id)?.content().into()),
        })
    }

    /// Without reading the blob.
    pub fn blob_size(&self, id: Oid) -> Result<u64, git2::Error> {
        Ok(self.repo.odb()?.read_header(id)?.0 as u64)
    }
}

fn kind_of(entry: &TreeEntry) -> FileKind {
    match entry.kind() {
        Some(ObjectType::Tree) => FileKind::Folder,
        Some(ObjectType::Commit) => FileKind::Submodule,
        _ if entry.filemode() == i32::from(git2::FileMode::Link) => FileKind::Symlink,
        _ => FileKind::File,
    }
}

fn text_of(bytes: &[u8]) -> Result<String, Withheld> {
    if bytes.iter().take(BINARY_PROBE).any(|&byte| byte == 0) {
        return Err(guards::binary());
    }
    // Each byte that is not UTF-8 grows to three.
    match String::from_utf8_lossy(bytes) {
        text if text.len() as u64 > MAX_FILE_BYTES => Err(guards::file_too_large(text.len() as u64, MAX_FILE_BYTES)),
        text => Ok(text.into()),
    }
}
