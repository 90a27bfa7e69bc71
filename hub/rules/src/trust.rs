//! Which of a project's own settings the user has yet to trust.

use muster_config::Settings;
use muster_protocol::messages::*;

use crate::state::TeamInfo;
use crate::transaction::Transaction;

pub fn untrusted(info: &TeamInfo, settings: &Settings) -> Vec<String> {
    let new = settings.needs_trust.iter().filter(|line| !info.trusted.contains(line)).cloned();
    new.chain(info.trusted.iter().filter_map(|line| lifted(line, settings))).collect()
}

/// A trusted line that held agents back and is gone widens their permissions, just as a new line can.
pub fn lifted(trusted: &str, settings: &Settings) -> Option<String> {
    let key = trusted.split(" = ").next()?;
    let restricts = key.ends_with("permission_mode") || key.ends_with("disallowed_tools");
    let is_gone = !settings.needs_trust.iter().any(|line| line.split(" = ").next() == Some(key));
    (restricts && is_gone).then(|| format!("no longer {trusted}"))
}

/// Why the settings in force may not be acted on.
pub fn distrust(tx: &Transaction) -> Option<Wait> {
    if let Some(cause) = &tx.settings.broken {
        return Some(Wait::Misconfigured { why: format!("Nothing starts until the configuration is mended. {cause}") });
    }
    let lines = untrusted(&tx.info, tx.settings);
    (!lines.is_empty()).then_some(Wait::Untrusted { lines })
}
