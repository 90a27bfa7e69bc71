//! Whether bubblewrap works here, and what to do if not.

use std::path::{Path, PathBuf};
use std::process::Command;

use muster_config::SandboxSettings;
use muster_platform::sandbox::Sandbox;
use muster_protocol::messages::Check;
use muster_protocol::{Code, Refusal};

use super::{Machine, lock};

pub const WITHOUT_SANDBOX: &str =
    "Agents, tests and set-up commands run without a sandbox, and can read and change whatever you can.";
const OR_ACCEPT: &str = "To let agents run without one, as you, turn off the setting `sandbox.enabled`.";
const APPARMOR_PROFILE: &str = include_str!("../../../../ops/packaging/muster-bwrap");
const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

impl Machine {
    /// Completes the check of bubblewrap. It blocks.
    pub fn check_sandbox(&self, check: &mut Check, settings: &SandboxSettings) {
        if !settings.enabled {
            check.problem = Some(format!("The sandbox is turned off. {WITHOUT_SANDBOX}"));
            (check.fix, check.install) = (Some("Turn on the setting `sandbox.enabled`.".into()), None);
        } else if let Err(Refusal { message, hint, .. }) = self.required_sandbox() {
            (check.problem, check.fix, check.required) = (Some(message), Some(hint), true);
            check.install = check.install.take().or_else(|| self.apparmor_fix(check.path.as_ref()?));
        }
    }

    /// A bubblewrap that has worked once is not tried again, so that a later fault stops work instead of freeing it.
    pub(super) fn empty_sandbox(&self) -> Result<Sandbox, Refusal> {
        let found = self.program("bwrap");
        let mut proven = lock(&self.proven_sandbox);
        let still_holds = |program: &PathBuf| found.as_ref().map_or(true, |found| found == program);
        if let Some((_, sandbox)) = proven.as_ref().filter(|(program, _)| still_holds(program)) {
            return Ok(sandbox.clone());
        }
        let bubblewrap = found?;
        let mut sandbox = Sandbox::new(bubblewrap.clone());
        let nothing = ["/bin/sh", "-c", ":"];
        let mut nested = Command::new(&bubblewrap);
        nested.args(["--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]).args(nothing);
        sandbox.nests = try_inside(&sandbox, &nested).is_ok();
        if !sandbox.nests {
            try_inside(&sandbox, Command::new(nothing[0]).args(&nothing[1..])).map_err(|said| {
                let hint = match self.apparmor_fix(&bubblewrap) {
                    Some(fix) => format!("AppArmor needs a profile for it: `{}`.", fix.replace("pkexec", "sudo")),
                    None => "It needs version 0.5 or later, and a system that lets it make user namespaces.".into(),
                };
                Refusal::new(Code::Unavailable, format!("bubblewrap does not work here ({:.300}).", said.trim()), hint)
            })?;
        }
        *proven = Some((bubblewrap, sandbox.clone()));
        Ok(sandbox)
    }

    /// The sandbox, or why nothing may start.
    pub(super) fn required_sandbox(&self) -> Result<Sandbox, Refusal> {
        self.empty_sandbox().map_err(|Refusal { code, message, hint, .. }| {
            Refusal::new(
                code,
                format!("{message} No agent or test starts without a sandbox."),
                format!("{hint} {OR_ACCEPT}"),
            )
        })
    }

    /// The command that lets bubblewrap make user namespaces, where AppArmor is what forbids them.
    fn apparmor_fix(&self, bubblewrap: &Path) -> Option<String> {
        std::fs::read_to_string(APPARMOR_SWITCH).ok().filter(|switch| switch.trim() == "1")?;
        Some(install_profile(if self.locate("pkexec").is_some() { "pkexec" } else { "sudo" }, bubblewrap))
    }
}

fn install_profile(as_root: &str, bubblewrap: &Path) -> String {
    let rules = APPARMOR_PROFILE.lines().filter(|line| !line.starts_with('#') && !line.is_empty());
    let lines = rules.map(|line| line.replace("/usr/bin/bwrap", &bubblewrap.to_string_lossy()));
    let script =
        r#"printf "%s\n" "$@" >/etc/apparmor.d/muster-bwrap && apparmor_parser -r /etc/apparmor.d/muster-bwrap"#;
    format!("{as_root} sh -c '{script}' sh {}", shell_words::join(lines))
}

fn try_inside(sandbox: &Sandbox, command: &Command) -> Result<(), String> {
    let output = muster_platform::sandbox::wrap(sandbox, command).output().map_err(|error| error.to_string())?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_apparmor_fix_writes_the_profile_for_the_bubblewrap_in_use_and_loads_it() {
        let folder = tempfile::tempdir().unwrap();
        let line = super::install_profile("env", "/opt/bin/bwrap".as_ref());
        let line =
            line.replace("/etc/apparmor.d", folder.path().to_str().unwrap()).replace("apparmor_parser -r", "cat");
        let loaded = std::process::Command::new("sh").args(["-c", &line]).output().unwrap().stdout;
        let loaded = String::from_utf8(loaded).unwrap();
        assert!(loaded.contains("\nprofile muster-bwrap /opt/bin/bwrap flags=(unconfined) {\n  userns,\n"), "{loaded}");
    }
}
