//! Reads a folder of a checkout. A file that is absent, unreadable or malformed reads as empty.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;
use toml_edit::{DocumentMut, Item};

/// The rest of a longer file is not read.
const MAX_FILE_BYTES: u64 = 4 << 20;
/// A search goes breadth first, and ends when it has listed this many folders.
const MAX_FOLDERS: usize = 2000;
/// How many folders below its root a workspace's members are looked for.
pub const MEMBER_DEPTH: usize = 4;
const THIRD_PARTY: &[&str] = &["node_modules", "vendor", "third_party", "site-packages", "venv"];
const GENERATED: &[&str] = &["__pycache__", "target", "dist"];

#[derive(Clone, PartialEq)]
pub struct Folder {
    checkout: PathBuf,
    path: String,
}

impl Folder {
    pub fn root(checkout: &Path) -> Self {
        Self { checkout: checkout.canonicalize().unwrap_or_else(|_| checkout.to_owned()), path: String::new() }
    }

    /// The path from the checkout's root, which is empty for the root itself.
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn is_root(&self) -> bool {
        self.path.is_empty()
    }

    pub fn is_third_party(&self) -> bool {
        self.parts().any(|part| THIRD_PARTY.contains(&part))
    }

    /// The folder at a relative path. `..` stops at the checkout's root.
    pub fn child(&self, path: &str) -> Self {
        let mut parts: Vec<_> = self.parts().collect();
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        Self { checkout: self.checkout.clone(), path: parts.join("/") }
    }

    /// The folder at an absolute or relative path, if it is in the checkout.
    pub fn locate(&self, path: &Path) -> Option<Self> {
        let real = self.resolve(path)?;
        Some(Self { checkout: self.checkout.clone(), path: real.strip_prefix(&self.checkout).ok()?.to_str()?.into() })
    }

    /// This folder, then each one above it up to the checkout's root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |folder| (!folder.is_root()).then(|| folder.child("..")))
    }

    /// The relative path to `other`, which is empty for the same folder.
    pub fn path_to(&self, other: &Self) -> String {
        let shared = self.parts().zip(other.parts()).take_while(|(ours, theirs)| ours == theirs).count();
        let up = self.parts().skip(shared).map(|_| "..");
        up.chain(other.parts().skip(shared)).collect::<Vec<_>>().join("/")
    }

    pub fn has(&self, name: &str) -> bool {
        self.resolve(name).is_some()
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    pub fn is_executable(&self, name: &str) -> bool {
        self.resolve(name).and_then(|path| path.metadata().ok()).is_some_and(|it| it.permissions().mode() & 0o100 != 0)
    }

    /// Whether a `.gitignore` here or above names the path. A folder's path ends with a slash.
    pub fn ignores(&self, path: &str) -> bool {
        let target = self.child(path);
        let verdict = self.ancestors().find_map(|folder| {
            let mut rules = GitignoreBuilder::new(".");
            for line in folder.read(".gitignore").lines() {
                // Git also skips a pattern that it cannot parse.
                let _ = rules.add_line(None, line);
            }
            let rules = rules.build().ok()?;
            let found = rules.matched_path_or_any_parents(folder.path_to(&target), path.ends_with('/'));
            (!found.is_none()).then(|| found.is_ignore())
        });
        verdict.unwrap_or(false)
    }

    pub fn read(&self, name: &str) -> String {
        let read = || {
            // Opening a named pipe would block.
            let file = File::open(self.resolve(name).filter(|path| path.is_file())?).ok()?;
            let mut bytes = Vec::new();
            file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
            Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
        };
        read().unwrap_or_default()
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap_or_default()
    }

    pub fn toml(&self, name: &str) -> Toml {
        Toml(self.read(name).parse().unwrap_or_default())
    }

    /// The sorted paths of the files down to `depth` folders below, without hidden, generated and third-party folders.
    pub fn files(&self, depth: usize) -> Vec<String> {
        let mut files = Vec::new();
        let mut waiting = VecDeque::from([(String::new(), 0)]);
        for _ in 0..MAX_FOLDERS {
            let Some((prefix, level)) = waiting.pop_front() else { break };
            let listing = self.resolve(&prefix).and_then(|path| fs::read_dir(path).ok());
            let mut entries: Vec<_> = listing.into_iter().flatten().flatten().collect();
            entries.sort_by_key(fs::DirEntry::file_name);
            for entry in entries {
                let Ok(name) = entry.file_name().into_string() else { continue };
                let is_skipped = name.starts_with('.') || THIRD_PARTY.contains(&&*name) || GENERATED.contains(&&*name);
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    files.push(format!("{prefix}{name}"));
                } else if level < depth && !is_skipped {
                    waiting.push_back((format!("{prefix}{name}/"), level + 1));
                }
            }
        }
        files.sort();
        files
    }

    fn parts(&self) -> impl Iterator<Item = &str> {
        self.path.split('/').filter(|part| !part.is_empty())
    }

    /// Agents write the checkout and what is read ends up in commands, so a link that leaves it is not followed.
    fn resolve(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        self.checkout.join(&self.path).join(name).canonicalize().ok().filter(|path| path.starts_with(&self.checkout))
    }
}

/// A TOML document whose items are looked up by a dotted path.
pub struct Toml(DocumentMut);

impl Toml {
    pub fn get(&self, path: &str) -> Option<&Item> {
        path.split('.').try_fold(self.0.as_item(), |item, key| item.get(key))
    }

    pub fn has(&self, path: &str) -> bool {
        self.get(path).is_some()
    }

    pub fn is_false(&self, path: &str) -> bool {
        self.get(path).and_then(Item::as_bool) == Some(false)
    }

    pub fn strings(&self, path: &str) -> Vec<String> {
        self.get(path).map(strings).unwrap_or_default()
    }

    pub fn entries(&self, path: &str) -> impl Iterator<Item = (&str, &Item)> + use<'_> {
        self.get(path).and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
    }
}

/// The strings in a TOML array.
pub fn strings(item: &Item) -> Vec<String> {
    item.as_array().into_iter().flatten().filter_map(|value| value.as_str().map(str::to_owned)).collect()
}

/// Whether a workspace's list of member patterns takes in the folder at `path`. A leading `!` excludes.
pub fn is_member(patterns: &[String], path: &str) -> bool {
    let matches = |pattern: &str| {
        let pattern = regex::escape(pattern.trim_start_matches("./").trim_end_matches('/'))
            .replace(r"/\*\*", "(/.+)?")
            .replace(r"\*\*/", "(.+/)?")
            .replace(r"\*\*", ".*")
            .replace(r"\*", "[^/]*")
            .replace(r"\{", "(")
            .replace(',', "|")
            .replace(r"\}", ")");
        regex::Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|pattern| pattern.is_match(path))
    };
    patterns.iter().any(|pattern| !pattern.starts_with('!') && matches(pattern))
        && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
}
