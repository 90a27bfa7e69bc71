//! Keeps an agent's scripts from starting its harness again, whose spending nobody would count.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use muster_harness::NO_NESTING;
use muster_harness::descriptor::Descriptor;
use muster_protocol::AgentId;

use crate::machine::Machine;

/// Puts a stand-in first on PATH. A wrapper of the user's that starts the harness by name still gets the real one.
pub fn refuse(
    machine: &Machine,
    harness: &Descriptor,
    agent: &AgentId,
    variables: &mut BTreeMap<String, String>,
) -> std::io::Result<()> {
    let (Some(real), Some(path)) = (machine.locate(harness.executable), variables.get_mut("PATH")) else {
        return Ok(());
    };
    let (folder, real) = (machine.paths.agent_dir(agent).join("bin"), real.to_string_lossy());
    let script = format!(
        "#!/bin/sh\n[ -n \"$CLAUDECODE$CODEX_THREAD_ID$GEMINI_CLI$OPENCODE\" ] || exec {} \"$@\"\necho {} >&2\nexit 1\n",
        shell_words::quote(&real),
        shell_words::quote(NO_NESTING),
    );
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(harness.executable), script)?;
    fs::set_permissions(folder.join(harness.executable), fs::Permissions::from_mode(0o700))?;
    *path = format!("{}:{path}", folder.display());
    Ok(())
}
