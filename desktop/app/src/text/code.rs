//! Draws highlighted code: a block in a message, a whole file, and the single line that diffs share.

use std::sync::Arc;

use muster_views::highlight::{Stretch, highlight};

use crate::prelude::*;

/// Long texts are drawn in chunks of this many lines, each once it is scrolled to.
pub const CHUNK: usize = 100;
/// As `--line` in the style sheet.
pub const LINE_PIXELS: usize = 20;

/// The colours of each line of a text. They are worked out off the window's thread, so at first there are none.
#[derive(Clone, Default)]
pub struct Colours(Option<Rc<Vec<Vec<Stretch>>>>);

impl Colours {
    pub fn of_line(&self, index: usize) -> &[Stretch] {
        self.0.as_ref().and_then(|lines| lines.get(index)).map_or(&[], Vec::as_slice)
    }
}

impl PartialEq for Colours {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }
}

pub fn use_colours(language: String, text: Arc<str>) -> Colours {
    let theme = use_app().theme;
    let coloured = use_resource(use_reactive((&language, &text), move |(language, text)| async move {
        let (theme, source) = (theme(), text.clone());
        let (done, lines) = tokio::sync::oneshot::channel();
        tokio::task::spawn_blocking(move || {
            let lines = highlight(&language, &source, theme, || !done.is_closed());
            done.send(lines)
        });
        (text, Colours(lines.await.ok().map(Rc::new)))
    }));
    // While a block streams, the colours of its beginning still hold.
    let current = coloured.read().clone().filter(|(source, _)| text.starts_with(&**source));
    current.map(|(_, colours)| colours).unwrap_or_default()
}

/// One line in its colours, with the byte ranges in `marked` set off.
pub fn code_line(line: &str, stretches: &[Stretch], marked: &[(u32, u32)]) -> Element {
    let marks = marked.iter().flat_map(|&(start, end)| [start as usize, end as usize]);
    let mut cuts: Vec<_> = stretches.iter().map(|stretch| stretch.end).chain(marks).chain([0, line.len()]).collect();
    cuts.retain(|&cut| line.is_char_boundary(cut));
    cuts.sort_unstable();
    cuts.dedup();
    let pieces = cuts.windows(2).map(|cut| {
        let stretch = stretches.get(stretches.partition_point(|stretch| stretch.end <= cut[0]));
        let style = stretch.and_then(|stretch| stretch.colour).map(|colour| format!("color:#{colour:06x}"));
        let mark = marked.get(marked.partition_point(|&(_, end)| end as usize <= cut[0]));
        let class = mark.filter(|(start, _)| *start as usize <= cut[0]).map(|_| "marked");
        rsx! { span { class, style, {&line[cut[0]..cut[1]]} } }
    });
    rsx! { {pieces} }
}

#[component]
pub fn CodeBlock(#[props(into)] language: String, text: String) -> Element {
    let colours = use_colours(language, text.as_str().into());
    rsx! {
        div { class: "copyable",
            pre { class: "code-block",
                for (index, line) in text.lines().enumerate() {
                    div { {code_line(line, colours.of_line(index), &[])} }
                }
            }
            CopyButton { text: text.trim_end_matches('\n') }
        }
    }
}

#[component]
pub fn FileText(path: String, text: Arc<str>) -> Element {
    let spot = use_app().spot.cloned().filter(|spot| spot.path == path);
    let spot = spot.and_then(|spot| Some((spot.line?.number.checked_sub(1)? as usize, spot.number)));
    let colours = use_colours(path, text.clone());
    let lines: Vec<_> = text.lines().map(str::to_owned).collect();
    let chunks = lines.chunks(CHUNK).enumerate().map(|(number, lines)| {
        let spot = spot.filter(|(index, _)| index / CHUNK == number);
        rsx! {
            Lazy { height: lines.len() * LINE_PIXELS, is_due: number == 0 || spot.is_some(),
                FileChunk { first: number * CHUNK, lines: lines.to_vec(), colours: colours.clone(), spot }
            }
        }
    });
    rsx! { div { class: "code file-text", {chunks} } }
}

/// `spot` is a line's index and the number of the wish to see it.
#[component]
fn FileChunk(first: usize, lines: Vec<String>, colours: Colours, spot: Option<(usize, u64)>) -> Element {
    rsx! {
        for (index, line) in (first..).zip(&lines) {
            div { class: "line", "data-spot": spot.filter(|(at, _)| *at == index).map(|(_, number)| number),
                span { class: "number", "data-number": "{index + 1}" }
                span { class: "text", {code_line(line, colours.of_line(index), &[])} }
            }
        }
    }
}
