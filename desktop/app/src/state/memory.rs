//! The window's own file, which keeps drafts, review notes and sizes from one launch to the next.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use muster_protocol::Paths;
use serde::{Deserialize, Serialize};

use super::{App, ReviewNotes, use_app};
use crate::foreign::*;

const SAVE_DELAY: Duration = Duration::from_millis(500);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The first-launch check has been made.
    pub checked: bool,
    drafts: BTreeMap<String, String>,
    pub(super) images: BTreeMap<String, Vec<PathBuf>>,
    pub reviews: BTreeMap<WorkspaceId, BTreeMap<TaskKey, ReviewNotes>>,
    /// How far the user last chose to ship, by the goal's id.
    pub goals: BTreeMap<WorkspaceId, String>,
    pub side_by_side: bool,
    pub zoom_tenths: i32,
    pub pane_widths: BTreeMap<String, u32>,
    pub last_present: Option<jiff::Timestamp>,
    #[serde(skip)]
    file: PathBuf,
    #[serde(skip)]
    unsaved: bool,
    /// One for each [`use_keeping`] on screen.
    #[serde(skip)]
    catch_ups: Vec<Callback>,
}

impl Memory {
    /// A missing or damaged file is a first launch.
    pub fn load(paths: &Paths) -> Self {
        let file = paths.data.join("desktop.json");
        let saved = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { file, ..saved.unwrap_or_default() }
    }

    fn save(&mut self) -> std::io::Result<()> {
        if !std::mem::take(&mut self.unsaved) {
            return Ok(());
        }
        let fresh = self.file.with_extension(std::process::id().to_string());
        std::fs::write(&fresh, serde_json::to_vec(self)?)?;
        std::fs::rename(fresh, &self.file)
    }
}

impl App {
    pub fn remember(mut self, change: impl FnOnce(&mut Memory)) {
        change(&mut self.memory.write());
        if std::mem::replace(&mut self.memory.write().unsaved, true) {
            return;
        }
        spawn_forever(async move {
            tokio::time::sleep(SAVE_DELAY).await;
            self.save_memory();
        });
    }

    pub fn draft(self, name: &str) -> Option<String> {
        self.memory.read().drafts.get(&format!("{}/{name}", self.here())).filter(|draft| !draft.is_empty()).cloned()
    }

    pub fn dismissed(self, workspace: &WorkspaceId, key: TaskKey) -> Vec<Finding> {
        let memory = self.memory.read();
        memory
            .reviews
            .get(workspace)
            .and_then(|all| all.get(&key))
            .map(|notes| notes.dismissed.clone())
            .unwrap_or_default()
    }

    /// Each name starts with its workspace.
    pub(super) fn forget_drafts(self, names: &[String]) {
        self.remember(|memory| memory.drafts.retain(|name, _| !names.contains(name)));
    }

    /// All that the user has typed about a task and not sent.
    pub fn drafts_about(self, workspace: &WorkspaceId, key: TaskKey) -> Vec<String> {
        let (start, end, memory) = (format!("{workspace}/"), format!("-{key}"), self.memory.read());
        let drafts = memory.drafts.iter().filter(|(name, _)| name.starts_with(&start) && name.ends_with(&end));
        let notes = memory.reviews.get(workspace).and_then(|reviews| reviews.get(&key));
        let comments = notes.into_iter().flat_map(ReviewNotes::written).map(|comment| comment.for_coder());
        drafts.map(|(_, text)| text.clone()).chain(comments).collect()
    }

    /// Takes in the last keys of every field on screen.
    pub fn catch_up_on_drafts(self) {
        let catch_ups = self.memory.read().catch_ups.clone();
        // The last first, since it may feed an earlier one.
        catch_ups.iter().rev().for_each(|catch_up| catch_up(()));
    }

    pub fn save_memory(mut self) {
        self.catch_up_on_drafts();
        let saved = self.memory.write().save();
        if let Err(error) = saved {
            self.tell(Tone::Caution, format!("Drafts will not outlast this window: {error}."));
        }
    }
}

/// Text that is kept, under its name within the workspace, until it is emptied.
#[derive(Clone, Copy)]
pub struct Draft {
    pub text: Signal<String>,
    name: CopyValue<String>,
    app: App,
}

impl Draft {
    /// Gives a function that takes `sent` out of the draft. It works even after the field is gone.
    pub fn remover(self, sent: String) -> impl FnOnce() {
        self.editor(move |draft| *draft = draft.strip_prefix(&sent).unwrap_or(draft).into())
    }

    /// Gives a function that changes the draft. It works even after the field is gone.
    pub fn editor(self, change: impl Fn(&mut String)) -> impl FnOnce() {
        let (name, mut text) = (self.name.cloned(), self.text);
        move || {
            self.app.remember(|memory| {
                memory.drafts.get_mut(&name).into_iter().for_each(&change);
                memory.drafts.retain(|_, draft| !draft.is_empty());
            });
            if let Ok(mut text) = text.try_write() {
                change(&mut text);
            }
        }
    }
}

pub fn use_draft(name: &str) -> Draft {
    let app = use_app();
    let name = use_hook(|| CopyValue::new(format!("{}/{name}", app.here())));
    let kept = move || app.memory.read().drafts.get(&*name.read()).cloned().unwrap_or_default();
    let text = use_signal(kept);
    use_keeping(text, move |text| {
        if text != kept() {
            app.remember(|memory| {
                memory.drafts.insert(name.cloned(), text);
                memory.drafts.retain(|_, draft| !draft.is_empty());
            });
        }
    });
    Draft { text, name, app }
}

/// Calls `keep` with `text` as it changes. An effect alone waits until the page has been drawn, so on a busy machine it
/// would miss the last keys before the field or the window closes.
pub fn use_keeping(text: Signal<String>, mut keep: impl FnMut(String) + 'static) {
    let mut memory = use_app().memory;
    let mut last = use_hook(|| CopyValue::new(None));
    let catch_up = use_callback(move |()| {
        if last.write().replace(text()) != Some(text()) {
            keep(text());
        }
    });
    use_effect(move || catch_up(()));
    use_hook(|| memory.write().catch_ups.push(catch_up));
    use_drop(move || {
        memory.write().catch_ups.retain(|it| *it != catch_up);
        catch_up(());
    });
}
