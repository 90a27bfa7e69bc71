//! Draws one file's diff, unified or side by side, for the review and the IDE.

use muster_views::diff::{self, Gap, LineId};

use super::code::{CHUNK, Colours, LINE_PIXELS, code_line, use_colours};
use super::image::ImageChange;
use crate::prelude::*;
use crate::state::LinePlace;

const MORE_CONTEXT: usize = 20;
const HEADER_PIXELS: usize = 24;
const NOTE_PIXELS: usize = 40;

/// One line, or an old and a new one side by side.
type Row = Vec<Option<DiffLine>>;

/// About how many pixels a diff takes.
pub fn height_of(diff: &FileDiff) -> usize {
    diff::lines(diff).count() * LINE_PIXELS
        + diff.hunks.len() * HEADER_PIXELS
        + usize::from(diff.hunks.is_empty()) * NOTE_PIXELS
}

/// With `on_comment` each line has a button for it, and `below` draws what stands under a line.
/// Unless it `starts_in_view`, nothing is drawn until it is scrolled to.
#[component]
pub fn DiffView(
    diff: Rc<FileDiff>,
    source: FileSource,
    starts_in_view: bool,
    on_comment: Option<Callback<LinePlace>>,
    below: Option<Callback<LineId, Element>>,
) -> Element {
    let renamed = diff.renamed_from.as_ref().map(|old| format!("Renamed from {old}."));
    let notes = renamed.into_iter().chain(diff.note.clone());
    let is_image = ReadImage::media_type(&diff.path).is_some()
        && diff.hunks.is_empty()
        && diff.withheld.as_ref().is_none_or(|it| matches!(it.guard, FileGuard::Binary | FileGuard::TooLarge));
    let hunks = (0..=diff.hunks.len()).map(|number| {
        let (hunk, gap) = (diff.hunks.get(number), Gap::above(&diff, number));
        let header = hunk.map(|hunk| hunk.header.clone()).unwrap_or_default();
        rsx! {
            if let Some(gap) = gap {
                Context { path: diff.path.clone(), source: source.clone(), gap, header, is_first: number == 0 }
            } else if hunk.is_some() {
                div { class: "hunk-header", "{header}" }
            }
            if let Some(hunk) = hunk {
                Lines { path: diff.path.clone(), lines: hunk.lines.clone(), starts_in_view: starts_in_view && number < 5, on_comment, below }
            }
        }
    });
    rsx! {
        div { class: "code diff",
            for note in notes {
                div { class: "diff-note", "{note}" }
            }
            if is_image {
                Lazy { height: NOTE_PIXELS, is_due: starts_in_view, ImageChange { diff: diff.clone(), source: source.clone() } }
            } else if let Some(withheld) = &diff.withheld {
                div { class: "diff-note",
                    Icon { glyph: if withheld.guard == FileGuard::Secret { Glyph::Lock } else { Glyph::Info } }
                    "{withheld.message}"
                }
            }
            {hunks}
        }
    }
}

/// The unchanged lines above a hunk, or below the last, as far as the user has asked for them.
#[component]
fn Context(
    path: ReadSignal<String>,
    source: ReadSignal<FileSource>,
    gap: ReadSignal<Gap>,
    header: String,
    is_first: bool,
) -> Element {
    let app = use_app();
    let mut wanted = use_signal(|| 0_usize);
    let is_wanted = use_memo(move || wanted() > 0);
    let read = use_resource(move || async move {
        let (gap, request) = (gap(), ReadFile { source: source(), path: path() });
        if !is_wanted() {
            return None;
        }
        let file = app.report(app.read(request).await)?;
        if let Some(withheld) = file.withheld {
            app.tell(Tone::Caution, withheld.message);
            return None;
        }
        Some(gap.lines(&file.text))
    });
    let lines = read().flatten();
    let length = lines.as_ref().map(Vec::len).or(gap().length);
    let lines = lines.unwrap_or_default();
    let top = if is_first { 0 } else { wanted().min(lines.len()) };
    let bottom = if gap().length.is_none() { 0 } else { wanted().min(lines.len() - top) };
    let hidden = length.map(|length| length - top - bottom);
    rsx! {
        Lines { path: path(), lines: lines[..top].to_vec(), starts_in_view: true }
        if hidden != Some(0) {
            div { class: "hunk-header",
                button { class: "link", "data-repeats": "", onclick: move |_| wanted += MORE_CONTEXT, "More context" }
                button { class: "link", onclick: move |_| wanted.set(usize::MAX / 2),
                    match hidden {
                        Some(hidden) => rsx! { "Show {words::count(hidden, \"line\")}" },
                        None => rsx! { "Show the rest" },
                    }
                }
                span { class: "clip", "{header}" }
            }
        }
        Lines { path: path(), lines: lines[lines.len() - bottom..].to_vec(), starts_in_view: true }
    }
}

#[component]
fn Lines(
    path: String,
    lines: Vec<DiffLine>,
    starts_in_view: bool,
    on_comment: Option<Callback<LinePlace>>,
    below: Option<Callback<LineId, Element>>,
) -> Element {
    let app = use_app();
    let spot = use_memo(use_reactive!(|path| {
        app.spot.read().as_ref().filter(|spot| spot.path == path).and_then(|spot| Some((spot.line?, spot.number)))
    }));
    let rows: Vec<Row> = match (app.side_by_side)() {
        true => diff::side_by_side(&lines).into_iter().map(|row| row.map(Option::<&_>::cloned).into()).collect(),
        false => lines.into_iter().map(|line| vec![Some(line)]).collect(),
    };
    let chunks = rows.chunks(CHUNK).enumerate().map(|(number, rows)| {
        let spot = spot().filter(|(id, _)| rows.iter().flatten().flatten().any(|line| LineId::of(line) == *id));
        rsx! {
            Lazy { height: rows.len() * LINE_PIXELS, is_due: spot.is_some() || (starts_in_view && number == 0),
                Chunk { path: path.clone(), rows: rows.to_vec(), spot, on_comment, below }
            }
        }
    });
    rsx! { {chunks} }
}

#[component]
fn Chunk(
    path: String,
    rows: Vec<Row>,
    spot: Option<(LineId, u64)>,
    on_comment: Option<Callback<LinePlace>>,
    below: Option<Callback<LineId, Element>>,
) -> Element {
    let text_of = |side: usize| -> String {
        let cells = rows.iter().filter_map(|row| row.get(side));
        cells.flat_map(|cell| [cell.as_ref().map_or("", |line| &line.text), "\n"]).collect()
    };
    let colours = [use_colours(path.clone(), text_of(0).into()), use_colours(path.clone(), text_of(1).into())];
    let cell = |line: &DiffLine, numbers: &[Option<u32>], colours: &Colours, index: usize| {
        let place = LinePlace::of(&path, line);
        let label = format!("Comment on {}line {}", if place.removed { "removed " } else { "" }, place.number);
        rsx! {
            div { class: "line", "data-sign": "{line.sign()}", "data-spot": spot.filter(|(id, _)| *id == LineId::of(line)).map(|(_, number)| number),
                for number in numbers {
                    span { class: "number", "data-number": *number }
                }
                span { class: "sign",
                    if let Some(on_comment) = on_comment {
                        button { aria_label: label, onclick: move |_| on_comment(place.clone()) }
                    }
                }
                span { class: "text", {code_line(&line.text, colours.of_line(index), &line.marked)} }
            }
        }
    };
    let drawn = rows.iter().enumerate().map(|(index, row)| {
        let mut ids: Vec<_> = row.iter().flatten().map(LineId::of).collect();
        ids.dedup();
        let lines = match &row[..] {
            [Some(line)] => cell(line, &[line.old, line.new], &colours[0], index),
            sides => rsx! {
                div { class: "pair",
                    for (side, line) in sides.iter().enumerate() {
                        match line {
                            Some(line) => cell(line, &[[line.old, line.new][side]], &colours[side], index),
                            None => rsx! { div { class: "line blank" } },
                        }
                    }
                }
            },
        };
        rsx! {
            {lines}
            {below.into_iter().flat_map(|below| ids.iter().map(move |id| below(*id)))}
        }
    });
    rsx! { {drawn} }
}

#[component]
pub fn LayoutButton() -> Element {
    let app = use_app();
    rsx! { IconButton { glyph: Glyph::Columns, label: "Side by side", pressed: (app.side_by_side)(), onclick: move |()| app.toggle_side_by_side() } }
}

#[component]
pub fn DiffStat(added: usize, removed: usize) -> Element {
    rsx! {
        span { class: "diff-stat",
            span { "data-tone": "good", "+{added}" }
            span { "data-tone": "bad", "−{removed}" }
        }
    }
}

#[component]
pub fn MarkLetter(mark: Mark) -> Element {
    let (tone, name) = match mark {
        Mark::Added => (Tone::Good, "Added"),
        Mark::Modified => (Tone::Caution, "Modified"),
        Mark::Deleted => (Tone::Bad, "Deleted"),
        Mark::Renamed => (Tone::Busy, "Renamed"),
    };
    rsx! { span { class: "mark-letter", "data-tone": tone.id(), title: name, "{mark.letter()}" } }
}
