//! The settings of a pipeline's two optional aids: `[analyzer]` and `[library_docs]`. Only the user's file sets them.

use std::time::Duration;

use muster_protocol::messages::AnalyzerBackend;

use super::resolve::Layers;

#[derive(Clone, Debug, PartialEq)]
pub struct AnalyzerSettings {
    pub enabled: bool,
    pub backend: AnalyzerBackend,
    /// The name of one of Ollama's models, or the path of a GGUF file.
    pub model: String,
    /// The name or path of `llama-completion`.
    pub command: String,
    pub models_dir: Option<String>,
    pub url: String,
    /// 0 leaves it to the back end.
    pub threads: u32,
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LibraryDocsSettings {
    pub enabled: bool,
    /// The command line of Context7's MCP server.
    pub command: String,
    pub max_libraries: usize,
    /// For all libraries together.
    pub max_bytes: usize,
    pub timeout: Duration,
}

impl Default for AnalyzerSettings {
    fn default() -> Self {
        Layers::default().analyzer()
    }
}

impl Default for LibraryDocsSettings {
    fn default() -> Self {
        Layers::default().library_docs()
    }
}

impl Layers {
    pub fn analyzer(&self) -> AnalyzerSettings {
        AnalyzerSettings {
            enabled: self.switch("analyzer.enabled"),
            backend: match self.text("analyzer.backend").as_deref() {
                Some("ollama") => AnalyzerBackend::Ollama,
                _ => AnalyzerBackend::LlamaCpp,
            },
            model: self.text_or_default("analyzer.model"),
            command: self.text_or_default("analyzer.command"),
            models_dir: self.text("analyzer.models_dir"),
            url: self.text_or_default("analyzer.url"),
            threads: self.number("analyzer.threads") as u32,
            timeout: Duration::from_secs_f64(self.number("analyzer.timeout_secs")),
        }
    }

    pub(super) fn library_docs(&self) -> LibraryDocsSettings {
        LibraryDocsSettings {
            enabled: self.switch("library_docs.enabled"),
            command: self.text_or_default("library_docs.command"),
            max_libraries: self.number("library_docs.max_libraries") as usize,
            max_bytes: self.number("library_docs.max_bytes") as usize,
            timeout: Duration::from_secs_f64(self.number("library_docs.timeout_secs")),
        }
    }

    /// For a key that means nothing when it is blank.
    fn text_or_default(&self, path: &str) -> String {
        self.text(path).or_else(|| Self::default().text(path)).unwrap_or_default()
    }
}
