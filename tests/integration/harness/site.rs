//! A temporary folder with settings and documents, and the processes that run in it.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::{DOCUMENTS, Proxy, TIME_LIMIT, column, within};

/// Time-outs are out of reach unless a test brings one closer, so that a busy machine changes no result.
const DEFAULT_SETTINGS: [(&str, &str); 8] = [
    ("data_dir", "'data'"),
    ("embedding.model", "'none'"),
    ("knowledge.default.paths", "['docs']"),
    ("limits.hold_ms", "600000"),
    ("limits.keep_alive_ms", "600000"),
    ("limits.probe_ms", "600000"),
    ("search.timeout_ms", "600000"),
    ("verifier.model", "'none'"),
];

pub struct Site {
    folder: TempDir,
    /// Variables for the processes started from now on.
    pub env: Vec<(&'static str, String)>,
    /// How long a command may take, or a server may take to listen.
    pub time_limit: Duration,
}

/// A running `ragsplice`, killed when this is dropped.
pub struct Process {
    pub child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    time_limit: Duration,
}

impl Site {
    /// The default settings and an empty `docs` folder.
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let site = Self { folder, env: vec![("RAGSPLICE_CONFIG", "ragsplice.toml".into())], time_limit: TIME_LIMIT };
        fs::create_dir(site.path("docs")).unwrap();
        site.configure("");
        site
    }

    pub fn with_documents() -> Self {
        let site = Self::empty();
        DOCUMENTS.iter().for_each(|(name, text)| site.write(&format!("docs/{name}"), text));
        site
    }

    /// Writes the settings file: the defaults for the keys that `settings` does not name, and then `settings`.
    pub fn configure(&self, settings: &str) {
        let defaults = DEFAULT_SETTINGS.iter().filter(|(key, _)| !settings.contains(key));
        let lines: Vec<_> = defaults.map(|(key, value)| format!("{key} = {value}")).collect();
        self.write("ragsplice.toml", format!("{}\n{settings}\n", lines.join("\n")));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces a file in one step, so that a watcher never reads half of it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let (temporary, path) = (self.path(".temporary"), self.path(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&temporary, content).unwrap();
        fs::rename(temporary, path).unwrap();
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ragsplice"));
        // Where downloads are cached changes no behaviour, and is the developer's choice.
        let is_setting = |name: &str| name.starts_with("RAGSPLICE_") && name != "RAGSPLICE_MODEL_DIR";
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_setting)) {
            command.env_remove(name);
        }
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.args(args).current_dir(&self.folder).env("NO_PROXY", "127.0.0.1").envs(self.env.clone());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Process { child: command.spawn().unwrap(), stdout, stderr, time_limit: self.time_limit }
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        self.spawn(args).ended_with(true).stdout()
    }

    /// The standard error of a command that must fail.
    #[track_caller]
    pub fn fail(&self, args: &[&str]) -> String {
        self.spawn(args).ended_with(false).stderr()
    }

    /// Runs a command with `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat())).unwrap()
    }

    /// The documents of the `default` knowledge base, by name.
    #[track_caller]
    pub fn documents(&self) -> Vec<String> {
        let mut names = column(&self.json(&["list", "--knowledge", "default"]), "document");
        names.sort();
        names
    }

    /// Starts `serve` on a free port, and waits until it is ready.
    #[track_caller]
    pub fn serve(&self, args: &[&str]) -> Proxy {
        let proxy = Proxy::of(self.spawn(&[&["serve", "--listen", "127.0.0.1:0"], args].concat()));
        within(self.time_limit, "the proxy is ready", || proxy.get("/readyz").status == 200);
        proxy
    }
}

impl Process {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    pub fn terminate(&self) {
        self.signal("TERM");
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        within(self.time_limit, "the command ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    #[track_caller]
    pub fn ended_with(mut self, success: bool) -> Self {
        let status = self.wait();
        assert_eq!(status.success(), success, "the command ended with {status}");
        self
    }

    /// The origin that a server says it listens on.
    #[track_caller]
    pub(super) fn origin(&mut self) -> String {
        within(self.time_limit, "the server listens", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the server ended");
            self.stdout().ends_with('\n')
        });
        self.stdout().trim().strip_prefix("listening on ").unwrap().strip_suffix("/v1").unwrap().into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- ragsplice wrote:\n{}{}", self.stdout(), self.stderr());
        }
    }
}
