//! How a tree travels between machines: as a commit in a git bundle, which leaves out what the other side has.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use git2::{Oid, Repository, Signature, TreeWalkMode, TreeWalkResult};

use super::record::Record;
use super::worktree::Worktree;

const HAS_SUBMODULES: &str = "it has submodules";
const HAS_FILTER: &str = "its files pass through a git filter, such as Git LFS or git-crypt";

/// Why a machine without the project's remotes and keys could not check it out. It reads no more than a few files.
pub fn obstacle(root: &Path) -> Option<&'static str> {
    let Ok(repo) = Repository::open(root) else { return Some("it is no git repository") };
    let mut attributes = vec![repo.commondir().join("info/attributes")];
    let tracked = repo.index().into_iter().flat_map(|index| index.iter().map(|entry| entry.path).collect::<Vec<_>>());
    attributes.extend(
        tracked.filter(|path| path.ends_with(b".gitattributes")).map(|path| root.join(OsStr::from_bytes(&path))),
    );
    attributes.push(root.join(".gitattributes"));
    let is_partial = || {
        let config = repo.config().ok()?;
        config.entries(Some(r"^(remote\..*\.promisor|extensions\.partialclone)$")).ok()?.next().map(drop)
    };
    let obstacles = [
        (fs::metadata(root.join(".gitmodules")).is_ok_and(|it| it.len() > 0), HAS_SUBMODULES),
        (attributes.iter().any(|file| fs::read(file).is_ok_and(|text| names_filter(&text))), HAS_FILTER),
        (is_partial().is_some(), "it is a partial clone"),
    ];
    obstacles.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

/// As `obstacle`, for the files of `tree`.
pub fn obstacle_in(repo: &Repository, tree: Oid) -> Result<Option<&'static str>> {
    let (mut has_filter, mut has_submodule) = (false, false);
    repo.find_tree(tree)?.walk(TreeWalkMode::PreOrder, |_, entry| {
        has_filter |= entry.name_bytes() == b".gitattributes"
            && repo.find_blob(entry.id()).is_ok_and(|it| names_filter(it.content()));
        has_submodule |= entry.kind() == Some(git2::ObjectType::Commit);
        TreeWalkResult::Ok
    })?;
    Ok(has_filter.then_some(HAS_FILTER).or(has_submodule.then_some(HAS_SUBMODULES)))
}

fn names_filter(attributes: &[u8]) -> bool {
    String::from_utf8_lossy(attributes)
        .lines()
        .any(|line| !line.trim_start().starts_with('#') && line.contains("filter="))
}

/// A ref that keeps what has travelled for a task, so that the next bundle can build on it.
pub fn reference(record: &Record, name: &str) -> String {
    format!("refs/muster/travel/{}/{name}", record.name)
}

pub fn forget(main: &Worktree, record: &Record) -> Result<()> {
    for travelled in main.repo.references_glob(&reference(record, "*"))? {
        main.git(["update-ref", "-d", travelled?.name()?]).run()?;
    }
    Ok(())
}

/// Points `reference` at a new commit of `tree`, which is never the same twice.
pub fn wrap(main: &Worktree, reference: &str, tree: Oid, parents: &[Oid]) -> Result<Oid> {
    let (repo, muster) = (&main.repo, Signature::now("Muster", "muster@localhost")?);
    let parents = parents.iter().map(|id| repo.find_commit(*id)).collect::<Result<Vec<_>, _>>()?;
    let (message, parents) = (uuid::Uuid::new_v4().to_string(), Vec::from_iter(&parents));
    let commit = repo.commit(None, &muster, &muster, &message, &repo.find_tree(tree)?, &parents)?;
    main.git(["update-ref", reference, &commit.to_string()]).run().map(|_| commit)
}

/// Writes all that `references` lead to, less the history of the commits in `known`.
pub fn write(main: &Worktree, file: &Path, references: &[String], known: &[Oid]) -> Result<()> {
    let known = known.iter().filter(|id| main.repo.find_commit(**id).is_ok()).map(|id| format!("^{id}"));
    main.git(["bundle", "create", "--quiet"]).arg(file).args(references).args(known).interruptible().run().map(drop)
}
