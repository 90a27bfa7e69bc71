//! `muster web` and `muster notify`: reaching the user on their other devices.

use std::io::IsTerminal;

use anyhow::Result;
use clap::Subcommand;
use muster_protocol::messages::{Check, ListDevices, PairDevice, RevokeDevice, TestPush};
use muster_protocol::{DeviceId, WorkspaceId};
use muster_views::qr;

use crate::output::{short_time, table};
use crate::session::Session;

#[derive(Subcommand)]
pub enum WebCommand {
    /// Show a link and its QR code, which pair one browser within five minutes
    Pair {
        /// What the log calls it [default: its system, such as iphone]
        name: Vec<String>,
    },
    /// List the paired devices
    Devices,
    /// Lock a device out
    Revoke { device: DeviceId },
}

#[derive(Subcommand)]
pub enum NotifyCommand {
    /// Send one message to ntfy and the webhook
    Test,
}

pub async fn run(session: &Session, command: WebCommand) -> Result<()> {
    let (Session { bus, output, .. }, all) = (session, WorkspaceId::all());
    match command {
        WebCommand::Pair { name } => {
            let pairing = bus.request(&all, &PairDevice { name: name.join(" ") }).await?;
            if !output.json && std::io::stdout().is_terminal() {
                println!("{}", drawn(&pairing.url));
            }
            output.show(&pairing, |it| {
                format!("{}\nIt works once, for five minutes. Whoever opens it can approve as you.", it.url)
            })
        }
        WebCommand::Devices => output.show(&bus.request(&all, &ListDevices {}).await?, |devices| {
            let rows = devices.iter().map(|it| [it.id.to_string(), short_time(it.paired_at), short_time(it.seen_at)]);
            match devices.is_empty() {
                true => "No device is paired. `muster web pair` pairs one.".into(),
                false => table([["DEVICE", "PAIRED", "LAST SEEN"].map(String::from)].into_iter().chain(rows)),
            }
        }),
        WebCommand::Revoke { device } => output
            .show(&bus.request(&all, &RevokeDevice { id: device }).await?, |it| format!("{} is locked out.", it.id)),
    }
}

/// Two rows in a line, black on white whatever the terminal's colours are.
fn drawn(link: &str) -> String {
    let line = |rows: &[Vec<bool>]| {
        let below = |x: usize| rows.get(1).is_some_and(|row| row[x]);
        let blocks = rows[0]
            .iter()
            .enumerate()
            .map(|(x, above)| [[' ', '▄'], ['▀', '█']][usize::from(*above)][usize::from(below(x))]);
        format!("\x1b[38;5;16;48;5;231m{}\x1b[0m\n", String::from_iter(blocks))
    };
    qr::modules(link).chunks(2).map(line).collect()
}

/// Exits 1 if a service has failed.
pub async fn notify(session: &Session, NotifyCommand::Test: NotifyCommand) -> Result<()> {
    let checks = session.bus.request(&WorkspaceId::all(), &TestPush {}).await?;
    let line = |Check { title, problem, name, .. }: &Check| match problem {
        Some(problem) => format!("{title} failed. {problem} Check `notify.{name}_url`.\n"),
        None => format!("{title}: sent.\n"),
    };
    session.output.show(&checks, |checks| checks.iter().map(line).collect())?;
    if checks.iter().any(|check| check.problem.is_some()) {
        std::process::exit(1);
    }
    Ok(())
}
