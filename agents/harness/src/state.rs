//! Where each harness keeps its conversations and its login, which it must be able to write in the sandbox.

use std::path::PathBuf;

use muster_platform::sandbox::{Mount, Sandbox, user_folder};
use muster_protocol::messages::Launch;

use crate::descriptor::{DATA, Descriptor, STATE, StateFolder};

/// The launch's sandbox, if it has one, opened for its harness.
pub fn sandbox(launch: &Launch) -> Option<Sandbox> {
    let mut sandbox = launch.sandbox.clone()?;
    let program = launch.program.file_name().unwrap_or_default().to_string_lossy();
    // An ACP agent is often a known harness, or an adapter that is named after one.
    let name = if launch.acp_arguments.is_some() { &program } else { launch.harness.as_str() };
    let is_named = |known: &&Descriptor| name.starts_with(known.command);
    let in_base = |(variable, usual): (&str, &str), name: &str| -> Option<PathBuf> {
        Some(user_folder(&launch.env, variable, usual)?.join(name))
    };
    match crate::BUILT_IN.iter().find(is_named) {
        Some(known) => {
            for StateFolder { base, name, settings } in known.state {
                let Some(folder) = in_base(*base, name) else { continue };
                sandbox.provide(&folder);
                settings.split_whitespace().for_each(|setting| sandbox.set(folder.join(setting), Mount::ReadOnly));
            }
        }
        None => {
            let usual = [in_base(("HOME", ""), &format!(".{name}")), in_base(DATA, name), in_base(STATE, name)];
            usual.into_iter().flatten().for_each(|folder| sandbox.allow(folder));
        }
    }
    Some(sandbox)
}
