//! Reads and saves the files that define roles and pipelines.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use muster_config::definitions::{self, Kind, Known, PIPELINES, ROLES};
use muster_config::{Layer, Layers};
use muster_platform::atomic_file::replace_file;
use muster_protocol::ids::slug;
use muster_protocol::messages::{Definitions, ListDefinitions, Origin, SavePipeline, SaveRole, Scope};
use muster_protocol::paths::team_dir;
use muster_protocol::{Code, Refusal};

use super::saving::unsaved;
use super::{Host, lock};
use crate::team_folder;

impl Host {
    pub(super) fn defined_layers(&self, root: Option<&Path>) -> Layers {
        let layers = self.layers(root);
        let mut homes = vec![(Origin::User, self.paths.config.clone())];
        homes.extend(root.and_then(team_folder::survivor).map(|copy| (Origin::Project, copy)));
        homes.extend(root.map(|root| (Origin::Project, team_dir(root))));
        let definitions = Arc::new(definitions::load(&homes, &|id| layers.has_harness(id)));
        Layers { definitions, ..layers }
    }

    pub fn definitions(&self, root: Option<&Path>, _: &ListDefinitions) -> Result<Definitions, Refusal> {
        Ok(Arc::unwrap_or_clone(self.defined_layers(root).definitions))
    }

    pub fn save_pipeline(&self, root: Option<&Path>, request: &SavePipeline) -> Result<Definitions, Refusal> {
        let SavePipeline { scope, name, pipeline, remove } = request;
        let layers = self.defined_layers(root);
        let roles = layers.definitions.roles.iter().map(|file| file.role.as_str()).collect();
        let known = Known { roles, has_harness: &|id| layers.has_harness(id) };
        self.save_definition(root, *scope, PIPELINES, name, |file| {
            let trust = |saved| {
                self.trust_own(root, *scope, definitions::pipeline_trust_line(&slug(name, 64), &saved), *remove)
            };
            if *remove {
                return trust(Default::default()).map(|()| None);
            }
            let text = definitions::rewritten(&Layer::read_text(file)?, file, pipeline)?;
            definitions::parse(&text, file, &known).and_then(trust).map(|()| Some(text))
        })
    }

    pub fn save_role(&self, root: Option<&Path>, request: &SaveRole) -> Result<Definitions, Refusal> {
        let SaveRole { scope, role, prompt, remove } = request.clone();
        let prompt = prompt.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim().to_owned();
        if prompt.is_empty() && !remove {
            return Err(Refusal::new(Code::Invalid, "The role is empty.", "Say what it is for, and how it works."));
        }
        self.save_definition(root, scope, ROLES, role.as_str(), |_| {
            self.trust_own(root, scope, definitions::role_trust_line(&role, &prompt), remove)?;
            Ok((!remove).then(|| format!("{prompt}\n")))
        })
    }

    /// The user is not asked to trust what they have saved themselves.
    fn trust_own(
        &self,
        root: Option<&Path>,
        scope: Scope,
        line: Option<(String, String)>,
        remove: bool,
    ) -> Result<(), String> {
        let Some(root) = root.filter(|_| scope == Scope::Project) else { return Ok(()) };
        let own = line.map(|(path, line)| (path, (!remove).then_some(line)));
        self.note_own_lines(root, own.into_iter()).map_err(|error| unsaved(&team_dir(root), error).message)
    }

    /// `text` gives the file's new text, or `None` to put it aside.
    fn save_definition(
        &self,
        root: Option<&Path>,
        scope: Scope,
        kind: Kind,
        name: &str,
        text: impl FnOnce(&Path) -> Result<Option<String>, String>,
    ) -> Result<Definitions, Refusal> {
        let _one_at_a_time = lock(&self.saving);
        let name = slug(name, 64);
        let file = match (scope, root) {
            _ if name.is_empty() => {
                return Err(Refusal::new(Code::Invalid, "It needs a name.", "Use letters, digits and dashes."));
            }
            (Scope::User, _) => kind.file(&self.paths.config, &name),
            (Scope::Project, Some(root)) => {
                team_folder::make(root).map_err(|error| unsaved(root, error))?;
                kind.file(&team_dir(root), &name)
            }
            (Scope::Project, None) => {
                return Err(Refusal::new(
                    Code::Invalid,
                    "A project's file needs a project.",
                    "Send it to a workspace.",
                ));
            }
        };
        let refusal = |mistake| Refusal::new(Code::Invalid, mistake, "Nothing was saved.");
        let saved = match text(&file).map_err(refusal)? {
            Some(text) => {
                definitions::check_size(&text, &file).map_err(refusal)?;
                // The user's file is often a link into their dotfiles. A project's link is replaced.
                let target = file.canonicalize().ok().filter(|_| scope == Scope::User);
                replace_file(target.as_ref().unwrap_or(&file), &text)
            }
            None if !file.exists() => {
                return Err(Refusal::new(
                    Code::NotFound,
                    format!("There is no {}.", file.display()),
                    "A built-in one cannot be removed.",
                ));
            }
            None => std::fs::rename(&file, put_aside(&file)),
        };
        saved.map_err(|error| unsaved(&file, error))?;
        self.watcher.signal();
        self.definitions(root, &ListDefinitions {})
    }
}

fn put_aside(file: &Path) -> PathBuf {
    let endings = std::iter::once(".removed".to_owned()).chain((2..).map(|number| format!(".removed-{number}")));
    let named = |ending: String| PathBuf::from([file.as_os_str(), ending.as_ref()].join(std::ffi::OsStr::new("")));
    endings.map(named).find(|path| !path.exists()).expect("names never run out")
}
