//! A joined machine in words.

use muster_protocol::messages::{Limit, Machine, MachineState, PlacedTask};

use crate::tone::Tone;
use crate::words;

pub fn tone(machine: &Machine) -> Tone {
    match machine.state {
        MachineState::Online => Tone::Good,
        MachineState::CutOff => Tone::Caution,
        MachineState::Invited | MachineState::Offline => Tone::Plain,
    }
}

/// Those in use, of all.
pub fn slots(machine: &Machine) -> String {
    format!("{} of {}", machine.tasks.len(), machine.offer.slots)
}

pub fn load(machine: &Machine) -> String {
    match machine.state {
        MachineState::Online => {
            format!("{:.1} on {}", machine.offer.load, words::count(machine.offer.cores as usize, "core"))
        }
        _ => "-".into(),
    }
}

pub fn harnesses(machine: &Machine) -> String {
    Vec::from_iter(machine.offer.harnesses.iter().map(words::harness)).join(", ")
}

/// With its workspace only where a key alone would not tell.
pub fn task(machine: &Machine, task: &PlacedTask) -> String {
    if machine.workspaces.len() > 1 { format!("{}/{}", task.workspace, task.key) } else { task.key.to_string() }
}

pub fn tasks(machine: &Machine) -> String {
    Vec::from_iter(machine.tasks.iter().map(|placed| task(machine, placed))).join(", ")
}

/// Its slots, its load and its harnesses.
pub fn summary(machine: &Machine) -> String {
    let load = (machine.state == MachineState::Online).then(|| format!("load {}", load(machine)));
    let parts = [Some(format!("{} slots in use", slots(machine))), load, Some(harnesses(machine))];
    let parts = parts.into_iter().flatten().filter(|part| !part.is_empty() && machine.state != MachineState::Invited);
    Vec::from_iter(parts).join(" · ")
}

/// Follows the name of what is at a limit.
pub fn where_limited(limit: &Limit) -> String {
    limit.machine.as_ref().map(|machine| format!(" on {machine}")).unwrap_or_default()
}
