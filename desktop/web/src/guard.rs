//! What every request passes first: its Host and Origin, and then its device's token.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::{Extension, Request, State};
use axum::http::header::{self, AsHeaderName};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use maud::{DOCTYPE, html};
use muster_broker::DeviceLogins;
use url::Url;

use crate::devices::{Devices, digest};
use crate::pages::text::sentence;
use crate::site::Site;
use crate::visitor::Visitor;

/// After this many wrong links or tokens within `TRIES_COUNT_FOR`, no link is looked at. Behind a tunnel all come from
/// one address, so all count together, and a paired device is never locked out.
const MAX_TRIES: usize = 10;
const TRIES_COUNT_FOR: Duration = Duration::from_secs(60);
/// The longest that browsers allow. Each visit to the inbox renews it.
const COOKIE_SECONDS: u32 = 400 * 24 * 3600;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; manifest-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Gate {
    site: Site,
    pub devices: Arc<Devices>,
    logins: DeviceLogins,
    failed_tries: Mutex<VecDeque<Instant>>,
}

impl Gate {
    pub fn new(site: Site, devices: Arc<Devices>, logins: DeviceLogins) -> Self {
        Self { site, devices, logins, failed_tries: Mutex::default() }
    }

    /// The answer while there have been too many.
    pub fn unless_tries_left(&self) -> Option<Response> {
        let mut tries = self.failed_tries.lock().unwrap_or_else(PoisonError::into_inner);
        tries.retain(|at| at.elapsed() < TRIES_COUNT_FOR);
        (tries.len() >= MAX_TRIES)
            .then(|| turn_away(StatusCode::TOO_MANY_REQUESTS, "There have been too many wrong tries. Wait a minute."))
    }

    pub fn count_failure(&self) {
        self.failed_tries.lock().unwrap_or_else(PoisonError::into_inner).push_back(Instant::now());
    }

    /// `Lax`, so that a link in a push message opens its page.
    pub fn set_cookie(&self, response: &mut Response, token: &str, origin: &Url) {
        let (name, secure) = (self.site.cookie_name(), if origin.scheme() == "https" { "; Secure" } else { "" });
        let seconds = if token.is_empty() { 0 } else { COOKIE_SECONDS };
        let cookie = format!("{name}={token}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
        response.headers_mut().extend(HeaderValue::try_from(cookie).map(|cookie| (header::SET_COOKIE, cookie)));
    }
}

pub fn text_of(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A page that tells a stranger nothing.
pub fn turn_away(status: StatusCode, why: &str) -> Response {
    // An app on a home screen has no address bar.
    let again = html! { @if status == StatusCode::UNAUTHORIZED { form action="/pair" { input name="link" aria-label="Link" placeholder="Or paste the link" required; " " button { "Pair" } } } };
    let head = html! { meta charset="utf-8"; meta name="viewport" content="width=device-width"; meta name="color-scheme" content="light dark"; };
    (status, html! { (DOCTYPE) (head) title { "Muster" } h1 { "Muster" } p #problem { (sentence(why)) } (again) })
        .into_response()
}

pub fn unpaired() -> Response {
    turn_away(StatusCode::UNAUTHORIZED, "This browser is not paired. Run `muster web pair`, and open its link here.")
}

pub async fn only_own_site(State(gate): State<Arc<Gate>>, mut request: Request, next: Next) -> Response {
    // HTTP/2 has the host in the address.
    let host = text_of(request.headers(), header::HOST).or(request.uri().authority().map(|it| it.as_str()));
    let from = text_of(request.headers(), header::ORIGIN);
    let mut response = match host.and_then(|host| gate.site.origin_of(host)) {
        None => {
            turn_away(StatusCode::FORBIDDEN, "Muster does not go by this name. If it is yours, set `web.url` to it.")
        }
        Some(own) if from.is_some_and(|from| from != own.origin().ascii_serialization()) => {
            turn_away(StatusCode::FORBIDDEN, "This came from another site.")
        }
        Some(own) => {
            request.extensions_mut().insert(own);
            next.run(request).await
        }
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub async fn only_devices(
    State(gate): State<Arc<Gate>>,
    Extension(origin): Extension<Url>,
    mut request: Request,
    next: Next,
) -> Response {
    let start = format!("{}=", gate.site.cookie_name());
    let lines = request.headers().get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let tokens: Vec<_> = lines
        .flat_map(|line| line.split(';'))
        .filter_map(|it| it.trim().strip_prefix(&start))
        .map(String::from)
        .collect();
    let find = |token: &str| gate.devices.find(token, Timestamp::now()).filter(|it| !it.session.revoked.is_cancelled());
    let Some((token, paired)) = tokens.iter().find_map(|token| Some((token, find(token)?))) else {
        if tokens.is_empty() {
            return unpaired();
        }
        let mut response = gate.unless_tries_left().unwrap_or_else(|| {
            gate.count_failure();
            unpaired()
        });
        gate.set_cookie(&mut response, "", &origin);
        return response;
    };
    let bus = match paired.session.bus.get_or_try_init(|| gate.logins.connect(&paired.device.id)).await {
        Ok(bus) => bus.clone(),
        Err(refusal) => return turn_away(StatusCode::SERVICE_UNAVAILABLE, &refusal.message),
    };
    let is_inbox = request.uri().path() == "/";
    request.extensions_mut().insert(Visitor { bus, form_token: digest(&format!("form {token}")), paired });
    let mut response = next.run(request).await;
    if is_inbox {
        gate.set_cookie(&mut response, token, &origin);
    }
    response
}
