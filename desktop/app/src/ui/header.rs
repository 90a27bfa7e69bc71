//! The bar at the top of each view.

use super::{Icon, Tab};
use crate::foreign::*;
use crate::glyph::Glyph;
use crate::state::{View, use_app};

#[component]
pub fn Header(#[props(into)] title: String, children: Element) -> Element {
    rsx! {
        header { class: "header",
            h1 { "{title}" }
            {children}
        }
    }
}

/// The header of a Coordinator's two tabs.
#[component]
pub fn TeamHeader(children: Element) -> Element {
    let mut app = use_app();
    let name = app.workspace.read().as_ref().map(|workspace| workspace.name.clone()).unwrap_or_default();
    rsx! {
        Header { title: name,
            div { class: "tabs", role: "tablist",
                for (label, view) in [("Chat", View::Coordinator), ("Board", View::Board)] {
                    Tab { label, selected: *app.view.read() == view, onclick: move |()| app.show(view.clone()) }
                }
            }
            span { class: "spacer" }
            if app.workspace.read().as_ref().is_some_and(|workspace| workspace.away.is_none()) {
                button { class: "button", aria_label: "Away", onclick: move |_| app.dialog.set(Some(crate::state::Dialog::GoAway)),
                    Icon { glyph: Glyph::Moon }
                    span { class: "when-wide", "Away" }
                }
            }
            {children}
        }
    }
}

/// Shown only while the workspace has no team.
#[component]
pub fn StartTeamButton() -> Element {
    let app = use_app();
    let Some(workspace) = (app.workspace)().filter(|workspace| workspace.coordinator.is_none()) else { return rsx! {} };
    rsx! {
        button { class: "button primary", onclick: move |_| app.start_team(&workspace),
            Icon { glyph: Glyph::Play }
            "Start team"
        }
    }
}
