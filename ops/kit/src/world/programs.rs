//! The programs of a world. Its PATH is one folder of links, so an agent CLI of the machine is never found.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::World;
use crate::tools::system;

const REQUIRED: [&str; 5] = ["sh", "bash", "env", "git", "make"];
const LINKED_IF_PRESENT: &str = "awk basename bwrap cat chmod cmp cp cut date dd diff dirname echo expr false find flock \
    grep head id jq kill ln ls mkdir mkfifo mktemp mv node nohup pgrep printenv printf ps pwd readlink realpath rm rmdir \
    sed seq setsid sleep socat sort ssh-keygen stat tail tee test timeout touch tr true uname uniq wc which xargs yes";

impl World {
    /// Sets `[commands] <name>` in the user's config.
    pub fn set_command(&self, name: &str, program: impl AsRef<Path>) {
        let path = toml_edit::Value::from(program.as_ref().to_string_lossy().as_ref());
        self.add_config(&format!("[commands]\n{name} = {path}\n"));
    }

    /// Puts `program` on this world's PATH as `name`.
    #[track_caller]
    pub fn link_program(&self, name: &str, program: impl AsRef<Path>) {
        symlink(program, self.bin_dir().join(name)).expect("a name that is not on this world's PATH yet");
    }

    /// Writes an executable, such as a git hook or a fake harness. A relative path starts at [`Self::repo`].
    #[track_caller]
    pub fn write_script(&self, path: impl AsRef<Path>, script: &str) -> PathBuf {
        let path = self.repo().join(path);
        self.write(&path, script);
        fs::set_permissions(&path, Permissions::from_mode(0o755)).expect("a writable scratch folder");
        path
    }

    /// Puts one of the machine's ordinary tools, such as `npm` or `git-lfs`, on this world's PATH.
    #[track_caller]
    pub fn link_system_tool(&self, name: &str) {
        self.link_program(name, system(name).unwrap_or_else(|| panic!("{name} is missing: run ops/test.")));
    }

    pub(super) fn install_system_tools(&self) {
        for name in REQUIRED {
            self.link_system_tool(name);
        }
        for name in LINKED_IF_PRESENT.split_whitespace() {
            if let Some(program) = system(name) {
                self.link_program(name, program);
            }
        }

        // A login shell reads /etc/profile, which would bring back the machine's PATH and variables.
        let bin = self.bin_dir().display().to_string();
        let shell = format!("#!/bin/sh\nexec {bin}/bash --noprofile \"$@\"\n");
        self.set_env("SHELL", self.write_script(self.root().join("shell/bash"), &shell));
        self.write(self.home().join(".profile"), &format!("export PATH={bin}\n"));
    }
}
