//! Saves changes, and holds what the hub last said of the settings.

use muster_protocol::{Code, Request};

use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Form {
    pub app: App,
    pub view: Resource<Result<SettingsView, Refusal>>,
    pub definitions: Resource<Result<Definitions, Refusal>>,
    /// Where changes to roles and pipelines go, unless they come from the project.
    pub scope: Signal<Scope>,
    /// The last refusal, with the key or role that it is about.
    pub refused: Signal<Option<(String, Refusal)>>,
}

impl Form {
    pub fn save<R: Request<Reply = SettingsView> + 'static>(self, about: String, request: R) {
        self.save_in(self.app.here(), about, request);
    }

    fn save_in<R: Request<Reply = SettingsView> + 'static>(
        mut self,
        workspace: WorkspaceId,
        about: String,
        request: R,
    ) {
        spawn_forever(async move {
            if self.take_view(about, self.app.ask_in(&workspace, request).await) {
                self.app.tell(Tone::Good, "Saved.".into());
            }
        });
    }

    /// Whether it was saved.
    fn take_view(&mut self, about: String, result: Result<SettingsView, Refusal>) -> bool {
        let Some(view) = self.conclude(&about, result) else { return false };
        self.app.desktop.set(view.desktop.clone());
        if self.refused.try_peek().is_ok() {
            self.view.set(Some(Ok(view)));
        }
        true
    }

    /// Empty text removes the key.
    pub fn set(self, about: &str, scope: Scope, key: String, text: String) {
        let value = (!text.trim().is_empty()).then_some(SettingValue::Text(text));
        self.save(about.into(), SetSetting { scope, key, value });
    }

    /// Saves `text` in `scope`, says so, and offers to put back what was there. A project's own value would hide the
    /// user's, so it goes when the setting is saved for all projects.
    pub fn change(mut self, setting: &Setting, scope: Scope, text: String, label: &str) {
        let (app, key) = (self.app, setting.key.clone());
        let request = |scope, value| SetSetting { scope, key: key.clone(), value };
        let value = (!text.trim().is_empty()).then_some(SettingValue::Text(text));
        let leaves_project = setting.source == Origin::Project && scope == Scope::User;
        let verb = if value.is_some() { "Saved" } else { "Removed" };
        let requests = [Some(request(scope, value)), leaves_project.then(|| request(Scope::Project, None))];
        let was_there =
            matches!((setting.source, scope), (Origin::Project, Scope::Project) | (Origin::User, Scope::User));
        let back = request(scope, setting.value.clone().filter(|_| was_there));
        let (workspace, saved_in, about) = (app.here(), app.here(), key.clone());
        let place = if scope == Scope::Project { app.workspace_name(&workspace) } else { "all projects".into() };
        let done = format!("{verb} “{label}” for {place}.");
        let undo = move || self.save_in(workspace.clone(), about.clone(), back.clone());
        let undo = (!leaves_project).then(|| Rc::new(undo) as Rc<dyn Fn()>);
        spawn_forever(async move {
            for request in requests.into_iter().flatten() {
                if !self.take_view(key.clone(), app.ask_in(&saved_in, request).await) {
                    return;
                }
            }
            app.tell_done(done, undo);
        });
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
