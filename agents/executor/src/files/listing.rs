//! A folder's entries and the list of changed files, with their marks.

use std::collections::{BTreeMap, BTreeSet};

use git2::{ObjectType, TreeEntry, TreeWalkMode, TreeWalkResult};
use muster_protocol::messages::{FileEntry, FileKind, ListFolder, Mark, Withheld};
use muster_protocol::{Code, Page, Refusal};

use super::guards::Found;
use super::guards::{self, MAX_ENTRIES, git_failure};
use super::source::{Files, Source};
use crate::git::secrets::is_secret_file;

const MAX_PATHS: usize = 200_000;
const PATH_PAGE_BYTES: usize = 1_600_000;

impl Source {
    pub fn list_folder(&self, request: &ListFolder) -> Result<Page<FileEntry>, Refusal> {
        let path = guards::clean_path(&request.path)?;
        let refuse = |withheld: Withheld| Refusal::new(Code::Forbidden, withheld.message, "");
        if let Some(folder) = self.skipped(&path, true) {
            return Err(refuse(guards::skipped(folder)));
        }
        let present = match self.find(&path)? {
            Found::Folder(entries) => Some(entries),
            Found::Withheld(withheld) => return Err(refuse(withheld)),
            // A deleted folder still lists its deleted files.
            Found::File(_) | Found::Nothing => None,
        };
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };

        // A file can replace a folder of its name, so the key holds both. It also puts folders first.
        let mut entries = BTreeMap::new();
        let mut add = |name: &str, kind, mark, secret| {
            let entry = FileEntry { path: format!("{prefix}{name}"), kind, mark, secret };
            if self.skipped(&entry.path, kind == FileKind::Folder).is_none() {
                entries.insert((kind != FileKind::Folder, name.to_lowercase(), name.to_owned()), entry);
            }
        };
        let unchanged = present.as_deref().filter(|_| !request.changed_only).unwrap_or_default();
        for (name, kind) in unchanged {
            add(name, *kind, None, *kind != FileKind::Folder && is_secret_file(name));
        }
        for (changed_path, file) in &self.changes()?.files {
            let Some(below) = changed_path.strip_prefix(&prefix) else { continue };
            match below.split_once('/') {
                _ if self.skipped(changed_path, false).is_some() => {}
                Some((folder, _)) => add(folder, FileKind::Folder, Some(Mark::Modified), false),
                None => add(below, file.kind, Some(file.mark), file.secret),
            }
        }
        if present.is_none() && entries.is_empty() {
            return Err(guards::not_found(&format!("folder {path}")));
        }
        if entries.len().max(unchanged.len()) > MAX_ENTRIES {
            return Err(guards::too_many_entries("This folder"));
        }
        guards::page(entries.into_values(), request.from, Ok)
    }

    pub fn list_paths(&self, from: u64) -> Result<Page<String>, Refusal> {
        let mut paths = BTreeSet::new();
        let tree = if let Files::Tree(tree) = self.files { Some(tree) } else { self.against };
        let tree = tree.map(|tree| self.repo.find_tree(tree)).transpose().map_err(git_failure)?;
        let mut note = |folder: &str, entry: &TreeEntry| {
            if entry.kind() == Some(ObjectType::Blob) && paths.len() < MAX_PATHS {
                paths.insert(format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes())));
            }
            if paths.len() < MAX_PATHS { TreeWalkResult::Ok } else { TreeWalkResult::Skip }
        };
        tree.iter().try_for_each(|tree| tree.walk(TreeWalkMode::PreOrder, &mut note)).map_err(git_failure)?;
        for (path, file) in self.changes()?.files {
            file.renamed_from.inspect(|former| _ = paths.remove(former));
            paths.insert(path);
        }
        // Each page walks the tree again, so the pages are as large as a message allows.
        let mut paths =
            paths.into_iter().filter(|path| self.skipped(path, false).is_none()).skip(from as usize).peekable();
        let (mut items, mut bytes) = (Vec::new(), 0);
        while let Some(path) = paths.next_if(|_| bytes < PATH_PAGE_BYTES) {
            bytes += path.len() + 4;
            items.push(path);
        }
        Ok(Page { next: paths.peek().map(|_| from + items.len() as u64), items, seq: 0 })
    }

    pub fn list_changed(&self, from: u64) -> Result<Page<FileEntry>, Refusal> {
        let mut files = self.changes()?.files;
        files.retain(|path, _| self.skipped(path, false).is_none());
        if files.len() > MAX_ENTRIES {
            return Err(guards::too_many_entries("The list of changed files"));
        }
        guards::page(files, from, |(path, file)| {
            Ok(FileEntry { path, kind: file.kind, mark: Some(file.mark), secret: file.secret })
        })
    }
}
