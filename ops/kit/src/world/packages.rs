//! The package managers of a world. They install only from local files, so they need no network.

use super::World;
use crate::tools::wheelhouse;

/// The distribution's interpreter. One found on PATH may be a version manager's shim, which needs the real home.
const PYTHON: &str = "/usr/bin/python3";

impl World {
    /// Puts `python3` on PATH. pip and uv can install the packages that `ops/tools` lists under `wheels`.
    #[track_caller]
    pub fn install_python(&self) {
        assert!(wheelhouse().exists(), "The wheels are missing at {}: run ops/test.", wheelhouse().display());
        self.link_program("python3", PYTHON);
    }

    /// Packs a one-file npm package into the project's folder. Gives the `file:` specifier by which to depend on it.
    #[track_caller]
    pub fn pack_npm_package(&self, name: &str, source: &str) -> String {
        let folder = self.home().join("packages").join(name);
        let manifest = serde_json::json!({"name": name, "version": "1.0.0"});
        self.write(folder.join("package.json"), &manifest.to_string());
        self.write(folder.join("index.js"), source);
        for args in [&["init"][..], &["add", "."], &["commit", "--message", name]] {
            self.git_in(&folder, args);
        }
        let output = format!("--output={}/{name}.tar", self.repo().display());
        self.git_in(&folder, &["archive", "--prefix=package/", &output, "HEAD"]);
        format!("file:{name}.tar")
    }

    pub(super) fn keep_package_managers_offline(&self) {
        let variables = [
            ("PIP_NO_INDEX", "1"),
            ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
            // Compiling every module takes longer than the rest of an install.
            ("PIP_COMPILE", "0"),
            ("UV_OFFLINE", "1"),
            ("UV_PYTHON_DOWNLOADS", "never"),
            // pnpm reads these too.
            ("npm_config_offline", "true"),
            ("npm_config_audit", "false"),
            ("npm_config_fund", "false"),
            ("npm_config_update_notifier", "false"),
        ];
        for (name, value) in variables {
            self.set_env(name, value);
        }
        self.set_env("PIP_FIND_LINKS", wheelhouse());
        self.set_env("UV_FIND_LINKS", wheelhouse());
        self.write(self.home().join(".config/uv/uv.toml"), "no-index = true\n");
    }
}
