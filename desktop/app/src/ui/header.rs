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
    let app = use_app();
    let name = app.workspace.read().as_ref().map(|workspace| workspace.name.clone()).unwrap_or_default();
    rsx! {
        Header { title: name,
            div { class: "tabs", role: "tablist",
                for (label, view) in [("Chat", View::Coordinator), ("Board", View::Board)] {
                    Tab { label, selected: *app.view.read() == view, onclick: move |()| app.show(view.clone()) }
                }
            }
            span { class: "spacer" }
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
