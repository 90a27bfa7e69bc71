//! The scrolling part of a review: its overview, then each file's diff.

use muster_views::diff::{self, LineId};

use super::overview::Overview;
use super::remarks::Remarks;
use super::session::Review;
use crate::prelude::*;
use crate::state::{Comment, LinePlace};
use crate::text::{DiffStat, DiffView, MarkLetter, height_of};

/// Files are drawn this many at a time, as they are scrolled to.
const BATCH: usize = 6;
/// A file's header and the gap above it.
const FILE_PIXELS: usize = 50;
const MAX_FOUND: usize = 5000;

#[component]
pub fn Files(review: Review) -> Element {
    let app = use_app();
    let (files, read) = (review.files.read(), review.read.read());
    let wanted = use_memo(move || {
        let path = app.spot.read().as_ref()?.path.clone();
        review.files.read().iter().position(|file| file.path == path).map(|position| position / BATCH)
    });
    let batches = files.chunks(BATCH).enumerate().map(|(number, files)| {
        let height = |file: &Rc<FileDiff>| {
            let is_folded = file.is_generated || review.notes.peek().has_viewed(file);
            FILE_PIXELS + if is_folded { 0 } else { height_of(file) }
        };
        rsx! {
            Lazy { key: "{number}", height: files.iter().map(height).sum::<usize>(), is_due: number == 0 || wanted() == Some(number),
                for (position, file) in (number * BATCH..).zip(files) {
                    File { key: "{file.path}", review, file: file.clone(), position }
                }
            }
        }
    });
    rsx! {
        div { class: "findable", "data-area": "",
            Find { review }
            div { class: "files", tabindex: -1, aria_label: "Diff", onmounted: |_| crate::page::focus(".review:not(:has(.beside)) .files"),
                Overview { review }
                Totals { review }
                match &*read {
                    None => rsx! { Loading {} },
                    Some(Err(refusal)) => rsx! {
                        Note { tone: Tone::Bad, text: words::refusal(refusal),
                            button { class: "button small", onclick: move |_| { review.read }.restart(), "Try again" }
                        }
                    },
                    Some(Ok(_)) => rsx! {
                        Remarks { review, path: None, line: None }
                        {batches}
                    },
                }
            }
        }
    }
}

#[component]
fn Totals(review: Review) -> Element {
    let files = review.files.read();
    let sum = |count: fn(&Rc<FileDiff>) -> usize| files.iter().map(count).sum::<usize>();
    let viewed = files.iter().filter(|file| review.notes.read().has_viewed(file)).count();
    let mut since_last_look = review.since_last_look;
    let has_earlier = review.shown.read().is_some() && review.notes.read().seen_before.is_some();
    rsx! {
        div { class: "line-of totals",
            if files.is_empty() {
                span { class: "muted", if review.is_drawn() { "Nothing has changed." } }
            } else {
                strong { {words::count(files.len(), "file")} }
                DiffStat { added: sum(|file| file.added), removed: sum(|file| file.removed) }
                span { class: "faint", "{viewed} viewed" }
            }
            span { class: "spacer" }
            if has_earlier {
                label { class: "line-of",
                    input { r#type: "checkbox", checked: since_last_look(), onchange: move |event| since_last_look.set(event.checked()) }
                    "Changes since I last looked"
                }
            }
        }
    }
}

#[component]
fn Find(review: Review) -> Element {
    let app = use_app();
    let query = use_signal(String::new);
    let found = use_memo(move || {
        let (files, query) = (review.files.read(), query());
        let lines = files.iter().flat_map(|file| diff::find(file, &query).map(|line| (file.path.clone(), line)));
        lines.take(MAX_FOUND).collect::<Vec<_>>()
    });
    let go = move |index: usize| {
        found.read().get(index).into_iter().for_each(|(path, line)| app.show_spot(path.clone(), Some(*line)))
    };
    rsx! { FindBar { query, searched: query(), count: found.read().len(), on_go: go } }
}

#[component]
fn File(review: Review, file: ReadSignal<Rc<FileDiff>>, position: usize) -> Element {
    let app = use_app();
    let (mut opened, mut current) = (review.opened, review.current);
    let spot = use_memo(move || app.spot.cloned().filter(|spot| spot.path == file.read().path));
    let is_viewed = use_memo(move || review.notes.read().has_viewed(&file.read()));
    let lines_with_remarks = use_memo(move || {
        let remarks = review.remarks.read();
        let own = remarks.iter().filter(|remark| remark.path.as_ref() == Some(&file.read().path));
        own.map(|remark| remark.line).collect::<Vec<_>>()
    });
    use_effect(move || {
        if spot().is_some() {
            current.set(Some(position));
        }
        if let Some(spot) = spot().filter(|spot| spot.line.is_some()) {
            opened.write().insert(spot.path, true);
        }
    });
    let now = file();
    let is_usually_folded = is_viewed() || (now.is_generated && lines_with_remarks.is_empty());
    let is_open = opened.read().get(&now.path).copied().unwrap_or(!is_usually_folded);
    let path = move || file.read().path.clone();
    let below = move |line: LineId| {
        rsx! {
            if lines_with_remarks.read().contains(&Some(line)) {
                Remarks { review, path: path(), line }
            }
        }
    };
    let comment_on = move |place: LinePlace| {
        review.edit(|notes| {
            if notes.unsent.iter().all(|comment| comment.place.as_ref() != Some(&place)) {
                notes.unsent.push(Comment { place: Some(place), text: String::new() });
            }
        })
    };
    let menu = move |event: MouseEvent| {
        let (source, to_copy, to_open) = (review.task.read().key, path(), path());
        let open = move || app.show_file(FileSource::Task { key: source }, to_open.clone());
        let open =
            review.task.read().worktree.is_some().then(|| Command::new(Glyph::Code, "Open in the IDE", "", open));
        let copy = Command::new(Glyph::Copy, "Copy the path", "", move || app.copy(&to_copy));
        app.show_menu(&event, open.into_iter().chain([copy]).collect());
    };
    let whole = spot().filter(|spot| spot.line.is_none_or(|line| !diff::has_line(&now, line)));
    let source = review.read.read().iter().flatten().next().map(|(source, _)| source.clone());
    rsx! {
        section { class: "file", aria_label: "{now.path}", "data-spot": whole.map(|spot| spot.number),
            i { class: "on-top", onclick: move |_| if current() != Some(position) { current.set(Some(position)) } }
            div { class: "file-header", oncontextmenu: menu,
                button { class: "line-of", aria_expanded: "{is_open}", onclick: move |_| _ = opened.write().insert(path(), !is_open),
                    span { class: "chevron", Icon { glyph: Glyph::ChevronRight } }
                    code { class: "clip", "{now.path}" }
                    if let Some(mark) = now.mark {
                        MarkLetter { mark }
                    }
                    if now.is_generated {
                        span { class: "badge", "Generated" }
                    }
                }
                if !now.hunks.is_empty() {
                    DiffStat { added: now.added, removed: now.removed }
                }
                label { class: "line-of muted",
                    input {
                        r#type: "checkbox",
                        checked: is_viewed(),
                        onchange: move |event| {
                            review.set_viewed(&file(), event.checked());
                            review.go_to(Some(position).filter(|_| event.checked() && current() == Some(position)));
                        },
                    }
                    "Viewed"
                }
            }
            if let Some(source) = source.filter(|_| is_open) {
                Remarks { review, path: now.path.clone(), line: None }
                DiffView { diff: now.clone(), source, starts_in_view: position < 2, on_comment: comment_on, below }
            }
        }
    }
}
