use muster_kit::forges::{Hosted, OWNER};

use super::*;
use crate::forge::{self, destination};

fn found(bench: &Bench, url: &str) -> String {
    bench.world.git(&["remote", "set-url", "origin", url]);
    let place = destination::of_folder(&bench.shell(), &bench.world.repo());
    place.map_or_else(|error| error.to_string(), |place| format!("{} {place}", place.forge.name()))
}

#[test]
fn the_remote_and_the_logins_tell_the_forge() {
    let bench = Bench::new();
    let (world, config) = (&bench.world, bench.world.home().join(".config"));
    world.write(
        config.join("glab-cli/config.yml"),
        "hosts:\r\n  lab.example:8443:\r\n    ssh_host: ssh.lab.example\r\n",
    );
    world.write(config.join("tea/config.yml"), "logins:\n- url: https://Tea.example/git/\n  token: made-up\n");
    world.write_script(world.bin_dir().join("ssh"), "#!/bin/sh\n[ $3 = work ] && echo hostname ssh.github.com\n");
    world.set_env("GITEA_URL", "forgejo.example:3000");
    for (url, expected) in [
        ("git@work:me/app.git", "GitHub github.com/me/app"),
        ("https://gitlab.com/group/sub/app.git", "GitLab gitlab.com/group/sub/app"),
        ("ssh://git@ssh.lab.example:2222/group/app.git", "GitLab lab.example:8443/group/app"),
        ("https://tea.example/git/me/app", "Gitea tea.example/me/app"),
        ("git@tea.example:me/app", "Gitea tea.example/me/app"),
        ("git@forgejo.example:me/app", "Gitea forgejo.example:3000/me/app"),
        ("https://forgejo.example/me/app", "No forge is known at forgejo.example."),
    ] {
        assert!(found(&bench, url).starts_with(expected), "{url}: {}", found(&bench, url));
    }
    world.git(&["remote", "add", "mine", "git@tea.example:you/app"]);
    world.git(&["config", "remote.pushDefault", "mine"]);
    assert_eq!(found(&bench, "https://tea.example/git/me/app"), "Gitea tea.example/me/app (from tea.example/you/app)");
}

#[test]
fn a_token_goes_only_to_its_own_host() {
    let bench = Bench::new();
    let (world, lab) = (&bench.world, bench.world.host_on_fake(ForgeKind::GitLab));
    let user = || {
        let shell = bench.shell();
        forge::at(&shell, destination::of_folder(&shell, &world.repo())?)?.user()
    };
    for name in ["GITLAB_TOKEN", "GITEA_TOKEN", "GH_ENTERPRISE_TOKEN"] {
        world.set_env(name, "made-up-for-another-host");
    }
    world.set_env("GITEA_URL", "http://127.0.0.1:1");
    assert_eq!(user().unwrap(), "dev");

    std::fs::remove_dir_all(world.home().join(".config/glab-cli")).unwrap();
    let calls = lab.calls();
    for (forge, advice) in [("gitea", "tea login add"), ("gitlab", "glab auth login"), ("github", "gh auth login")] {
        world.add_config(&format!("[git]\nforge = '{forge}'"));
        assert!(user().unwrap_err().to_string().contains(advice), "{:?}", user());
    }
    assert_eq!(lab.calls(), calls, "{} was called", lab.url(OWNER));
}

#[test]
fn a_push_asks_again_for_another_place_and_stays_with_an_open_pull_request() {
    let bench = Bench::new();
    let (world, mut opened, mut committed) = (&bench.world, bench.opened(1), bench.committed(2));
    world.git(&["remote", "add", "mine", "https://unknown.invalid/me/stats"]);
    world.git(&["config", "branch.main.remote", "mine"]);
    world.git(&["config", "url./nowhere.insteadOf", "https://unknown.invalid"]);
    assert_eq!(bench.run(&mut committed, push), Outcome::Rerouted { destination: None });

    world.git(&["config", "branch.main.remote", "origin"]);
    world.git(&["config", "remote.pushDefault", "mine"]);
    world.github.require_queue();
    unpack!(bench.run(&mut opened, merge), Outcome::Held { is_armed: true, .. } => ());
    bench.edit(&mut opened, &[("later.txt", "later")]);
    bench.run(&mut opened, commit);
    world.write_script(world.origin().join("hooks/pre-receive"), "#!/bin/sh\necho frozen today; exit 1\n");
    assert_fails(bench.run(&mut opened, push), "frozen today");
    assert!(!world.github.pull_requests()[0].is_in_queue, "it was not taken out of the queue before the push");
}
