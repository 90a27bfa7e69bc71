//! The commit that a stacked task builds on: the base, with the changes of the tasks below. It is never pushed.

use anyhow::Result;
use git2::{Oid, Repository, Signature};
use muster_protocol::messages::Layer;

use super::some_of;

/// `None` if a layer conflicts. The same `tip` and layers always give the same commit.
pub fn make(repo: &Repository, tip: Oid, layers: &[Layer]) -> Result<Option<Oid>> {
    if layers.is_empty() {
        return Ok(Some(tip));
    }
    let tip = repo.find_commit(tip)?;
    let mut tree = tip.tree_id();
    for layer in layers {
        match carry(repo, layer.tree.parse()?, layer.base_commit.parse()?, tree)? {
            Some(with_layer) => tree = with_layer,
            None => return Ok(None),
        }
    }
    let muster = Signature::new("Muster", "muster@localhost", &tip.time())?;
    let message = format!("The work of {}, which has yet to land\n", some_of(layers.iter().map(|layer| layer.key)));
    Ok(Some(repo.commit(None, &muster, &muster, &message, &repo.find_tree(tree)?, &[&tip])?))
}

/// The tree `onto` with what `tree` changes in the commit `from`, unless the two conflict.
pub fn carry(repo: &Repository, tree: Oid, from: Oid, onto: Oid) -> Result<Option<Oid>> {
    let ancestor = repo.find_commit(from)?.tree()?;
    if ancestor.id() == onto {
        return Ok(Some(tree));
    }
    let mut merged = repo.merge_trees(&ancestor, &repo.find_tree(tree)?, &repo.find_tree(onto)?, None)?;
    Ok(if merged.has_conflicts() { None } else { Some(merged.write_tree_to(repo)?) })
}
