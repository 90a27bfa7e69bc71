//! The paired device behind a request, and how a refusal of the hub's reaches it.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use muster_bus::Bus;
use muster_protocol::{Code, Refusal, WorkspaceId};
use muster_views::{links, words};

use crate::assets;
use crate::devices::Paired;

#[derive(Clone)]
pub struct Visitor {
    /// Under its own login.
    pub bus: Bus,
    /// Only this device's pages hold it.
    pub form_token: String,
    pub paired: Paired,
}

impl Visitor {
    /// `id` names it for the drafts and the live updates, so it must be another for each thing that it acts on.
    pub fn form(&self, id: &str, workspace: &WorkspaceId, hidden: &[(&str, &str)], content: Markup) -> Markup {
        html! {
            form id=(format!("{workspace}-{id}")) method="post" action=(links::board(workspace)) {
                input type="hidden" name="token" value=(self.form_token);
                @for (name, value) in hidden { input type="hidden" name=(name) value=(value); }
                (content)
            }
        }
    }
}

pub struct Refused(pub Refusal);

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            Code::Invalid | Code::TooLarge => StatusCode::BAD_REQUEST,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::Conflict => StatusCode::CONFLICT,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        let body = html! { main { p #problem .note data-tone="bad" { (words::refusal(&self.0)) } a .button href="/" { "To the inbox" } } };
        (status, html! { (DOCTYPE) html lang="en" data-theme="light" { (assets::head("Muster")) body { (body) } } })
            .into_response()
    }
}
