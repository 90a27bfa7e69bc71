//! `muster setup`: the commands that set up and test the project, and how they do on the base.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use futures_util::StreamExt;
use muster_executor::project::recipe;
use muster_protocol::messages::{AnswerProposal, BaseCheck, CheckSetup, Fact, GetAgent, Setup, SetupState, Workspace};
use muster_protocol::test_output::skipped;

use crate::output::{self, indent, table};
use crate::session::Session;

const OUTPUT_LINES: usize = 30;
pub const CHECKING: &str = "Setting up and testing a fresh checkout of the base…";

#[derive(Args)]
#[group(multiple = false)]
pub struct SetupCommand {
    /// Have a worker read the README and the CI files, and propose commands
    #[arg(long)]
    propose: bool,
    /// Use the proposed commands from now on
    #[arg(long)]
    accept: bool,
    /// Turn the proposal down, or give up the one that you accepted
    #[arg(long)]
    decline: bool,
}

/// Exits 1 if the project could not be set up.
pub async fn run(session: &Session, SetupCommand { propose, accept, decline }: SetupCommand) -> Result<()> {
    session.hand_over_environment().await?;
    if accept || decline {
        session.request(&AnswerProposal { accept }).await?;
    }
    output::aside(CHECKING);
    let setup = check(session, accept || decline, propose, Duration::MAX).await?.setup;
    session.output.show(&setup, describe)?;
    if setup.check.state == SetupState::Failed && setup.acceptable().is_none() {
        std::process::exit(1);
    }
    Ok(())
}

/// Asks for a check from the package that the user is in. Gives the workspace once that is over, or after `patience`.
pub async fn check(session: &Session, only_if_needed: bool, propose: bool, patience: Duration) -> Result<Workspace> {
    let Workspace { id, path, .. } = session.workspace().await?;
    let package = session.folder.canonicalize().ok().map(|folder| recipe::package_of(path, &folder));
    // Only a plain `muster setup` in the root turns from a package to the whole project.
    let package = package.filter(|package| !package.is_empty() || !(only_if_needed || propose));
    let mut events = session.bus.events(Some(id)).await?;
    let mut workspace = session.request(&CheckSetup { package, only_if_needed, propose }).await?;
    let settling = async {
        while workspace.setup.is_under_way() {
            if let Some(wait) = workspace.setup.job.as_ref().and_then(|job| job.wait.as_ref()) {
                output::aside(&format!("The check waits. {}", wait.for_terminal(None, "muster")));
                break;
            }
            // A scout that waits, as for a login or a cap, may do so for hours.
            if let Some(agent) = workspace.setup.scout.clone()
                && let Some(waiting) = session.request(&GetAgent { agent }).await?.waiting
            {
                output::aside(&format!("The scout waits. {}", waiting.why));
                break;
            }
            match events.next().await.map(|event| event.fact) {
                Some(Fact::Workspace(_)) => workspace = session.find().await?,
                Some(_) => {}
                None => break,
            }
        }
        anyhow::Ok(())
    };
    tokio::time::timeout(patience, settling).await.unwrap_or(Ok(()))?;
    Ok(workspace)
}

pub fn describe(setup: &Setup) -> String {
    let mut page = describe_check(&setup.check);
    match (&setup.proposal, setup.check.state) {
        (Some(proposal), _) => {
            page += &format!("\nA scout proposes:\n{}", indent(&describe_check(proposal)));
            if setup.acceptable().is_some() {
                page += "\n`muster setup --accept` takes these; `muster setup --decline` does not.";
            }
        }
        (None, SetupState::NoTests) => {
            page += "\nTasks will be unverified, and no git switch acts on them. `muster setup --propose` has a worker \
                look for the tests; `muster config set --project team.test_command …` names them.";
        }
        (None, SetupState::Failed) => {
            page += "\nNo coder starts. Mend the cause and run `muster setup` again. `muster config set --project \
                team.setup_command …` names another command, and `muster setup --propose` has a worker find one.";
        }
        (None, SetupState::Red) => {
            page += "\nCoders still start, and are shown this output. If the command is wrong, `muster config set --project \
                team.test_command …` names another, and `muster setup --propose` has a worker find one.";
        }
        (None, SetupState::Checking) => page += "\nThe first coder waits for that. `muster setup` shows the result.",
        (None, _) => {}
    }
    page
}

fn describe_check(BaseCheck { state, commands, commit, output, .. }: &BaseCheck) -> String {
    let is_known = commit.is_some();
    let none = |words: &str| is_known.then(|| words.to_owned());
    let at = commit.as_ref().map(|commit| format!(" at {commit:.7}")).unwrap_or_default();
    let facts = [
        ("Package", Some(commands.package.clone()).filter(|package| !package.is_empty())),
        ("Set-up", commands.setup_command.clone().or(none("none needed"))),
        ("Tests", commands.test_command.clone().or(none("none found"))),
        ("The base", Some(format!("{}{at}", state.label()))),
        ("Skipped", skipped(output).map(|count| format!("{count} of its tests. Some may lack an optional dependency"))),
    ];
    let facts = table(facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])));
    let lines: Vec<_> = output.lines().collect();
    let shown = match state {
        SetupState::Red | SetupState::Failed => &lines[lines.len().saturating_sub(OUTPUT_LINES)..],
        _ => &[],
    };
    format!("{facts}{}", indent(&shown.join("\n"))).trim_end().to_owned()
}
