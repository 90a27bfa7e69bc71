//! The images that the user has added to a message that is not sent yet.

use std::path::PathBuf;

use super::App;
use crate::foreign::*;

/// The picture of each image that was pasted in this window.
pub type Previews = Signal<std::collections::BTreeMap<PathBuf, String>>;

/// Those of one chat. The hub has the files, and the window's memory their paths.
#[derive(Clone, Copy)]
pub struct PastedImages {
    app: App,
    chat: CopyValue<String>,
}

impl PastedImages {
    pub fn of(app: App, chat: &str) -> Self {
        Self { app, chat: CopyValue::new(format!("{}/{chat}", app.here())) }
    }

    pub fn paths(self) -> Vec<PathBuf> {
        // The memory has no subscribers, and the previews change whenever the paths do.
        self.app.previews.read();
        self.app.memory.read().images.get(&*self.chat.read()).cloned().unwrap_or_default()
    }

    pub fn preview(self, path: &PathBuf) -> Option<String> {
        self.app.previews.read().get(path).cloned()
    }

    /// Gives a function that adds an image with its preview. It works even after the field is gone.
    pub fn adder(self) -> impl FnOnce(PathBuf, String) {
        let (chat, mut app) = (self.chat.cloned(), self.app);
        move |path, preview| {
            app.previews.write().insert(path.clone(), preview);
            app.remember(|memory| memory.images.entry(chat).or_default().push(path));
        }
    }

    /// Gives a function that takes these images out. It works even after the field is gone.
    pub fn remover(self, paths: Vec<PathBuf>) -> impl FnOnce() {
        let (chat, mut app) = (self.chat.cloned(), self.app);
        move || {
            app.previews.write().retain(|path, _| !paths.contains(path));
            app.remember(|memory| {
                memory.images.get_mut(&chat).into_iter().for_each(|kept| kept.retain(|path| !paths.contains(path)));
                memory.images.retain(|_, kept| !kept.is_empty());
            });
        }
    }
}
