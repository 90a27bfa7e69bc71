//! Works out the test command of a project that names none.

use std::path::Path;

/// The usual test command of the project in `root`.
pub fn detect(root: &Path) -> Option<&'static str> {
    let has = |name: &str| root.join(name).exists();
    let read = |name: &str| String::from_utf8_lossy(&std::fs::read(root.join(name)).unwrap_or_default()).into_owned();
    let names =
        |folder: &str| std::fs::read_dir(root.join(folder)).into_iter().flatten().flatten().map(|it| it.file_name());

    let package = serde_json::from_str::<serde_json::Value>(read("package.json").trim_start_matches('\u{feff}'));
    // `npm init` writes a script that only fails.
    let npm =
        package.is_ok_and(|it| it["scripts"]["test"].as_str().is_some_and(|test| !test.contains("no test specified")));
    let is_python_test =
        |name: &str| name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"));
    let pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"].into_iter().any(has)
        || ["pyproject.toml", "setup.cfg", "tox.ini"].into_iter().any(|file| read(file).contains("pytest"))
        || [".", "tests", "test"].into_iter().flat_map(names).any(|name| is_python_test(&name.to_string_lossy()));
    let is_test_rule = |line: &str| {
        let is_rule =
            |(targets, rest): (&str, &str)| !rest.starts_with('=') && targets.split(' ').any(|it| it == "test");
        !line.starts_with(['\t', '#']) && line.split_once(':').is_some_and(is_rule)
    };
    let make = ["GNUmakefile", "makefile", "Makefile"].into_iter().any(|file| read(file).lines().any(is_test_rule));
    [
        (has("Cargo.toml") && read("Cargo.toml").contains("[workspace"), "cargo test --workspace"),
        (has("Cargo.toml"), "cargo test"),
        (npm && has("pnpm-lock.yaml"), "pnpm test"),
        (npm && has("yarn.lock"), "yarn test"),
        (npm, "npm test"),
        (pytest, "python3 -m pytest"),
        (has("go.mod"), "go test ./..."),
        (make, "make test"),
    ]
    .into_iter()
    .find_map(|(applies, command)| applies.then_some(command))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_is_worked_out_from_the_project() {
        for (file, text, expected) in [
            ("Cargo.toml", "[package]", Some("cargo test")),
            ("Cargo.toml", "[workspace]", Some("cargo test --workspace")),
            ("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}}", Some("npm test")),
            ("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#, None),
            ("pyproject.toml", "[tool.pytest.ini_options]", Some("python3 -m pytest")),
            ("test_stats.py", "", Some("python3 -m pytest")),
            ("go.mod", "module app", Some("go test ./...")),
            ("Makefile", "all:\r\ncheck test: all\r\n\t./run\r\n", Some("make test")),
            ("Makefile", ".PHONY: test\ntest := 1\n# test: no\n", None),
            ("README.md", "", None),
        ] {
            let project = tempfile::tempdir().unwrap();
            std::fs::write(project.path().join(file), text).unwrap();
            assert_eq!(detect(project.path()), expected, "{file}: {text}");
        }
    }
}
