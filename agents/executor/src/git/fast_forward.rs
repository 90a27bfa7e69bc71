//! Moves a checkout forward to a commit.

use anyhow::Result;
use git2::Oid;

use super::worktree::Worktree;

/// git refuses if that would overwrite any file of the user's, an ignored one too.
pub fn fast_forward(checkout: &Worktree, to: Oid, has_own_ok: bool) -> Result<()> {
    let safely = ["--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--quiet"];
    let to = to.to_string();
    let merge = ["merge"].into_iter().chain(safely).chain([to.as_str()]);
    // In the sandbox a hook could do nothing for the user's checkout, so without their OK none runs.
    if has_own_ok { checkout.run_with_hooks(&checkout.hooks_dir(), true, merge) } else { checkout.git(merge).run() }
        .map(drop)
}
