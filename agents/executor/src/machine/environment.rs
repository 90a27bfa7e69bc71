//! The user's environment, their login shell's PATH, and what of it a child or a harness may have.

use super::keys::{self, is_listed};
use std::collections::BTreeMap;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use muster_platform::atomic_file::replace_file;
use muster_platform::process;
use muster_protocol::Paths;
use rustix::process::{Pid, Signal, kill_process_group};

const LOGIN_SHELL_TIMEOUT: Duration = Duration::from_secs(3);
const FRESH_FOR: Duration = Duration::from_secs(300);
const PATH_LABEL: &str = "muster-login-path=";

/// These describe the process that the environment was taken from: its folder, its repository, its login to the bus,
/// or the agent that it ran under.
const NOT_INHERITED: &str = "_ PWD OLDPWD SHLVL MUSTER_AGENT MUSTER_ROLE MUSTER_TASK NATS_PASSWORD \
    GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES \
    GIT_NAMESPACE GIT_PREFIX GIT_CONFIG_PARAMETERS GIT_AUTHOR_DATE GIT_COMMITTER_DATE \
    CLAUDECODE CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SESSION_ID CLAUDE_CODE_SSE_PORT CLAUDE_PROJECT_DIR \
    CODEX_SANDBOX CODEX_SANDBOX_NETWORK_DISABLED CODEX_THREAD_ID GEMINI_CLI OPENCODE OPENCODE_PID";

const LOGINS: &str = "SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS";
/// A forge's address, and the tokens that are meant for it alone.
const FORGES: [(&str, &str); 3] = [
    ("GH_HOST", "GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN"),
    ("GITLAB_HOST GITLAB_URI GL_HOST", "GITLAB_TOKEN GITLAB_ACCESS_TOKEN OAUTH_TOKEN"),
    ("GITEA_URL", "GITEA_TOKEN"),
];

/// Those that decide where a forge is, and as whom it is called.
pub fn forge_variables() -> impl Iterator<Item = &'static str> {
    let own = FORGES.into_iter().flat_map(<[_; 2]>::from);
    own.chain(["GH_TOKEN GITHUB_TOKEN GH_REPO SSL_CERT_FILE SSL_CERT_DIR"]).flat_map(str::split_whitespace)
}

pub struct Environment {
    variables: BTreeMap<String, String>,
    /// Keeps the login shell's last answer, so that a restarted hub need not wait for a new one.
    memory: PathBuf,
    remembered_path: Option<String>,
    login_path: OnceLock<Option<String>>,
    taken: Instant,
}

impl Environment {
    pub fn remembered(mut variables: BTreeMap<String, String>, paths: &Paths) -> Self {
        variables.retain(|name, _| !is_listed(NOT_INHERITED, name));
        let memory = paths.data.join("login-path");
        Self {
            variables,
            remembered_path: std::fs::read_to_string(&memory).ok(),
            memory,
            login_path: OnceLock::new(),
            taken: Instant::now(),
        }
    }

    /// It holds these variables, and its login shell answered a short while ago.
    pub fn is_fresh_copy_of(&self, variables: &BTreeMap<String, String>) -> bool {
        let inherited = variables.iter().filter(|(name, _)| !is_listed(NOT_INHERITED, name));
        self.login_path.get().is_some() && self.taken.elapsed() < FRESH_FOR && inherited.eq(&self.variables)
    }

    /// Fills in the keys, tokens and sockets that `newer` lacks. A forge's token is never paired with another address.
    pub fn lend_logins(&self, newer: &mut BTreeMap<String, String>) {
        let is_login = |name: &str| keys::is_secret(name) || keys::is_address(name) || is_listed(LOGINS, name);
        let forge_of = |name: &str| {
            FORGES.iter().find(|(addresses, tokens)| is_listed(addresses, name) || is_listed(tokens, name))
        };
        let differs = |name: &str| newer.get(name).is_some_and(|value| self.variables.get(name) != Some(value));
        let is_lent = |name: &str| match forge_of(name) {
            Some((addresses, tokens)) => !addresses.split(' ').chain(tokens.split(' ')).any(differs),
            None => is_login(name),
        };
        for (name, value) in self.variables.iter().filter(|(name, _)| is_lent(name)).collect::<Vec<_>>() {
            newer.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }

    pub fn as_given(&self) -> BTreeMap<String, String> {
        self.variables.clone()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// PATH, then what the login shell adds to it. A relative folder would let a project supply `git`, and is left out.
    pub fn search_path(&self) -> Vec<&str> {
        let login_path = match (self.login_path.get(), &self.remembered_path) {
            (None, Some(remembered)) => Some(remembered.as_str()),
            _ => self.ask_login_shell(),
        };
        let mut folders = Vec::new();
        for folder in [self.get("PATH"), login_path].into_iter().flatten().flat_map(|path| path.split(':')) {
            if Path::new(folder).is_absolute() && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        folders
    }

    /// A program found on the login shell's PATH needs that PATH too, as a script needs its interpreter.
    pub fn for_children(&self) -> BTreeMap<String, String> {
        let mut variables = self.as_given();
        variables.remove("PATH");
        let path = Some(self.search_path().join(":")).filter(|path| !path.is_empty());
        variables.extend(path.map(|path| ("PATH".into(), path)));
        variables
    }

    /// The login shell's PATH. The shell is run only the first time.
    pub fn ask_login_shell(&self) -> Option<&str> {
        let ask = || {
            let shell = self.get("SHELL")?;
            let path = self.run_login_shell(shell).unwrap_or_else(|error| {
                tracing::warn!("the login shell {shell} gave no PATH: {error}");
                self.remembered_path.clone().unwrap_or_default()
            });
            if Some(&path) != self.remembered_path.as_ref()
                && let Err(error) = replace_file(&self.memory, &path)
            {
                tracing::warn!("cannot write {}: {error}", self.memory.display());
            }
            Some(path)
        };
        self.login_path.get_or_init(ask).as_deref()
    }

    fn run_login_shell(&self, shell: &str) -> io::Result<String> {
        // A pipe would stay open in any agent or daemon that a profile starts.
        let mut output = tempfile::tempfile()?;
        let mut command = Command::new(shell);
        // Version managers set PATH only for interactive shells. `sh` prints it, since not every shell's is a text.
        command.args(["-l", "-i", "-c", &format!("/bin/sh -c 'echo; echo \"{PATH_LABEL}$PATH\"'")]);
        command.env_clear().envs(&self.variables).current_dir("/");
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null());
        process::mark(&mut command);
        // An interactive shell would otherwise take over the hub's terminal.
        process::detach(&mut command);

        let mut child = command.spawn()?;
        let deadline = Instant::now() + LOGIN_SHELL_TIMEOUT;
        while child.try_wait()?.is_none() {
            if Instant::now() > deadline {
                kill_process_group(Pid::from_child(&child), Signal::KILL)?;
                child.wait()?;
                return Err(io::ErrorKind::TimedOut.into());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let mut printed = Vec::new();
        output.rewind()?;
        output.take(1 << 20).read_to_end(&mut printed)?;
        let printed = String::from_utf8_lossy(&printed);
        let path = printed.lines().find_map(|line| line.strip_prefix(PATH_LABEL));
        path.map(Into::into).ok_or_else(|| io::Error::other("it did not run the command"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forges_token_is_lent_with_its_own_address_or_not_at_all() {
        let pairs = |pairs: &[(&str, &str)]| {
            BTreeMap::from_iter(pairs.iter().map(|&(name, value)| (name.into(), value.into())))
        };
        let earlier = [("GITEA_URL", "one.example"), ("GITEA_TOKEN", "made-up")];
        let paths = Paths { runtime: "/nowhere".into(), data: "/nowhere".into(), config: "/nowhere".into() };
        let lent = |given: &[(&str, &str)]| {
            let mut newer = pairs(given);
            Environment::remembered(pairs(&earlier), &paths).lend_logins(&mut newer);
            newer
        };
        assert_eq!([lent(&[]), lent(&earlier[..1])], [pairs(&earlier), pairs(&earlier)]);
        for other in [("GITEA_URL", "other.example"), ("GITEA_TOKEN", "another")] {
            assert_eq!(lent(&[other]), pairs(&[other]));
        }
    }
}
