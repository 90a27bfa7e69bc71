//! Where pull requests live. A forge implements `Forge`, and has a line in `at`.

mod address;
mod api;
pub mod destination;
mod gitea;
mod github;
mod gitlab;
mod log;
mod logins;
mod model;

use anyhow::Result;
use muster_protocol::messages::{Destination, ForgeKind};

pub use self::api::{Outage, Unusable};
pub use self::model::{Answer, Check, Comment, Forge, Issue, Pull, State, Verdict};
use crate::shell::Shell;

pub fn at<'a>(shell: &'a Shell, place: Destination) -> Result<Box<dyn Forge + 'a>> {
    Ok(match place.forge {
        ForgeKind::GitHub => Box::new(github::GitHub::new(shell, place)?),
        ForgeKind::GitLab => Box::new(gitlab::GitLab::new(shell, place)?),
        ForgeKind::Gitea => Box::new(gitea::Gitea::new(shell, place)?),
    })
}
