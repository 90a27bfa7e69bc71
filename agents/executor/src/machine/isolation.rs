//! Keeps the user's own checkout, and what they have activated or built, out of work in another checkout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use muster_platform::sandbox::user_folder;

use crate::machine::Place;

type Variables = BTreeMap<String, String>;

/// Each would have code found, installed or built in a place that other trees share, or choose what is tested.
const SHARED: &str = "VIRTUAL_ENV VIRTUAL_ENV_PROMPT CONDA_PREFIX CONDA_DEFAULT_ENV PYTHONPATH PYTHONHOME MYPYPATH \
    PYTHONPYCACHEPREFIX PYTEST_ADDOPTS PIP_USER PIP_TARGET PIP_PREFIX PIPENV_ACTIVE POETRY_ACTIVE UV_PROJECT \
    UV_PROJECT_ENVIRONMENT UV_NO_SYNC UV_SYSTEM_PYTHON NODE_PATH NODE_ENV INIT_CWD CARGO_TARGET_DIR \
    CARGO_BUILD_TARGET_DIR CARGO_BUILD_BUILD_DIR GOWORK CLASSPATH RUBYLIB BUNDLE_GEMFILE BUNDLE_PATH PERL5LIB";
/// With these, each checkout has its dependencies to itself.
const OWN: [(&str, &str); 3] =
    [("POETRY_VIRTUALENVS_CREATE", "true"), ("POETRY_VIRTUALENVS_IN_PROJECT", "true"), ("UV_LINK_MODE", "copy")];
/// These say where packages come from or where Muster is, and may well name a file in the checkout.
const KEPT_PREFIXES: [&str; 6] = ["PIP_", "UV_", "npm_config_", "NPM_CONFIG_", "MUSTER_", "XDG_"];

pub fn isolate(mut variables: Variables, Place { root, folder, package }: Place) -> Variables {
    if folder == root {
        return variables;
    }
    let activated = variables.get("VIRTUAL_ENV").map(|venv| Path::new(venv).join("bin"));
    // Some people keep their whole home folder in git.
    let is_project = !variables.get("HOME").is_some_and(|home| Path::new(home).starts_with(root));
    let is_in_checkout = |path: &str| {
        let path = Path::new(path);
        is_project && path.is_absolute() && path.canonicalize().as_deref().unwrap_or(path).starts_with(root)
    };

    let mut own = vec![folder.join(package).join(".venv/bin"), folder.join(".venv/bin")];
    own.dedup();
    let inherited = variables.remove("PATH").unwrap_or_default();
    let inherited = inherited.split(':').filter(|programs| !programs.is_empty() && !is_in_checkout(programs));
    let search_path = own.into_iter().chain(inherited.map(PathBuf::from).filter(|it| Some(it) != activated.as_ref()));
    let search_path: Vec<_> = search_path.map(|programs| programs.display().to_string()).collect();

    variables.retain(|name, value| {
        let is_kept = KEPT_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        !SHARED.split_whitespace().any(|shared| shared == name) && (is_kept || !value.split(':').any(is_in_checkout))
    });
    if shares_cargo_target(&variables) {
        let target = folder.join(package).join("target").display().to_string();
        variables.extend(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name.into(), target.clone())));
    }
    variables.insert("GOFLAGS".into(), without_gos_test_cache(&variables));
    variables.extend(OWN.map(|(name, value)| (name.into(), value.into())));
    variables.insert("PATH".into(), search_path.join(":"));
    variables
}

/// Go repeats an earlier pass unless a file that the test itself opened has changed, so not for a program that it
/// builds and runs. The variable takes the place of what `go env -w` has saved.
fn without_gos_test_cache(variables: &Variables) -> String {
    let saved = || {
        let file = user_folder(variables, "XDG_CONFIG_HOME", ".config")?.join("go/env");
        std::fs::read_to_string(file).ok()?.lines().find_map(|line| line.strip_prefix("GOFLAGS=").map(String::from))
    };
    format!("{} -count=1", variables.get("GOFLAGS").cloned().or_else(saved).unwrap_or_default()).trim().into()
}

/// Whether the user's Cargo settings send every project's build to one folder.
fn shares_cargo_target(variables: &Variables) -> bool {
    let files = user_folder(variables, "CARGO_HOME", ".cargo").map(|it| [it.join("config.toml"), it.join("config")]);
    let mut settings = files.into_iter().flatten().filter_map(|file| std::fs::read_to_string(file).ok());
    settings.any(|text| text.contains("target-dir") || text.contains("build-dir"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_of_the_users_checkout_or_environment_reaches_another_checkout() {
        let given = [
            ("HOME", "/home/ann"),
            ("PATH", "/envs/shop/bin:/work/shop/node_modules/.bin:/usr/bin"),
            ("VIRTUAL_ENV", "/envs/shop"),
            ("PYTHONPATH", "src"),
            ("CARGO_TARGET_DIR", "/builds"),
            ("SHOP_PLUGINS", "/opt/plugins:/work/shop/plugins"),
            ("PIP_FIND_LINKS", "/work/shop/wheels"),
            ("SHOP_DATA", "/work/shop-data"),
            ("GOFLAGS", "-tags=db"),
        ];
        let given: Variables = given.map(|(name, value)| (name.into(), value.into())).into();
        let root = Path::new("/work/shop");
        assert_eq!(isolate(given.clone(), Place { root, folder: root, package: "" }), given);

        let isolated = isolate(given.clone(), Place { root, folder: Path::new("/data/t-1"), package: "api" });
        assert_eq!(isolated["PATH"], "/data/t-1/api/.venv/bin:/data/t-1/.venv/bin:/usr/bin");
        let kept: Vec<_> = given.keys().filter(|name| isolated.contains_key(*name)).collect();
        assert_eq!(isolated["GOFLAGS"], "-tags=db -count=1");
        assert_eq!(kept, ["GOFLAGS", "HOME", "PATH", "PIP_FIND_LINKS", "SHOP_DATA"]);
    }
}
