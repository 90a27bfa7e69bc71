//! Saves changes, and holds what the hub last said of the settings.

use muster_protocol::{Code, Request};

use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Form {
    pub app: App,
    pub view: Resource<Result<SettingsView, Refusal>>,
    pub definitions: Resource<Result<Definitions, Refusal>>,
    /// Where changes to `[team]`, the roles and the pipelines go.
    pub scope: Signal<Scope>,
    /// The last refusal, with the key or role that it is about.
    pub refused: Signal<Option<(String, Refusal)>>,
}

impl Form {
    pub fn save<R: Request<Reply = SettingsView> + 'static>(mut self, about: String, request: R) {
        spawn_forever(async move {
            let result = self.app.ask(request).await;
            if let Ok(view) = &result {
                self.app.desktop.set(view.desktop.clone());
            }
            if self.refused.try_peek().is_err() {
                // The screen was left meanwhile.
                self.app.report(result);
                return;
            }
            self.refused.set(result.map(|view| self.view.set(Some(Ok(view)))).err().map(|refusal| (about, refusal)));
        });
    }

    /// Empty text removes the key.
    pub fn set(self, about: &str, key: String, text: String) {
        let scope = if key.starts_with("team.") { self.scope.cloned() } else { Scope::User };
        let value = (!text.trim().is_empty()).then_some(SettingValue::Text(text));
        self.save(about.into(), SetSetting { scope, key, value });
    }

    /// Shows a refusal where it belongs, or as a toast if the screen was left meanwhile.
    pub fn conclude<T>(mut self, about: &str, result: Result<T, Refusal>) -> Option<T> {
        if self.refused.try_peek().is_err() {
            return self.app.report(result);
        }
        self.refused.set(result.as_ref().err().map(|refusal| (about.into(), refusal.clone())));
        result.ok()
    }

    pub fn definitions(self) -> Definitions {
        self.definitions.cloned().and_then(Result::ok).unwrap_or_default()
    }

    /// Saves a role's or a pipeline's file.
    pub fn define<R: Request<Reply = Definitions> + 'static>(self, about: String, request: R) {
        spawn_forever(async move { _ = self.take_definitions(&about, self.app.ask(request).await) });
    }

    /// Saves a file, unless it was changed elsewhere while it was edited here. A second try then replaces it.
    pub async fn replace<R: Request<Reply = Definitions>>(
        mut self,
        request: R,
        is_as_it_was: impl FnOnce(&Definitions) -> bool,
    ) -> Result<Definitions, Refusal> {
        let now = self.app.ask(ListDefinitions {}).await?;
        if is_as_it_was(&now) {
            return self.app.ask(request).await;
        }
        if self.refused.try_peek().is_ok() {
            self.definitions.set(Some(Ok(now)));
        }
        let message = "Its file has changed since you began this edit, so nothing was saved.";
        Err(Refusal::new(Code::Conflict, message, "Save again to replace the file with what is here."))
    }

    /// Whether the file was saved.
    pub fn take_definitions(mut self, about: &str, result: Result<Definitions, Refusal>) -> bool {
        let Some(definitions) = self.conclude(about, result) else { return false };
        if self.refused.try_peek().is_ok() {
            self.definitions.set(Some(Ok(definitions)));
            // A role comes and goes with its file.
            self.view.restart();
        }
        true
    }

    pub fn refusal_about(self, about: &str) -> Element {
        let refusal = self.refused.cloned().filter(|(key, _)| key == about);
        rsx! { if let Some((_, refusal)) = refusal { Problem { refusal } } }
    }
}
