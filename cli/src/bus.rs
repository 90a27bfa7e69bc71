//! `muster bus`: watch the bus, and let stock NATS tools in.

use std::io::{self, Read, Write};

use anyhow::ensure;
use futures_util::StreamExt;
use jiff::{Timestamp, Zoned};
use muster_broker::messages::BusEnv;
use muster_broker::{Bus, Paths, WorkspaceId, subject, wire};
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
    let connect = async { anyhow::Ok(Bus::connect_or_start(paths, &muster_broker::process::own_program()?).await?) };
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
                let payload = shown(&payload);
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

fn shown(payload: &[u8]) -> Value {
    let mut value =
        wire::to_json(payload).unwrap_or_else(|_| format!("({} bytes that do not decode)", payload.len()).into());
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
    fn tail_decodes_both_encodings_and_hides_secrets() {
        assert_eq!(shown(b"\x82\xa4user\xa1u\xa8password\xa1p"), json!({"user": "u", "password": "(hidden)"}));
        assert_eq!(shown(br#"[{"a": {"env": {"KEY": "k"}}}]"#), json!([{"a": {"env": "(hidden)"}}]));
        assert_eq!(shown(b"plain"), "(5 bytes that do not decode)");
    }
}
