//! Finds the forge and the repository behind a base's remote. It asks no server.

use std::path::Path;

use anyhow::{Result, bail};
use git2::Repository;
use muster_protocol::messages::{Destination, ForgeKind, PullRequest};

use super::address::Address;
use super::api::Unusable;
use super::logins::{self, Server};
use crate::git::base::{self, Base};
use crate::shell::Shell;

pub const NO_REMOTE: &str = "The repository has no remote.";

/// For the project as a whole, by the base that a new task would get.
pub fn of_folder(shell: &Shell, root: &Path) -> Result<Destination> {
    let repo = &Repository::open(root).map_err(|_| Unusable("The folder is no git repository.".into()))?;
    let name = shell.settings.git.base_branch.clone().or_else(|| base::default_branch(repo));
    of_base(shell, repo, &Base::named(repo, &name.unwrap_or_default()))
}

pub fn of_base(shell: &Shell, repo: &Repository, base: &Base) -> Result<Destination> {
    of_remotes(shell, repo, base, base.push_remote(repo))
}

pub fn of_remotes(shell: &Shell, repo: &Repository, base: &Base, push_remote: Option<String>) -> Result<Destination> {
    let Some(remote) = &base.remote else { bail!(Unusable(NO_REMOTE.into())) };
    let servers = logins::servers(&shell.machine);
    let Some(address) = address_of(shell, repo, remote, &servers) else {
        return named_for_gh(shell)
            .ok_or_else(|| Unusable(format!("The remote {remote} is a folder, and no forge.")).into());
    };
    let by_login = servers.iter().find(|server| server.serves(&address)).map(|server| server.forge);
    let Some(forge) = public_forge(&address.host).or(shell.settings.git.forge).or(by_login) else {
        bail!(Unusable(format!(
            "No forge is known at {0}. Log in to it with `gh auth login`, `glab auth login` or `tea login add`, or set \
             GITEA_URL and GITEA_TOKEN. If you are logged in, set `[git] forge`.",
            address.host
        )));
    };
    let (host, path) = on_server(address, forge, &servers);
    let pushed_to = push_remote.filter(|other| other != remote).map(|other| {
        let place = address_of(shell, repo, &other, &servers).map(|address| on_server(address, forge, &servers));
        place.map_or(other, |(host, path)| format!("{host}/{path}"))
    });
    let fork = pushed_to.filter(|fork| !fork.eq_ignore_ascii_case(&format!("{host}/{path}")));
    Ok(Destination { forge, host, path, fork })
}

/// For a pull request that was opened before tasks named their destination, when there was only GitHub.
pub fn of_address(request: &PullRequest) -> Option<Destination> {
    let Address { host, path, .. } = Address::of_remote(request.url.rsplit_once("/pull/")?.0)?;
    Some(Destination { forge: ForgeKind::GitHub, host, path, fork: None })
}

/// The repository on the destination's host that holds the branch.
pub fn source_path(place: &Destination) -> Result<&str> {
    let Some(fork) = &place.fork else { return Ok(&place.path) };
    let elsewhere = format!("The branch goes to {fork}, which is not on {}. Check `remote.pushDefault`.", place.host);
    fork.strip_prefix(&format!("{}/", place.host)).ok_or_else(|| Unusable(elsewhere).into())
}

fn public_forge(host: &str) -> Option<ForgeKind> {
    match host {
        "github.com" => Some(ForgeKind::GitHub),
        "gitlab.com" => Some(ForgeKind::GitLab),
        "codeberg.org" | "gitea.com" => Some(ForgeKind::Gitea),
        _ => host.ends_with(".ghe.com").then_some(ForgeKind::GitHub),
    }
}

/// `insteadOf` may turn a short name into an address, or an address into a mirror's.
fn address_of(shell: &Shell, repo: &Repository, remote: &str, servers: &[Server]) -> Option<Address> {
    let is_known = |it: &Address| public_forge(&it.host).is_some() || servers.iter().any(|server| server.serves(it));
    let rewritten = repo.find_remote(remote).ok()?.url().ok().map(String::from);
    let written = repo.config().and_then(|config| config.get_string(&format!("remote.{remote}.url"))).ok();
    let forms: Vec<_> = rewritten.into_iter().chain(written).filter_map(|url| Address::of_remote(&url)).collect();
    let mut address = forms.iter().find(|it| is_known(it)).or(forms.first())?.clone();
    if address.is_ssh && !is_known(&address) {
        address.host = real_ssh_host(shell, &address.host).unwrap_or(address.host);
    }
    let public = ["www.", "ssh.", "altssh."].iter().find_map(|start| address.host.strip_prefix(start));
    address.host = public.filter(|host| public_forge(host).is_some()).unwrap_or(&address.host).into();
    Some(address)
}

/// People with two accounts name the host by an alias in their SSH configuration.
fn real_ssh_host(shell: &Shell, alias: &str) -> Option<String> {
    let settings = shell.call("ssh", "/".as_ref(), ["-G", "--", alias]).run().ok()?;
    settings.lines().find_map(|line| line.strip_prefix("hostname ")).map(str::to_lowercase)
}

/// The host of the API, and the path without the folder that the server is installed in.
fn on_server(address: Address, forge: ForgeKind, servers: &[Server]) -> (String, String) {
    let serving = servers.iter().filter(|server| server.forge == forge && server.serves(&address));
    let below = |server: &Server| address.path.strip_prefix(&format!("{}/", server.address.path));
    let path = serving.clone().filter(|_| !address.is_ssh).find_map(below).unwrap_or(&address.path);
    (serving.map(|server| &server.address.host).next().unwrap_or(&address.host).clone(), path.into())
}

/// A folder may be the mirror of a repository that `GH_REPO` names, as `[HOST/]OWNER/NAME`.
fn named_for_gh(shell: &Shell) -> Option<Destination> {
    let named = shell.machine.variable("GH_REPO")?;
    let usual_host = shell.machine.variable("GH_HOST").unwrap_or("github.com".into());
    let whole = if named.matches('/').count() == 1 { format!("{usual_host}/{named}") } else { named };
    let Address { host, path, .. } = Address::of_server(&whole)?;
    Some(Destination { forge: ForgeKind::GitHub, host, path, fork: None })
}
