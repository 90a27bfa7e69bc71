//! Checks each program that Muster runs, and installs a missing one when the user asks.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join_all};
use muster_bus::off_thread;
use muster_config::Settings;
use muster_executor::machine::{Program, credentials, forge_variables, programs};
use muster_harness::login::{Evidence, Ran};
use muster_protocol::messages::{Check, ForgeKind, Installed};
use muster_protocol::{Code, Harness, Refusal};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;

use super::forge::FORGE_CHECK;
use super::{Host, logins};

/// Gemini CLI alone takes five seconds to print its version on a busy machine.
const PROBE_TIMEOUT: Duration = Duration::from_secs(40);
const INSTALL_TIMEOUT: Duration = Duration::from_secs(600);
const SANDBOX_CHECK: &str = "sandbox";
const KEPT_OUTPUT: i64 = 16_000;

impl Host {
    /// The configuration first, then each program. A harness is asked in the environment that an agent would get.
    pub async fn doctor(self: &Arc<Self>, root: Option<PathBuf>) -> Result<Vec<Check>, Refusal> {
        let (host, project) = (self.clone(), root.clone());
        let (settings, located) = off_thread(move || {
            let (layers, settings) = host.resolve(root.as_deref());
            let programs = programs().map(|program| host.locate_program(&program));
            let agents = layers.acp_agents().map(|agent| host.locate_acp_agent(&agent));
            Ok((settings, programs.chain(agents).collect::<Vec<_>>()))
        })
        .await?;
        let forge = self.check_forge(project.clone());
        let probes = located.into_iter().map(|check| self.probe(check, &settings, project.as_deref()));
        let (forge, mut probed) = tokio::join!(forge, join_all(probes));
        let (kind, forge) = forge.unzip();
        probed.retain(|check| match (check.name.as_str(), kind.flatten()) {
            ("gh", kind) => kind.is_none_or(|kind| kind == ForgeKind::GitHub),
            ("glab", kind) => kind == Some(ForgeKind::GitLab),
            _ => true,
        });
        let outlets = super::lock(&self.outlets).clone().into_values();
        Ok([self.check_configuration(&settings)].into_iter().chain(probed).chain(forge).chain(outlets).collect())
    }

    /// A token that is only being tried out must not become the one that the hub pushes and merges with.
    pub async fn doctor_under(
        self: &Arc<Self>,
        variables: BTreeMap<String, String>,
        root: Option<PathBuf>,
    ) -> Result<Vec<Check>, Refusal> {
        let host = self.clone();
        let other = off_thread(move || Ok(Arc::new(host.under(variables)))).await?;
        let mut checks = other.doctor(root).await?;
        let differing = forge_variables().filter(|name| self.machine.variable(name) != other.machine.variable(name));
        let names = differing.collect::<Vec<_>>().join(", ");
        for check in checks.iter_mut().filter(|check| check.name == FORGE_CHECK && !names.is_empty()) {
            check.fix =
                Some(format!("The hub differs from this terminal in {names}. `muster start` hands yours over."));
        }
        Ok(checks)
    }

    pub async fn check(self: &Arc<Self>, root: Option<PathBuf>, name: String) -> Result<Check, Refusal> {
        if name == FORGE_CHECK {
            let nowhere = || Refusal::new(Code::NotFound, "That needs one workspace.", "Open its folder.");
            return self.check_forge(root).await.map(|(_, check)| check).ok_or_else(nowhere);
        }
        let (host, project) = (self.clone(), root.clone());
        let (settings, check) =
            off_thread(move || Ok((host.resolve(root.as_deref()).1, host.locate_named(&name)?))).await?;
        Ok(self.probe(check, &settings, project.as_deref()).await)
    }

    fn locate_named(&self, name: &str) -> Result<Check, Refusal> {
        let program = programs().find(|program| program.check == name).ok_or_else(|| {
            let message = format!("Muster knows no program \"{name:.80}\".");
            Refusal::new(Code::NotFound, message, muster_protocol::cli("`muster doctor` lists what it needs."))
        })?;
        Ok(self.locate_program(&program))
    }

    fn check_configuration(&self, settings: &Settings) -> Check {
        Check {
            name: "config".into(),
            title: "Configuration".into(),
            required: settings.broken.is_some(),
            path: Some(self.paths.config_file()),
            problem: Some(settings.warnings.join("\n")).filter(|warnings| !warnings.is_empty()),
            ..Check::default()
        }
    }

    fn locate_program(&self, program: &Program) -> Check {
        let found = self.machine.program(program.name);
        // Installing does not help while `[commands]` points elsewhere.
        let is_absent = found.as_ref().is_err_and(|missing| missing.code == Code::NotFound);
        let install = is_absent.then(|| self.machine.install_command(program)).flatten();
        let mut check = Check { install, ..located(program.check, program.title, found) };
        if check.name == SANDBOX_CHECK {
            self.machine.check_sandbox(&mut check, &self.resolve(None).1.sandbox);
        }
        check
    }

    fn locate_acp_agent(&self, agent: &Harness) -> Check {
        located(agent.as_str(), agent.as_str(), self.machine.harness(agent).map(|program| program.path))
    }

    async fn probe(&self, mut check: Check, settings: &Settings, project: Option<&Path>) -> Check {
        // A team works without the built-in pipeline, whose roles take any harness that is there.
        let is_needed = |role| !muster_config::skills::is_of_pipeline(role);
        let runs_a_role =
            settings.roles.iter().any(|(role, it)| is_needed(role) && it.engine.harness.as_str() == check.name);
        check.required |= runs_a_role || check.name == "git";
        let harness = muster_harness::built_in(&check.name);
        // Nothing is known of an ACP agent's options, and one that lacks `--version` may take it for a prompt.
        let known = programs().find(|program| program.check == check.name && check.problem.is_none());
        let Some((path, known)) = check.path.clone().zip(known) else { return check };

        let (variables, withheld) = if harness.is_some() {
            self.machine.harness_env(harness, &settings.team.pass_env.0)
        } else {
            (self.machine.variables(), vec![])
        };
        // A project's own settings for a harness could run commands. Only git, for the user's name, is asked there.
        let folder = project.filter(|_| check.name == "git").unwrap_or(&self.paths.config);
        let ask = |arguments: &[&str]| {
            let mut command = self.machine.command_in(&path, variables.clone());
            command.args(arguments).current_dir(folder);
            run(command, PROBE_TIMEOUT)
        };
        let (question, read_login) = logins::probe(&check.name).unzip();
        let login = OptionFuture::from(question.filter(|question| !question.is_empty()).map(&ask));
        let (version, answer) = tokio::join!(ask(&["--version"]), login);
        if version.succeeded {
            let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
            check.version = version.output.split_whitespace().find(is_version).map(|word| format!("{word:.40}"));
            if let Some(read) = read_login {
                logins::fill_in(
                    &mut check,
                    read(&Evidence { answer: answer.unwrap_or_default(), variables: &variables }),
                    &withheld,
                );
            }
            check.address =
                harness.and_then(|harness| (harness.address)(&variables)).map(|it| credentials::without_login(&it));
            if let Some(version) = check.version.as_ref().filter(|version| numbers(version) < numbers(known.oldest)) {
                check.problem =
                    Some(format!("{} {version} is too old. Muster needs {} or later.", check.title, known.oldest));
                check.fix = Some("Update it.".into());
            }
        } else {
            check.problem = Some(format!("{} does not run: {:.400}", check.title, version.output.trim()));
            check.fix = Some(format!("Run `{} --version` to see why, or install it again.", path.display()));
        }
        check
    }

    /// Runs the command that the check of this name shows.
    pub async fn install(self: &Arc<Self>, name: String) -> Result<Installed, Refusal> {
        let Ok(_one_at_a_time) = self.installing.try_lock() else {
            return Err(Refusal::new(Code::Conflict, "Another install is running.", "Try again when it has ended."));
        };
        let (host, asked) = (self.clone(), name.clone());
        let check = off_thread(move || host.locate_named(&asked)).await?;
        let Some(line) = check.install else {
            let state = if check.path.is_some() { "is already installed" } else { "has no install command here" };
            return Err(Refusal::new(
                Code::Conflict,
                format!("{} {state}.", check.title),
                check.fix.unwrap_or_default(),
            ));
        };
        let mut command = self.machine.command("/bin/sh");
        command.args(["-c", &line]).current_dir(&self.paths.config);
        let Ran { succeeded, mut output } = run(command, INSTALL_TIMEOUT).await;

        let host = self.clone();
        let after = off_thread(move || {
            // An installer may have added its folder to the login shell's PATH.
            host.machine.take_environment(host.machine.user_variables());
            host.watcher.signal();
            host.locate_named(&name)
        });
        let problem = after.await?.problem;
        output.extend(problem.iter().filter(|_| succeeded).map(|problem| format!("\n{problem}")));
        Ok(Installed { command: line, succeeded: succeeded && problem.is_none(), output })
    }
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-', '+']).map_while(|number| number.parse().ok()).collect()
}

fn located(name: &str, title: &str, found: Result<PathBuf, Refusal>) -> Check {
    let (problem, fix) = found.clone().err().map(|missing| (missing.message, missing.hint)).unzip();
    Check { name: name.into(), title: title.into(), path: found.ok(), problem, fix, ..Check::default() }
}

async fn run(command: Command, timeout: Duration) -> Ran {
    try_run(command, timeout).await.unwrap_or_else(|error| Ran { succeeded: false, output: error.to_string() })
}

async fn try_run(mut command: Command, timeout: Duration) -> io::Result<Ran> {
    // A pipe would stay open in any daemon that the program starts.
    let mut printed = tempfile::tempfile()?;
    muster_platform::process::detach(command.as_std_mut());
    let mut child = command.stdout(printed.try_clone()?).stderr(printed.try_clone()?).spawn()?;
    let Ok(status) = tokio::time::timeout(timeout, child.wait()).await else {
        if let Some(group) = child.id().and_then(|pid| Pid::from_raw(pid as i32)) {
            kill_process_group(group, Signal::KILL)?;
        }
        return Err(io::Error::other(format!("it did not end within {} seconds.", timeout.as_secs())));
    };
    let mut output = Vec::new();
    printed.seek(SeekFrom::End(-KEPT_OUTPUT)).or_else(|_| printed.seek(SeekFrom::Start(0)))?;
    printed.take(KEPT_OUTPUT as u64).read_to_end(&mut output)?;
    Ok(Ran { succeeded: status?.success(), output: String::from_utf8_lossy(&output).into() })
}
