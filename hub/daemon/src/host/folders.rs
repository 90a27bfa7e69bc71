//! Lets a window on another machine choose a project's folder.

use muster_protocol::messages::{Folders, ListFolders};
use muster_protocol::{Code, Refusal};

use super::Host;

const MAX_NAMES: usize = 5000;

impl Host {
    pub(super) fn folders(&self, ListFolders { path }: ListFolders) -> Result<Folders, Refusal> {
        let path = std::env::home_dir().unwrap_or("/".into()).join(path).components().collect::<std::path::PathBuf>();
        let entries = path.read_dir().map_err(|error| {
            Refusal::new(
                Code::NotFound,
                format!("{} cannot be read: {error}.", path.display()),
                "Choose another folder.",
            )
        })?;
        let folders = entries.flatten().filter(|entry| entry.path().is_dir());
        let names =
            folders.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| !name.starts_with('.'));
        let mut names: Vec<_> = names.collect();
        names.sort_by_cached_key(|name| name.to_lowercase());
        names.truncate(MAX_NAMES);
        Ok(Folders { path, names })
    }
}
