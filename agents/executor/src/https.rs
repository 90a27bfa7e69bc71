//! The HTTP client for a forge or a push service. It follows no redirect, so a token goes nowhere else.

use std::path::PathBuf;

use std::time::Duration;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::machine::Machine;

/// An error status is an answer like any other. With `is_insecure` no certificate is checked.
pub fn client(machine: &Machine, url: &str, is_insecure: bool, timeout: Duration) -> ureq::Agent {
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(muster_bus::tls::provider());
    let tls = tls.root_certs(roots(machine, url)).disable_verification(is_insecure).build();
    let config = ureq::Agent::config_builder().max_redirects(0).http_status_as_error(false).tls_config(tls);
    config.timeout_global(Some(timeout)).build().into()
}

/// The system's, where an organisation puts its own, unless the user's environment names others.
fn roots(machine: &Machine, url: &str) -> RootCerts {
    let found = match ["SSL_CERT_FILE", "SSL_CERT_DIR"].map(|name| machine.variable(name).map(PathBuf::from)) {
        _ if url.starts_with("http:") => Vec::new(),
        [None, None] => rustls_native_certs::load_native_certs().certs,
        [file, folder] => rustls_native_certs::load_certs_from_paths(file.as_deref(), folder.as_deref()).certs,
    };
    found.iter().map(|root| Certificate::from_der(root).to_owned()).into()
}
