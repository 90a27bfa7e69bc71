//! Checks that a project's forge is known, and takes the user's login.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use muster_executor::forge::{self, destination};
use muster_executor::git::describe;
use muster_executor::shell::Shell;
use muster_protocol::messages::{Check, ForgeKind};
use tokio::runtime::Handle;

use super::Host;

pub const FORGE_CHECK: &str = "forge";
const PATIENCE: Duration = Duration::from_secs(20);

impl Host {
    /// `None` without a project.
    pub(super) async fn check_forge(self: &Arc<Self>, root: Option<PathBuf>) -> Option<(Option<ForgeKind>, Check)> {
        let (host, root, runtime) = (self.clone(), root?, Handle::current());
        let look = move || {
            let mut settings = host.settings(&root).for_work();
            settings.timeouts.git = settings.timeouts.git.min(PATIENCE);
            let shell = Shell::new(host.machine.clone(), &root, settings, runtime, Default::default());
            let place = destination::of_folder(&shell, &root);
            let kind = place.as_ref().ok().map(|place| place.forge);
            let title = kind.map_or("The project's forge".into(), |kind| format!("The project on {}", kind.name()));
            let address = place.as_ref().ok().map(ToString::to_string);
            let user = place.and_then(|place| forge::at(&shell, place)?.user());
            let problem = user.as_ref().err().map(describe);
            (kind, Check { name: FORGE_CHECK.into(), title, address, login: user.ok(), problem, ..Check::default() })
        };
        muster_platform::on_thread(look).await.ok()
    }
}
