//! What can hold up the start of work, each with the words that the user reads.

use muster_protocol::messages::{Remedy, Waiting, WaitingOn};
use muster_protocol::{AgentId, Harness, TaskKey};

use crate::draft::Draft;
use crate::{spending, text, views};

const MAX_WORKERS: usize = 3;

pub fn waiting(on: WaitingOn, why: impl Into<String>) -> Waiting {
    Waiting { on, why: why.into(), remedy: None, until: None }
}

pub fn for_user(why: impl Into<String>, remedy: Remedy) -> Waiting {
    Waiting { remedy: Some(remedy), ..waiting(WaitingOn::User, why) }
}

pub fn paused(draft: &Draft) -> Option<Waiting> {
    draft.info.paused.then(|| waiting(WaitingOn::Paused, "The team is paused. `muster resume` lets it go on."))
}

/// Holds agents, the project's commands and git steps alike.
pub fn team(draft: &Draft) -> Option<Waiting> {
    let removed = || draft.info.removed.then(|| waiting(WaitingOn::Paused, "The workspace is removed."));
    distrust(draft).or_else(|| paused(draft)).or_else(removed)
}

/// Why the settings in force may not be acted on.
pub fn distrust(draft: &Draft) -> Option<Waiting> {
    if let Some(cause) = &draft.settings.broken {
        return Some(waiting(WaitingOn::User, format!("Nothing starts until the configuration is mended. {cause}")));
    }
    let untrusted = views::untrusted(&draft.info, draft.settings);
    if !untrusted.is_empty() {
        let why = format!(
            "The project's .team/config.toml brings settings that you have not trusted: {}. `muster start` trusts them.",
            text::some_of(untrusted)
        );
        return Some(for_user(why, Remedy::StartTeam));
    }
    None
}

/// Holds the start of an agent on `harness`.
pub fn agent(draft: &Draft, harness: &Harness, task: Option<TaskKey>) -> Option<Waiting> {
    team(draft).or_else(|| spending::cap_reached(draft, task)).or_else(|| spending::limit_on(draft, harness))
}

pub fn worker_is_free(draft: &Draft) -> bool {
    let counts = |agent: &muster_protocol::messages::Agent| !agent.role.is_coordinator() && agent.seat.is_none();
    let running = |id: &AgentId| draft.duty(id).runner.is_some() && counts(draft.agent(id));
    draft.live_agents().into_iter().filter(running).count() < MAX_WORKERS
}

pub fn no_free_worker(draft: &Draft) -> Option<Waiting> {
    let why = format!("{MAX_WORKERS} workers are running, which is the most. It starts when one ends.");
    (!worker_is_free(draft)).then(|| waiting(WaitingOn::Place, why))
}

pub fn no_place(draft: &Draft) -> Waiting {
    let limit = draft.settings.team.wip_limit;
    waiting(WaitingOn::Place, format!("It goes on when a place is free: `wip_limit` allows {limit} in progress."))
}
