//! The forges of a world: a fake GitHub and a fake GitLab over one model and a real bare repository, and a real Gitea.

mod bare;
mod fake;
pub(crate) mod gitea;
pub(crate) mod github;
pub(crate) mod gitlab;
mod hosted;
mod issues;
mod model;
mod obstacles;

pub(crate) use self::bare::Bare;
pub use self::fake::Fake;
pub use self::github::GitHub;
pub use self::hosted::{FAILED_CHECK_LOG, Hosted, MATE, OWNER, Opened, REPOSITORY, STRANGER, USER};
pub use self::model::{Checks, MergeMethod, PullRequest, PullRequestState};
pub use self::obstacles::{Effect, Moment, Obstacles, Outage};
