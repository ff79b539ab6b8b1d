//! Runs another process within limits.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::ReadError;

/// Runs `command` to its end and returns what it printed.
/// It may be silent for `time_limit`, and is gone when this returns.
pub(super) fn supervise(command: &mut Command, time_limit: Duration, max_bytes: u64) -> Result<Vec<u8>, ReadError> {
    let mut output = Vec::new();
    supervise_into(command, time_limit, max_bytes, &mut output).map(|()| output)
}

pub(super) fn supervise_into(
    command: &mut Command,
    time_limit: Duration,
    max_bytes: u64,
    output: &mut dyn Write,
) -> Result<(), ReadError> {
    // Out of the terminal's group, so that Ctrl-C does not make a good file look like one that crashes the reader.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let (mut stdout, write_end) = io::pipe()?;
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::Builder::new().name("read-file".to_owned()).spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(count @ 1..) = stdout.read(&mut buffer)
            && sender.send(buffer[..count].to_vec()).is_ok()
        {}
    })?;
    let child = command.stdin(Stdio::null()).stdout(write_end).stderr(Stdio::null()).spawn();
    // Closes our copy of the pipe's writing end, so that the output ends when the child does.
    command.stdout(Stdio::null());
    let mut child = child?;

    let mut bytes = 0;
    let ending = loop {
        match receiver.recv_timeout(time_limit) {
            Ok(_) if bytes > max_bytes => break Err(ReadError::UnpacksTooLarge { limit: max_bytes }),
            Ok(chunk) => match output.write_all(&chunk) {
                Ok(()) => bytes += chunk.len() as u64,
                Err(error) => break Err(error.into()),
            },
            Err(RecvTimeoutError::Disconnected) => break Ok(()),
            Err(RecvTimeoutError::Timeout) => break Err(ReadError::TimedOut { seconds: time_limit.as_secs() }),
        }
    };
    if ending.is_err() {
        child.kill().ok();
    }
    let status = child.wait()?;
    ending?;
    if status.success() { Ok(()) } else { Err(ReadError::Crashed(status.to_string())) }
}

/// Signals progress to the supervising process, with a byte that its JSON may begin with. False if that process no
/// longer reads.
pub(super) fn show_progress() -> bool {
    cfg!(test) || io::stdout().write_all(b"\n").is_ok()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    const TIME_LIMIT: Duration = Duration::from_secs(120);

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
