//! The files of a review as a tree, with their sizes and viewed marks.

use std::collections::BTreeSet;

use muster_views::file_tree::{self, Row};

use super::session::Review;
use crate::prelude::*;
use crate::text::DiffStat;

const BATCH: usize = 40;
const ROW_PIXELS: usize = 24;

#[component]
pub fn FileTree(review: Review) -> Element {
    // Each folded folder, by its depth and its first file.
    let folded = use_signal(BTreeSet::<(usize, usize)>::new);
    let groups = use_memo(move || {
        let files = review.files.read();
        let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
        let (written, generated) = paths.split_at(files.partition_point(|file| !file.is_generated));
        [file_tree::rows(written, 0), file_tree::rows(generated, written.len())].map(|mut rows| {
            let mut hidden_until = 0;
            rows.retain(|row| {
                let is_shown = row.files.start >= hidden_until;
                if is_shown && row.is_folder && folded.read().contains(&(row.depth, row.files.start)) {
                    hidden_until = row.files.end;
                }
                is_shown
            });
            rows
        })
    });
    let current = review.current.cloned();
    use_effect(move || {
        review.current.read();
        crate::page::reveal(".file-tree [aria-current=true]");
    });
    let drawn = |rows: &[Row]| {
        rsx! {
            for (number, rows) in rows.chunks(BATCH).enumerate() {
                Lazy { height: rows.len() * ROW_PIXELS, is_due: number == 0 || rows.iter().any(|row| Some(row.files.start) == current),
                    for row in rows {
                        TreeRow { review, row: row.clone(), folded, is_current: !row.is_folder && Some(row.files.start) == current }
                    }
                }
            }
        }
    };
    let [written, generated] = &*groups.read();
    rsx! {
        nav { class: "file-tree", aria_label: "Changed files",
            div { class: "rows", role: "tree",
                {drawn(written)}
                if !generated.is_empty() {
                    h2 { class: "section-title", "Generated" }
                    {drawn(generated)}
                }
            }
            Grip { pane: "tree", edge: "right" }
        }
    }
}

#[component]
fn TreeRow(review: Review, row: Row, folded: Signal<BTreeSet<(usize, usize)>>, is_current: bool) -> Element {
    let (id, range) = ((row.depth, row.files.start), row.files.clone());
    let is_viewed = use_memo(use_reactive!(|range| {
        review.files.read().get(range).unwrap_or_default().iter().all(|file| review.notes.read().has_viewed(file))
    }));
    let files = review.files.read();
    let Some(file) = files.get(row.files.start) else { return rsx! {} };
    let remarks = review.remarks.read().iter().filter(|remark| remark.path.as_ref() == Some(&file.path)).count();
    let onclick = move |_| {
        if !row.is_folder {
            review.go_to(Some(id.1));
        } else if !folded.write().remove(&id) {
            folded.write().insert(id);
        }
    };
    rsx! {
        button {
            class: "row",
            role: "treeitem",
            style: "padding-left: {6 + 10 * row.depth}px",
            title: if row.is_folder { "{row.name}" } else { "{file.path}" },
            aria_current: "{is_current}",
            aria_expanded: row.is_folder.then(|| (!folded.read().contains(&id)).to_string()),
            "data-viewed": is_viewed().then_some(""),
            onclick,
            if row.is_folder {
                span { class: "chevron", Icon { glyph: Glyph::ChevronRight } }
            } else if is_viewed() {
                span { "data-tone": "good", Icon { glyph: Glyph::Check } }
            } else {
                FileIcon { name: row.name.clone() }
            }
            span { class: "name", "data-gone": (!row.is_folder && file.mark == Some(Mark::Deleted)).then_some(""), "{row.name}" }
            if !row.is_folder {
                if remarks > 0 {
                    span { class: "hint", title: words::count(remarks, "remark"), Icon { glyph: Glyph::Chat } }
                }
                if !file.hunks.is_empty() {
                    DiffStat { added: file.added, removed: file.removed }
                }
            }
        }
    }
}
