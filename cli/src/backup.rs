//! `muster backup`, `muster restore` and `muster hub check`.

use std::path::Path;

use anyhow::Result;
use muster_hub::backup::{self, Contents};
use muster_protocol::Paths;

use crate::output::Output;

pub fn check(paths: &Paths, output: Output) -> Result<()> {
    output.show(&backup::check(&paths.data)?, |it| {
        format!("The journal in {} is sound: {}.", it.path.display(), count(it))
    })
}

pub fn back_up(paths: &Paths, to: &Path, output: Output) -> Result<()> {
    output.show(&backup::back_up(&paths.data, to)?, |it| format!("Saved {} to {}.", count(it), it.path.display()))
}

pub async fn restore(paths: &Paths, from: &Path, output: Output) -> Result<()> {
    output.show(&backup::restore(&paths.data, from).await?, |restored| {
        let mut text =
            format!("Restored {}. Tasks that were under way go on when the hub starts.", count(&restored.contents));
        if restored.stopped_agents > 0 {
            text += &format!("\nStopped {} running agent(s). Their worktrees are untouched.", restored.stopped_agents);
        }
        if let Some(replaced) = &restored.replaced {
            text += &format!("\nWhat was there before is in {}.", replaced.display());
        }
        text
    })
}

fn count(Contents { records, workspaces, tasks, .. }: &Contents) -> String {
    format!("{tasks} task(s) in {workspaces} workspace(s), {records} record(s)")
}
