//! Finds the file that llama.cpp loads: a GGUF file of the user's, or a blob in Ollama's folder.

use muster_protocol::paths::expand_home;
use std::path::{Path, PathBuf};

use muster_executor::machine::Machine;
use serde::Deserialize;

use super::AnalyzerSettings;

/// Where Ollama's Linux service keeps its models.
const SERVICE_FOLDER: &str = "/usr/share/ollama/.ollama/models";
const WEIGHTS: &str = "application/vnd.ollama.image.model";

pub struct StoredModel {
    pub name: String,
    pub file: PathBuf,
}

#[derive(Deserialize)]
struct Manifest {
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
}

pub fn is_file_name(model: &str) -> bool {
    model.starts_with(['/', '~', '.', '$']) || model.to_lowercase().ends_with(".gguf")
}

/// Whether two names mean the same model to Ollama.
pub fn is_same(one: &str, other: &str) -> bool {
    let short = |name: &str| name.to_lowercase().trim_end_matches(":latest").to_owned();
    short(one) == short(other)
}

pub fn not_pulled(model: &str) -> String {
    format!("The model {model} is not on this machine. Run `muster analyzer pull {model}`.")
}

pub fn gguf_file(machine: &Machine, settings: &AnalyzerSettings) -> Result<PathBuf, String> {
    let model = &settings.model;
    let found = list(machine, settings).into_iter().find(|stored| is_same(&stored.name, model));
    found.map(|stored| stored.file).ok_or_else(|| match is_file_name(model) {
        true => format!("There is no file {}. Correct `analyzer.model`.", users_path(machine, model).display()),
        false => format!("{} Or set `analyzer.model` to a GGUF file.", not_pulled(model)),
    })
}

/// The chosen GGUF file, and Ollama's models. Ollama need not be running.
pub fn list(machine: &Machine, settings: &AnalyzerSettings) -> Vec<StoredModel> {
    let own = is_file_name(&settings.model)
        .then(|| StoredModel { name: settings.model.clone(), file: users_path(machine, &settings.model) });
    let folders = match settings.models_dir.clone().or_else(|| machine.variable("OLLAMA_MODELS")) {
        Some(folder) => vec![users_path(machine, &folder)],
        None => vec![users_path(machine, "~/.ollama/models"), SERVICE_FOLDER.into()],
    };
    let models = own.into_iter().chain(folders.iter().flat_map(|folder| in_folder(folder)));
    models.filter(|model| model.file.is_file()).collect()
}

/// Each model has a manifest at `manifests/<registry>/<owner>/<name>/<tag>`.
fn in_folder(folder: &Path) -> Vec<StoredModel> {
    let manifests = folder.join("manifests");
    let read = |path: &Path| {
        let manifest: Manifest = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        let weights = manifest.layers.into_iter().find(|layer| layer.media_type == WEIGHTS)?;
        let (name, tag) = path.strip_prefix(&manifests).ok()?.to_str()?.rsplit_once('/')?;
        let name = name.trim_start_matches("registry.ollama.ai/library/").trim_start_matches("registry.ollama.ai/");
        let file = folder.join("blobs").join(weights.digest.replace(':', "-"));
        Some(StoredModel { name: format!("{name}:{tag}"), file })
    };
    let files = ignore::WalkBuilder::new(&manifests).standard_filters(false).max_depth(Some(4)).build();
    files.flatten().filter_map(|entry| read(entry.path())).collect()
}

/// As for programs, a relative path starts at the folder of the user's configuration.
fn users_path(machine: &Machine, typed: &str) -> PathBuf {
    machine.paths.config.join(expand_home(typed, machine.variable("HOME")))
}
