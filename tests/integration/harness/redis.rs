//! A real `redis-server` on a loopback port.

use std::{
    fs,
    net::SocketAddr,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::eventually;

/// A port for a server that stops and comes back. Meanwhile it refuses connections, and no other test is given it.
pub struct Port(TcpSocket);

pub struct Redis {
    port: Port,
    folder: TempDir,
    server: Option<Child>,
}

impl Port {
    /// A socket that never listens leaves room for one that does, if both set `SO_REUSEADDR`.
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

impl Redis {
    #[track_caller]
    pub fn start() -> Self {
        let mut redis = Self { port: Port::reserve(), folder: tempfile::tempdir().unwrap(), server: None };
        redis.restart();
        redis
    }

    /// The settings that name it, with a time-out that a busy machine does not reach.
    pub fn settings(&self) -> String {
        format!("redis.url = 'redis://{}'\nredis.timeout_ms = 600000\n", self.port.address())
    }

    #[track_caller]
    pub fn command(&self, words: &[&str]) -> String {
        let mut connection = redis::Client::open(format!("redis://{}", self.port.address())).unwrap();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
    }

    /// The id of the newest connection but this call's own.
    #[track_caller]
    pub fn newest_connection(&self) -> Option<u64> {
        let list = self.command(&["CLIENT", "LIST"]);
        let others =
            list.lines().filter(|line| !line.contains("cmd=client|list") && !line.contains("cmd=client|pause"));
        others.filter_map(|line| line.strip_prefix("id=")?.split(' ').next()?.parse().ok()).max()
    }

    /// Kills it, which cuts every connection.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill();
            let _ = server.wait();
        }
    }

    /// Comes back on the same port, with no data.
    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        let log = self.folder.path().join("log");
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &self.port.address().port().to_string(), "--save", ""]);
        command.current_dir(&self.folder).stdin(Stdio::null()).stdout(fs::File::create(&log).unwrap());
        let server = self.server.insert(command.spawn().expect("these tests need `redis-server` on the PATH"));
        eventually("Redis listens", || {
            let (ended, said) = (server.try_wait().unwrap(), fs::read_to_string(&log).unwrap());
            assert_eq!(ended, None, "redis-server ended:\n{said}");
            said.contains("Ready to accept connections")
        });
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.stop();
    }
}
