//! The broker's users, and the configuration file that tells nats-server about them.

use std::collections::BTreeMap;

use muster_bus::login::Grants;
use muster_bus::wire::MAX_PAYLOAD;
use muster_protocol::{AgentId, Kind, MachineId, Who, WorkspaceId, subject};
use serde_json::{Value, json};
use uuid::Uuid;

/// The lowest that bcrypt allows. Random passwords need no more, and each login pays for it.
const HASH_COST: u32 = 4;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holder {
    Muster(Who),
    /// An agent or a runner on a joined machine.
    Remote {
        machine: MachineId,
        workspace: WorkspaceId,
        who: Who,
    },
    /// A client such as the `nats` CLI.
    Stock {
        publish: bool,
    },
}

#[derive(Clone, Default)]
pub(super) struct Accounts(BTreeMap<Holder, Secret>);

#[derive(Clone)]
pub struct Secret {
    pub password: String,
    pub hash: String,
}

impl Secret {
    #[expect(clippy::new_without_default, reason = "no two are alike")]
    pub fn new() -> Self {
        let password = Uuid::new_v4().simple().to_string();
        let hash = bcrypt::hash(&password, HASH_COST).expect("the cost and the password's length are valid");
        Self { password, hash }
    }

    /// The server would take other text for a plain password, and a higher cost would slow each reload.
    pub fn is_hash(text: &str) -> bool {
        text.parse::<bcrypt::HashParts>().is_ok_and(|parts| parts.get_cost() == HASH_COST)
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"$./".contains(&byte))
    }
}

impl Holder {
    pub fn name(&self) -> String {
        match self {
            Self::Muster(who) | Self::Remote { who, .. } => who.to_string(),
            Self::Stock { publish: false } => "stock_listener".into(),
            Self::Stock { publish: true } => "stock_publisher".into(),
        }
    }

    pub fn agent(&self) -> Option<&AgentId> {
        match self {
            Self::Muster(Who::Agent(agent) | Who::Runner(agent)) => Some(agent),
            _ => None,
        }
    }

    /// The login of a runner's agent.
    pub fn companion(&self) -> Option<Self> {
        let mut companion = self.clone();
        let (Self::Muster(who) | Self::Remote { who, .. }) = &mut companion else { return None };
        let Who::Runner(agent) = who else { return None };
        *who = Who::Agent(agent.clone());
        Some(companion)
    }

    fn grants(&self) -> Grants {
        match self {
            Self::Muster(who) => Grants::of(who),
            Self::Remote { who, workspace, .. } => Grants::of_remote(who, workspace),
            // It hears no replies, since one of them carries the publisher's password.
            Self::Stock { publish: false } => Grants { publish: vec![], subscribe: vec![subject::EVERYTHING.into()] },
            Self::Stock { publish: true } => Grants {
                publish: [Kind::Cmd, Kind::Ask].map(|kind| subject::requests_of(kind, &Who::User)).into(),
                subscribe: vec![subject::EVERYTHING.into(), format!("{}.>", subject::STOCK_INBOX)],
            },
        }
    }
}

impl Accounts {
    pub fn password(&self, holder: &Holder) -> Option<String> {
        self.0.get(holder).map(|secret| secret.password.clone())
    }

    pub fn add(&mut self, holder: Holder) {
        if !self.0.contains_key(&holder) {
            // An agent that never began may start again on another machine.
            self.0.retain(|other, _| other.name() != holder.name());
            self.0.insert(holder, Secret::new());
        }
    }

    /// Makes these the machines, each with its password's hash. The agents of any other lose their logins too.
    pub fn set_machines(&mut self, hashes: BTreeMap<MachineId, String>) {
        self.0.retain(|holder, _| match holder {
            Holder::Muster(Who::Machine(_)) => false,
            Holder::Remote { machine, .. } => hashes.contains_key(machine),
            _ => true,
        });
        for (machine, hash) in hashes {
            self.0.insert(Holder::Muster(Who::Machine(machine)), Secret { password: String::new(), hash });
        }
    }

    /// Tells whether any were removed.
    pub fn remove_remote(&mut self, ended: &AgentId) -> bool {
        let before = self.0.len();
        self.0.retain(|holder, _| match holder {
            Holder::Remote { who: Who::Agent(agent) | Who::Runner(agent), .. } => agent != ended,
            _ => true,
        });
        self.0.len() < before
    }

    pub fn remove(&mut self, holder: &Holder) {
        self.0.remove(holder);
    }

    /// Tells whether any were removed.
    pub fn keep_agents(&mut self, keep: impl Fn(&AgentId) -> bool) -> bool {
        let before = self.0.len();
        self.0.retain(|holder, _| holder.agent().is_none_or(&keep));
        self.0.len() < before
    }

    /// nats-server's configuration format accepts JSON. Without a port it picks a free one.
    pub fn configuration(&self, port: Option<u16>) -> String {
        // To nats-server an empty list allows everything.
        let only = |subjects: Vec<String>| match subjects[..] {
            [] => json!({"deny": [">"]}),
            _ => json!({"allow": subjects}),
        };
        let user = |(holder, secret): (&Holder, &Secret)| {
            let Grants { publish, subscribe } = holder.grants();
            let permissions = json!({"publish": only(publish), "subscribe": only(subscribe)});
            json!({"user": holder.name(), "password": secret.hash, "permissions": permissions})
        };
        let configuration = json!({
            "host": "127.0.0.1",
            "port": port.map_or(-1, i32::from),
            "max_payload": MAX_PAYLOAD,
            // The server makes publishers wait once a subscriber's backlog is at half of this. One that reads
            // nothing is dropped long before.
            "max_pending": 128 * MAX_PAYLOAD,
            "write_deadline": "2s",
            "logtime": false,
            // Nothing reads the statistics that it would keep publishing there.
            "no_sys_acc": true,
            "authorization": {"timeout": 15, "users": self.0.iter().map(user).collect::<Vec<Value>>()},
        });
        format!("{configuration:#}\n")
    }
}
