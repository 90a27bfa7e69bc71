//! The host and the repository in a remote's address.

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// In lower case. It has a port only if that is the web server's, and not the usual one.
    pub host: String,
    /// Without `.git`.
    pub path: String,
    pub is_ssh: bool,
}

impl Address {
    /// Reads `scheme://user@host:port/path` and `user@host:path`. A folder has no address.
    pub fn of_remote(url: &str) -> Option<Self> {
        let (scheme, (authority, path)) = match url.trim().split_once("://") {
            Some((scheme, rest)) => (scheme.to_lowercase(), rest.split_once('/').unwrap_or((rest, ""))),
            None => ("ssh".into(), url.trim().split_once(':').filter(|(host, _)| !host.contains('/'))?),
        };
        let host = authority.rsplit('@').next()?.to_lowercase();
        let host = match scheme.as_str() {
            "https" => host.trim_end_matches(":443"),
            "http" => host.trim_end_matches(":80"),
            "ssh" | "git+ssh" | "ssh+git" | "git" => without_port(&host),
            _ => return None,
        };
        let path = path.trim_matches('/').trim_end_matches(".git");
        let is_host = !host.is_empty() && !host.starts_with('-');
        is_host.then(|| Self { host: host.into(), path: path.into(), is_ssh: !scheme.starts_with("http") })
    }

    /// Reads a server's address as people give it, with or without its scheme.
    pub fn of_server(url: &str) -> Option<Self> {
        Self::of_remote(&if url.contains("://") { url.into() } else { format!("https://{}", url.trim()) })
    }
}

pub fn without_port(host: &str) -> &str {
    host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_address_names_its_host_and_repository() {
        for (url, expected) in [
            ("git@example.com:me/app.git", Some("example.com me/app")),
            ("work:me/app", Some("work me/app")),
            ("ssh://git@Example.com:2222/group/sub/app.git", Some("example.com group/sub/app")),
            ("https://me:made-up@example.com:443/me/app/", Some("example.com me/app")),
            ("http://example.com:3000/git/me/app.git", Some("example.com:3000 git/me/app")),
            ("/srv/git/a:b.git", None),
            ("../app.git", None),
            ("file:///srv/git/app.git", None),
            ("ssh://-oProxyCommand=x/app", None),
        ] {
            assert_eq!(
                Address::of_remote(url).map(|it| format!("{} {}", it.host, it.path)).as_deref(),
                expected,
                "{url}"
            );
        }
    }
}
