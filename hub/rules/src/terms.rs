//! The commands and caps that hold for a task. It keeps those that it began with until the user changes them.

use std::path::Path;

use muster_config::Terms;
use muster_protocol::TaskKey;
use muster_protocol::messages::Commands;

use crate::state::TaskRecord;
use crate::transaction::Transaction;
use crate::trust;

/// The project's terms that a task has seen, while their file is gone, as on another branch.
fn kept<'d>(tx: &'d Transaction, key: TaskKey) -> Option<&'d Terms> {
    tx.progress(key).environment.terms.as_deref().filter(|_| tx.settings.project_terms.is_none())
}

/// Dollars and tokens.
pub fn caps(tx: &Transaction, key: TaskKey) -> (Option<f64>, Option<u64>) {
    let (team, kept) = (&tx.settings.team, kept(tx, key));
    let cost = kept.and_then(|kept| kept.max_task_cost).or(team.max_task_cost);
    let tokens = kept.and_then(|kept| kept.max_task_tokens).or(team.max_task_tokens);
    (cost.filter(|cap| *cap > 0.0), tokens.filter(|cap| *cap > 0))
}

/// The user's settings, then what they accepted from a scout, then `detected`.
pub fn commands(tx: &Transaction, kept: Option<&Terms>, accepted: Option<&Commands>, detected: &Commands) -> Commands {
    let team = &tx.settings.team;
    let test = kept.and_then(|kept| kept.test_command.clone()).or(team.test_command.clone());
    let setup = kept.and_then(|kept| kept.setup_command.clone()).or(team.setup_command.clone());
    let accepted = accepted.filter(|accepted| accepted.package == detected.package);
    // Commands from the settings run in the project's root.
    let package = if test.is_some() { "" } else { &detected.package };
    let from = |folder: &str, command: String| match (folder, package) {
        _ if folder == package => command,
        ("", package) => format!("(cd {} && {command})", vec![".."; package.split('/').count()].join("/")),
        (folder, _) => format!("(cd {} && {command})", shell_words::quote(folder)),
    };
    let accepted_setup = || accepted.and_then(|it| Some(from(&it.package, it.setup_command.clone()?)));
    Commands {
        package: package.into(),
        setup_command: setup.map(|command| from("", command)).or_else(accepted_setup),
        test_command: test.or(accepted.and_then(|it| it.test_command.clone())).or(detected.test_command.clone()),
    }
}

pub fn detected(tx: &Transaction) -> Commands {
    let setup = &tx.info.setup;
    Commands { package: setup.package.clone(), setup_command: None, test_command: setup.detected_test.clone() }
}

/// Brings the commands of a task that has begun up to date.
pub fn refresh(tx: &mut Transaction, key: TaskKey) {
    let TaskRecord { task, progress } = tx.task_record(key);
    if task.port.is_none() || task.deleted || task.merged.is_some() || trust::distrust(tx).is_some() {
        return;
    }
    let found = detected(tx);
    let mut began_with = progress.environment.began_with.as_deref().cloned().unwrap_or_else(|| match task.worktree {
        Some(_) => {
            let own = task.test_command.clone().filter(|_| tx.settings.team.test_command.is_none());
            Commands { test_command: own, ..Commands::default() }
        }
        None => found.clone(),
    });
    let is_widened = began_with.package != found.package && Path::new(&began_with.package).starts_with(&found.package);
    if is_widened && found.test_command.is_some() {
        began_with.clone_from(&found);
    }
    if began_with.package == found.package {
        began_with.test_command = began_with.test_command.or(found.test_command);
    }
    let terms = tx.settings.project_terms.as_ref().or(progress.environment.terms.as_deref()).cloned();
    let now = commands(tx, kept(tx, key), tx.info.setup.accepted.as_ref(), &began_with);
    let has_new_setup = (&task.setup_command, &task.package) != (&now.setup_command, &now.package);
    // Tests from before there was a record ran in the worktree, where they could pass on other code.
    let has_changed =
        has_new_setup || task.test_command != now.test_command || progress.environment.began_with.is_none();
    if !has_changed
        && progress.environment.began_with.as_deref() == Some(&began_with)
        && progress.environment.terms.as_deref() == terms.as_ref()
    {
        return;
    }

    let TaskRecord { task, progress } = tx.edit_task(key);
    (progress.environment.began_with, progress.environment.terms) = (Some(Box::new(began_with)), terms.map(Box::new));
    if has_changed {
        progress.environment.prepared &= !has_new_setup || task.has_workers();
        (progress.environment.commands_changed, progress.environment.base_red, progress.environment.base_output) =
            (true, None, String::new());
        (task.package, task.setup_command, task.test_command) = (now.package, now.setup_command, now.test_command);
    }
}

/// A test command that was found in the task's fresh worktree, where the check of the base had found none.
pub fn adopt(tx: &mut Transaction, key: TaskKey, command: String) {
    if tx.task(key).test_command.is_some() {
        return;
    }
    if tx.info.setup.package == tx.task(key).package {
        tx.info.setup.detected_test.get_or_insert(command.clone());
        tx.info.setup.checked_under = None;
    }
    let TaskRecord { task, progress } = tx.edit_task(key);
    progress.environment.began_with.get_or_insert_default().test_command = Some(command.clone());
    task.test_command = Some(command);
}
