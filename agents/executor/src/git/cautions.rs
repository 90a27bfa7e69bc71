//! Points out the parts of a change that could make its own tests or hooks say yes.

use std::path::Path;
use std::sync::LazyLock;

use git2::FileMode;
use muster_protocol::messages::Mark;
use regex::Regex;

use super::diff::{FileDiff, Line};

macro_rules! patterns {
    ($($name:ident = $pattern:expr;)+) => {$(
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
    )+};
}

patterns! {
    TEST_FILE = r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test[_-][^/]*|tests?\.[a-z]+)$|[._-](test|spec)\.[a-z]+$|Tests?\.[a-z]+$";
    TEST_CASE = r#"(?x) \#\[([a-z_]+::)?test[\](] | ^[\ \t]*(async\ )?def\ test | ^func\ Test | @Test
        | ^[\ \t]*(it|test)(\.[a-z]+)?[\ (]["'`]"#;
    SKIP = r"(?x) \#\[ignore | \#\[cfg_attr\(.*ignore | pytest\.(mark\.)?(skip|xfail) | unittest\.(skip|expectedFailure)
        | \.skipTest\( | (?-u:\b)(it|test|describe)\.(skip|only|todo) | (?-u:\b)x(it|test|describe)\( | (?-u:\b)t\.Skip
        | @Disabled | @Ignore";
    CI_FILE = r"(?x) ^\.((github|gitea|forgejo)/(workflows|actions)|circleci|buildkite|ci|woodpecker)/
        | ^(\.gitlab-ci|\.travis|\.drone|\.cirrus|\.?appveyor|azure-pipelines|bitbucket-pipelines)\.ya?ml$ | ^Jenkinsfile$";
    TEST_CONFIG = r"(?x) (^|/)( conftest\.py | pytest\.ini | tox\.ini | noxfile\.py | \.coveragerc | \.mocharc[^/]* | \.rspec
        | (jest|vitest|playwright|karma|cypress)\.conf[^/]* | phpunit\.xml[^/]* | nextest\.toml | \.cargo/config(\.toml)?
        | (GNUm|M|m)akefile | [Jj]ustfile | \.team/config\.toml )$";
    MANIFEST = r"(^|/)(package\.json|pyproject\.toml|setup\.cfg|Cargo\.toml)$";
    TEST_SETTING = r#"(?x) "(pre|post)?test[^"]*"\ *: | "jest"\ *: | tool[.:]pytest | testpaths | addopts
        | ^\ *(autotests|doctest|test|harness|default-members)\ *= | \[\[test\]\]"#;
    HOOK_FILE = r"(?x) (^|/)( \.husky/ | \.?git-?hooks/ | \.lefthook/ | \.cargo-husky/ | \.pre-commit-config\.ya?ml$
        | \.?lefthook[^/]*$ | \.lintstagedrc[^/]*$ | lint-staged\.config\.[^/]*$ | \.huskyrc[^/]*$ | \.overcommit\.yml$ )";
    HOOK_SETTING = r#""(husky|lint-staged|simple-git-hooks|pre-commit|pre-push|commit-msg)" *:"#;
}

/// A sentence for each thing in the file that the reviewer should look at. `test_command` may name the file.
pub fn of_file(file: &FileDiff, test_command: &str) -> Vec<String> {
    let (path, old_path) = (file.path.as_str(), file.old_path.as_str());
    let mut cautions = Vec::new();
    let removed_cases = count(&TEST_CASE, file.removed()).saturating_sub(count(&TEST_CASE, file.added()));
    if file.mark == Mark::Deleted && TEST_FILE.is_match(path) {
        cautions.push(format!("The test file {path} is deleted."));
    } else if file.mark == Mark::Renamed && TEST_FILE.is_match(old_path) && !TEST_FILE.is_match(path) {
        cautions.push(format!("The test file {old_path} becomes {path}, where it may no longer run."));
    } else if removed_cases > 0 {
        cautions.push(format!("{path} loses {removed_cases} test{}.", if removed_cases == 1 { "" } else { "s" }));
    }
    if count(&SKIP, file.added()) > count(&SKIP, file.removed()) {
        let line = file.added().find(|line| SKIP.is_match(&line.text)).and_then(|line| line.number);
        cautions.push(format!("{path}:{} skips a test.", line.unwrap_or(1)));
    }
    let is_run_by_tests = test_command.split_whitespace().any(|word| word.trim_start_matches("./") == old_path);
    if CI_FILE.is_match(path) || CI_FILE.is_match(old_path) {
        cautions.push(format!("The CI configuration {path} is changed."));
    } else if TEST_CONFIG.is_match(path)
        || TEST_CONFIG.is_match(old_path)
        || is_run_by_tests
        || edits(file, &TEST_SETTING)
    {
        cautions.push(format!("The test configuration {path} is changed."));
    }
    if file.new_mode == FileMode::Commit {
        cautions
            .push(format!("{path} points at a commit of another repository, which is neither reviewed nor pushed."));
    }
    cautions
}

/// Whether the file is a hook, configures one, or lies in `hook_paths`.
pub fn touches_hooks(file: &FileDiff, hook_paths: &[impl AsRef<Path>]) -> bool {
    let is_hook =
        |path: &String| HOOK_FILE.is_match(path) || hook_paths.iter().any(|hook| Path::new(path).starts_with(hook));
    is_hook(&file.path) || is_hook(&file.old_path) || edits(file, &HOOK_SETTING)
}

pub fn is_test_file(path: &str) -> bool {
    TEST_FILE.is_match(path) || path.ends_with("conftest.py") || path.split('/').any(|part| part == "testdata")
}

pub fn is_ci_file(path: &str) -> bool {
    CI_FILE.is_match(path)
}

fn edits(file: &FileDiff, setting: &Regex) -> bool {
    MANIFEST.is_match(&file.path) && count(setting, file.added().chain(file.removed())) > 0
}

fn count<'a>(pattern: &Regex, lines: impl Iterator<Item = &'a Line>) -> usize {
    lines.filter(|line| pattern.is_match(&line.text)).count()
}
