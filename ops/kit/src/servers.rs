//! What a user who is elsewhere relies on: a real ntfy, a real sshd, and a webhook.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::http::{HttpRequest, Response, Server};
use crate::tools::system;
use crate::{World, pinned, wait_until};

/// A loopback address that no other test has, so that a fixed port is free on it, also after a restart.
pub fn own_loopback() -> Ipv4Addr {
    static TAKEN: AtomicU32 = AtomicU32::new(1);
    Ipv4Addr::from(127 << 24 | (std::process::id() % 0xfe00 + 0x100) << 8 | TAKEN.fetch_add(1, Ordering::Relaxed))
}

pub struct Ntfy {
    pub topic_url: String,
    server: Child,
}

impl Ntfy {
    pub fn start(world: &World) -> Self {
        let (address, config) = (format!("{}:2586", own_loopback()), world.root().join("ntfy.yml"));
        world.write(
            &config,
            &format!("listen-http: {address}\nbase-url: http://{address}\nvisitor-request-limit-burst: 1000000\n"),
        );
        let server = world
            .command(pinned("ntfy"))
            .args(["serve", "--config"])
            .arg(config)
            .stderr(Stdio::null())
            .spawn()
            .expect("ntfy");
        wait_until("ntfy", || TcpStream::connect(&address).ok());
        Self { topic_url: format!("http://{address}/night"), server }
    }

    /// Messages and withdrawals, oldest first, once there are `count`.
    pub fn wait_for(&self, count: usize) -> Vec<Value> {
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        wait_until(&format!("{count} events on ntfy"), || {
            let lines =
                agent.get(format!("{}/json?poll=1", self.topic_url)).call().ok()?.body_mut().read_to_string().ok()?;
            Some(Vec::from_iter(lines.lines().flat_map(serde_json::from_str))).filter(|events| events.len() >= count)
        })
    }
}

impl Drop for Ntfy {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

pub struct Webhook {
    pub url: String,
    /// What it answers.
    pub status: Arc<AtomicU16>,
    taken: Arc<Mutex<Vec<Value>>>,
    _server: Server,
}

impl Webhook {
    pub fn start() -> Self {
        let (status, taken) = (Arc::new(AtomicU16::new(200)), Arc::<Mutex<Vec<Value>>>::default());
        let (answer, bodies) = (status.clone(), taken.clone());
        let handle = move |request: HttpRequest, out: &mut dyn Write| -> io::Result<()> {
            let status = answer.load(Ordering::Relaxed);
            if status == 200 {
                bodies.lock().push(request.body);
            }
            Response::json(status, json!({})).send(out)
        };
        let (server, url) = Server::on_loopback(handle).expect("a free port");
        Self { url: format!("{url}/hooks/made-up-secret"), status, taken, _server: server }
    }

    /// The bodies that it has accepted, once there are `count`.
    pub fn wait_for(&self, count: usize) -> Vec<Value> {
        wait_until(&format!("{count} calls of the webhook"), || {
            Some(self.taken.lock().clone()).filter(|taken| taken.len() >= count)
        })
    }
}

/// The world's `ssh` reaches it as `Sshd::HOST`, and logs in to the world as it was when this started.
pub struct Sshd<'a> {
    world: &'a World,
    address: Ipv4Addr,
    server: Option<Child>,
}

impl<'a> Sshd<'a> {
    pub const HOST: &'static str = "server";

    pub fn start(world: &'a World) -> Self {
        let (address, folder) = (own_loopback(), world.root().join("ssh"));
        let at = folder.display();
        let variables: String =
            world.env().iter().map(|(name, value)| format!(" {:?}", format!("{name}={}", value.display()))).collect();
        world.write(folder.join("passwd"), &format!("dev:*:1000:1000::{}:/bin/sh\n", world.home().display()));
        world.write(folder.join("sshd_config"), &format!(
            "ListenAddress {address}:2222\nHostKey {at}/key\nAuthorizedKeysFile {at}/key.pub\nStrictModes no\nPidFile none\n\
             UsePAM no\nPasswordAuthentication no\nSetEnv{variables}\n"
        ));
        world.write(folder.join("ssh_config"), &format!(
            "Host *\nHostName {address}\nUser dev\nIdentityFile {at}/key\nIdentitiesOnly yes\nIdentityAgent none\n\
             UserKnownHostsFile {at}/known_hosts\nStrictHostKeyChecking accept-new\nHost {}\nPort 2222\nHost *\nPort 2223\n",
            Self::HOST
        ));
        let [ssh, keygen] = ["ssh", "ssh-keygen"].map(|name| system(name).expect("OpenSSH's client: run ops/test"));
        world.sh(&format!(
            "{} -q -t ed25519 -N '' -f {at}/key; rm -f {}/ssh",
            keygen.display(),
            world.bin_dir().display()
        ));
        // `ssh` takes the home folder from the system's list of users, and would read the real user's files.
        world.write_script(
            world.bin_dir().join("ssh"),
            &format!("#!/bin/sh\nexec {} -F {at}/ssh_config \"$@\"\n", ssh.display()),
        );
        let mut sshd = Self { world, address, server: None };
        sshd.bring_up();
        sshd
    }

    /// It runs as an ordinary user whose home is the world's, and so needs nothing set up on the machine.
    pub fn bring_up(&mut self) {
        let (folder, mut command) =
            (self.world.root().join("ssh"), self.world.command(system("bwrap").expect("bubblewrap")));
        command.args([
            "--dev-bind",
            "/",
            "/",
            "--unshare-user",
            "--uid",
            "1000",
            "--gid",
            "1000",
            "--die-with-parent",
            "--ro-bind",
        ]);
        command
            .arg(folder.join("passwd"))
            .arg("/etc/passwd")
            .arg(pinned("sshd"))
            .args(["-D", "-q", "-f"])
            .arg(folder.join("sshd_config"));
        self.server = Some(command.spawn().expect("sshd"));
        wait_until("sshd", || TcpStream::connect((self.address, 2222)).ok());
    }

    /// Ends the server, and every `ssh` that is connected to it.
    pub fn take_down(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill().and_then(|()| server.wait());
            wait_until("sshd to end", || TcpStream::connect((self.address, 2222)).err());
        }
        for client in self.world.processes_with("-oRemoteCommand=none").into_iter().filter_map(Pid::from_raw) {
            let _ = kill_process(client, Signal::KILL);
        }
    }
}

impl Drop for Sshd<'_> {
    fn drop(&mut self) {
        self.take_down();
    }
}
