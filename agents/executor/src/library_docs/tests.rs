//! Library docs, against a stand-in for Context7's MCP server.

use std::collections::BTreeMap;
use std::fs;
use std::time::SystemTime;

use muster_kit::{World, wait_until};

use super::*;

struct Bench {
    world: World,
    machine: Machine,
    settings: LibraryDocsSettings,
}

impl Bench {
    fn new() -> Self {
        let world = World::new();
        world.set_env("CONTEXT7_API_KEY", "ctx7-made-up");
        world.set_env("OPENAI_API_KEY", "made-up");
        let variables: BTreeMap<_, _> =
            world.env().into_iter().map(|(name, value)| (name, value.into_string().unwrap())).collect();
        let paths =
            muster_protocol::Paths { runtime: world.runtime_dir(), data: world.data_dir(), config: world.config_dir() };
        let settings = LibraryDocsSettings { enabled: true, command: world.install_context7(), ..Default::default() };
        Self {
            machine: Machine::new(paths, muster_kit::built_muster(), variables, Box::new(|_| None)),
            world,
            settings,
        }
    }

    async fn excerpt(&self, task: &str) -> Result<Option<String>, String> {
        excerpt(&self.machine, &self.settings, &self.world.data_dir().join("docs"), &self.world.repo(), task).await
    }
}

#[tokio::test]
async fn only_names_go_out_and_the_docs_come_back_marked_bounded_and_cached() {
    let mut bench = Bench::new();
    bench.world.write("package.json", r#"{"dependencies": {"react": "^19", "zod": "4", "unknown-kit": "1"}}"#);
    let task = "Check the secret payroll form with zod and unknown-kit.";
    bench.settings.enabled = false;
    assert_eq!((bench.excerpt(task).await, bench.world.context7_log()), (Ok(None), String::new()));

    bench.settings.enabled = true;
    let docs = bench.excerpt(task).await.unwrap().unwrap();
    let unquoted: Vec<_> = docs.lines().filter(|line| !line.is_empty() && !line.starts_with('>')).skip(2).collect();
    assert_eq!(unquoted, ["### zod", "### react"]);
    assert!(docs.starts_with(HEADING) && docs.contains("> ### Using /best/zod"), "{docs}");
    assert!((11_000..=12_000).contains(&docs.len()), "{}", docs.len());
    let log = bench.world.context7_log();
    assert!(log.starts_with("keys: CONTEXT7_API_KEY\n") && !log.contains("payroll"), "{log}");

    assert_eq!((bench.excerpt(task).await, bench.world.context7_log()), (Ok(Some(docs.clone())), log));

    // An old copy is asked for again, and serves when that fails.
    let old = fs::File::open(bench.world.data_dir().join("docs/javascript-zod.md")).unwrap();
    old.set_modified(SystemTime::now() - FRESH_FOR * 2).unwrap();
    bench.world.write(bench.world.home().join("context7.limited"), "");
    assert_eq!(bench.excerpt(task).await, Ok(Some(docs)));
    assert_eq!(bench.world.context7_log().matches(r#""libraryName":"zod""#).count(), 2);
}

#[tokio::test]
async fn a_failure_is_named_and_leaves_no_process() {
    let mut bench = Bench::new();
    assert_eq!(bench.excerpt("Fix the average").await, Ok(None));
    bench.world.write(bench.world.home().join("context7.limited"), "");
    let limited = bench.settings.command.clone();
    for (command, seconds, cause) in [
        (limited.as_str(), 60, "Rate limited"),
        ("npx -y context7", 60, "npx was not found"),
        ("false", 60, "did not start"),
        ("'", 60, "not a command line"),
        ("sh -c 'sleep 600; true'", 1, "no answer within 1 s"),
    ] {
        (bench.settings.command, bench.settings.timeout) = (command.into(), Duration::from_secs(seconds));
        let error = bench.excerpt("Use Django").await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    wait_until("the servers to end", || bench.world.processes().is_empty().then_some(()));
}

#[test]
fn the_stack_comes_from_the_task_and_the_manifests() {
    let cargo = "\u{feff}[dependencies]\r\naxum = \"1\"\r\nserde = \"1\"\r\nbilling = { path = \"../b\" }\r\n";
    let npm = r#"{"dependencies": {"next": "15", "@acme/ui": "workspace:*"}, "devDependencies": {"vitest": "3"}}"#;
    let pip = "# tools\n-r base.txt\nDjango>=5 # web\nhttpx[http2]==1\nacme @ git+https://example.com/acme\n";
    let go = "module example.com/app\ngo 1.24\nrequire (\n\tgithub.com/spf13/cobra/v2 v2.0.0\n\tx.org/y v1.0.0 // indirect\n)";
    for (file, manifest, task, expected) in [
        ("Cargo.toml", cargo, "Have Serde skip it in billing.", "serde axum"),
        ("packages/web/package.json", npm, "Next, test @acme/ui with vitest", "vitest next"),
        ("node_modules/x/package.json", npm, "", ""),
        ("requirements.txt", pip, "Call acme through httpx", "httpx django"),
        ("pyproject.toml", "[project]\ndependencies = [\"fastapi>=1\"]", "", "fastapi"),
        ("pyproject.toml", "[tool.poetry.dependencies]\npython = \"3\"\nrich = \"1\"", "python, rich", "rich"),
        ("go.mod", go, "Add a cobra command for y", "github.com/spf13/cobra/v2"),
        ("Gemfile", "gem 'rails', '~> 8'\ngem \"own\", path: \"own\"", "own", "rails"),
        ("composer.json", r#"{"require": {"laravel/framework": "^12"}}"#, "", "laravel/framework"),
        ("package.json", "{ broken", "A NextJS site in React/Tailwind.", "next react tailwindcss"),
        ("README.md", "", "React to clicks. Express it as guard rails, next.", ""),
    ] {
        let folder = tempfile::tempdir().unwrap();
        replace_file(&folder.path().join(file), manifest).unwrap();
        let names: Vec<_> = stack::detect(folder.path(), task).into_iter().map(|library| library.name).collect();
        assert_eq!(names.join(" "), expected, "{file}: {task}");
    }
}
