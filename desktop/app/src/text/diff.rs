//! Draws one file's diff, with the changes within a line marked.

use super::code::{CHUNK, Unseen, code_line, use_colours};
use crate::prelude::*;
use crate::state::LinePlace;

/// With `on_comment` each line has a button for it, and `below` draws what stands under a line.
/// A `lazy` diff draws nothing until it is scrolled to.
#[component]
pub fn DiffView(
    diff: Rc<FileDiff>,
    #[props(default)] lazy: bool,
    on_comment: Option<Callback<LinePlace>>,
    below: Option<Callback<LinePlace, Element>>,
) -> Element {
    let renamed = diff.renamed_from.as_ref().map(|old| format!("Renamed from {old}."));
    let notes = renamed.into_iter().chain(diff.note.clone());
    rsx! {
        div { class: "code diff",
            for note in notes {
                div { class: "diff-note", "{note}" }
            }
            if let Some(withheld) = &diff.withheld {
                div { class: "diff-note",
                    Icon { glyph: if withheld.guard == FileGuard::Secret { Glyph::Lock } else { Glyph::Info } }
                    "{withheld.message}"
                }
            }
            for (hunk_number, hunk) in diff.hunks.iter().enumerate() {
                div { class: "hunk-header", "{hunk.header}" }
                for (number, lines) in hunk.lines.chunks(CHUNK).enumerate() {
                    DiffChunk {
                        path: diff.path.clone(),
                        lines: lines.to_vec(),
                        lazy: lazy || number > 0 || hunk_number > 5,
                        on_comment,
                        below,
                    }
                }
            }
        }
    }
}

#[component]
fn DiffChunk(
    path: String,
    lines: Vec<DiffLine>,
    lazy: bool,
    on_comment: Option<Callback<LinePlace>>,
    below: Option<Callback<LinePlace, Element>>,
) -> Element {
    let seen = use_signal(|| !lazy);
    rsx! {
        if seen() {
            DiffLines { path, lines, on_comment, below }
        } else {
            Unseen { lines: lines.len(), seen }
        }
    }
}

#[component]
fn DiffLines(
    path: String,
    lines: Vec<DiffLine>,
    on_comment: Option<Callback<LinePlace>>,
    below: Option<Callback<LinePlace, Element>>,
) -> Element {
    let text: String = lines.iter().flat_map(|line| [&line.text, "\n"]).collect();
    let colours = use_colours(path.clone(), text.into());
    let rows = lines.iter().enumerate().map(|(index, line)| {
        let place = LinePlace::of(&path, line);
        let under = below.map(|below| below(place.clone()));
        let label = format!("Comment on {}line {}", if place.removed { "removed " } else { "" }, place.number);
        rsx! {
            div { class: "line", "data-sign": "{line.sign()}",
                span { class: "number", "data-number": line.old }
                span { class: "number", "data-number": line.new }
                span { class: "sign",
                    if let Some(on_comment) = on_comment {
                        button { aria_label: label, onclick: move |_| on_comment(place.clone()), "+" }
                    }
                }
                span { class: "text", {code_line(&line.text, colours.of_line(index), &line.marked)} }
            }
            {under}
        }
    });
    rsx! { {rows} }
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
