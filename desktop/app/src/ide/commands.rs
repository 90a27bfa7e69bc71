//! What the IDE adds to the palette.

use crate::prelude::*;
use crate::state::tabs::{Mode, Tabs};

pub fn all(app: App, sources: Sources, refresh: Callback) -> Vec<Command> {
    let tabs = app.tabs.read();
    let mut commands = vec![Command::new(Glyph::Refresh, "IDE: Refresh", "", move || refresh(()))];
    if let Some(tab) = tabs.active() {
        let (label, mode) = if tab.mode == Mode::File { ("diff", Mode::Diff) } else { ("file", Mode::File) };
        commands.push(on_tabs(app, Glyph::Eye, format!("Show the {label}"), move |tabs| tabs.set_mode(mode)));
    }
    if matches!(tabs.source, Some(FileSource::Task { .. })) {
        let label = if tabs.changed_only { "All files, not changed only" } else { "Changed only" };
        commands.push(on_tabs(app, Glyph::Pencil, label.into(), |tabs| tabs.changed_only ^= true));
    }
    let switch = |NamedSource { source, label }| {
        on_tabs(app, Glyph::Branch, format!("Source {label}"), move |tabs| tabs.source = Some(source.clone()))
    };
    commands.extend(sources.sources.into_iter().map(switch));
    for (index, tab) in tabs.open.iter().enumerate() {
        let task = if let FileSource::Task { key } = tab.source { format!(" of {key}") } else { String::new() };
        commands.push(on_tabs(app, Glyph::Code, format!("Tab {}{task}", tab.path), move |tabs| tabs.focus(index)));
    }
    commands
}

fn on_tabs(app: App, glyph: Glyph, label: String, change: impl Fn(&mut Tabs) + 'static) -> Command {
    Command::new(glyph, format!("IDE: {label}"), "", move || change(&mut { app.tabs }.write()))
}
