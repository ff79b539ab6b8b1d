//! Parses a file in a process of its own, so that a parser that loops, overflows its stack or exhausts memory costs
//! one file and not the server.

use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::{MIB, Parsed, ReadError};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 256 * MIB;

/// The body of the hidden `read-file PATH NAME` command: prints the document, or why there is none, as JSON.
pub(crate) fn child_main(path: &Path, name: &str) -> ExitCode {
    #[cfg(unix)]
    limit_resources();
    let result = super::load(path).and_then(|bytes| super::parse(&bytes, name)).map_err(|error| match error {
        ReadError::Io(cause) => ReadError::Crashed(cause.to_string()),
        other => other,
    });
    let mut stdout = BufWriter::new(io::stdout().lock());
    match serde_json::to_writer(&mut stdout, &result).map_err(io::Error::from).and_then(|()| stdout.flush()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

pub(super) fn parse(path: &Path, name: &str) -> Result<Parsed, ReadError> {
    let mut command = Command::new(executable()?);
    command.args(["read-file", "--"]).arg(path).arg(name);
    let output = supervise(&mut command, TIME_LIMIT, MAX_OUTPUT_BYTES)?;
    serde_json::from_slice(&output).map_err(|error| ReadError::Crashed(format!("unreadable output: {error}")))?
}

/// On Linux this link still leads to the running program after an upgrade has replaced or removed its file.
fn executable() -> io::Result<PathBuf> {
    let link = Path::new("/proc/self/exe");
    if cfg!(target_os = "linux") && link.exists() { Ok(link.to_owned()) } else { std::env::current_exe() }
}

/// Runs `command` to its end and returns what it printed. The process is gone when this returns.
fn supervise(command: &mut Command, time_limit: Duration, max_bytes: u64) -> Result<Vec<u8>, ReadError> {
    // Out of the terminal's group, so that Ctrl-C does not make a good file look like one that crashes the reader.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let (stdout, writer) = io::pipe()?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().name("read-file".to_owned()).spawn(move || {
        let mut output = Vec::new();
        sender.send(stdout.take(max_bytes + 1).read_to_end(&mut output).map(|_| output)).ok();
    })?;
    let child = command.stdin(Stdio::null()).stdout(writer).stderr(Stdio::null()).spawn();
    // Closes our copy of the pipe's writing end, so that the output ends when the child does.
    command.stdout(Stdio::null());
    let mut child = child?;

    let output = match receiver.recv_timeout(time_limit) {
        Ok(Ok(output)) if output.len() as u64 > max_bytes => Err(ReadError::UnpacksTooLarge { limit: max_bytes }),
        Ok(output) => output.map_err(ReadError::Io),
        Err(_) => Err(ReadError::TimedOut { seconds: time_limit.as_secs() }),
    };
    if output.is_err() {
        child.kill().ok();
    }
    let status = child.wait()?;
    let output = output?;
    if status.success() { Ok(output) } else { Err(ReadError::Crashed(status.to_string())) }
}

#[cfg(unix)]
fn limit_resources() {
    use rlimit::Resource;

    const MAX_MEMORY_BYTES: u64 = 2048 * MIB;
    // The CPU limit ends a looping child whose parent was killed.
    let limits = [(Resource::DATA, MAX_MEMORY_BYTES), (Resource::CPU, 2 * TIME_LIMIT.as_secs()), (Resource::CORE, 0)];
    for (resource, limit) in limits {
        // A system that refuses a limit still has the separate process and the parent's deadline.
        resource.get().and_then(|(soft, hard)| resource.set(soft.min(limit), hard.min(limit))).ok();
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shell(script: &str, time_limit: Duration) -> Result<Vec<u8>, ReadError> {
        supervise(Command::new("sh").args(["-c", script]), time_limit, 1000)
    }

    #[test]
    fn output_is_returned() {
        assert_eq!(shell("printf done", TIME_LIMIT).unwrap(), b"done");
    }

    #[test]
    fn a_child_that_dies_is_a_crash() {
        assert!(matches!(shell("printf half; kill -9 $$", TIME_LIMIT), Err(ReadError::Crashed(_))));
    }

    #[test]
    fn a_child_that_hangs_is_ended() {
        assert!(matches!(shell("exec sleep 600", Duration::ZERO), Err(ReadError::TimedOut { .. })));
    }

    #[test]
    fn endless_output_is_capped() {
        assert!(matches!(shell("exec yes", TIME_LIMIT), Err(ReadError::UnpacksTooLarge { limit: 1000 })));
    }
}
