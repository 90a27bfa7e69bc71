//! A file's diff as hunks of lines, with what changed inside each line.

use std::time::{Duration, Instant};

use git2::{Diff, DiffDelta, FileMode, ObjectType, Oid, Patch};
use muster_protocol::messages::{DiffLine, FileDiff, FileKind, Hunk, Withheld};
use muster_protocol::{Page, Refusal};
use similar::{ChangeTag, TextDiff};

use super::changes::{Changed, Changes};
use super::generated::is_generated;
use super::guards::Found;
use super::guards::{self, MAX_DIFF_BYTES, MAX_DIFF_LINES, MAX_ENTRIES, git_failure};
use super::source::{Files, Source};
use crate::git::secrets::is_secret_file;

/// A small change to a large file, such as a lock file, is worth showing. Past this, the file is not even read.
const MAX_COMPARED_BYTES: u64 = 16_000_000;
/// For one file. After it, the remaining lines go unmarked.
const MARKING_TIME: Duration = Duration::from_millis(300);

impl Source {
    pub fn diff_file(&self, path: &str) -> Result<FileDiff, Refusal> {
        let path = guards::clean_path(path)?;
        let changes = self.changes()?;
        if let Some(file) = changes.files.get(&path) {
            return self.diff_of(&changes, &path, file);
        }
        let withheld = match self.skipped(&path, false) {
            Some(folder) => Some(guards::skipped(folder)),
            None if is_secret_file(&path) => Some(guards::secret()),
            None if matches!(self.find(&path)?, Found::Nothing) => return Err(guards::not_found(&path)),
            None => None,
        };
        Ok(FileDiff { withheld, ..unchanged(&path) })
    }

    pub fn diff_all(&self, from: u64) -> Result<Page<FileDiff>, Refusal> {
        let changes = self.changes()?;
        if changes.files.len() > MAX_ENTRIES {
            return Err(guards::too_many_entries("The list of changed files"));
        }
        guards::page(&changes.files, from, |(path, file)| self.diff_of(&changes, path, file))
    }

    fn diff_of(&self, changes: &Changes, path: &str, file: &Changed) -> Result<FileDiff, Refusal> {
        let mut shown = FileDiff { mark: Some(file.mark), renamed_from: file.renamed_from.clone(), ..unchanged(path) };
        shown.withheld = match self.skipped(path, false) {
            Some(folder) => Some(guards::skipped(folder)),
            None => file.secret.then(guards::secret),
        };
        for (diff, &index) in changes.diff.iter().flat_map(|diff| file.deltas.iter().map(move |index| (diff, index))) {
            if shown.withheld.is_none() {
                shown.withheld = self.add_hunks(&mut shown, diff, index).map_err(git_failure)?;
            }
        }
        if shown.withheld.is_none() {
            let deadline = Instant::now() + MARKING_TIME;
            shown.hunks.iter_mut().for_each(|hunk| mark_changes(&mut hunk.lines, deadline));
            shown.withheld = (guards::encoded_len(&shown) > MAX_DIFF_BYTES).then(guards::diff_too_large);
        }
        if shown.withheld.is_some() {
            shown.hunks.clear();
        }
        match file.kind {
            FileKind::Symlink => add_note(&mut shown, "This is a symbolic link: its line is where it leads."),
            FileKind::Submodule => {
                add_note(&mut shown, "This is a repository of its own: only its commit is recorded.")
            }
            FileKind::File | FileKind::Folder => {}
        }
        shown.is_generated = is_generated(path, matches!(self.files, Files::Tree(_)).then_some(&self.repo));
        let delta = changes.diff.as_ref().zip(file.deltas.last()).and_then(|(diff, &index)| diff.get_delta(index));
        shown.version = version(&shown, delta).map_err(git_failure)?.to_string();
        Ok(shown)
    }

    /// Gives the guard that holds the lines back, if one does.
    fn add_hunks(&self, shown: &mut FileDiff, diff: &Diff, index: usize) -> Result<Option<Withheld>, git2::Error> {
        let Some(delta) = diff.get_delta(index) else { return Ok(None) };
        let largest = self.largest_side(&delta);
        if largest > MAX_COMPARED_BYTES {
            return Ok(Some(guards::file_too_large(largest, MAX_COMPARED_BYTES)));
        }
        match [delta.old_file(), delta.new_file()].map(|side| side.mode() == FileMode::BlobExecutable) {
            [false, true] => add_note(shown, "Made executable."),
            [true, false] if delta.new_file().exists() => add_note(shown, "No longer executable."),
            _ => {}
        }
        let Some(patch) = Patch::from_diff(diff, index)? else { return Ok(None) };
        let (context, added, removed) = patch.line_stats()?;
        let mut hunks = Vec::new();
        let (mut bytes, mut crlf) = (0, [0, 0]);
        for number in 0..patch.num_hunks() {
            let (hunk, count) = patch.hunk(number)?;
            let mut lines = Vec::new();
            for line in (0..count).map(|line| patch.line_in_hunk(number, line)) {
                let line = line?;
                if line.content().contains(&0) {
                    return Ok(Some(guards::binary()));
                }
                let text = String::from_utf8_lossy(line.content());
                bytes += text.len();
                match line.origin() {
                    // A link's target never has one.
                    '<' if delta.new_file().mode() != FileMode::Link => {
                        add_note(shown, "The last line has no line end.")
                    }
                    '>' if delta.new_file().exists() => add_note(shown, "The last line had no line end."),
                    '<' | '>' | '=' => {}
                    _ if bytes > MAX_DIFF_BYTES || context + added + removed > MAX_DIFF_LINES => {}
                    origin => {
                        crlf[usize::from(origin == '+')] += usize::from(origin != ' ' && text.ends_with("\r\n"));
                        let text = text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text).into();
                        lines.push(DiffLine {
                            old: line.old_lineno(),
                            new: line.new_lineno(),
                            text,
                            marked: Vec::new(),
                        });
                    }
                }
            }
            hunks.push(Hunk { header: String::from_utf8_lossy(hunk.header()).trim_end().into(), lines });
        }
        if added > 0 && removed > 0 && (crlf[0] == 0) != (crlf[1] == 0) {
            add_note(shown, if crlf[0] == 0 { "Line ends became CRLF." } else { "Line ends became LF." });
        }
        shown.added += added;
        shown.removed += removed;
        shown.hunks.extend(hunks);
        let too_long = (context + added + removed > MAX_DIFF_LINES).then(guards::diff_too_long);
        Ok(too_long.or((bytes > MAX_DIFF_BYTES).then(guards::diff_too_large)))
    }

    /// A tree's entries carry no size, and a worktree's files are not in the object store.
    fn largest_side(&self, delta: &DiffDelta) -> u64 {
        let stored = [delta.old_file(), delta.new_file()].map(|side| self.blob_size(side.id()).unwrap_or(0));
        let on_disk = if matches!(self.files, Files::Worktree { .. }) { delta.new_file().size() } else { 0 };
        stored.into_iter().fold(on_disk, u64::max)
    }
}

fn version(shown: &FileDiff, delta: Option<DiffDelta>) -> Result<Oid, git2::Error> {
    let changed = shown.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign() != ' ');
    let lines: String = changed.map(|line| format!("{}{}\n", line.sign(), line.text)).collect();
    let blob = delta.filter(|_| shown.hunks.is_empty()).map(|delta| delta.new_file().id());
    Oid::hash_object(ObjectType::Blob, format!("{blob:?}{:?}{lines}", shown.note).as_bytes())
}

fn unchanged(path: &str) -> FileDiff {
    FileDiff { path: path.into(), ..FileDiff::default() }
}

fn add_note(diff: &mut FileDiff, note: &str) {
    diff.note = Some(diff.note.take().map_or(note.into(), |earlier| format!("{earlier} {note}")));
}

/// Compares each run of removed lines with the added ones that follow it.
fn mark_changes(lines: &mut [DiffLine], deadline: Instant) {
    for run in lines.split_mut(|line| line.sign() == ' ') {
        let (removed, added) = run.split_at_mut(run.iter().take_while(|line| line.sign() == '-').count());
        if removed.is_empty() || added.is_empty() || Instant::now() > deadline {
            continue;
        }
        let texts = |lines: &[DiffLine]| lines.iter().map(|line| format!("{}\n", line.text)).collect::<Vec<_>>();
        let (old, new) = (texts(removed), texts(added));
        let (old, new): (Vec<_>, Vec<_>) =
            (old.iter().map(String::as_str).collect(), new.iter().map(String::as_str).collect());
        let diff = TextDiff::configure().deadline(deadline).diff_slices(&old, &new);
        for change in diff.iter_all_inline_changes_deadline(Some(deadline)) {
            let line = match (change.tag(), change.old_index(), change.new_index()) {
                (ChangeTag::Delete, Some(index), _) => &mut removed[index],
                (ChangeTag::Insert, _, Some(index)) => &mut added[index],
                _ => continue,
            };
            let mut start = 0;
            for (is_changed, piece) in change.values() {
                let end = (start + piece.len() as u32).min(line.text.len() as u32);
                match line.marked.last_mut() {
                    _ if !is_changed || start == end => {}
                    Some(last) if last.1 == start => last.1 = end,
                    _ => line.marked.push((start, end)),
                }
                start = end;
            }
        }
    }
}
