//! The record in a project of what each role runs on.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use muster_platform::atomic_file::replace_file;
use muster_protocol::paths::team_dir;

use super::Host;

/// Records in `.team/agents.json` what each role runs on. Nothing reads it back.
pub fn write_team_snapshot(host: &Host, root: &Path) -> io::Result<()> {
    let roles: BTreeMap<_, _> = host.view(Some(root)).roles.into_iter().map(|view| (view.role.clone(), view)).collect();
    replace_file(&team_dir(root).join("agents.json"), &(serde_json::to_string_pretty(&roles)? + "\n"))
}
