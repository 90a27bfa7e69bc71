//! Listens, and routes each request through the guard to its page.

use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use axum_server::Handle;
use axum_server::tls_rustls::RustlsConfig;
use muster_broker::DeviceLogins;
use muster_config::WebSettings;
use muster_protocol::paths::expand_home;
use tokio::task::JoinHandle;

use crate::devices::Devices;
use crate::guard::{self, Gate};
use crate::site::{self, Site};
use crate::{actions, assets, live, pages, pairing};

pub struct Server {
    pub url: String,
    handle: Handle<SocketAddr>,
    serving: JoinHandle<std::io::Result<()>>,
}

impl Server {
    pub async fn start(
        listen: &str,
        settings: &WebSettings,
        devices: Arc<Devices>,
        logins: DeviceLogins,
    ) -> Result<Self, String> {
        let socket = site::socket(listen, settings)?;
        let tls = match settings.tls_cert.as_deref().zip(settings.tls_key.as_deref()) {
            Some((certificate, key)) => Some(
                RustlsConfig::from_pem_file(from_home(certificate), from_home(key))
                    .await
                    .map_err(|error| format!("`web.tls_cert` or `web.tls_key` cannot be used: {error}."))?,
            ),
            None => None,
        };
        let failed = |error| format!("It cannot listen on {socket}: {error}.");
        let listener = TcpListener::bind(socket).map_err(failed)?;
        listener.set_nonblocking(true).map_err(failed)?;
        let site = Site::new(listen, listener.local_addr().map_err(failed)?, settings)?;
        let (url, handle) = (site.url(), Handle::new());
        let service = routes(Arc::new(Gate::new(site, devices, logins))).into_make_service();
        let server = axum_server::from_tcp(listener).map_err(failed)?.handle(handle.clone());
        let serving = match tls {
            Some(tls) => {
                tokio::spawn(server.acceptor(axum_server::tls_rustls::RustlsAcceptor::new(tls)).serve(service))
            }
            None => tokio::spawn(server.serve(service)),
        };
        Ok(Self { url, handle, serving })
    }

    /// Also ends every open connection. The port is free when it returns.
    pub async fn stop(self) {
        self.handle.shutdown();
        self.serving.abort();
        let _ = self.serving.await;
    }
}

fn from_home(typed: &Path) -> PathBuf {
    let home = std::env::home_dir().unwrap_or_default();
    home.join(expand_home(typed, Some(&home)))
}

fn routes(gate: Arc<Gate>) -> Router {
    Router::new()
        .route("/", get(pages::inbox::page))
        .route("/w/{workspace}", get(pages::board::page).post(actions::take))
        .route("/w/{workspace}/task/{key}", get(pages::task::page))
        .route("/w/{workspace}/chat", get(pages::chat::page))
        .route("/w/{workspace}/summary", get(pages::summary::page))
        .route("/w/{workspace}/team", get(pages::team::page))
        .route("/live", get(live::stream))
        .route("/bind", post(pairing::bind))
        .route("/page.css", get(assets::style))
        .route("/page.js", get(assets::script))
        .route("/manifest.json", get(assets::manifest))
        .fallback(pages::missing)
        .layer(from_fn_with_state(gate.clone(), guard::only_devices))
        .route("/pair", get(pairing::take_pasted))
        .route("/pair/{code}", get(pairing::pair))
        // A phone fetches its home screen's icon without the cookie.
        .route("/icon.png", get(assets::icon))
        .layer(from_fn_with_state(gate.clone(), guard::only_own_site))
        .with_state(gate)
}
