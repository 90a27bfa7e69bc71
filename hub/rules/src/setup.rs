//! The check of the base before the first coder, and the scout that proposes commands when it goes wrong.

use muster_protocol::messages::*;
use muster_protocol::{Refusal, Role, cli};

use crate::agents::End;
use crate::briefs::Assignment;
use crate::refusals::{conflict, held_by, invalid};
use crate::transaction::Transaction;
use crate::{Reply, agents, briefs, gates, placement, terms, text, trust};

fn chosen(tx: &Transaction) -> Commands {
    terms::commands(tx, None, tx.info.setup.accepted.as_ref(), &terms::detected(tx))
}

/// All that the user can change to make the check go another way.
fn choices(tx: &Transaction) -> String {
    let (settings, setup) = (tx.settings, &tx.info.setup);
    let commands = (&settings.team.setup_command, &settings.team.test_command, &setup.accepted, &setup.package);
    let sandbox = (!settings.sandbox.enabled, &settings.sandbox.writable, &settings.sandbox.test_env);
    serde_json::json!([commands, sandbox, settings.git.base_branch]).to_string()
}

fn start_job(tx: &mut Transaction, commands: Commands) {
    let site = placement::of_tests(tx, None);
    let (machine, wait) = (site.clone().unwrap_or_default(), site.err().map(Box::new));
    tx.edits += 1;
    let setup = &mut tx.info.setup;
    setup.last_job += 1;
    setup.shown.job = Some(SetupJob { id: setup.last_job, commands, machine, wait });
}

fn start_check(tx: &mut Transaction, commands: Commands) {
    drop_proposal(tx);
    tx.info.setup.checked_under = Some(choices(tx));
    tx.info.setup.shown.check =
        BaseCheck { state: SetupState::Checking, commands: commands.clone(), ..BaseCheck::default() };
    start_job(tx, commands);
}

fn drop_proposal(tx: &mut Transaction) {
    (tx.info.setup.proposed, tx.info.setup.shown.proposal) = (None, None);
    if let Some(scout) = tx.info.setup.shown.scout.take() {
        agents::stop(tx, &scout);
    }
}

pub fn check_if_due(tx: &mut Transaction) {
    if tx.info.setup.checked_under != Some(choices(tx)) && gates::team(tx).is_none() {
        start_check(tx, chosen(tx));
    }
}

/// The base may have turned red or green since. The commands stay as they are.
pub fn check_again(tx: &mut Transaction) {
    let setup = &mut tx.info.setup;
    if !setup.shown.is_under_way() && setup.shown.acceptable().is_none() {
        setup.checked_under = None;
    }
    check_if_due(tx);
}

/// The user has acted, and may have mended what stopped the last check.
pub fn doubt(tx: &mut Transaction) {
    let setup = &mut tx.info.setup;
    let has_no_result = matches!(setup.shown.check.state, SetupState::Failed | SetupState::Unchecked);
    if has_no_result && !setup.shown.is_under_way() && setup.shown.acceptable().is_none() {
        setup.checked_under = None;
    }
}

/// Follows a change of the settings, and starts a scout that is wanted.
pub fn advance(tx: &mut Transaction) {
    if let Some(job) = &tx.info.setup.shown.job {
        let is_lost = job.machine.as_ref().is_some_and(|machine| placement::is_given_up(tx, machine));
        if is_lost || job.wait.as_deref().is_some_and(|wait| placement::of_tests(tx, None).err().as_ref() != Some(wait))
        {
            start_job(tx, job.commands.clone());
        }
    }
    if tx.info.setup.checked_under.is_some() {
        check_if_due(tx);
    }
    let setup = &tx.info.setup;
    if setup.wants_scout && !setup.shown.is_under_way() && !tx.info.removed {
        drop_proposal(tx);
        (tx.info.setup.wants_scout, tx.info.setup.has_had_scout) = (false, true);
        if let Ok(engine) = agents::engine_for(tx, &Role::scout(), (None, None)) {
            let brief = briefs::scouting(&tx.info.setup.shown.check);
            let assignment =
                Assignment { title: "Find the set-up and test commands".into(), brief, ..Assignment::default() };
            tx.info.setup.shown.scout = Some(agents::spawn(tx, Role::scout(), engine, None, assignment));
            tx.edits += 1;
        }
    }
}

/// What a task that has yet to cost anything waits for.
pub fn blocker(tx: &mut Transaction) -> Option<Wait> {
    check_if_due(tx);
    let setup = &tx.info.setup;
    let BaseCheck { state, output, may_need_other_commands, .. } = &setup.shown.check;
    let is_users_choice = tx.settings.team.setup_command.is_some() && *state != SetupState::NoTests;
    if *may_need_other_commands && !is_users_choice && !setup.has_had_scout && !setup.wants_scout {
        tx.info.setup.wants_scout = true;
        tx.edits += 1;
        return blocker(tx);
    }
    match state {
        _ if setup.checked_under != Some(choices(tx)) => gates::team(tx),
        SetupState::Checking => {
            Some(setup.shown.job.as_ref().and_then(|job| job.wait.clone()).map_or(Wait::BaseCheck, |wait| *wait))
        }
        SetupState::Unchecked | SetupState::Passed | SetupState::NoTests => None,
        _ if setup.wants_scout || setup.shown.is_under_way() => Some(Wait::Scout),
        _ if setup.shown.acceptable().is_some() => Some(Wait::SetupAnswer),
        SetupState::Red => None,
        SetupState::Failed => Some(Wait::BaseNotSetUp { output: text::ends(output, 12) }),
    }
}

pub fn check(
    tx: &mut Transaction,
    CheckSetup { package, only_if_needed, propose }: CheckSetup,
) -> Result<Reply, Refusal> {
    if let Some(wait) = trust::distrust(tx) {
        return Err(Refusal {
            message: format!("The project's commands may not run yet. {wait}"),
            ..held_by(&wait, None)
        });
    }
    if let Some(package) = package.filter(|package| *package != tx.info.setup.package) {
        if !package.is_empty() && package.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return Err(invalid(
                format!("{package:.200?} is not a package."),
                "Name its folder, from the project's root.",
            ));
        }
        let setup = &mut tx.info.setup;
        (setup.package, setup.detected_test, setup.has_had_scout) = (package, None, false);
    }
    doubt(tx);
    let shown = &tx.info.setup.shown;
    let is_due = tx.info.setup.checked_under != Some(choices(tx));
    // A proposal that is being made, or that awaits an answer, is what the user has come to see.
    let scout_works = shown.scout.as_ref().is_some_and(|scout| propose || tx.agent(scout).waiting.is_none());
    let is_busy = shown.job.is_some() || scout_works || shown.acceptable().is_some();
    if only_if_needed {
        check_if_due(tx);
    } else if is_due || !is_busy {
        tx.info.setup.detected_test = None;
        start_check(tx, chosen(tx));
    }
    tx.info.setup.wants_scout |= propose && tx.info.setup.shown.scout.is_none();
    Ok(Reply::Workspace)
}

pub fn finish(tx: &mut Transaction, FinishSetup { job, check }: FinishSetup) -> Result<Reply, Refusal> {
    let setup = &mut tx.info.setup;
    let Some(job) = setup.shown.job.take_if(|current| current.id == job) else { return Ok(Reply::Nothing) };
    if setup.proposed.is_some() {
        setup.shown.proposal = Some(check);
        if let Some(text) = proposal(&setup.shown).map(|wait| wait.to_string()) {
            tx.announcements.push(Fact::Alert { task: None, title: PROPOSAL_TITLE.into(), text });
        }
        return Ok(Reply::Nothing);
    }
    if job.commands.test_command.is_none() {
        setup.detected_test.clone_from(&check.commands.test_command);
    }
    setup.shown.check = check;
    Ok(Reply::Nothing)
}

pub fn scout_ended(tx: &mut Transaction, scout: &Agent, end: &End) {
    if tx.info.setup.shown.scout.take_if(|id| *id == scout.id).is_none() {
        return;
    }
    tx.info.setup.wants_scout = matches!(end, End::CutOff { .. });
    let Some(report) = scout.report.as_ref().filter(|report| report.status.is_finished()) else {
        return note_failed_scout(tx, scout, end);
    };
    let given = |command: &Option<String>| command.as_ref().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
    let (setup_command, test_command) = (given(&report.setup_command), given(&report.test_command));
    if setup_command.is_some() || test_command.is_some() {
        let proposed = Commands { package: tx.info.setup.package.clone(), setup_command, test_command };
        let commands = terms::commands(tx, None, Some(&proposed), &terms::detected(tx));
        let trial = BaseCheck { state: SetupState::Checking, commands: commands.clone(), ..BaseCheck::default() };
        (tx.info.setup.proposed, tx.info.setup.shown.proposal) = (Some(proposed), Some(trial));
        start_job(tx, commands);
    } else {
        note_failed_scout(tx, scout, end);
    }
}

fn note_failed_scout(tx: &mut Transaction, scout: &Agent, end: &End) {
    let why = match end {
        End::Reported => scout.report.as_ref().map(|report| report.summary.as_str()).unwrap_or_default(),
        End::Failed(why) | End::Unusable(why) => why,
        End::CutOff { .. } | End::Stopped => return,
    };
    let text = format!("{} found no other commands: {}", scout.id, text::shorten(&text::first_line(why), 300));
    tx.info.setup.shown.check.output += &format!("\n[{text}]");
    tx.announcements.push(Fact::Alert { task: None, title: PROPOSAL_TITLE.into(), text });
}

/// Declining with no proposal at hand gives up the one that was accepted.
pub fn answer(tx: &mut Transaction, AnswerProposal { accept }: AnswerProposal) -> Result<Reply, Refusal> {
    let setup = &mut tx.info.setup;
    match setup.shown.acceptable().cloned() {
        Some(trial) if accept => {
            (setup.accepted, setup.shown.check) = (setup.proposed.take(), trial);
            tx.info.setup.checked_under = Some(choices(tx));
        }
        Some(_) => {}
        None if !accept && setup.accepted.take().is_some() => return Ok(Reply::Workspace),
        None => return Err(conflict("No proposal awaits an answer.", cli("`muster setup --propose` has one made."))),
    }
    drop_proposal(tx);
    Ok(Reply::Workspace)
}

pub const PROPOSAL_TITLE: &str = "Commands to set up and test the project";

/// A scout's commands, if they await the user's answer.
pub fn proposal(setup: &Setup) -> Option<Wait> {
    let BaseCheck { state, commands, .. } = setup.acceptable()?;
    Some(Wait::SetupProposed { commands: Box::new(commands.clone()), result: *state })
}
