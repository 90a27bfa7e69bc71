//! Where the pages are served, and under which names.

use std::net::{SocketAddr, ToSocketAddrs};

use muster_config::WebSettings;
use url::{Host, Url};

/// The address to listen on. It refuses one that would send tokens over a network in clear.
pub fn socket(listen: &str, settings: &WebSettings) -> Result<SocketAddr, String> {
    let mut found: Vec<_> = listen.trim().to_socket_addrs().into_iter().flatten().collect();
    found.sort_by_key(SocketAddr::is_ipv6);
    let socket =
        *found.first().ok_or("`web.listen` must be a host of this machine and a port, such as 127.0.0.1:7420.")?;
    match (&settings.tls_cert, &settings.tls_key) {
        (Some(_), None) | (None, Some(_)) => Err("Set both `web.tls_cert` and `web.tls_key`.".into()),
        (None, None) if !socket.ip().is_loopback() => Err(format!(
            "{socket} is beyond loopback, and so needs TLS. Set `web.tls_cert` and `web.tls_key`, or listen on 127.0.0.1 \
             behind Tailscale or an SSH tunnel."
        )),
        _ if socket.ip().is_unspecified() && settings.url.is_none() => {
            Err(format!("Set `web.url` to the address under which your devices reach {socket}."))
        }
        _ => Ok(socket),
    }
}

pub struct Site {
    /// What links start with.
    pub public: Url,
    own: Url,
}

impl Site {
    /// `bound` is where it does listen.
    pub fn new(listen: &str, bound: SocketAddr, settings: &WebSettings) -> Result<Self, String> {
        let scheme = if settings.tls_cert.is_some() { "https" } else { "http" };
        let host = listen.trim().rsplit_once(':').unwrap_or_default().0;
        let own = Url::parse(&format!("{scheme}://{host}:{}", bound.port()))
            .map_err(|error| format!("`web.listen`: {error}."))?;
        let Some(typed) = settings.url.as_deref().map(str::trim) else { return Ok(Self { public: own.clone(), own }) };
        let public = Url::parse(&if typed.contains("://") { typed.into() } else { format!("https://{typed}") }).ok();
        let is_safe = |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
        let public = public.filter(|url| is_safe(url) && url.path() == "/");
        Ok(Self { public: public.ok_or("`web.url` must start with https://, and have no path.")?, own })
    }

    pub fn url(&self) -> String {
        self.public.origin().ascii_serialization()
    }

    /// The origin that a request with this `Host` was made to. `None` for any other name, which a stranger's page can
    /// point at this machine. A tunnel's end has a port of its own.
    pub fn origin_of(&self, host: &str) -> Option<Url> {
        let under = |known: &Url| Url::parse(&format!("{}://{host}", known.scheme())).ok();
        let public = under(&self.public).filter(|asked| *asked == self.public);
        public.or(under(&self.own).filter(|asked| *asked == self.own || (is_loopback(asked) && is_loopback(&self.own))))
    }

    /// Two hubs on one host must not replace each other's cookie.
    pub fn cookie_name(&self) -> String {
        format!("muster-{}", self.own.port_or_known_default().unwrap_or_default())
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(listen: &str, url: Option<&str>, has_tls: bool) -> Result<Site, String> {
        let file = has_tls.then(|| "some.pem".into());
        let settings = WebSettings { listen: None, url: url.map(Into::into), tls_cert: file.clone(), tls_key: file };
        Site::new(listen, socket(listen, &settings)?, &settings)
    }

    #[test]
    fn nothing_goes_over_a_network_in_clear() {
        for (listen, url, has_tls, expected) in [
            (" localhost:7420 ", None, false, "http://localhost:7420"),
            ("[::1]:7420", Some("Box.example/"), false, "https://box.example"),
            ("192.0.2.1:443", None, true, "https://192.0.2.1"),
            ("192.0.2.1:7420", None, false, "needs TLS"),
            ("0.0.0.0:7420", Some("https://box.example"), false, "needs TLS"),
            ("0.0.0.0:7420", None, true, "Set `web.url`"),
            ("127.0.0.1:7420", Some("http://box.example"), false, "must start with https"),
            ("7420", None, false, "a host of this machine and a port"),
        ] {
            let outcome = site(listen, url, has_tls).map_or_else(|why| why, |site| site.url());
            assert!(outcome.contains(expected), "{listen}: {outcome}");
        }
    }

    #[test]
    fn only_its_own_names_are_answered() {
        let site = site("127.0.0.1:7420", Some("https://box.example"), false).unwrap();
        for (host, expected) in [
            ("box.example", Some("https://box.example/")),
            ("localhost:9000", Some("http://localhost:9000/")),
            ("box.example:8443", None),
            ("localhost.other.example:7420", None),
            ("127.0.0.1@other.example", None),
            ("", None),
        ] {
            assert_eq!(site.origin_of(host).as_ref().map(Url::as_str), expected, "{host}");
        }
    }
}
