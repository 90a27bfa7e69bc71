//! The check of the base before the first coder, and the scout that proposes commands when it goes wrong.

use muster_protocol::messages::{
    Agent, AnswerProposal, BaseCheck, CheckSetup, Commands, Fact, FinishSetup, Remedy, Setup, SetupJob, SetupState,
    Waiting, WaitingOn,
};
use muster_protocol::{Refusal, Role};

use crate::agents::{self, Assignment};
use crate::draft::{Draft, conflict, invalid};
use crate::results::End;
use crate::{Reply, briefs, gates, terms, text};

fn chosen(draft: &Draft) -> Commands {
    terms::commands(draft, None, draft.info.setup.accepted.as_ref(), &terms::detected(draft))
}

/// All that the user can change to make the check go another way.
fn choices(draft: &Draft) -> String {
    let (settings, setup) = (draft.settings, &draft.info.setup);
    let commands = (&settings.team.setup_command, &settings.team.test_command, &setup.accepted, &setup.package);
    let sandbox = (settings.sandbox.off, &settings.sandbox.writable, &settings.sandbox.test_env);
    serde_json::json!([commands, sandbox, settings.git.base_branch]).to_string()
}

fn start_job(draft: &mut Draft, commands: Commands) {
    draft.edits += 1;
    let setup = &mut draft.info.setup;
    setup.last_job += 1;
    setup.shown.job = Some(SetupJob { id: setup.last_job, commands });
}

fn start_check(draft: &mut Draft, commands: Commands) {
    drop_proposal(draft);
    draft.info.setup.checked_under = Some(choices(draft));
    draft.info.setup.shown.check =
        BaseCheck { state: SetupState::Checking, commands: commands.clone(), ..BaseCheck::default() };
    start_job(draft, commands);
}

fn drop_proposal(draft: &mut Draft) {
    (draft.info.setup.proposed, draft.info.setup.shown.proposal) = (None, None);
    if let Some(scout) = draft.info.setup.shown.scout.take() {
        agents::dismiss(draft, &scout);
    }
}

pub fn check_if_due(draft: &mut Draft) {
    if draft.info.setup.checked_under != Some(choices(draft)) && gates::team(draft).is_none() {
        start_check(draft, chosen(draft));
    }
}

/// The user has acted, and may have mended what stopped the last check.
pub fn doubt(draft: &mut Draft) {
    let setup = &mut draft.info.setup;
    let has_no_result = matches!(setup.shown.check.state, SetupState::Failed | SetupState::Unchecked);
    if has_no_result && !setup.shown.is_under_way() && setup.shown.acceptable().is_none() {
        setup.checked_under = None;
    }
}

/// Follows a change of the settings, and starts a scout that is wanted.
pub fn advance(draft: &mut Draft) {
    if draft.info.setup.checked_under.is_some() {
        check_if_due(draft);
    }
    let setup = &draft.info.setup;
    if setup.wants_scout && !setup.shown.is_under_way() && !draft.info.removed {
        drop_proposal(draft);
        (draft.info.setup.wants_scout, draft.info.setup.has_had_scout) = (false, true);
        if let Ok(engine) = agents::engine_for(draft, &Role::scout(), (None, None)) {
            let brief = briefs::scouting(&draft.info.setup.shown.check);
            let assignment =
                Assignment { title: "Find the set-up and test commands".into(), brief, ..Assignment::default() };
            draft.info.setup.shown.scout = Some(agents::spawn(draft, Role::scout(), engine, None, assignment));
            draft.edits += 1;
        }
    }
}

/// What a task that has yet to cost anything waits for.
pub fn blocker(draft: &mut Draft) -> Option<Waiting> {
    check_if_due(draft);
    let setup = &draft.info.setup;
    let BaseCheck { state, output, may_need_other_commands, .. } = &setup.shown.check;
    let is_users_choice = draft.settings.team.setup_command.is_some() && *state != SetupState::NoTests;
    if *may_need_other_commands && !is_users_choice && !setup.has_had_scout && !setup.wants_scout {
        draft.info.setup.wants_scout = true;
        draft.edits += 1;
        return blocker(draft);
    }
    let on_setup = |why: &str| Some(gates::waiting(WaitingOn::Setup, why));
    match state {
        _ if setup.checked_under != Some(choices(draft)) => gates::team(draft),
        SetupState::Checking => on_setup("The hub first sets up and tests the base, once."),
        SetupState::Unchecked | SetupState::Passed | SetupState::NoTests => None,
        _ if setup.wants_scout || setup.shown.is_under_way() => {
            on_setup("The base could not be set up and tested. A scout is finding the commands for that.")
        }
        _ if setup.shown.acceptable().is_some() => {
            on_setup("Commands to set up and test the project await your answer: `muster setup` shows them.")
        }
        SetupState::Red => None,
        SetupState::Failed => {
            let why = format!(
                "The project could not be set up, so no coder starts. {}\nMend the cause and run `muster setup`, or \
                 name the command with `muster config set --project team.setup_command …`.",
                text::ends(output, 12)
            );
            Some(gates::for_user(why, Remedy::Retry))
        }
    }
}

pub fn check(draft: &mut Draft, CheckSetup { package, only_if_needed, propose }: CheckSetup) -> Result<Reply, Refusal> {
    if let Some(Waiting { why, .. }) = gates::distrust(draft) {
        return Err(conflict("The project's commands may not run yet.", why));
    }
    if let Some(package) = package.filter(|package| *package != draft.info.setup.package) {
        if !package.is_empty() && package.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return Err(invalid(
                format!("{package:.200?} is not a package."),
                "Name its folder, from the project's root.",
            ));
        }
        let setup = &mut draft.info.setup;
        (setup.package, setup.detected_test, setup.has_had_scout) = (package, None, false);
    }
    doubt(draft);
    let shown = &draft.info.setup.shown;
    let is_due = draft.info.setup.checked_under != Some(choices(draft));
    // A proposal that is being made, or that awaits an answer, is what the user has come to see.
    let scout_works = shown.scout.as_ref().is_some_and(|scout| propose || draft.agent(scout).waiting.is_none());
    let is_busy = shown.job.is_some() || scout_works || shown.acceptable().is_some();
    if only_if_needed {
        check_if_due(draft);
    } else if is_due || !is_busy {
        draft.info.setup.detected_test = None;
        start_check(draft, chosen(draft));
    }
    draft.info.setup.wants_scout |= propose && draft.info.setup.shown.scout.is_none();
    Ok(Reply::Workspace)
}

pub fn finish(draft: &mut Draft, FinishSetup { job, check }: FinishSetup) -> Result<Reply, Refusal> {
    let setup = &mut draft.info.setup;
    let Some(job) = setup.shown.job.take_if(|current| current.id == job) else { return Ok(Reply::Nothing) };
    if setup.proposed.is_some() {
        setup.shown.proposal = Some(check);
        if let Some(text) = proposal_text(&setup.shown) {
            draft.announcements.push(Fact::Alert { task: None, title: PROPOSAL_TITLE.into(), text });
        }
        return Ok(Reply::Nothing);
    }
    if job.commands.test_command.is_none() {
        setup.detected_test.clone_from(&check.commands.test_command);
    }
    setup.shown.check = check;
    Ok(Reply::Nothing)
}

pub fn scout_ended(draft: &mut Draft, scout: &Agent, end: &End) {
    if draft.info.setup.shown.scout.take_if(|id| *id == scout.id).is_none() {
        return;
    }
    draft.info.setup.wants_scout = matches!(end, End::CutOff { .. });
    let Some(report) = scout.report.as_ref().filter(|report| report.status.is_finished()) else { return };
    let given = |command: &Option<String>| command.as_ref().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
    let (setup_command, test_command) = (given(&report.setup_command), given(&report.test_command));
    if setup_command.is_some() || test_command.is_some() {
        let proposed = Commands { package: draft.info.setup.package.clone(), setup_command, test_command };
        let commands = terms::commands(draft, None, Some(&proposed), &terms::detected(draft));
        let trial = BaseCheck { state: SetupState::Checking, commands: commands.clone(), ..BaseCheck::default() };
        (draft.info.setup.proposed, draft.info.setup.shown.proposal) = (Some(proposed), Some(trial));
        start_job(draft, commands);
    }
}

/// Declining with no proposal at hand gives up the one that was accepted.
pub fn answer(draft: &mut Draft, AnswerProposal { accept }: AnswerProposal) -> Result<Reply, Refusal> {
    let setup = &mut draft.info.setup;
    match setup.shown.acceptable().cloned() {
        Some(trial) if accept => {
            (setup.accepted, setup.shown.check) = (setup.proposed.take(), trial);
            draft.info.setup.checked_under = Some(choices(draft));
        }
        Some(_) => {}
        None if !accept && setup.accepted.take().is_some() => return Ok(Reply::Workspace),
        None => return Err(conflict("No proposal awaits an answer.", "`muster setup --propose` has one made.")),
    }
    drop_proposal(draft);
    Ok(Reply::Workspace)
}

pub const PROPOSAL_TITLE: &str = "Commands to set up and test the project";

/// What the user is asked, if a proposal awaits their answer.
pub fn proposal_text(setup: &Setup) -> Option<String> {
    let BaseCheck { state, commands, .. } = setup.acceptable()?;
    let [set_up, test] = [&commands.setup_command, &commands.test_command].map(|it| it.as_deref().unwrap_or("none"));
    Some(format!(
        "A scout proposes these. The hub tried them on the base, and {}.\nSet-up: {set_up}\nTests: {test}\n\
         `muster setup --accept` takes them; `muster setup --decline` does not.",
        state.label()
    ))
}
