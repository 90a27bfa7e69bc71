//! Chooses between pytest, unittest and Django's test runner.

use super::project::Project;
use crate::project::recipe::folder::Folder;
use crate::project::recipe::shell::quote_path;

/// How many folders below the project's own its test files are looked for.
const TEST_DEPTH: usize = 4;
/// A project with more test files than this is left to pytest, which also runs unittest's cases.
const MAX_UNITTEST_FILES: usize = 500;

#[derive(PartialEq)]
pub enum Runner {
    Pytest,
    /// `start` is the folder where discovery starts, which is empty for the project's own.
    Unittest {
        start: String,
    },
    Django,
}

impl Runner {
    pub fn of(project: &Project) -> Option<Self> {
        let folder = &project.folder;
        let is_django = folder.read("manage.py").contains("django");
        if is_django {
            // Without the plugin, pytest sets up neither Django's settings nor its database.
            let has_plugin = project.sources.iter().any(|source| source.has("pytest-django"))
                || project.pytest_settings().contains("DJANGO_SETTINGS_MODULE");
            let has_own_setup = project.declares_pytest() && folder.has_any(&["conftest.py", "tests/conftest.py"]);
            return Some(if has_plugin || has_own_setup { Self::Pytest } else { Self::Django });
        }
        if project.declares_pytest() || folder.has_any(&["conftest.py", "tests/conftest.py"]) {
            return Some(Self::Pytest);
        }
        let files = test_files(project);
        let is_collected = |path: &String| file_name(path).starts_with("test_") || path.ends_with("_test.py");
        let unittest = unittest_start(folder, &files).map(|start| Self::Unittest { start });
        unittest.or_else(|| files.iter().any(is_collected).then_some(Self::Pytest))
    }

    pub fn arguments(&self) -> String {
        match self {
            Self::Pytest => "-m pytest".to_owned(),
            Self::Unittest { start } if start.is_empty() => "-m unittest".to_owned(),
            Self::Unittest { start } => format!("-m unittest discover -s {}", quote_path(start)),
            Self::Django => "manage.py test".to_owned(),
        }
    }
}

fn test_files(project: &Project) -> Vec<String> {
    let folder = &project.folder;
    // Without a manifest here, the tests in other folders are those of other projects.
    let mut files = if project.has_manifest() {
        folder.files(TEST_DEPTH)
    } else {
        let below = |name: &'static str| folder.child(name).files(1).into_iter().map(move |it| format!("{name}/{it}"));
        folder.files(0).into_iter().chain(below("tests")).chain(below("test")).collect()
    };
    files.retain(|path| {
        let name = file_name(path);
        (name.starts_with("test_") && name.ends_with(".py"))
            || name.ends_with("_test.py")
            || ["test.py", "tests.py"].contains(&name)
    });
    files.retain(|path| !path.starts_with("build/") && !path.starts_with("examples/") && !path.starts_with("docs/"));
    files
}

/// The folder from which unittest would run every one of `files`, if there is one.
/// It silently skips other styles of test, and passes when it finds none.
fn unittest_start(folder: &Folder, files: &[String]) -> Option<String> {
    let is_unittest = |path: &String| {
        let text = folder.read(path);
        let has_plain_test = text.lines().any(|line| {
            let is_plain_class = line.starts_with("class Test") && (!line.contains('(') || line.contains("(object)"));
            line.starts_with("def test") || line.starts_with("async def test") || is_plain_class
        });
        file_name(path).starts_with("test") && !has_plain_test && !text.contains("import pytest")
    };
    let has_cases = || files.iter().any(|path| folder.read(path).contains("TestCase"));
    if files.len() > MAX_UNITTEST_FILES || !files.iter().all(is_unittest) || !has_cases() {
        return None;
    }
    let reaches = |start: &Folder, path: &String| {
        let mut homes = folder.child(path).ancestors().skip(1);
        homes.find(|home| home == start || !home.has("__init__.py")).is_some_and(|home| home == *start)
    };
    let starts = ["", "tests", "test", "src"].into_iter();
    starts.map(str::to_owned).find(|start| files.iter().all(|path| reaches(&folder.child(start), path)))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
