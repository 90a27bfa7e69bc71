//! Cargo, which fetches and builds what the tests need by itself.

use super::folder::Folder;
use super::plan::{Context, Ecosystem, Plan};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    package_files: &["Cargo.toml"],
    other_manifests: &["Cargo.lock", "rust-toolchain", "rust-toolchain.toml"],
    tools: &["cargo"],
    runners: &[],
    plan,
    formatter,
};

fn plan(folder: &Folder, _: &Context) -> Option<Plan> {
    let test = if is_workspace(folder) { "cargo test --workspace" } else { "cargo test" };
    folder.has("Cargo.toml").then(|| Plan::test_only(test, &["cargo"]))
}

fn formatter(folder: &Folder) -> Option<String> {
    folder.has("Cargo.toml").then(|| if is_workspace(folder) { "cargo fmt --all" } else { "cargo fmt" }.to_owned())
}

fn is_workspace(folder: &Folder) -> bool {
    folder.toml("Cargo.toml").has("workspace")
}
