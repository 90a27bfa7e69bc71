//! Roles and pipelines: the built-in ones, and the user's and the project's files over them.

mod parse;
#[cfg(test)]
mod tests;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use muster_protocol::Role;
use muster_protocol::ids::slug;
use muster_protocol::messages::{Definitions, Origin, Pipeline, PipelineFile, RoleFile};
use sha1::{Digest, Sha1};

pub use self::parse::{Known, parse};
pub use self::write::rewritten;
use crate::Layer;
use crate::skills;

/// With these two, a listing fits one bus message.
const MAX_FILE_BYTES: usize = 40_000;
const MAX_TOTAL_BYTES: usize = 600_000;
const BUILT_IN_PIPELINE: &str = include_str!("../../../../skills/pipelines/default.toml");

#[derive(Clone, Copy)]
pub struct Kind {
    folder: &'static str,
    extension: &'static str,
}

pub const ROLES: Kind = Kind { folder: "roles", extension: "md" };
pub const PIPELINES: Kind = Kind { folder: "pipelines", extension: "toml" };

impl Kind {
    /// The files in `home` by name, each name's in order. `Big Feature.TOML` is `big-feature`.
    fn files(self, home: &Path) -> BTreeMap<String, Vec<PathBuf>> {
        let mut paths: Vec<_> =
            std::fs::read_dir(home.join(self.folder)).into_iter().flatten().flatten().map(|it| it.path()).collect();
        paths.sort();
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for path in paths {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            // Editors keep their locks and drafts in hidden files.
            if path.extension().is_some_and(|it| it.eq_ignore_ascii_case(self.extension)) && !stem.starts_with('.') {
                files.entry(slug(&stem, 64)).or_default().push(path);
            }
        }
        files
    }

    /// Where `name` is, or would be.
    pub fn file(self, home: &Path, name: &str) -> PathBuf {
        let found = self.files(home).remove(name).and_then(|paths| paths.into_iter().next());
        found.unwrap_or_else(|| home.join(self.folder).join(format!("{name}.{}", self.extension)))
    }
}

struct Source {
    origin: Origin,
    file: Option<PathBuf>,
    text: Result<String, String>,
}

/// `homes` are the folders that hold `roles/` and `pipelines/`, the one that yields first.
pub fn load(homes: &[(Origin, PathBuf)], has_harness: &dyn Fn(&str) -> bool) -> Definitions {
    let (mut warnings, mut room) = (Vec::new(), MAX_TOTAL_BYTES);
    let mut sources = |kind: Kind, built_in: &[(&str, &str)]| {
        let own = |text: &str| Source { origin: Origin::BuiltIn, file: None, text: Ok(text.into()) };
        let mut found: BTreeMap<_, _> = built_in.iter().map(|(name, text)| (name.to_string(), own(text))).collect();
        for (origin, home) in homes {
            for (name, paths) in kind.files(home) {
                let (file, text) = (paths[0].clone(), read(&paths, *origin));
                let size = text.as_ref().map_or(0, String::len) + 500;
                if name.is_empty() {
                    warnings.push(format!("{} is passed over: a name needs letters or digits.", file.display()));
                } else if size <= room {
                    room -= size;
                    found.insert(name, Source { origin: *origin, file: Some(file), text });
                } else {
                    let limit = MAX_TOTAL_BYTES / 1000;
                    warnings.push(format!("{} is passed over: all such files can be {limit} KB.", file.display()));
                    break;
                }
            }
        }
        found
    };
    let (roles, pipelines) =
        (sources(ROLES, skills::BUILT_IN), sources(PIPELINES, &[(Pipeline::DEFAULT, BUILT_IN_PIPELINE)]));
    let roles: Vec<_> =
        roles.into_iter().filter_map(|(name, source)| Some(role_file(name.parse().ok()?, source))).collect();
    let known = Known { roles: roles.iter().map(|file| file.role.as_str()).collect(), has_harness };
    let pipelines = pipelines.into_iter().map(|(name, Source { origin, file, text })| {
        let shown = file.clone().unwrap_or("the built-in pipeline".into());
        let (pipeline, mistake) = or_mistake(text.and_then(|text| parse(&text, &shown, &known)));
        PipelineFile { name, origin, file, pipeline, mistake }
    });
    Definitions { pipelines: pipelines.collect(), roles, warnings }
}

fn read(paths: &[PathBuf], origin: Origin) -> Result<String, String> {
    let file = paths[0].display();
    if let [_, other, ..] = paths {
        return Err(format!("{file} and {} have the same name. Rename one.", other.display()));
    }
    // It comes with a clone, and could have any file of the user's read to a model.
    if origin == Origin::Project && paths[0].ancestors().take(3).any(Path::is_symlink) {
        return Err(format!("{file} is a link, or in a folder that is. A project's must be a plain file."));
    }
    let text = Layer::read_text(&paths[0])?;
    check_size(&text, &paths[0])?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub fn check_size(text: &str, file: &Path) -> Result<(), String> {
    match text.len() > MAX_FILE_BYTES {
        true => Err(format!("{} is over {} KB. Shorten it.", file.display(), MAX_FILE_BYTES / 1000)),
        false => Ok(()),
    }
}

fn role_file(role: Role, Source { origin, file, text }: Source) -> RoleFile {
    let empty =
        || format!("{}, line 1: the role is empty. Say what it is for.", file.clone().unwrap_or_default().display());
    let (prompt, mistake) = or_mistake(
        text.and_then(|text| Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or_else(empty)),
    );
    RoleFile { role, origin, file, prompt, mistake }
}

fn or_mistake<T: Default>(read: Result<T, String>) -> (T, Option<String>) {
    match read {
        Ok(value) => (value, None),
        Err(mistake) => (T::default(), Some(mistake)),
    }
}

/// A project's file that replaces a built-in one takes effect without being asked for, so it needs the user's trust.
/// Its other roles and pipelines run only when the user names them. Gives each such file's path and line.
pub fn trust_lines(definitions: &Definitions) -> impl Iterator<Item = (String, String)> {
    let roles = definitions.roles.iter().filter(|file| file.origin == Origin::Project);
    let pipelines = definitions.pipelines.iter().filter(|file| file.origin == Origin::Project);
    (roles.filter_map(|file| role_trust_line(&file.role, &file.prompt)))
        .chain(pipelines.filter_map(|file| pipeline_trust_line(&file.name, &file.pipeline)))
}

pub fn role_trust_line(role: &Role, prompt: &str) -> Option<(String, String)> {
    let is_built_in = skills::BUILT_IN.iter().any(|(name, _)| *name == role.as_str());
    is_built_in.then(|| trust_line(format!("roles/{role}.md"), "its own prompt for this role", prompt))?
}

pub fn pipeline_trust_line(name: &str, pipeline: &Pipeline) -> Option<(String, String)> {
    let stages = serde_json::to_string(pipeline).ok().filter(|_| name == Pipeline::DEFAULT)?;
    trust_line(format!("pipelines/{name}.toml"), "its own stages for this pipeline", &stages)
}

fn trust_line(path: String, what: &str, content: &str) -> Option<(String, String)> {
    // As git hashes a file. Boards keep the lines that were trusted, so this must stay the same.
    let digest = Sha1::digest(format!("blob {}\0{content}", content.len()));
    Some((path.clone(), format!("{path} = {what} ({digest:x})")))
}
