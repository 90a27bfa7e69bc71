//! Gives a world's repository a remote on one of the three forges, with its real address and the user's login.

use muster_protocol::messages::ForgeKind;

use super::World;
use crate::forges::gitea::Gitea;
use crate::forges::{Fake, Hosted, OWNER, USER, gitlab};
use crate::{pinned, run};

impl World {
    /// Call it before the hub starts. Only the remote and the login then tell the product which forge it is.
    pub fn host_on(&self, kind: ForgeKind) -> Box<dyn Hosted> {
        match kind {
            ForgeKind::Gitea => Box::new(self.host_on_gitea()),
            _ => Box::new(self.host_on_fake(kind)),
        }
    }

    /// On GitHub this takes the newest `gh`, where other tests have the distribution's.
    pub fn host_on_fake(&self, kind: ForgeKind) -> Fake {
        self.remove_env("GH_REPO");
        let fake = match kind {
            ForgeKind::GitHub => {
                self.set_command("gh", pinned("newest-gh"));
                Fake::clone(&self.github)
            }
            _ => {
                self.link_program("glab", pinned("glab"));
                gitlab::start(&self.github, &self.home().join(".config/glab-cli")).expect("a writable scratch home")
            }
        };
        for owner in [OWNER, USER] {
            self.git(&[
                "config",
                "--global",
                &format!("url.{}.insteadOf", fake.folder(owner).display()),
                &fake.url(owner),
            ]);
        }
        self.git(&["remote", "set-url", "origin", &fake.url(OWNER)]);
        fake
    }

    pub fn host_on_gitea(&self) -> Gitea {
        self.remove_env("GH_REPO");
        let gitea = Gitea::start(&self.root().join("gitea"), &|| self.command(pinned("gitea")));
        let (address, token) = (gitea.address(), &gitea.token);
        run(self.command(pinned("tea")).args(["login", "add", "--name", "work", "--url", address, "--token", token]))
            .ok();
        self.write(self.home().join(".git-credentials"), &address.replace("://", &format!("://{USER}:{token}@")));
        self.git(&["config", "--global", "credential.helper", "store"]);
        self.git(&["remote", "set-url", "origin", &gitea.url(OWNER)]);
        self.git(&["push", "origin", "main"]);
        gitea.wait_for_content();
        gitea
    }
}
