//! The file picker: a source, and its folders, each read when it is opened.

use crate::prelude::*;
use crate::state::tabs::{FileTab, Mode};
use crate::text::MarkLetter;

/// A large folder draws this many entries more each time that its end is scrolled to.
const BATCH: usize = 200;

#[component]
pub fn Picker(sources: Vec<NamedSource>, revision: Signal<u32>, refresh: Callback) -> Element {
    let mut app = use_app();
    let collapsed = app.desktop.read().right_bar_collapsed;
    let chosen = sources.iter().position(|named| app.tabs.read().source.as_ref() == Some(&named.source)).unwrap_or(0);
    let source = sources[chosen].source.clone();
    let can_change = matches!(source, FileSource::Task { .. });
    let changed_only = can_change && app.tabs.read().changed_only;
    let options = sources.iter().enumerate().map(|(index, named)| (index.to_string(), named.label.clone())).collect();
    let choose = move |index: String| {
        app.tabs.write().source = index.parse().ok().and_then(|index: usize| Some(sources.get(index)?.source.clone()))
    };
    rsx! {
        aside { class: "picker", aria_label: "Files", "data-collapsed": "{collapsed}",
            div { class: "full",
                div { class: "header",
                    Select { label: "Source", value: chosen.to_string(), options, on_change: choose }
                    IconButton { glyph: Glyph::Refresh, label: "Refresh", onclick: refresh }
                    IconButton { glyph: Glyph::ChevronRight, label: "Collapse the file picker", onclick: move |()| app.toggle_right_bar() }
                }
                if can_change {
                    label { class: "line-of muted",
                        input { r#type: "checkbox", checked: changed_only, onchange: move |event| app.tabs.write().changed_only = event.checked() }
                        "Changed only"
                    }
                }
                div { class: "rows", role: "tree",
                    for source in [source] {
                        Folder { key: "{source:?}{changed_only}", source: source.clone(), path: "", changed_only, revision }
                    }
                }
            }
            if !collapsed {
                Grip { pane: "picker", edge: "left" }
            }
            div { class: "strip",
                div { class: "brand",
                    IconButton { glyph: Glyph::ChevronLeft, label: "Expand the file picker", onclick: move |()| app.toggle_right_bar() }
                }
            }
        }
    }
}

#[component]
fn Folder(
    source: ReadSignal<FileSource>,
    path: ReadSignal<String>,
    changed_only: bool,
    revision: Signal<u32>,
) -> Element {
    let app = use_app();
    let mut drawn = use_signal(|| BATCH);
    let entries = use_resource(move || {
        revision();
        app.read_all(ListFolder { source: source(), path: path(), changed_only, from: 0 })
    });
    match &*entries.read() {
        None => rsx! {},
        Some(Err(refusal)) => rsx! { Problem { refusal: refusal.clone() } },
        Some(Ok(entries)) if entries.is_empty() => {
            rsx! { p { class: "nothing", if changed_only { "Nothing has changed." } else { "Empty." } } }
        }
        Some(Ok(entries)) => rsx! {
            for entry in entries.iter().take(drawn()) {
                Entry { key: "{entry.path}{entry.kind:?}", source, entry: entry.clone(), changed_only, revision }
            }
            if entries.len() > drawn() {
                button {
                    class: "more",
                    onclick: move |_| drawn += BATCH,
                    onvisible: move |event| if event.is_intersecting().unwrap_or(false) { drawn += BATCH },
                    "{entries.len() - drawn()} more"
                }
            }
        },
    }
}

#[component]
fn Entry(
    source: ReadSignal<FileSource>,
    entry: ReadSignal<FileEntry>,
    changed_only: bool,
    revision: Signal<u32>,
) -> Element {
    let mut app = use_app();
    // With only the changes listed, folders start open.
    let unfolded =
        use_memo(move || app.tabs.read().toggled.contains(&(changed_only, entry.read().path.clone())) != changed_only);
    let selected = use_memo(move || {
        app.tabs.read().active().is_some_and(|tab| tab.path == entry.read().path && tab.source == source())
    });
    // A folder that holds only another is opened with it, and they share a row.
    let innermost = use_resource(move || async move {
        let mut path = entry.read().path.clone();
        revision();
        while unfolded() && entry.peek().kind == FileKind::Folder {
            let inside = app.read(ListFolder { source: source(), path: path.clone(), changed_only, from: 0 }).await;
            match inside.as_ref().map(|page| &page.items[..]) {
                Ok([only]) if only.kind == FileKind::Folder => path.clone_from(&only.path),
                _ => return Some(path),
            }
        }
        None
    });
    let now = entry();
    let innermost = innermost().flatten().filter(|_| unfolded());
    let name =
        format!("{}{}", now.name(), innermost.as_ref().and_then(|path| path.strip_prefix(&now.path)).unwrap_or(""));
    let menu = move |event: MouseEvent| {
        let path = entry.read().path.clone();
        app.show_menu(&event, vec![Command::new(Glyph::Copy, "Copy the path", "", move || app.copy(&path))]);
    };
    let is_folder = now.kind == FileKind::Folder;
    let onclick = move |_| {
        let (FileEntry { path, mark, .. }, mut tabs) = (entry(), app.tabs.write());
        if !is_folder {
            let mode = if changed_only || mark == Some(Mark::Deleted) { Mode::Diff } else { Mode::File };
            tabs.show(FileTab { source: source(), path, mode });
        } else if !tabs.toggled.remove(&(changed_only, path.clone())) {
            tabs.toggled.insert((changed_only, path));
        }
    };
    rsx! {
        button {
            class: "row",
            role: "treeitem",
            title: "{now.path}",
            aria_label: now.name(),
            aria_current: "{selected}",
            aria_expanded: is_folder.then(|| unfolded.to_string()),
            onclick,
            oncontextmenu: menu,
            span { class: "chevron", if is_folder { Icon { glyph: Glyph::ChevronRight } } }
            if is_folder { Icon { glyph: Glyph::Folder } } else { FileIcon { name: now.name() } }
            span { class: "name", "data-gone": (now.mark == Some(Mark::Deleted)).then_some(""), "{name}" }
            if now.secret {
                span { class: "hint", title: "Secret: never shown", Icon { glyph: Glyph::Lock } }
            }
            if now.kind == FileKind::Symlink {
                span { class: "hint", "link" }
            }
            if let Some(mark) = now.mark {
                MarkLetter { mark }
            }
        }
        if let Some(path) = innermost {
            div { class: "nested", role: "group",
                Folder { source, path, changed_only, revision }
            }
        }
    }
}
