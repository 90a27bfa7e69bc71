//! An action by name, as the palette offers it.

use super::use_app;
use crate::foreign::*;
use crate::glyph::Glyph;

#[derive(Clone)]
pub struct Command {
    pub glyph: Glyph,
    pub label: String,
    /// Its shortcut, or what kind of thing it opens.
    pub hint: String,
    pub run: Rc<dyn Fn()>,
}

impl PartialEq for Command {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.run, &other.run)
    }
}

impl Command {
    pub fn new(glyph: Glyph, label: impl Into<String>, hint: &str, run: impl Fn() + 'static) -> Self {
        Self { glyph, label: label.into(), hint: hint.into(), run: Rc::new(run) }
    }
}

/// Adds a view's own actions to the palette for as long as it is on screen.
pub fn use_commands(mut commands: impl FnMut() -> Vec<Command> + 'static) {
    let (mut offers, scope) = (use_app().offers, dioxus::core::current_scope_id().0);
    let commands = use_callback(move |()| commands());
    use_hook(|| offers.write().insert(scope, commands));
    // The map goes first when the window closes.
    use_drop(move || _ = offers.try_write().map(|mut offers| offers.remove(&scope)));
}
