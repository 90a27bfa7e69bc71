//! Starts a real Gitea, behind a relay on loopback that a test can put obstacles in.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use crate::forges::hosted::OWNER;
use crate::forges::obstacles::{Effect, Obstacles};
use crate::http::Server;
use crate::{run, wait_until};

pub const PASSWORD: &str = "made-up-password";
/// The kit's own calls have this header, and meet no obstacle.
pub const OF_KIT: &str = "x-kit";

pub struct Running {
    pub url: String,
    pub folder: PathBuf,
    pub obstacles: Arc<Obstacles>,
    process: Child,
    _relay: Server,
}

impl Running {
    /// `gitea` gives a command for the program in a scratch world.
    pub fn start(folder: &Path, gitea: &dyn Fn() -> Command) -> io::Result<Self> {
        let (socket, obstacles) = (folder.join("socket"), Arc::new(Obstacles::default()));
        let (relay, url) = Server::relaying({
            let (socket, obstacles) = (socket.clone(), obstacles.clone());
            move |client| relay(client, &socket, &obstacles)
        })?;
        std::fs::create_dir_all(folder.join("custom/conf"))?;
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nPROTOCOL = http+unix\nHTTP_ADDR = {}\nROOT_URL = {url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 30000\n\
             [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$1$16\n\
             [cron.update_checker]\nENABLED = false\n",
            socket.display()
        );
        std::fs::write(folder.join("custom/conf/app.ini"), settings)?;
        let command = |arguments: &str| {
            let mut command = gitea();
            command.env("GITEA_WORK_DIR", folder).env("HOME", folder).env("USER", "gitea").args(arguments.split(' '));
            command
        };
        run(&mut command("migrate")).ok();
        let account = format!(
            "--username {OWNER} --password {PASSWORD} --email {OWNER}@example.invalid --must-change-password=false"
        );
        run(&mut command(&format!("admin user create --admin {account}"))).ok();
        let log = std::fs::File::create(folder.join("output"))?;
        let process = command("web").stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
        wait_until("Gitea to listen", || UnixStream::connect(&socket).ok());
        Ok(Self { url, folder: folder.into(), obstacles, process, _relay: relay })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // The world may have ended it already.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// One request for each connection.
fn relay(mut client: TcpStream, socket: &Path, obstacles: &Obstacles) -> io::Result<()> {
    let (mut request, mut head) = (BufReader::new(client.try_clone()?), String::new());
    while !head.ends_with("\r\n\r\n") && request.read_line(&mut head)? > 0 {}
    let lower = head.to_lowercase();
    let (method, path) = lower.split_once(" http/").and_then(|(start, _)| start.split_once(' ')).unwrap_or_default();
    let head = head.replacen("\r\n", "\r\nConnection: close\r\n", 1);
    if !path.starts_with("/api/v1/") || lower.contains(&format!("\n{OF_KIT}:")) {
        let mut server = UnixStream::connect(socket)?;
        server.write_all(head.as_bytes())?;
        let mut upstream = server.try_clone()?;
        std::thread::spawn(move || io::copy(&mut request, &mut upstream));
        io::copy(&mut server, &mut client)?;
        return client.shutdown(std::net::Shutdown::Both);
    }
    let length = lower.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut whole = head.into_bytes();
    request.take(length.unwrap_or(0)).read_to_end(&mut whole)?;
    let effect = match (method, path.rsplit('/').next()) {
        ("post", Some("pulls")) => Some(Effect::Open),
        ("post", Some("merge")) => Some(Effect::Merge),
        _ => None,
    };
    let ask = || {
        let (mut server, mut answer) = (UnixStream::connect(socket)?, Vec::new());
        server.write_all(&whole)?;
        server.read_to_end(&mut answer).map(|_| answer)
    };
    match obstacles.around(effect, ask) {
        Ok(answer) => client.write_all(&answer?),
        Err(instead) => instead.send(&mut client),
    }
}
