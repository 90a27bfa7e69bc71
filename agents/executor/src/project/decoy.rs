//! A throwaway `.git` for the project's commands.
//!
//! It shows the history and the tags, as version tools need. What an install step writes to it, such as hooks or
//! settings, never reaches the user's repository. Muster runs no git in it once such a command has.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use git2::{Oid, Repository, RepositoryInitOptions, Signature, Tree};
use muster_platform::disk;

use crate::git::default_branch;
use crate::machine::credentials;

/// A tree, and the commit that holds it or that it builds on.
#[derive(Clone, Copy)]
pub struct Revision {
    pub tree: Oid,
    pub commit: Oid,
}

/// Makes `folder/.git` a repository in which `revision` is committed and checked out. `index` lists its files.
pub fn make(real: &Repository, folder: &Path, revision: Revision, index: &Path) -> Result<()> {
    write(real, folder, revision, index).with_context(|| format!("Cannot make a repository in {}", folder.display()))
}

fn write(real: &Repository, folder: &Path, revision: Revision, index: &Path) -> Result<()> {
    let (git_dir, branch) = (folder.join(".git"), default_branch(real).unwrap_or("main".into()));
    disk::remove(&git_dir)?;
    Repository::init_opts(folder, RepositoryInitOptions::new().external_template(false).initial_head(&branch))?;
    fs::write(
        git_dir.join("objects/info/alternates"),
        real.commondir().join("objects").as_os_str().as_encoded_bytes(),
    )?;
    fs::write(git_dir.join("packed-refs"), shared_references(real)?)?;
    fs::copy(index, git_dir.join("index"))?;
    if real.commondir().join("shallow").exists() {
        fs::copy(real.commondir().join("shallow"), git_dir.join("shallow"))?;
    }

    let decoy = Repository::open(folder)?;
    let parent = decoy.find_commit(revision.commit)?;
    let mut head = parent.id();
    if parent.tree_id() != revision.tree {
        let muster = Signature::now("Muster", "muster@localhost")?;
        head = decoy.commit(None, &muster, &muster, "The change", &decoy.find_tree(revision.tree)?, &[&parent])?;
    }
    decoy.reference(&format!("refs/heads/{branch}"), head, true, "")?;

    // Submodules are found from these, unless the change has its own word on them.
    let mut config = git2::Config::open(&git_dir.join("config"))?;
    let real_config = git2::Config::open(&real.commondir().join("config"))?;
    let list = |tree: Tree| tree.get_name(".gitmodules").map(|entry| entry.id());
    let is_same_list = list(parent.tree()?) == list(decoy.find_tree(revision.tree)?);
    let sections = if is_same_list { "remote|submodule" } else { "remote" };
    let mut addresses = real_config.entries(Some(&format!(r"^({sections})\..*\.url$")))?;
    while let Some(address) = addresses.next().transpose()? {
        config.set_str(address.name()?, &credentials::without_login(address.value()?))?;
    }
    Ok(())
}

/// The tags and remote branches, in the format of `packed-refs`.
fn shared_references(real: &Repository) -> Result<String> {
    let mut lines = String::new();
    for pattern in ["refs/remotes/*", "refs/tags/*"] {
        for reference in real.references_glob(pattern)?.flatten() {
            if let (Some(target), Ok(name)) = (reference.target(), reference.name()) {
                writeln!(lines, "{target} {name}")?;
            }
        }
    }
    Ok(lines)
}
