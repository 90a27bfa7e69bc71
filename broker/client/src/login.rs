//! What `login.sock` answers, and what each login may do.

use std::io;
use std::os::unix::net::SocketAddr;
use std::time::Duration;

use muster_platform::descriptors::SocketFolder;
use muster_protocol::paths::LOGIN_SOCKET;
use muster_protocol::{Code, Kind, Paths, Refusal, Who, WorkspaceId, subject};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;

use crate::wire::Refused;

const LOGIN_WAIT: Duration = Duration::from_secs(15);

/// One line of JSON. It has no `Debug`, to keep the password out of logs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub user: Who,
    pub password: String,
    pub inbox: String,
    /// The hub's.
    pub version: String,
    /// It is used on a joined machine.
    #[serde(default)]
    pub is_remote: bool,
}

impl Login {
    pub fn remote(user: Who, password: String) -> Self {
        Self { inbox: subject::inbox(&user), user, password, version: crate::VERSION.into(), is_remote: true }
    }

    /// Asks the hub who this process is.
    pub async fn fetch(paths: &Paths) -> Result<Self, Refusal> {
        let read = async {
            let mut line = String::new();
            BufReader::new(dial(paths, LOGIN_SOCKET).await?).read_line(&mut line).await?;
            match serde_json::from_str(&line) {
                Ok(Refused { error }) => Ok(Err(error)),
                Err(_) => io::Result::Ok(Ok(serde_json::from_str(&line)?)),
            }
        };
        let answer = tokio::time::timeout(LOGIN_WAIT, read).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        answer.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
                Refusal::new(Code::Unavailable, "The hub is not running.", "Start it with `muster hub start`.")
            }
            _ => Refusal::new(
                Code::Unavailable,
                format!("The hub gave no login on {}: {error}.", paths.login_socket().display()),
                format!("See {}.", paths.hub_log().display()),
            ),
        })?
    }
}

/// Connects to `socket` in the runtime folder, or else to its twin in the data folder.
pub(crate) async fn dial(paths: &Paths, socket: &str) -> io::Result<UnixStream> {
    let twin = async { UnixStream::connect(SocketFolder::open(&paths.broker_dir())?.path_of(socket)).await };
    match UnixStream::connect(paths.runtime.join(socket)).await {
        Err(error) => twin.await.map_err(|_| error),
        connected => connected,
    }
}

pub fn check_socket_paths(paths: &Paths) -> Result<(), Refusal> {
    let longest = paths.login_socket();
    SocketAddr::from_pathname(&longest).map(drop).map_err(|_| {
        let message = format!("The path {} is too long for a socket, which takes 107 bytes.", longest.display());
        Refusal::new(Code::Invalid, message, "Set MUSTER_RUNTIME_DIR to a shorter folder.")
    })
}

/// All that a paired device may send. Nothing here changes a setting, installs a program, or reads a file of its choice.
const DEVICE_REQUESTS: [(Kind, &str); 2] = [
    (
        Kind::Ask,
        "workspace.list inbox.list task.list task.get task.log agent.get chat.page file.change repo.route \
                 team.summary usage.list machine.list",
    ),
    (
        Kind::Cmd,
        "task.create task.move task.approve task.land task.fix task.retry task.stop agent.say agent.answer \
                 pipeline.next team.start team.pause team.spend team.away team.back",
    ),
];

/// All that a joined machine may send. Each answer is checked against the work that the machine has been given.
const MACHINE_REQUESTS: [(Kind, &str); 2] =
    [(Kind::Ask, "machine.login work.*"), (Kind::Cmd, "machine.join machine.heartbeat work.* runner.gone")];

/// All that an agent on such a machine may send, and all that its runner may.
const REMOTE_AGENT_REQUESTS: [(Kind, &str); 2] =
    [(Kind::Ask, "task.list task.get task.log"), (Kind::Cmd, "agent.report pipeline.signal")];
const REMOTE_RUNNER_REQUESTS: [(Kind, &str); 2] = [(Kind::Ask, "work.image"), (Kind::Cmd, "runner.status")];

fn only(requests: [(Kind, &str); 2], who: &Who, workspace: &str) -> Vec<String> {
    let subjects = requests.into_iter().flat_map(|(kind, names)| {
        names.split_whitespace().map(move |name| format!("muster.{}.{who}.{workspace}.{name}", kind.token()))
    });
    subjects.chain([subject::echo(who, "*")]).collect()
}

/// The subjects of one login. The broker enforces them in silence, so the client checks them too and says why.
pub struct Grants {
    pub publish: Vec<String>,
    pub subscribe: Vec<String>,
}

impl Grants {
    pub fn of(who: &Who) -> Self {
        let mut publish = vec![subject::requests_of(Kind::Ask, who), subject::echo(who, "*")];
        let mut subscribe = vec![format!("{}.>", subject::inbox(who))];
        let commands = subject::requests_of(Kind::Cmd, who);
        match who {
            Who::Hub => return Self { publish: vec![">".into()], subscribe: vec![">".into()] },
            Who::User => {
                publish.push(commands);
                subscribe = vec![">".into()];
            }
            Who::Agent(_) => publish.push(commands),
            Who::Runner(agent) => {
                publish.extend([commands, format!("muster.live.*.chat.{agent}")]);
                subscribe.push(subject::orders(agent, ">"));
            }
            Who::Device(_) => {
                publish = only(DEVICE_REQUESTS, who, "*");
                subscribe.extend([subject::events(None), subject::all_live_chats()]);
            }
            Who::Machine(machine) => {
                publish = only(MACHINE_REQUESTS, who, "*");
                subscribe.push(subject::wake(machine));
            }
            Who::Reader => subscribe.push(subject::events(None)),
        }
        Self { publish, subscribe }
    }

    /// For an agent or a runner on a joined machine.
    pub fn of_remote(who: &Who, workspace: &WorkspaceId) -> Self {
        let publish = match who {
            Who::Runner(agent) => {
                [only(REMOTE_RUNNER_REQUESTS, who, workspace.as_str()), vec![subject::live_chat(workspace, agent)]]
                    .concat()
            }
            _ => only(REMOTE_AGENT_REQUESTS, who, workspace.as_str()),
        };
        Self { publish, ..Self::of(who) }
    }
}

#[cfg(test)]
mod tests {
    use muster_protocol::WorkspaceId;
    use muster_protocol::messages::*;

    use super::*;

    #[test]
    fn a_device_reaches_no_setting_install_file_or_pairing_and_hears_nobody_elses_answers() {
        let (who, at) = (&"device_phone-1".parse().unwrap(), &WorkspaceId::all());
        let Grants { publish, subscribe } = Grants::of(who);
        let allows =
            |granted: &[String], subject: &str| granted.iter().any(|pattern| subject::covers(pattern, subject));
        macro_rules! sends {
            ($($request:ty),+) => { [$(allows(&publish, &subject::request::<$request>(who, at))),+] };
        }
        assert_eq!(sends!(ApproveTask, DiffChange, Say), [true; 3]);
        assert_eq!(
            sends!(SetSetting, GetSettings, RunInstall, ReadFile, DiffAll, StartPreview, PairDevice, BusEnv),
            [false; 8]
        );
        assert!(
            !allows(&publish, &subject::request::<ApproveTask>(&Who::User, at)) && !allows(&subscribe, "_IN.user.1")
        );
    }
}
