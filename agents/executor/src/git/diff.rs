//! Compares two trees file by file, for the file list, the written diff and the scan for secrets.

use std::io::Write;

use anyhow::Result;
use git2::{AttrCheckFlags, Delta, DiffFile, DiffFindOptions, DiffOptions, FileMode, Oid, Patch, Repository};
use muster_protocol::messages::{Alarm, ChangedFile, Mark};

use super::secrets;

/// A file over this size raises an alarm, and is neither compared nor scanned.
const LARGE_BYTES: usize = 10 * 1024 * 1024;
const ENCRYPTED: &[u8] = b"\0GITCRYPT\0";
const LFS_POINTER: &[u8] = b"version https://git-lfs.";

/// One changed file.
pub struct FileDiff {
    pub path: String,
    pub old_path: String,
    pub mark: Mark,
    pub old_mode: FileMode,
    pub new_mode: FileMode,
    pub new_id: Oid,
    pub lines: Vec<Line>,
    new_bytes: usize,
    kind: Kind,
    holds_key: bool,
    has_new_content: bool,
    is_lfs_pointer: bool,
    /// git-crypt encrypted it before, or is meant to now, and has not.
    is_left_in_clear: bool,
}

#[derive(PartialEq)]
enum Kind {
    Text,
    Binary,
    Large,
}

pub struct Line {
    /// `+`, `-` or a space; `None` for a hunk's header or a note on the last line.
    pub origin: Option<char>,
    /// In the new file.
    pub number: Option<u32>,
    pub text: String,
}

/// Visits the files that differ, one in memory at a time. Without `old`, all are new.
pub fn each_file(
    repo: &Repository,
    old: Option<Oid>,
    new: Oid,
    mut visit: impl FnMut(FileDiff) -> Result<()>,
) -> Result<()> {
    let old = old.map(|old| repo.find_tree(old)).transpose()?;
    let mut options = DiffOptions::new();
    let mut diff =
        repo.diff_tree_to_tree(old.as_ref(), Some(&repo.find_tree(new)?), Some(options.include_typechange(true)))?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
    for delta in diff.deltas() {
        let (old, new) = (delta.old_file(), delta.new_file());
        let ((_, old_content), (new_bytes, new_content)) = (content(repo, &old)?, content(repo, &new)?);
        let path = |file: &DiffFile| String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned();
        let kind = match &new_content {
            None => Kind::Large,
            Some(content) if content.contains(&0) => Kind::Binary,
            Some(_) => Kind::Text,
        };
        let starts = |content: &Option<Vec<u8>>, with| content.as_ref().is_some_and(|it| it.starts_with(with));
        let filter = new.path().and_then(|path| repo.get_attr(path, "filter", AttrCheckFlags::default()).ok()?);
        let is_secret = starts(&old_content, ENCRYPTED) || filter.is_some_and(|name| name.starts_with("git-crypt"));
        let is_left_in_clear = is_secret && new_bytes > 0 && kind != Kind::Large && !starts(&new_content, ENCRYPTED);
        let is_lfs_pointer = starts(&new_content, LFS_POINTER);
        let old_content = old_content.filter(|old| kind == Kind::Text && !old.contains(&0)).unwrap_or_default();
        let new_content = new_content.unwrap_or_default();
        let sides = [&old_content, &new_content];
        visit(FileDiff {
            path: path(&new),
            old_path: path(&old),
            mark: match delta.status() {
                Delta::Added => Mark::Added,
                Delta::Deleted => Mark::Deleted,
                Delta::Renamed => Mark::Renamed,
                _ => Mark::Modified,
            },
            old_mode: old.mode(),
            new_mode: new.mode(),
            new_id: new.id(),
            lines: if old.id() == new.id() { Vec::new() } else { lines(&old_content, &new_content)? },
            new_bytes,
            kind,
            has_new_content: !new.id().is_zero() && old.id() != new.id(),
            is_lfs_pointer,
            is_left_in_clear,
            holds_key: sides.iter().any(|side| secrets::holds_private_key(&String::from_utf8_lossy(side))),
        })?;
    }
    Ok(())
}

/// A side's size, and its bytes unless it is large.
fn content(repo: &Repository, file: &DiffFile) -> Result<(usize, Option<Vec<u8>>)> {
    if file.id().is_zero() {
        return Ok((0, Some(Vec::new())));
    }
    if file.mode() == FileMode::Commit {
        return Ok((0, Some(format!("Subproject commit {}\n", file.id()).into_bytes())));
    }
    let (bytes, _) = repo.odb()?.read_header(file.id())?;
    Ok((bytes, if bytes > LARGE_BYTES { None } else { Some(repo.find_blob(file.id())?.content().to_vec()) }))
}

/// Compares the bytes themselves, since a `-diff` attribute must not hide a file from the scan or the reviewer.
fn lines(old: &[u8], new: &[u8]) -> Result<Vec<Line>> {
    let patch = Patch::from_buffers(old, None, new, None, Some(DiffOptions::new().force_text(true)))?;
    let mut lines = Vec::new();
    for index in 0..patch.num_hunks() {
        let (hunk, count) = patch.hunk(index)?;
        // git's own header quotes a line of the file cut short, and half a token would not be masked.
        let (from, to) = ((hunk.old_start(), hunk.old_lines()), (hunk.new_start(), hunk.new_lines()));
        let header = format!("@@ -{},{} +{},{} @@\n", from.0, from.1, to.0, to.1);
        lines.push(Line { origin: None, number: None, text: header });
        for line in (0..count).map(|line| patch.line_in_hunk(index, line)) {
            let line = line?;
            lines.push(Line {
                origin: Some(line.origin()).filter(|origin| matches!(origin, '+' | '-' | ' ')),
                number: line.new_lineno(),
                text: String::from_utf8_lossy(line.content()).into_owned(),
            });
        }
    }
    Ok(lines)
}

impl FileDiff {
    pub fn added(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.origin == Some('+'))
    }

    pub fn removed(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.origin == Some('-'))
    }

    pub fn summary(&self) -> ChangedFile {
        let added = if self.kind == Kind::Text { self.added().count() } else { 0 };
        ChangedFile { path: self.path.clone(), mark: self.mark, added, removed: self.removed().count() }
    }

    pub fn alarms(&self) -> Vec<Alarm> {
        let alarm = |line, what| Alarm { commit: None, file: self.path.clone(), line, what };
        let mut alarms = Vec::new();
        if self.mark != Mark::Deleted && secrets::is_secret_file(&self.path) {
            alarms.push(alarm(None, "a file whose name says that it holds secrets".into()));
        }
        if self.is_left_in_clear {
            alarms.push(alarm(None, "a file of git-crypt's that is not encrypted".into()));
        }
        if self.kind == Kind::Large {
            alarms.push(alarm(None, format!("a very large file ({} MB)", self.new_bytes >> 20)));
        }
        for line in self.added() {
            let number = line.number.filter(|_| self.kind == Kind::Text);
            alarms.extend(secrets::find(&line.text).into_iter().map(|what| alarm(number, what)));
        }
        alarms
    }

    /// Why the diff does not show its new content, if it has any.
    pub fn why_unread(&self) -> Option<&'static str> {
        let causes = [
            (self.is_secret(), "may hold secrets"),
            (self.kind == Kind::Large, "is very large"),
            (self.kind == Kind::Binary, "is binary or encrypted"),
            (self.is_lfs_pointer, "is kept in Git LFS"),
            (self.new_mode == FileMode::Commit, "is a commit of another repository"),
        ];
        causes.into_iter().find(|(applies, _)| *applies && self.has_new_content).map(|(_, cause)| cause)
    }

    fn is_secret(&self) -> bool {
        self.is_left_in_clear || secrets::is_secret_file(&self.path) || secrets::is_secret_file(&self.old_path)
    }

    /// Writes it as part of a unified diff, with secrets masked.
    pub fn write(&self, out: &mut impl Write) -> std::io::Result<()> {
        let (old, new) = (quoted("a", &self.old_path), quoted("b", &self.path));
        let (old_mode, new_mode) = (u32::from(self.old_mode), u32::from(self.new_mode));
        writeln!(out, "diff --git {old} {new}")?;
        match self.mark {
            Mark::Added => writeln!(out, "new file mode {new_mode:o}")?,
            Mark::Deleted => writeln!(out, "deleted file mode {old_mode:o}")?,
            _ if old_mode != new_mode => writeln!(out, "old mode {old_mode:o}\nnew mode {new_mode:o}")?,
            _ => {}
        }
        if self.mark == Mark::Renamed {
            writeln!(out, "rename from {}\nrename to {}", self.old_path.escape_debug(), self.path.escape_debug())?;
        }
        if self.is_secret() {
            return writeln!(out, "Not shown: the file's name says that it holds secrets.");
        }
        if self.kind != Kind::Text {
            return writeln!(out, "Not shown: a binary or very large file of {} bytes.", self.new_bytes);
        }
        if !self.lines.is_empty() {
            writeln!(out, "--- {}", if self.mark == Mark::Added { "/dev/null" } else { &old })?;
            writeln!(out, "+++ {}", if self.mark == Mark::Deleted { "/dev/null" } else { &new })?;
        }
        self.lines.iter().try_for_each(|line| {
            let origin = line.origin.map(String::from).unwrap_or_default();
            write!(out, "{origin}{}", secrets::mask_part(&line.text, self.holds_key))
        })
    }
}

/// A name with a line break in it must not pass for lines of the diff.
fn quoted(side: &str, path: &str) -> String {
    let name = format!("{side}/{path}");
    if name.contains(char::is_control) { format!("{name:?}") } else { name }
}
