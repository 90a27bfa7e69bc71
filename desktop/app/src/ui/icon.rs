//! Draws icons, in the colour of the text around them.

use crate::foreign::*;
use crate::glyph::Glyph;

#[component]
pub fn Icon(glyph: Glyph) -> Element {
    rsx! {
        svg { class: "icon", view_box: "0 0 16 16", "aria-hidden": "true", path { d: glyph.path() } }
    }
}

/// A ring that fills as a task goes along the board.
#[component]
pub fn ColumnIcon(column: Column) -> Element {
    let filled = (column as u8).saturating_sub(Column::Queue as u8);
    rsx! {
        svg { class: "icon column-icon", "data-stage": column.id(), view_box: "0 0 16 16", "aria-hidden": "true",
            circle { class: "ring", cx: 8, cy: 8, r: 5.8 }
            if column == Column::Done {
                path { d: "M5.3 8.2 7.2 10l3.5-3.8" }
            } else {
                circle { class: "pie", cx: 8, cy: 8, r: 1.9, "pathLength": 8, stroke_dasharray: "{filled} 8" }
            }
        }
    }
}

#[component]
pub fn PriorityIcon(priority: Priority) -> Element {
    let (dim, lit) = match priority {
        Priority::Low => ("M8 12.5v-6M12.5 12.5v-9", "M3.5 12.5v-3"),
        Priority::Normal => ("M12.5 12.5v-9", "M3.5 12.5v-3M8 12.5v-6"),
        Priority::High => ("", "M3.5 12.5v-3M8 12.5v-6M12.5 12.5v-9"),
        Priority::Urgent => ("", "M8 4.5v4M8 11.4v.1"),
    };
    rsx! {
        span { class: "priority", "data-priority": priority.id(), title: "Priority: {priority}",
            svg { class: "icon", view_box: "0 0 16 16", "aria-hidden": "true",
                path { d: dim, opacity: 0.3 }
                path { d: lit }
            }
        }
    }
}

#[component]
pub fn Logo() -> Element {
    rsx! {
        svg { class: "logo", view_box: "0 0 16 16", "aria-hidden": "true",
            rect { width: 16, height: 16, rx: 4 }
            path { d: "M4.5 11V5L8 9l3.5-4v6" }
        }
    }
}
