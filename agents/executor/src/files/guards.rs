//! What the IDE is not shown, each with its own message, and the limits on an answer's size.

use muster_protocol::messages::FileKind;
use muster_protocol::messages::{FileGuard, Withheld};
use muster_protocol::{Code, Page, Refusal};
use serde::Serialize;

pub const MAX_FILE_BYTES: u64 = 1_000_000;
pub const MAX_ENTRIES: usize = 20_000;
pub const MAX_DIFF_BYTES: usize = 1_000_000;
pub const MAX_DIFF_LINES: usize = 20_000;
/// A page ends at the item that would take it past this. Only a first item may be larger.
const PAGE_BYTES: usize = 400_000;
const MAX_PATH_BYTES: usize = 4096;

/// The path in its one spelling, if it stays inside its source.
pub fn clean_path(path: &str) -> Result<String, Refusal> {
    if path.len() > MAX_PATH_BYTES || path.contains('\0') {
        let hint = "Use a path from the listing.";
        return Err(Refusal::new(
            Code::Invalid,
            format!("{:.80} is not a file's path.", path.escape_debug().to_string()),
            hint,
        ));
    }
    if path.starts_with('/') || path.split('/').any(|part| part == "..") {
        let hint = "Give a path from the top of the repository, without `..`.";
        return Err(Refusal::new(Code::Forbidden, format!("{path} is outside the repository."), hint));
    }
    Ok(path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/"))
}

/// The skipped folder that the path is, or is in. A worktree's `.git` is a file; a file called `target` is not skipped.
pub fn skipped_part(path: &str, is_folder: bool) -> Option<&str> {
    let folders = path.split('/').count() - usize::from(!is_folder);
    let is_skipped = |(depth, part): &(usize, &str)| {
        part.eq_ignore_ascii_case(".git") || *depth < folders && matches!(*part, "target" | "node_modules" | ".team")
    };
    path.split('/').enumerate().find(is_skipped).map(|(_, part)| part)
}

fn withheld(guard: FileGuard, message: impl Into<String>) -> Withheld {
    Withheld { guard, message: message.into() }
}

pub fn secret() -> Withheld {
    withheld(FileGuard::Secret, "A file of this name may hold secrets, so Muster shows neither it nor its changes.")
}

pub fn binary() -> Withheld {
    withheld(FileGuard::Binary, "This is a binary file.")
}

pub fn file_too_large(bytes: u64, limit: u64) -> Withheld {
    let megabytes = (bytes as f64 / 1e5).ceil() / 10.0;
    withheld(
        FileGuard::TooLarge,
        format!("This file is {megabytes} MB, and the limit is {} MB. Open it in your editor.", limit / 1_000_000),
    )
}

pub fn diff_too_large() -> Withheld {
    withheld(FileGuard::TooLarge, "This diff is over 1 MB. Read it with `git diff`.")
}

pub fn diff_too_long() -> Withheld {
    withheld(FileGuard::TooLarge, "This diff is over 20,000 lines. Read it with `git diff`.")
}

pub fn symlink(link: &str) -> Withheld {
    withheld(FileGuard::Symlink, format!("{link} is a symbolic link, and Muster follows none."))
}

pub fn submodule() -> Withheld {
    withheld(FileGuard::Submodule, "This is a submodule. Its files are in a repository of their own.")
}

pub fn skipped(folder: &str) -> Withheld {
    withheld(FileGuard::Skipped, format!("Muster does not show what is in {folder}."))
}

pub fn deleted() -> Withheld {
    withheld(FileGuard::Deleted, "This file was deleted. Its diff shows what it held.")
}

pub fn too_many_entries(what: &str) -> Refusal {
    Refusal::new(Code::TooLarge, format!("{what} has over 20,000 entries."), "Open it in your editor or a terminal.")
}

pub fn not_found(path: &str) -> Refusal {
    Refusal::new(Code::NotFound, format!("There is no {path} in this source."), "Refresh the listing.")
}

pub fn unreadable(error: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::Failed, format!("The files cannot be read: {error}."), "Refresh to try again.")
}

pub fn git_failure(error: git2::Error) -> Refusal {
    unreadable(error.message())
}

pub fn encoded_len(item: &impl Serialize) -> usize {
    rmp_serde::to_vec_named(item).map_or(usize::MAX, |bytes| bytes.len())
}

/// The page that starts at `from`. Items are made only as far as it reaches.
pub fn page<S, T: Serialize>(
    all: impl IntoIterator<Item = S>,
    from: u64,
    mut make: impl FnMut(S) -> Result<T, Refusal>,
) -> Result<Page<T>, Refusal> {
    let (mut items, mut bytes) = (Vec::new(), 0);
    for seed in all.into_iter().skip(from as usize) {
        let item = make(seed)?;
        bytes = encoded_len(&item).saturating_add(bytes);
        if bytes > PAGE_BYTES && !items.is_empty() {
            return Ok(Page { next: Some(from + items.len() as u64), items, seq: 0 });
        }
        items.push(item);
    }
    Ok(Page { items, next: None, seq: 0 })
}

/// What stands at a path.
pub enum Found {
    File(Vec<u8>),
    /// At most one more than `MAX_ENTRIES`.
    Folder(Vec<(String, FileKind)>),
    Withheld(Withheld),
    Nothing,
}
