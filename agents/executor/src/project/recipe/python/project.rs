//! What a Python project's manifests say about it.

use super::sources::{self, Source};
use crate::project::recipe::folder::{Folder, MEMBER_DEPTH, Toml, is_member};

pub struct Project {
    pub folder: Folder,
    pub pyproject: Toml,
    pub sources: Vec<Source>,
}

impl Project {
    pub fn read(folder: &Folder) -> Self {
        let pyproject = folder.toml("pyproject.toml");
        Self { folder: folder.clone(), sources: sources::all(folder, &pyproject), pyproject }
    }

    pub fn has_manifest(&self) -> bool {
        self.is_installable()
            || !self.sources.is_empty()
            || ["project", "tool.poetry", "tool.uv.workspace"].iter().any(|table| self.pyproject.has(table))
    }

    /// Whether `pip install -e .` can be expected to work.
    pub fn is_installable(&self) -> bool {
        let Self { folder, pyproject, .. } = self;
        if pyproject.is_false("tool.poetry.package-mode")
            || pyproject.is_false("tool.uv.package")
            || pyproject.is_false("tool.pdm.distribution")
        {
            return false;
        }
        let has_metadata = pyproject.has("project")
            || pyproject.has("tool.poetry")
            || pyproject.has("tool.flit.metadata")
            || folder.read("setup.cfg").contains("[metadata]");
        // With no build system, setuptools has to guess the packages, and it refuses most applications' layouts.
        let has_layout = pyproject.has("tool.setuptools") || (pyproject.has("project") && folder.has("src"));
        let setup_py = folder.read("setup.py");
        ["setuptools", "distutils", "skbuild"].iter().any(|library| setup_py.contains(library))
            || (has_metadata && (pyproject.has("build-system") || has_layout))
    }

    /// Whether installing copies or compiles code of the repository, which then does not follow an edit.
    pub fn installs_copies(&self) -> bool {
        let lock = self.uv_root().map_or_else(|| self.folder.read("poetry.lock"), |root| root.read("uv.lock"));
        let is_local = |line: &String| {
            line.contains("file:") || (line.contains('/') && !line.starts_with('-') && !line.contains("://"))
        };
        self.has_extension()
            || ["{ directory =", "{ path =", "develop = false", "type = \"file\""].iter().any(|it| lock.contains(it))
            || self.pyproject.entries("tool.uv.sources").any(|(_, to)| to.get("path").is_some() && lock.is_empty())
            || self.sources.iter().flat_map(|source| &source.requirements).any(is_local)
    }

    /// Whether installing compiles code, which an editable install does not keep up to date.
    pub fn has_extension(&self) -> bool {
        let build = self.pyproject.strings("build-system.requires").concat().to_lowercase();
        let setup_py = self.folder.read("setup.py");
        ["maturin", "rust", "cython", "scikit-build", "meson", "pybind11", "cffi"].iter().any(|it| build.contains(it))
            || ["ext_modules", "cffi_modules", "rust_extensions"].iter().any(|it| setup_py.contains(it))
            || ["tool.setuptools.ext-modules", "tool.poetry.build"].iter().any(|it| self.pyproject.has(it))
    }

    pub fn declares_pytest(&self) -> bool {
        self.pyproject.has("tool.pytest")
            || self.folder.has_any(&["pytest.ini", ".pytest.ini", "pytest.toml"])
            || self.folder.read("setup.cfg").contains("[tool:pytest]")
            || self.folder.read("tox.ini").contains("[pytest]")
            || self.sources.iter().any(Source::has_pytest)
    }

    /// The text of pytest's settings, with whatever else shares their files.
    pub fn pytest_settings(&self) -> String {
        let table = self.pyproject.get("tool.pytest");
        let table = table.map(|table| table.get("ini_options").unwrap_or(table).to_string()).unwrap_or_default();
        let sections = [("pytest.ini", "pytest"), ("tox.ini", "pytest"), ("setup.cfg", "tool:pytest")];
        let entries = sections.into_iter().flat_map(|(file, name)| sources::ini_section(&self.folder.read(file), name));
        entries.fold(table, |text, (key, lines)| format!("{text}\n{key} = {}", lines.join(" ")))
    }

    /// The folder that holds this project's `uv.lock`: its own, or its workspace's root.
    pub fn uv_root(&self) -> Option<Folder> {
        self.folder.ancestors().filter(|root| root.has("uv.lock") && !root.ignores("uv.lock")).find(|root| {
            *root == self.folder || is_uv_member(&root.toml("pyproject.toml"), &root.path_to(&self.folder))
        })
    }

    /// The members of the uv workspace whose root this project is.
    pub fn uv_members(&self) -> Vec<Self> {
        let files = if self.pyproject.has("tool.uv.workspace") { self.folder.files(MEMBER_DEPTH) } else { Vec::new() };
        let paths = files.iter().filter_map(|file| file.strip_suffix("/pyproject.toml"));
        paths
            .filter(|path| is_uv_member(&self.pyproject, path))
            .map(|path| Self::read(&self.folder.child(path)))
            .collect()
    }
}

fn is_uv_member(root: &Toml, path: &str) -> bool {
    let lists = |key: &str| is_member(&root.strings(&format!("tool.uv.workspace.{key}")), path);
    lists("members") && !lists("exclude")
}
