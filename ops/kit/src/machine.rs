//! Another machine: a world in a network namespace of its own, which sees none of the hub's files.

use std::fs::File;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::cable::Cable;
use crate::tools::system;
use crate::{World, wait_until};

/// Its only ways out are the hub's port and its own scripted model, each under the same address as outside.
const ENTER: &str = r#"
hidden=$1 cables=$2 tools=$3
shift 3
in_tools() { PATH=$tools:/usr/sbin:/sbin "$@"; }
in_tools ip link set lo up && in_tools mount -t tmpfs none "$hidden" || exit
for cable in "$cables"/*; do
  in_tools socat "TCP-LISTEN:${cable##*/},bind=127.0.0.1,fork,nodelay" "UNIX-CONNECT:$cable" 2>/dev/null &
  until in_tools ss -Htln "sport = ${cable##*/}" | grep -q .; do sleep 0.02; done
done
exec "$@"
"#;

pub struct Machine {
    pub world: World,
    pub token: String,
    cable: Cable,
    /// What starts `muster` inside.
    entrance: Vec<std::ffi::OsString>,
    executor: Option<Child>,
}

impl Machine {
    /// Invites `name` to the workspace of `hub`, which listens on loopback, and has `world` join with one slot.
    pub fn join(hub: &World, name: &str, world: World) -> Self {
        let token = hub.muster_json(&["machine", "invite", name])["token"].as_str().unwrap().to_owned();
        let port_in = |address: &str| address.rsplit(':').next().unwrap().parse::<u16>().unwrap();
        let settings = hub.read(hub.config_file()).parse::<toml_edit::DocumentMut>().unwrap();
        let cables = world.root().join("cables");
        std::fs::create_dir(&cables).unwrap();
        let lay = |port: u16| Cable::lay(&cables.join(port.to_string()), port);
        let cable = lay(port_in(settings["machines"]["listen"].as_str().unwrap()));
        lay(port_in(world.model.url()));

        let tool = |name| system(name).unwrap_or_else(|| panic!("{name} is missing: run ops/test.")).into_os_string();
        let mut entrance = vec![tool("unshare"), "--net".into(), "--mount".into()];
        let as_user = !geteuid().is_root();
        entrance.extend(["--map-current-user", "--keep-caps"].map(Into::into).into_iter().filter(|_| as_user));
        entrance.extend([tool("bash"), "-c".into(), ENTER.into(), "enter".into(), hub.root().into(), cables.into()]);
        entrance.push(std::env::var_os("PATH").unwrap());
        if as_user {
            entrance.extend([tool("setpriv"), "--inh-caps=-all".into(), "--ambient-caps=-all".into()]);
        }
        entrance.push(world.muster_command().get_program().into());
        let mut machine = Self { world, token: token.clone(), cable, entrance, executor: None };
        machine.start(&[&token, "--slots", "1"]);
        machine.wait_online(hub, name);
        machine
    }

    #[track_caller]
    pub fn wait_online(&self, hub: &World, name: &str) {
        let is_online = |it: &serde_json::Value| it["name"] == name && it["state"] == "online";
        wait_until(name, || hub.muster_json(&["machine", "list"]).as_array()?.iter().any(is_online).then_some(()));
    }

    /// `muster machine join`, inside.
    pub fn join_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.world.command(&self.entrance[0]);
        command.args(&self.entrance[1..]).args(["machine", "join"]).args(arguments).current_dir(self.world.home());
        command
    }

    pub fn start(&mut self, arguments: &[&str]) {
        let log = File::options().create(true).append(true).open(self.world.root().join("machine.log")).unwrap();
        self.executor =
            Some(self.join_command(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().unwrap());
    }

    /// Kills the executor, and leaves its agents.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
    }

    /// As Ctrl-C. Gives the exit code.
    pub fn interrupt(&mut self) -> Option<i32> {
        self.signal(Signal::INT)
    }

    fn signal(&mut self, signal: Signal) -> Option<i32> {
        kill_process(Pid::from_child(self.executor.as_ref().expect("a running executor")), signal).unwrap();
        self.wait_for_exit()
    }

    pub fn wait_for_exit(&mut self) -> Option<i32> {
        let mut executor = self.executor.take().expect("a running executor");
        wait_until("the executor's end", || executor.try_wait().unwrap()).code()
    }

    pub fn cut_off(&self) {
        self.cable.cut();
    }

    pub fn reconnect(&self) {
        self.cable.mend();
    }

    pub fn log(&self) -> String {
        self.world.read(self.world.root().join("machine.log"))
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- machine.log\n{}", self.log());
        }
        self.executor.is_some().then(|| self.kill());
        self.cable.mend();
    }
}
