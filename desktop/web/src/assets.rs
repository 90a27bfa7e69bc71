//! The style sheet, the script, and what a home screen needs.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use maud::{Markup, html};
use muster_views::theme::COLOURS;

pub fn head(title: &str) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1, viewport-fit=cover, interactive-widget=resizes-content";
            title { (title) }
            link rel="stylesheet" href="/page.css";
            link rel="manifest" href="/manifest.json" crossorigin="use-credentials";
            link rel="icon" href="/icon.png";
            link rel="apple-touch-icon" href="/icon.png";
            script type="module" src="/page.js" {}
        }
    }
}

pub async fn style() -> impl IntoResponse {
    let dark = COLOURS.replace(r#"[data-theme="dark"]"#, ":root[data-theme]");
    let sheet = format!("{COLOURS}@media (prefers-color-scheme: dark) {{ {dark} }}\n{}", include_str!("page.css"));
    ([(CONTENT_TYPE, "text/css; charset=utf-8")], sheet)
}

pub async fn script() -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/javascript; charset=utf-8")], include_str!("page.js"))
}

pub async fn icon() -> impl IntoResponse {
    ([(CONTENT_TYPE, "image/png")], &include_bytes!("icon.png")[..])
}

pub async fn manifest() -> impl IntoResponse {
    let icon =
        serde_json::json!({"src": "/icon.png", "sizes": "512x512", "type": "image/png", "purpose": "any maskable"});
    let manifest = serde_json::json!({"name": "Muster", "start_url": "/", "display": "standalone", "icons": [icon]});
    ([(CONTENT_TYPE, "application/manifest+json")], manifest.to_string())
}
