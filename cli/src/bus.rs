//! `muster bus`: watch the bus, and let stock NATS tools in.

use std::io::{self, Read, Write};

use anyhow::ensure;
use futures_util::StreamExt;
use jiff::{Timestamp, Zoned};
use muster_bus::{Bus, wire};
use muster_protocol::messages::BusEnv;
use muster_protocol::{Paths, WorkspaceId, subject};
use serde_json::{Value, json};

/// Fields that `tail` hides, wherever they are in a message.
const SECRET_FIELDS: [&str; 3] = ["password", "env", "environment"];

#[derive(clap::Subcommand)]
pub enum BusCommand {
    /// Print a login for the `nats` CLI, as in: eval "$(muster bus env)"
    Env {
        /// Let the login send requests as you, not only listen
        #[arg(long)]
        publish: bool,
    },
    /// Print the messages on the bus as they pass, decoded
    Tail {
        /// `*` stands for one word and a final `>` for the rest; `>` alone shows the answers too
        #[arg(default_value = subject::EVERYTHING)]
        subject: String,
    },
    /// Turn one payload on stdin into JSON, as in: nats sub 'muster.>' --translate 'muster bus decode'
    Decode,
}

pub async fn run(command: BusCommand, paths: &Paths, json: bool) -> anyhow::Result<()> {
    let connect = async { anyhow::Ok(Bus::connect_or_start(paths, &muster_platform::process::own_program()?).await?) };
    match command {
        BusCommand::Env { publish } => env(&connect.await?, publish, json).await,
        BusCommand::Tail { subject } => tail(&connect.await?, subject, json).await,
        BusCommand::Decode => decode(),
    }
}

async fn env(bus: &Bus, publish: bool, json: bool) -> anyhow::Result<()> {
    let login = bus.request(&WorkspaceId::all(), &BusEnv { publish }).await?;
    let variables = [
        ("NATS_URL", login.url),
        ("NATS_USER", login.user),
        ("NATS_PASSWORD", login.password),
        ("NATS_INBOX_PREFIX", login.inbox_prefix),
    ];
    if json {
        return Ok(writeln!(io::stdout(), "{}", Value::from_iter(variables))?);
    }
    // The hub makes each value, from characters that mean nothing to a shell.
    Ok(variables.iter().try_for_each(|(name, value)| writeln!(io::stdout(), "export {name}={value}"))?)
}

async fn tail(bus: &Bus, subject: String, json: bool) -> anyhow::Result<()> {
    let mut messages = bus.tap(subject.clone()).await?;
    let mut connection = bus.connection();
    eprintln!("Listening on {subject}");
    loop {
        tokio::select! {
            Some((subject, payload)) = messages.next() => {
                let payload = shown(payload);
                let line = if json {
                    json!({"at": Timestamp::now(), "subject": subject, "payload": payload}).to_string()
                } else {
                    format!("{} {} {payload}", Zoned::now().strftime("%T%.3f"), subject.escape_debug())
                };
                writeln!(io::stdout(), "{line}")?;
            }
            changed = connection.changed() => {
                changed?;
                eprintln!("{}", if *connection.borrow() { "Connected again." } else { "Waiting for the hub." });
            }
        }
    }
}

fn shown(payload: Result<Value, String>) -> Value {
    let mut value = payload.unwrap_or_else(|why| format!("(It does not decode: {why:.200})").into());
    hide_secrets(&mut value);
    value
}

fn hide_secrets(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_secrets),
        Value::Object(fields) => {
            for (name, value) in fields {
                if SECRET_FIELDS.contains(&name.as_str()) { *value = "(hidden)".into() } else { hide_secrets(value) }
            }
        }
        _ => {}
    }
}

fn decode() -> anyhow::Result<()> {
    let mut payload = Vec::new();
    io::stdin().take(wire::MAX_PAYLOAD as u64 + 1).read_to_end(&mut payload)?;
    ensure!(payload.len() <= wire::MAX_PAYLOAD, "This is more than the 2 MiB of a bus message. Give one payload.");
    Ok(writeln!(io::stdout(), "{}", wire::to_json(&payload)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tail_hides_secrets_at_any_depth() {
        assert_eq!(shown(Ok(json!({"user": "u", "password": "p"}))), json!({"user": "u", "password": "(hidden)"}));
        assert_eq!(shown(Ok(json!([{"a": {"env": {"KEY": "k"}}}]))), json!([{"a": {"env": "(hidden)"}}]));
        assert_eq!(shown(Err("cut short".into())), "(It does not decode: cut short)");
    }
}
