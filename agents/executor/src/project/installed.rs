//! What may stay in a checkout from one run to the next: installed dependencies, and Cargo's builds of them.

use crate::digest::digest;
use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use muster_platform::disk;
use serde::{Deserialize, Serialize};

/// What a set-up command left in a checkout.
#[derive(Serialize, Deserialize)]
pub struct Installed {
    pub command: String,
    pub paths: Vec<PathBuf>,
    at: SystemTime,
    fingerprint: String,
}

impl Installed {
    pub fn note(checkout: &Path, command: &str, paths: Vec<PathBuf>) -> Result<Self> {
        let at = SystemTime::now();
        Ok(Self { command: command.into(), fingerprint: fingerprint(checkout, &paths, None)?, paths, at })
    }

    /// Removes what was written into it since, such as caches, and says whether it is then as it was.
    pub fn reset(&self, checkout: &Path) -> bool {
        fingerprint(checkout, &self.paths, Some(self.at)).is_ok_and(|now| now == self.fingerprint)
    }
}

fn fingerprint(checkout: &Path, paths: &[PathBuf], remove_after: Option<SystemTime>) -> Result<String> {
    let mut listing = Vec::new();
    let mut pending: Vec<_> = paths.iter().map(|path| checkout.join(path)).collect();
    while let Some(path) = pending.pop() {
        let about = path.symlink_metadata()?;
        if about.is_dir() {
            pending.extend(disk::entries(&path));
        } else if remove_after.is_some_and(|limit| about.modified().is_ok_and(|written| written > limit)) {
            fs::remove_file(&path)?;
        } else {
            writeln!(listing, "{path:?} {} {:o} {}.{}", about.len(), about.mode(), about.mtime(), about.mtime_nsec())?;
        }
    }
    Ok(digest(listing))
}

pub fn is_cargo_target(folder: &Path) -> bool {
    folder.ends_with("target") && folder.with_file_name("Cargo.toml").is_file() && disk::is_real_folder(folder)
}

/// Leaves only the builds of other people's crates. Cargo goes by file times, and keeps the programs and generated
/// files of earlier trees, so the project's own crates are always built again.
pub fn reset_cargo_target(target: &Path, manifests: &[PathBuf]) -> Result<()> {
    let package_name = |manifest: &PathBuf| {
        let manifest: toml_edit::DocumentMut = fs::read_to_string(manifest).ok()?.parse().ok()?;
        Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
    };
    let own: Vec<_> = manifests.iter().filter_map(package_name).collect();
    let is_own = |unit: &PathBuf| {
        let package = unit.file_name().and_then(|name| name.to_str()?.rsplit_once('-'));
        package.is_none_or(|(package, _hash)| own.iter().any(|own| own == package))
    };
    for profile in disk::entries(target) {
        if !disk::is_real_folder(&profile) || !profile.join(".fingerprint").is_dir() {
            if !profile.ends_with("CACHEDIR.TAG") && !profile.ends_with(".rustc_info.json") {
                disk::remove(&profile)?;
            }
            continue;
        }
        for part in disk::entries(&profile) {
            match part.file_name().and_then(|name| name.to_str()).filter(|_| disk::is_real_folder(&part)) {
                Some("deps" | "incremental") => {}
                Some(".fingerprint" | "build") => {
                    disk::entries(&part).into_iter().filter(is_own).try_for_each(|unit| disk::remove(&unit))?;
                }
                _ => disk::remove(&part)?,
            }
        }
    }
    Ok(())
}
