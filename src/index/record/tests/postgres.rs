//! A real PostgreSQL server in a temporary folder.
//! It imports nothing from this crate, so that any test binary can include it.

use std::{
    fs,
    net::SocketAddr,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
    thread::sleep,
    time::{Duration, Instant},
};

use tempfile::TempDir;
use tokio::net::TcpSocket;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Server {
    folder: TempDir,
    /// Never listens, and keeps the port from other tests while the server is down.
    port: TcpSocket,
    process: Option<Child>,
    databases: AtomicUsize,
}

impl Server {
    pub fn start() -> Self {
        let port = TcpSocket::new_v4().unwrap();
        port.set_reuseaddr(true).unwrap();
        port.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let mut server = Self { folder: tempfile::tempdir().unwrap(), port, process: None, databases: 0.into() };
        if is_root() {
            chown(&server.folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        // A locale that does not sort by bytes, as most databases have.
        let locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"];
        server.run("initdb", &[&["-D", "data", "-U", "postgres", "--auth=trust", "--no-sync"], &locale[..]].concat());
        server.restart(&[]);
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.port.local_addr().unwrap()
    }

    /// The URL of a new, empty database.
    pub fn new_database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&format!("postgres://postgres@{}/postgres", self.address()), &format!("CREATE DATABASE {name}"));
        format!("postgres://postgres@{}/{name}", self.address())
    }

    /// Settings that name a new database, with a time-out that a busy machine does not reach.
    pub fn settings(&self) -> String {
        format!("database.url = '{}'\ndatabase.timeout_ms = 120000\n", self.new_database())
    }

    pub fn sql(&self, url: &str, sql: &str) -> String {
        self.run("psql", &[url, "-XAtc", sql])
    }

    /// Puts a file where the server can read it, by this name.
    pub fn write(&self, name: &str, content: &str) {
        let path = self.folder.path().join("data").join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        if is_root() {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    /// Ends it without a checkpoint, as a crash would.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = Command::new("sh").args(["-c", &format!("kill -QUIT {}", process.id())]).status();
            let _ = process.wait();
        }
    }

    pub fn restart(&mut self, settings: &[&str]) {
        self.stop();
        let (log, port) = (tempfile::NamedTempFile::new().unwrap(), self.address().port().to_string());
        let usual = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "shared_buffers=16MB"];
        let mut command = self.command("postgres");
        command
            .args(["-D", "data", "-p", &port])
            .args(usual.iter().chain(settings).flat_map(|setting| ["-c", setting]));
        let (process, started) =
            (self.process.insert(command.stderr(log.reopen().unwrap()).spawn().unwrap()), Instant::now());
        while let said = fs::read_to_string(&log).unwrap()
            && !said.contains("ready to accept connections")
        {
            assert!(
                process.try_wait().unwrap().is_none() && started.elapsed().as_secs() < 120,
                "no PostgreSQL:\n{said}"
            );
            sleep(Duration::from_millis(20));
        }
    }

    /// Runs a program of the server's, or of the system's, in the folder that holds `data`.
    pub fn run(&self, program: &str, args: &[&str]) -> String {
        let output =
            self.command(program).args(args).output().expect("these tests need PostgreSQL 15 or later; use tests/run");
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    fn command(&self, program: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian =
            versions.map(|version| version.path().join("bin").join(program)).filter(|path| path.exists()).max();
        let mut command = Command::new(debian.unwrap_or_else(|| PathBuf::from(program)));
        command.current_dir(&self.folder).env("LC_ALL", "C").stdin(Stdio::null());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn is_root() -> bool {
    tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
}
