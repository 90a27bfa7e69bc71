//! Layering, as tables of cases.

use std::path::Path;

use muster_protocol::messages::Scope;

use super::*;
use crate::Engine;
use crate::roles::ResolvedRole;
use crate::schema::listed_keys;

const ALL: &[&str] = &["claude-code", "codex", "gemini", "opencode", "antigravity", "kimi"];
const ONLY_CLAUDE: &[&str] = &["claude-code"];

/// In a case, ` | ` stands for a line break.
fn layers(user: &str, project: &str) -> Layers {
    let layer = |text: &str, file, scope| Layer::parse(&text.replace(" | ", "\n"), Path::new(file), scope).unwrap();
    Layers {
        user: layer(user, "user.toml", Scope::User).into(),
        project: layer(project, "project.toml", Scope::Project).into(),
        ..Layers::default()
    }
}

fn settings(user: &str, project: &str, installed: &[&str]) -> Settings {
    layers(user, project).resolve(&|harness| installed.contains(&harness.as_str()))
}

fn line(engine: &Engine) -> String {
    format!("{}/{}/{}", engine.harness, engine.model, engine.effort)
}

#[test]
fn empty_files_give_the_defaults() {
    let resolved = settings("", "", ALL);
    let Team { wip_limit, max_attempts, max_task_cost, max_day_cost, .. } = resolved.team;
    assert_eq!((wip_limit, max_attempts, max_task_cost, max_day_cost), (1, 3, Some(20.0), Some(100.0)));
    assert_eq!(resolved.git, Git { branch_pattern: "muster/{key}".into(), ..Git::default() });
    assert_eq!(resolved.roles.keys().collect::<BTreeSet<_>>(), Role::built_in().iter().collect());
    for role in resolved.roles.values() {
        assert_eq!((role.permission_mode.as_str(), role.compact_window), ("auto", 120_000));
    }
    assert_eq!((resolved.warnings, resolved.needs_trust), (vec![], vec![]));
}

#[test]
fn harness_model_and_effort_come_as_one_unit() {
    #[rustfmt::skip]
    let cases = [
        // The user's file, the project's, the role, and what it is given.
        ("", "", "coordinator", "claude-code/opus/medium"),
        ("", "", "coder", "antigravity/gemini-3.8-flash-medium/medium"),
        ("", "", "reviewer", "claude-code/opus/medium"),
        ("", "", "git-coder", "claude-code/sonnet/low"),
        ("", "", "writer", "claude-code/opus/medium"),
        ("team.model = 'opus'", "", "coder", "antigravity/gemini-3.8-flash-medium/medium"),
        ("team.model = 'haiku'", "", "git-coder", "claude-code/sonnet/low"),
        ("team.model = 'haiku'", "", "writer", "claude-code/haiku/medium"),
        ("team.model = 'haiku'", "team.effort = 'max'", "writer", "claude-code/haiku/max"),
        ("team.model = 'haiku'", "team.harness = 'codex'", "writer", "codex//medium"),
        ("[team.skills.coder] | model = 'sonnet'", "", "coder", "claude-code/sonnet/medium"),
        ("[team.skills.coder] | effort = 'high'", "", "coder", "claude-code/opus/high"),
        ("[team] | effort = 'low' | skills.coder.model = 'sonnet'", "", "coder", "claude-code/sonnet/low"),
        ("[team.skills.git-coder] | model = 'haiku'", "", "git-coder", "claude-code/haiku/low"),
        ("[team.skills.git-coder] | harness = 'codex'", "", "git-coder", "codex//medium"),
        ("[team.skills.coder] | permission_mode = 'plan'", "", "coder", "antigravity/gemini-3.8-flash-medium/medium"),
        ("[team.skills.coder] | harness = 'codex' | model = 'x'", "team.skills.coder.effort = 'low'", "coder", "claude-code/opus/low"),
        ("[team.skills.coder] | harness = 'codex' | model = 'x'", "[team.skills.coder] | harness = 'codex' | effort = 'low'", "coder", "codex/x/low"),
        ("team.skills.reviewer.model = 'haiku'", "team.model = 'fable'", "reviewer", "claude-code/haiku/medium"),
        // An effort that the harness lacks.
        ("[team.skills.coder] | harness = 'gemini' | effort = 'max'", "", "coder", "gemini//high"),
        ("[team.skills.coder] | harness = 'codex' | model = 'gpt-5.5' | effort = 'max'", "", "coder", "codex/gpt-5.5/xhigh"),
        ("team.skills.reviewer.effort = 'ultra'", "", "reviewer", "claude-code/opus/max"),
        ("[team.skills.coder] | harness = 'agy' | effort = 'xhigh'", "", "coder", "antigravity/gemini-3.8-flash-high/high"),
        ("[team.skills.coder] | harness = 'agy' | model = 'gemini-4-low'", "", "coder", "antigravity/gemini-4-low/low"),
        ("harnesses.kimi.command = 'kimi acp'", "team.skills.coder.harness = 'Kimi'", "coder", "kimi//"),
        ("harnesses.kimi.command = 'kimi acp'", "team.skills.coder = { harness = 'kimi', effort = 'max' }", "coder", "kimi//max"),
        // What is wrong is replaced.
        ("[team.skills.reviewer] | harness = 'cursor' | model = 'x'", "", "reviewer", "claude-code/opus/medium"),
        ("[team.skills.coder] | harness = 'cluade' | model = 'haiku'", "", "coder", "claude-code/haiku/medium"),
        ("[team.skills.git-coder] | model = 'haiku' | effort = 'huge'", "", "git-coder", "claude-code/haiku/low"),
        ("[team.skills.coordinator] | harness = 'codex' | model = 'x'", "", "coordinator", "codex/x/medium"),
    ];
    for (user, project, role, expected) in cases {
        let (engine, _) = layers(user, project).first_choice(&role.parse().unwrap());
        assert_eq!(line(&engine), expected, "{role} with {user:?} under {project:?}");
    }
}

#[test]
fn a_role_that_cannot_run_takes_its_whole_fallback() {
    let bypass = "team.permission_mode = 'bypassPermissions'";
    #[rustfmt::skip]
    let cases = [
        ("", ONLY_CLAUDE, "coder", "claude-code/sonnet/medium", Some("Antigravity is not installed")),
        ("", ALL, "coder", "claude-code/sonnet/medium", Some("cannot run commands with permission_mode = \"auto\"")),
        (bypass, ALL, "coder", "antigravity/gemini-3.8-flash-medium/medium", None),
        (bypass, ONLY_CLAUDE, "coder", "claude-code/sonnet/medium", Some("fallback: Claude Code, sonnet, medium.")),
        ("team.skills.coder.harness = 'antigravity'", ALL, "coder", "antigravity/gemini-3.8-flash-medium/medium", None),
        ("[team.skills.coder] | harness = 'codex' | effort = 'xhigh'", ONLY_CLAUDE, "coder", "claude-code/sonnet/medium", Some("Codex is not")),
        ("team.skills.coder.fallback.effort = 'low'", ONLY_CLAUDE, "coder", "claude-code/sonnet/low", Some("Antigravity")),
        ("team.skills.coder.fallback.harness = 'codex'", ALL, "coder", "codex//medium", Some("Antigravity")),
        ("team.skills.reviewer.harness = 'codex'", ONLY_CLAUDE, "reviewer", "codex//medium", None),
        ("[team.skills.reviewer] | harness = 'codex' | fallback.model = 'haiku'", ONLY_CLAUDE, "reviewer", "claude-code/haiku/medium", Some("Codex")),
        ("team.skills.coordinator.fallback.harness = 'codex'", &["codex", "gemini"], "coordinator", "codex//medium", Some("Claude Code is not")),
        ("", &["codex", "gemini"], "coordinator", "codex//medium", Some("Claude Code is not")),
        ("", &["codex"], "coder", "codex//medium", Some("Antigravity is not")),
        ("team.harness = 'gemini'", &["codex", "gemini"], "reviewer", "gemini//medium", Some("Claude Code is not")),
    ];
    for (user, installed, role, engine, note) in cases {
        let resolved = settings(user, "", installed).roles.remove(&role.parse().unwrap()).unwrap();
        assert_eq!(line(&resolved.engine), engine, "{user}");
        assert_eq!(resolved.fallback_note.is_some(), note.is_some(), "{user}");
        assert!(resolved.fallback_note.unwrap_or_default().contains(note.unwrap_or_default()), "{user}");
    }
}

#[test]
fn a_second_harness_for_usage_limits_must_be_another_one_and_installed() {
    let on_limit = |harness: &str, installed| {
        let user = format!("team.skills.reviewer.on_limit.harness = '{harness}'");
        settings(&user, "", installed).roles[&Role::reviewer()].on_limit.as_ref().map(line)
    };
    assert_eq!(on_limit("codex", ALL).as_deref(), Some("codex//medium"));
    assert_eq!((on_limit("codex", ONLY_CLAUDE), on_limit("claude-code", ALL)), (None, None));
}

#[test]
fn permissions_merge_field_by_field() {
    let user = "[team] | permission_mode = 'manual' | disallowed_tools = ['WebFetch'] | compact_window = 0 \
                | [team.skills.reviewer] | allowed_tools = ['Read'] | permission_mode = 'plan'";
    let project = "[team] | permission_mode = 'acceptEdits' | skills.reviewer.allowed_tools = []";
    let ResolvedRole { settings: reviewer, sources, .. } = layers(user, project).role(&Role::reviewer(), &|_| true);
    assert_eq!(
        (&*reviewer.permission_mode, reviewer.allowed_tools, reviewer.disallowed_tools, reviewer.compact_window),
        ("plan", vec![], vec!["WebFetch".to_owned()], 0)
    );
    assert_eq!(
        ["harness", "permission_mode", "allowed_tools", "disallowed_tools"].map(|field| sources[field]),
        [Origin::BuiltIn, Origin::UserRole, Origin::ProjectRole, Origin::User]
    );
    assert_eq!(settings(user, project, ALL).roles[&Role::coder()].permission_mode, "acceptEdits");
}

#[test]
fn a_task_has_its_own_model_and_effort_on_its_roles_harness() {
    let codex = Engine { harness: "codex".parse().unwrap(), model: "gpt-5.5".into(), effort: "low".into() };
    let (agy, _) = layers("", "").first_choice(&Role::coder());
    for (engine, model, effort, expected) in [
        (&codex, None, Some("MAX"), "codex/gpt-5.5/xhigh"),
        (&codex, Some("gpt-6-sol"), Some(" "), "codex/gpt-6-sol/low"),
        (&codex, Some("Opus"), Some("ultra"), "claude-code/opus/max"),
        (&agy, None, Some("max"), "antigravity/gemini-3.8-flash-high/high"),
        (&agy, Some("gemini-4-low"), None, "antigravity/gemini-4-low/low"),
    ] {
        assert_eq!(line(&engine.with(model, effort).unwrap()), expected);
    }
    assert!(codex.with(None, Some("huge")).unwrap_err().hint.contains("low, medium, high"));
    assert!(codex.with(Some("--yolo"), None).is_err());
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = "[team]\nwip_limit = 2\nmax_day_cost = 7.5\npass_env = ['A', 'B']\npermission_mode = 'acceptEdits'\n\
                 [team.skills.git-coder]\nharness = 'claude-code'\nmodel = 'haiku'\neffort = 'xhigh'\n\
                 [git]\nauto_push = true\nauto_open_pr = true\n";
    let typed = "[Team]\nWIP-Limit = '2'\nmax_day_cost = '$7.50'\npass_env = 'A, B'\npermission_mode = 'accept-edits'\n\n\
                 [team.skills.Git_Coder]\nharness = ' Claude Code '\nmodel = 'Haiku'\neffort = 'X-High'\n\
                 [git]\nauto_push = 'Yes'\nauto_open_pr = true";
    let expected = settings(clean, "", ALL);
    assert_eq!((expected.team.wip_limit, expected.team.max_day_cost, expected.warnings.len()), (2, Some(7.5), 0));
    for saved in [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), typed.into()] {
        assert_eq!(settings(&saved, "", ALL), expected, "{saved:?}");
    }
}

#[test]
fn each_mistake_gives_one_warning_with_file_key_and_fix_and_changes_nothing() {
    #[rustfmt::skip]
    let cases = [
        ("team.wip_limt = 2", "`team.wip_limt` is not a setting, and is ignored. Did you mean `wip_limit`?"),
        ("[taem] | wip_limit = 2", "Did you mean `team`?"),
        ("wip_limit = 2", "It belongs under [team]."),
        ("team.auto_push = true", "It belongs under [git]."),
        ("[team.coder] | model = 'haiku'", "Did you mean [team.skills.coder]?"),
        ("'team.wip_limit' = 2", "is not a setting"),
        ("'' = 2", "is not a setting"),
        ("team.wip_limit = 300", "`team.wip_limit` cannot be 300, and is ignored. Use a whole number from 1 to 256."),
        ("team.max_day_cost = -1", "number of dollars"),
        ("team.max_day_cost = nan", "number of dollars"),
        ("team.max_day_cost = '1,000'", "number of dollars"),
        ("team.allowed_tools = ['Read', '--yolo']", "no item that starts with a dash"),
        ("team.compact_window = 5000", "from 100000 to 1000000"),
        ("team.test_command = ['make', 'test']", "Use text in quotes."),
        ("timeouts.git_secs = 9223372036854775807", "from 1 to"),
        ("team.skills.coder.fallback = 'codex'", "Write [team.skills.coder.fallback]."),
        ("team.skills.'a/b'.model = 'haiku'", "letters, digits and dashes"),
        ("team.skills.reviewer.effort = 'huge'", "`team.skills.reviewer.effort` cannot be 'huge'"),
        ("team.skills.reviewer.harness = 'codx'", "Did you mean \"codex\"?"),
        ("team.wip_limit = 1 | team.WIP_LIMIT = 2", "set twice"),
        ("harnesses.codex.command = 'x'", "built in"),
    ];
    for (user, expected) in cases {
        let mut resolved = settings(user, "", ALL);
        let warnings = std::mem::take(&mut resolved.warnings);
        assert!(
            matches!(&warnings[..], [one] if one.starts_with("user.toml: `") && one.contains(expected)),
            "{warnings:?}"
        );
        assert_eq!(resolved, settings("", "", ALL), "{user}");
    }
    assert!(settings("[team.skills.reveiwer]", "", ALL).warnings[0].contains("Did you mean `reviewer`?"));
    let many: String = (0..500).map(|number| format!("key{number} = 1\n")).collect();
    assert_eq!(settings(&many, "", ALL).warnings.len(), MAX_WARNINGS + 1);
}

#[test]
fn a_syntax_error_gives_line_and_column() {
    let error =
        Layer::parse("\u{feff}[team]\r\n# é\r\nmodel = opus\r\n", Path::new("c.toml"), Scope::User).unwrap_err();
    assert!(error.starts_with("c.toml, line 3, column 9: "), "{error}");
}

#[test]
fn a_project_turns_no_switch_on_and_names_no_program() {
    let project = "[git] | auto_commit = true | auto_push = true | auto_open_pr = true | auto_merge_pr = true \
                   | [commands] | git = './git' | [desktop] | theme = 'dark' | [harnesses.x] | command = './x'";
    let layers = layers("", project);
    assert_eq!((layers.project.values.len(), layers.project.warnings.len()), (0, 7));
    assert!(layers.project.warnings.iter().all(|warning| warning.contains("a project cannot set it")));
}

#[test]
fn what_runs_a_command_or_widens_anything_needs_trust() {
    #[rustfmt::skip]
    let cases: [(&str, &str, &[&str]); 11] = [
        ("", "team.skills.coder.harness = 'codex'", &["team.skills.coder.harness = \"codex\""]),
        ("team.test_command = 'make'", "[team] | wip_limit = 3 | skills.reviewer.model = 'haiku'", &[]),
        ("", "team.skills.backend.effort = 'high'", &["team.skills.backend.effort = \"high\""]),
        ("", "team.test_command = \"make\\r\\u001b[2Kx\"", &[r#"team.test_command = "make\r\u{1b}[2Kx""#]),
        ("", "[Team] | Setup-Command = 'x' | pass_env = ['K']", &["team.pass_env = [\"K\"]", "team.setup_command = \"x\""]),
        ("", "team.skills.coder.permission_mode = 'bypasspermissions'", &["team.skills.coder.permission_mode = \"bypassPermissions\""]),
        ("", "[team] | allowed_tools = ['Bash'] | disallowed_tools = []", &["team.allowed_tools = [\"Bash\"]", "team.disallowed_tools = []"]),
        ("", "[team] | max_task_cost = 5 | max_day_cost = 0", &["team.max_day_cost = 0"]),
        ("team.max_task_cost = 2", "team.max_task_cost = 5", &["team.max_task_cost = 5"]),
        ("team.max_day_tokens = 0", "team.max_day_tokens = 999999999", &[]),
        ("", "git.base_branch = 'release'", &["git.base_branch = \"release\""]),
    ];
    for (user, project, expected) in cases {
        assert_eq!(settings(user, project, ALL).needs_trust, expected, "{project}");
    }
}

#[test]
fn the_manual_names_every_key() {
    let manual = include_str!("../../../../docs/configuration.md");
    for (_, key) in listed_keys() {
        assert!(manual.contains(&format!("`{}`", key.name)), "{}", key.name);
    }
}
