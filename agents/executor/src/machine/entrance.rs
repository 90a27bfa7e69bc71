//! The command lines by which git starts a hook, a filter or a merge driver in the sandbox.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::NamedTempFile;

use super::{Containment, Machine};

/// The first argument of `muster` in those lines.
pub const COMMAND: &str = "contained";
/// The keys of git's configuration that hold a command line.
pub const DRIVER_KEYS: &str = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver|hook\..*\.command)$";
/// These need the user's keys, and run nothing from the project.
const TRUSTED_DRIVERS: [&str; 2] = ["git-lfs", "git-crypt"];

/// A sandbox that can be entered for as long as this lives.
pub struct Entrance {
    muster: PathBuf,
    description: NamedTempFile,
}

impl Entrance {
    pub fn to(containment: &Containment, machine: &Machine) -> Result<Self> {
        let mut description = NamedTempFile::new_in(machine.sandbox_folder()?)?;
        description.write_all(&serde_json::to_vec(containment)?)?;
        Ok(Self { muster: machine.muster.clone(), description })
    }

    fn line(&self, kind: &str, words: &[&str]) -> String {
        let (muster, description) = (self.muster.to_string_lossy(), self.description.path().to_string_lossy());
        shell_words::join([&muster, COMMAND, kind, &description].iter().chain(words))
    }

    pub fn hook_line(&self, hook: &str) -> String {
        self.line("hook", &[hook])
    }

    /// git fills in `%f` and the like before a shell reads the line, so they go in as arguments, outside any quotes.
    pub fn driver_line(&self, original: &str) -> String {
        let places = ["%f", "%O", "%A", "%B", "%L", "%P", "%S", "%X", "%Y"];
        let used: Vec<_> = places.into_iter().filter(|place| original.contains(place)).collect();
        let numbered = used.iter().zip(1..).fold(original.to_owned(), |line, (place, number)| {
            let argument = format!("\"${number}\"");
            line.replace(&format!("\"{place}\""), &argument)
                .replace(&format!("'{place}'"), &argument)
                .replace(place, &argument)
        });
        format!("{} {}", self.line("run", &["/bin/sh", "-c", &numbered, "sh"]), used.join(" "))
    }
}

pub fn is_trusted_driver(line: &str) -> bool {
    let words = shell_words::split(line).unwrap_or_default();
    let program = words.first().map(Path::new).filter(|it| it.is_absolute() || it.iter().count() == 1);
    program.is_some_and(|program| TRUSTED_DRIVERS.iter().any(|name| program.ends_with(name)))
        && !line.contains([';', '|', '&'])
}
