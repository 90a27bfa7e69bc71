//! Where the programs that tests run come from.

use std::path::{Path, PathBuf};

/// The path of a program that `ops/tools` installs, such as `claude`, `gh`, `nats-server` or `uv`.
#[track_caller]
pub fn pinned(name: &str) -> PathBuf {
    let program = tools_dir().join("bin").join(name);
    assert!(program.exists(), "The pinned {name} is missing at {}: run ops/test.", program.display());
    program
}

/// The folder of Python packages that `ops/tools` downloads.
pub(crate) fn wheelhouse() -> PathBuf {
    tools_dir().join("wheels")
}

fn tools_dir() -> PathBuf {
    let tools = std::env::var_os("MUSTER_TOOLS")
        .map_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools"), PathBuf::from);
    tools.canonicalize().unwrap_or(tools)
}

/// Looks for an ordinary system tool on the PATH that the tests were started with.
pub(crate) fn system(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// The product's binary, for the tests of a package that does not build it.
pub fn built_muster() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let muster = test.ancestors().nth(2).unwrap().join("muster");
    assert!(muster.exists(), "Build `muster` first, as ops/test does.");
    muster
}
