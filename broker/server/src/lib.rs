//! The hub's half of the bus: the embedded nats-server, the two sockets in front of it, and the logins.

mod accounts;
mod devices;
mod identity;
mod machines;
mod nats;
mod relay;
mod sockets;
mod supervisor;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use muster_protocol::paths::{BUS_SOCKET, LOGIN_SOCKET};

use self::identity::Identifier;

pub use self::accounts::Secret;
pub use self::devices::DeviceLogins;
pub use self::identity::Runners;
pub use self::machines::{MachineLogins, new_certificate};
pub use self::relay::Relay;
use self::sockets::SocketAcceptor;
use self::supervisor::Supervisor;
use muster_bus::connect::{Route, Task};
use muster_bus::login::check_socket_paths;
use muster_bus::{Bus, Incoming};
use muster_protocol::messages::BusEnv;
use muster_protocol::paths::create_private_dir;
use muster_protocol::{Code, Paths, Refusal, Request, Who};

/// Dropping it kills the server, as the death of the process does.
pub struct Broker {
    paths: Paths,
    bus: Bus,
    acceptor: SocketAcceptor,
    tasks: Mutex<Vec<Task>>,
    _supervision: Task,
    _runtime_lock: File,
}

impl Broker {
    /// Starts the server and connects the hub to it. Nobody else can log in before `open`.
    pub async fn start(paths: &Paths, runners: Runners) -> Result<Self, Refusal> {
        check_socket_paths(paths)?;
        let folder = paths.broker_dir();
        for folder in [&paths.runtime, &folder] {
            create_private_dir(folder).map_err(failed("create", folder))?;
        }
        let identifier = Identifier::new(&folder, runners.clone())?;
        let runtime_lock = lock_runtime(&paths.runtime).await?;
        let (supervisor, supervision) = Supervisor::start(&folder, runners).await?;
        let bus = Bus::connect_as(supervisor.login(Who::Hub).await?, Route::Port(supervisor.address())).await?;
        let stock_logins =
            Task(tokio::spawn(serve_stock_logins(bus.serve(&[BusEnv::TOPIC]).await?, supervisor.clone())));
        Ok(Self {
            paths: paths.clone(),
            acceptor: SocketAcceptor { hub: bus.clone(), identifier, supervisor, logins: Default::default() },
            bus,
            tasks: Mutex::new(vec![stock_logins]),
            _supervision: supervision,
            _runtime_lock: runtime_lock,
        })
    }

    /// The hub's own connection.
    pub fn bus(&self) -> Bus {
        self.bus.clone()
    }

    pub fn device_logins(&self) -> DeviceLogins {
        DeviceLogins(self.acceptor.supervisor.clone())
    }

    pub fn machine_logins(&self) -> MachineLogins {
        MachineLogins(self.acceptor.clone())
    }

    /// The server's pid, which changes when it is restarted.
    pub fn pid(&self) -> u32 {
        self.acceptor.supervisor.pid()
    }

    /// Binds `bus.sock` and `login.sock`. Call it once every actor has subscribed.
    pub async fn open(&self) -> Result<(), Refusal> {
        let twins = self
            .acceptor
            .open(&self.paths.broker_dir())
            .inspect_err(|refusal| tracing::warn!("A logout will cut the agents off: {refusal}"));
        let listeners = self.acceptor.open(&self.paths.runtime)?;
        let keeper = Task(tokio::spawn(keep_sockets(self.acceptor.clone(), self.paths.clone(), listeners)));
        self.tasks.lock().expect("no panic under this lock").extend(twins.into_iter().flatten().chain([keeper]));
        Ok(())
    }

    /// Lets the last answers out, closes the sockets and waits for the server to end.
    pub async fn shutdown(&self) {
        self.bus.flush().await;
        self.close();
        self.acceptor.supervisor.stop().await;
    }

    fn close(&self) {
        self.tasks.lock().expect("no panic under this lock").clear();
        let twins = [LOGIN_SOCKET, BUS_SOCKET].map(|socket| self.paths.broker_dir().join(socket));
        for socket in [self.paths.login_socket(), self.paths.bus_socket()].into_iter().chain(twins) {
            // One that stays behind refuses connections, and the next hub replaces it.
            let _ = fs::remove_file(socket);
        }
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.close();
    }
}

/// Binds the runtime folder's sockets again whenever a login finds them gone.
async fn keep_sockets(acceptor: SocketAcceptor, paths: Paths, listeners: [Task; 2]) {
    let mut _kept = (listeners, None);
    loop {
        acceptor.logins.notified().await;
        if !paths.login_socket().exists()
            && create_private_dir(&paths.runtime).is_ok()
            && let Ok(lock) = lock_runtime(&paths.runtime).await
            && let Ok(listeners) = acceptor.open(&paths.runtime)
        {
            _kept = (listeners, Some(lock));
        }
    }
}

async fn lock_runtime(folder: &Path) -> Result<File, Refusal> {
    let path = folder.join("sockets.lock");
    let file = File::create(&path).map_err(failed("create", &path))?;
    // A hub that is ending may give up its data folder a moment before its sockets.
    for _ in 0..50 {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(fs::TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(10)).await,
            Err(fs::TryLockError::Error(error)) => return Err(failed("lock", &path)(error)),
        }
    }
    Err(Refusal::new(
        Code::Conflict,
        format!("Another hub is using the sockets in {}.", folder.display()),
        "End it with `muster hub stop`, or set MUSTER_RUNTIME_DIR to another folder.",
    ))
}

async fn serve_stock_logins(mut requests: impl Stream<Item = Incoming> + Unpin, supervisor: Supervisor) {
    while let Some(request) = requests.next().await {
        let router = request.route().only_user("have a login for the bus");
        router.on_async(|BusEnv { publish }| supervisor.stock_login(publish)).reply().await;
    }
}

fn failed(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Refusal + use<> {
    let what = format!("Cannot {action} {}", path.display());
    move |error| {
        Refusal::new(Code::Failed, format!("{what}: {error}."), "Check the folder's permissions and free space.")
    }
}
