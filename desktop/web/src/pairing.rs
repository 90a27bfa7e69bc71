//! Turns a link into a device's cookie, and takes the key that its browser then makes.

use std::sync::Arc;

use axum::extract::{Extension, Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use crate::guard::{Gate, text_of, turn_away, unpaired};
use crate::visitor::{Refused, Visitor};

pub const KEY_HEADER: &str = "muster-key";
/// In this order, since Android says Linux too, and an iPhone says Mac.
const SYSTEMS: [&str; 6] = ["iphone", "ipad", "android", "mac", "windows", "linux"];

pub async fn pair(
    State(gate): State<Arc<Gate>>,
    Extension(origin): Extension<Url>,
    Path(code): Path<String>,
    method: Method,
    headers: HeaderMap,
) -> Response {
    if method == Method::HEAD {
        return StatusCode::METHOD_NOT_ALLOWED.into_response();
    }
    if let Some(refusal) = gate.unless_tries_left() {
        return refusal;
    }
    let agent = text_of(&headers, header::USER_AGENT).unwrap_or_default().to_lowercase();
    let system = SYSTEMS.into_iter().find(|system| agent.contains(system)).unwrap_or("device");
    match gate.devices.pair(&code, system, Timestamp::now()) {
        Ok(Some(token)) => {
            let mut response = Redirect::to("/").into_response();
            gate.set_cookie(&mut response, &token, &origin);
            response
        }
        Ok(None) => {
            gate.count_failure();
            turn_away(
                StatusCode::FORBIDDEN,
                "This link has been used, or is over five minutes old. Run `muster web pair` for another.",
            )
        }
        Err(refusal) => turn_away(StatusCode::SERVICE_UNAVAILABLE, &refusal.message),
    }
}

#[derive(Deserialize)]
pub struct Pasted {
    link: Option<String>,
}

pub async fn take_pasted(Query(Pasted { link }): Query<Pasted>) -> Response {
    let code = link.as_deref().and_then(|link| link.trim().rsplit('/').next());
    let code = code.filter(|code| !code.is_empty() && code.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    code.map_or_else(unpaired, |code| Redirect::to(&format!("/pair/{code}")).into_response())
}

pub async fn bind(
    State(gate): State<Arc<Gate>>,
    Extension(visitor): Extension<Visitor>,
    headers: HeaderMap,
) -> Result<StatusCode, Refused> {
    let bound =
        text_of(&headers, KEY_HEADER).map(|key| gate.devices.bind(&visitor.paired.device.id, key)).transpose()?;
    Ok(if bound == Some(true) { StatusCode::NO_CONTENT } else { StatusCode::FORBIDDEN })
}
