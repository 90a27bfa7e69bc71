//! The host, on scratch folders and with an environment of its own. Programs are small scripts.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use muster_protocol::messages::{Check, SetSetting, SettingValue};
use muster_protocol::{Code, Role};

use super::*;

struct Machine {
    folder: tempfile::TempDir,
}

impl Machine {
    fn new() -> Self {
        let machine = Self { folder: tempfile::tempdir().unwrap() };
        fs::create_dir(machine.path("project")).unwrap();
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Written by a child, since a script that any thread's fork still holds open for writing cannot be run.
    fn script(&self, name: &str, body: &str) -> PathBuf {
        self.write("draft", &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path("draft"), fs::Permissions::from_mode(0o755)).unwrap();
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        assert!(
            std::process::Command::new("/bin/cp")
                .args([self.path("draft"), self.path(name)])
                .status()
                .unwrap()
                .success()
        );
        self.path(name)
    }

    fn variables(&self, more: &[(&str, &str)]) -> BTreeMap<String, String> {
        let own = [("HOME", "home"), ("PATH", "bin")]
            .map(|(name, path)| (name.into(), self.path(path).display().to_string()));
        own.into_iter().chain(more.iter().map(|&(name, value)| (name.into(), value.into()))).collect()
    }

    fn host(&self, more: &[(&str, &str)]) -> Arc<Host> {
        let paths = Paths { runtime: self.path("run"), data: self.path("data"), config: self.path("config") };
        Arc::new(Host::with_environment(paths, "muster".into(), self.variables(more)))
    }
}

async fn changed(changes: &mut watch::Receiver<()>) {
    tokio::time::timeout(Duration::from_secs(30), changes.changed()).await.expect("a signal").unwrap();
}

fn check<'a>(checks: &'a [Check], name: &str) -> &'a Check {
    checks.iter().find(|check| check.name == name).unwrap()
}

#[test]
fn settings_stay_the_same_arc_until_a_file_or_a_program_changes() {
    let machine = Machine::new();
    machine.write("config/config.toml", "team.skills.coder.harness = 'codex'");
    let (host, root) = (machine.host(&[]), machine.path("project"));
    let first = host.settings(&root);
    host.refresh(machine.variables(&[]), false);
    assert!(Arc::ptr_eq(&first, &host.settings(&root)));
    assert_eq!(first.roles[&Role::coder()].engine.harness, Harness::claude_code());

    machine.write("project/.team/config.toml", "team.wip_limit = 2");
    assert_eq!(host.settings(&root).team.wip_limit, 2);
    machine.script("bin/codex", "");
    host.refresh(machine.variables(&[]), false);
    assert_eq!(host.settings(&root).roles[&Role::coder()].engine.harness.as_str(), "codex");
}

#[test]
fn a_syntax_error_keeps_the_last_good_settings_and_without_any_it_stops_everything() {
    let machine = Machine::new();
    machine.write("config/config.toml", "[team]\nmax_day_cost = 5\n");
    let (host, root) = (machine.host(&[]), machine.path("project"));
    host.settings(&root);
    machine.write("config/config.toml", "[team]\nmax_day_cost = five\n");
    let kept = host.settings(&root);
    assert_eq!((kept.team.max_day_cost, &kept.broken), (Some(5.0), &None));
    assert!(kept.warnings[0].contains("config.toml, line 2, column 16"), "{:?}", kept.warnings);

    let restarted = machine.host(&[]);
    assert!(restarted.settings(&root).broken.as_ref().unwrap().contains("line 2"));
    let save = SetSetting { scope: Scope::User, key: "git.auto_push".into(), value: None };
    assert_eq!(restarted.set_setting(None, &save).unwrap_err().code, Code::Conflict);
    machine.write("config/config.toml", "[team]\nmax_day_cost = 6\n");
    assert_eq!(restarted.settings(&root).broken, None);
    fs::write(machine.path("config/config.toml"), b"\xff\xfe[\0").unwrap();
    assert!(restarted.settings(&root).warnings[0].contains("Save it as UTF-8"));
}

#[tokio::test]
async fn edits_on_disk_signal_through_a_link_and_in_a_team_folder_made_later() {
    let machine = Machine::new();
    let (host, root) = (machine.host(&[]), machine.path("project"));
    machine.write("dotfiles/muster.toml", "");
    symlink(machine.path("dotfiles/muster.toml"), machine.path("config/config.toml")).unwrap();
    let mut changes = host.changes();
    host.settings(&root);
    for (file, limit) in
        [("dotfiles/muster.toml", 2), ("project/.team/config.toml", 3), ("project/.team/config.toml", 1)]
    {
        machine.write(file, &format!("team.wip_limit = {limit}"));
        changed(&mut changes).await;
        assert_eq!(host.settings(&root).team.wip_limit, limit);
    }
    let save =
        SetSetting { scope: Scope::User, key: "desktop.theme".into(), value: Some(SettingValue::Text("Dark".into())) };
    assert_eq!(host.set_setting(None, &save).unwrap().desktop.theme, "dark");
    assert!(fs::read_to_string(machine.path("dotfiles/muster.toml")).unwrap().contains("theme = \"dark\""));
}

#[test]
fn what_the_user_saves_in_a_project_needs_no_trust_until_someone_changes_it() {
    let machine = Machine::new();
    machine.write("project/.team/config.toml", "[team]\nsetup_command = 'theirs'\n");
    let (host, root) = (machine.host(&[]), machine.path("project"));
    let value = Some(SettingValue::Text("mine".into()));
    host.set_setting(Some(&root), &SetSetting { scope: Scope::Project, key: "team.test_command".into(), value })
        .unwrap();
    assert_eq!(machine.host(&[]).settings(&root).needs_trust, ["team.setup_command = \"theirs\""]);
    machine.write("project/.team/config.toml", "[team]\ntest_command = 'pulled'\n");
    assert_eq!(host.settings(&root).needs_trust, ["team.test_command = \"pulled\""]);

    let switch =
        SetSetting { scope: Scope::Project, key: "git.auto_push".into(), value: Some(SettingValue::Switch(true)) };
    assert!(host.set_setting(Some(&root), &switch).unwrap_err().message.contains("A project cannot set"));
}

#[test]
fn a_path_that_is_set_is_the_only_one_tried() {
    let machine = Machine::new();
    let [on_path, in_home, _] = ["bin/gh", "home/tools/gh", "bin/npm"].map(|name| machine.script(name, ""));
    let host = machine.host(&[]);
    assert_eq!(host.machine.program("gh"), Ok(on_path));
    machine.write("config/config.toml", "commands.gh = '~/tools/gh'");
    assert_eq!(host.machine.program("gh"), Ok(in_home));
    machine.write("config/config.toml", "commands.gh = '~/tools/missing'");
    assert!(host.machine.program("gh").unwrap_err().message.contains("`commands.gh` is ~/tools/missing"));
    let missing = host.machine.harness(&Harness::claude_code()).unwrap_err();
    assert!(missing.hint.contains("`npm install -g @anthropic-ai/claude-code`"), "{missing}");
}

#[test]
fn rtk_and_acp_agents_are_found() {
    let machine = Machine::new();
    let [_, rtk, kimi] = ["bin/rtk", "home/.local/bin/rtk", "bin/kimi"].map(|name| machine.script(name, ""));
    machine.write("config/config.toml", "harnesses.kimi.command = 'kimi acp \"a b\"'");
    let host = machine.host(&[]);
    assert_eq!(host.machine.program("rtk"), Ok(rtk));
    let acp_arguments = Some(vec!["acp".into(), "a b".into()]);
    let found = host.machine.harness(&"kimi".parse().unwrap()).unwrap();
    assert_eq!((found.path, found.acp_arguments), (kimi, acp_arguments));
}

#[tokio::test]
async fn the_login_shell_is_asked_once_per_refresh_and_its_path_reaches_children() {
    let machine = Machine::new();
    let codex = machine.script("nvm/codex", "echo \"$PATH\"");
    let (nvm, asked) = (machine.path("nvm"), machine.path("asked"));
    let profile =
        format!("echo >> {}; printf Welcome; PATH=.:{} exec /bin/sh -c \"$4\"", asked.display(), nvm.display());
    let shell = machine.script("shell", &profile);
    let shell = [("SHELL", shell.to_str().unwrap())];
    let times_asked = || fs::read(&asked).unwrap().len();

    let host = machine.host(&shell);
    assert_eq!(host.machine.program("codex").as_ref(), Ok(&codex));
    assert!(host.machine.program("gemini").is_err() && host.machine.program("gh").is_err());
    let printed = host.machine.command(&codex).output().await.unwrap().stdout;
    assert_eq!(
        String::from_utf8(printed).unwrap().trim(),
        format!("{}:{}", machine.path("bin").display(), nvm.display())
    );
    assert_eq!(times_asked(), 1);

    let restarted = machine.host(&shell);
    restarted.settings(&machine.path("project"));
    assert_eq!((restarted.machine.program("codex"), times_asked()), (Ok(codex), 1));
    restarted.refresh(machine.variables(&shell), false);
    assert_eq!(times_asked(), 2);
}

#[test]
fn a_login_shell_that_hangs_is_given_up() {
    let machine = Machine::new();
    let shell = machine.script("shell", "exec /bin/sleep 600");
    assert_eq!(
        machine.host(&[("SHELL", shell.to_str().unwrap())]).machine.program("gh").unwrap_err().code,
        Code::NotFound
    );
}

#[test]
fn a_harness_gets_no_key_that_pass_env_does_not_name() {
    let machine = Machine::new();
    machine.write("config/config.toml", "team.pass_env = ['OPENAI_API_KEY']");
    let names = "ANTHROPIC_API_KEY OPENAI_API_KEY CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_OAUTH_TOKEN SSH_AUTH_SOCK \
                 MUSTER_AGENT GIT_DIR CLAUDECODE NATS_PASSWORD PWD";
    let host = machine.host(&[("STALE", "x")]);
    host.refresh(machine.variables(&names.split_whitespace().map(|name| (name, "made-up")).collect::<Vec<_>>()), false);
    let (variables, withheld) = host.machine.harness_env(
        Some(&muster_harness::claude::DESCRIPTOR),
        &host.settings(&machine.path("project")).team.pass_env.0,
    );
    assert_eq!(
        variables.into_keys().collect::<Vec<_>>().join(" "),
        "CLAUDE_CODE_OAUTH_TOKEN HOME MUSTER_CONFIG_DIR MUSTER_DATA_DIR MUSTER_RUNTIME_DIR OPENAI_API_KEY PATH SSH_AUTH_SOCK"
    );
    assert_eq!(withheld, ["ANTHROPIC_API_KEY", "CLAUDE_CODE_USE_BEDROCK"]);

    host.refresh(machine.variables(&[("SSH_AUTH_SOCK", "newer")]), true);
    let kept =
        ["OPENAI_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "SSH_AUTH_SOCK"].map(|name| host.machine.variable(name).unwrap());
    assert_eq!(kept, ["made-up", "made-up", "newer"]);
}

#[tokio::test]
async fn an_install_runs_the_command_that_the_check_shows() {
    let machine = Machine::new();
    let (package, bin) = (machine.script("package", "echo codex-cli 1.2.3"), machine.path("bin"));
    machine.script("bin/npm", &format!("echo npm \"$@\"; /bin/cp {} {}/codex", package.display(), bin.display()));
    machine.script("bin/gemini", "echo 'node: not found' >&2; exit 127");
    let host = machine.host(&[]);
    let checks = host.doctor(None).await.unwrap();
    assert_eq!(check(&checks, "codex").install.as_deref(), Some("npm install -g @openai/codex"));
    assert_eq!(check(&checks, "gemini").problem.as_deref(), Some("Gemini CLI does not run: node: not found"));
    let required: Vec<_> = checks.iter().filter(|check| check.required).map(|check| &check.name).collect();
    assert_eq!(required, ["git", "gemini", "sandbox"]);

    let installed = host.install("codex".into()).await.unwrap();
    assert_eq!((installed.succeeded, installed.output.trim()), (true, "npm install -g @openai/codex"));
    assert_eq!(check(&host.doctor(None).await.unwrap(), "codex").version.as_deref(), Some("1.2.3"));
    assert_eq!(host.install("codex".into()).await.unwrap_err().message, "Codex is already installed.");
    assert_eq!(host.install("codex; id".into()).await.unwrap_err().code, Code::NotFound);
    let left_nothing = host.install("opencode".into()).await.unwrap();
    assert!(!left_nothing.succeeded && left_nothing.output.contains("OpenCode is not installed"));
}
