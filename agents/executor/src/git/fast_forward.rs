//! Moves a checkout forward to a commit.

use anyhow::Result;
use git2::Oid;

use super::worktree::Worktree;

/// git refuses if that would overwrite any file of the user's, an ignored one too.
pub fn fast_forward(checkout: &Worktree, to: Oid) -> Result<()> {
    let safely = ["--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--quiet"];
    let to = to.to_string();
    checkout.run_with_hooks(&checkout.hooks_dir(), ["merge"].into_iter().chain(safely).chain([to.as_str()])).map(drop)
}
