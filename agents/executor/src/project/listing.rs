//! The parts of a tree that decide what a checkout can keep from an earlier one.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Oid;

use super::recipe::{is_manifest, is_requirements_file};
use crate::digest::digest;
use crate::git::worktree::Worktree;

const PYTHON_MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

#[derive(Default)]
pub struct Listing {
    /// Of all that an install may read, and of git's attributes.
    pub digest: String,
    pub cargo_manifests: Vec<PathBuf>,
    pub python_manifests: Vec<PathBuf>,
    pub submodules: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
}

impl Listing {
    pub fn of(main: &Worktree, tree: Oid) -> Result<Self> {
        let lines = main.git(["ls-tree", "-r", "-t", "-z", "--full-tree", &tree.to_string()]).paths()?;
        let lines: Vec<_> = lines.iter().map(|line| line.to_string_lossy()).collect();
        let entries = || lines.iter().filter_map(|line| line.split_once('\t'));
        let (mut listing, mut read_by_install) = (Self::default(), HashSet::new());
        for (about, path) in entries() {
            let name = path.rsplit('/').next().unwrap_or(path);
            listing.folders.extend(about.contains("tree").then(|| path.into()));
            listing.submodules.extend(about.contains("commit").then(|| path.into()));
            listing.cargo_manifests.extend((name == "Cargo.toml").then(|| path.into()));
            listing.python_manifests.extend(PYTHON_MANIFESTS.contains(&name).then(|| path.into()));
            if is_manifest(path) || [".gitattributes", ".gitmodules"].contains(&name) {
                read_by_install.insert(PathBuf::from(path));
            }
            let may_name_files = PYTHON_MANIFESTS.contains(&name) || is_requirements_file(path);
            let id = about.rsplit(' ').next().filter(|_| may_name_files).and_then(|id| id.parse().ok());
            if let Some(blob) = id.and_then(|id| main.repo.find_blob(id).ok()) {
                let named = named_files(&String::from_utf8_lossy(blob.content()));
                read_by_install.extend(named.iter().map(|file| Path::new(path).with_file_name(file)));
            }
        }

        // An editable install also finds its packages, README and licence by their names.
        let roots = listing.python_manifests.iter().filter_map(|manifest| manifest.parent());
        let roots: HashSet<_> = roots.flat_map(|root| [root.into(), root.join("src")]).collect();
        let mut deciding = main.path.as_os_str().as_bytes().to_vec();
        for (about, path) in entries() {
            if !about.contains("tree") && read_by_install.contains(Path::new(path)) {
                deciding.extend([about, path].concat().bytes());
            } else if !roots.is_empty() && Path::new(path).parent().is_some_and(|folder| roots.contains(folder)) {
                deciding.extend(path.bytes());
            }
        }
        Ok(Self { digest: digest(deciding), ..listing })
    }
}

/// Each word of a Python manifest that may be a file, such as a list of dependencies, or the module with the version.
fn named_files(manifest: &str) -> Vec<String> {
    let mut files = Vec::new();
    for line in manifest.lines() {
        let words = line.split(|letter: char| !letter.is_alphanumeric() && !"./_-".contains(letter));
        for word in words.filter(|word| !word.is_empty()) {
            files.push(word.trim_start_matches("./").to_owned());
            if let Some((module, _)) = word.rsplit_once('.').filter(|_| line.contains("attr")) {
                let module = module.replace('.', "/");
                for home in ["", "src/"] {
                    files.extend([format!("{home}{module}.py"), format!("{home}{module}/__init__.py")]);
                }
            }
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_that_a_manifest_reads_are_found() {
        for (manifest, file) in [
            (r#"dependencies = { file = ["./deps.list"] }"#, "deps.list"),
            ("install_requires = file: deps/base.list", "deps/base.list"),
            (r#"version = { attr = "shop.about.__version__" }"#, "src/shop/about.py"),
            ("version = attr: shop.VERSION", "shop/__init__.py"),
        ] {
            assert!(named_files(manifest).iter().any(|named| named == file), "{manifest}");
        }
    }
}
