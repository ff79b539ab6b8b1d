//! Parses a file in a process of its own, so that a parser that loops, overflows its stack or exhausts memory costs
//! one file and not the server.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;

use super::outcome::Parsed;
use super::process::supervise_into;
use super::{
    ReadError,
    limits::{MAX_TEXT_BYTES, MIB},
    options::Options,
};

/// How long the child may go without progress. Each picture that OCR has read counts as progress.
const TIME_LIMIT: Duration = Duration::from_secs(120);
const OPTIONS_VARIABLE: &str = "RAGSPLICE_READ_OPTIONS";

/// The body of the hidden `read-file PATH NAME` command: prints the document, or why there is none, as JSON.
pub(crate) fn child_main(path: &Path, name: &str) -> ExitCode {
    #[cfg(unix)]
    limit_resources();
    let options = std::env::var(OPTIONS_VARIABLE).ok().and_then(|options| serde_json::from_str(&options).ok());
    let options = Arc::new(options.unwrap_or_default());
    let result = super::disk::load(path)
        .and_then(|bytes| super::format::parse(&bytes, name, &options, MAX_TEXT_BYTES))
        .map_err(|error| match error {
            ReadError::Io(cause) => ReadError::Crashed(cause.to_string()),
            other => other,
        });
    let mut stdout = BufWriter::new(io::stdout().lock());
    match serde_json::to_writer(&mut stdout, &result).map_err(io::Error::from).and_then(|()| stdout.flush()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

/// Gives what the child has printed, in a file, so that it takes no memory before there is room for it.
pub(super) fn run(path: &Path, name: &str, options: &Options, max_bytes: u64) -> Result<File, ReadError> {
    let mut command = Command::new(executable()?);
    command.args(["read-file", "--"]).arg(path).arg(name);
    command.env(OPTIONS_VARIABLE, serde_json::to_string(options).map_err(io::Error::from)?);
    let mut output = tempfile::tempfile()?;
    supervise_into(&mut command, TIME_LIMIT, max_bytes, &mut output)?;
    output.rewind()?;
    Ok(output)
}

pub(super) fn result(output: File) -> Result<Parsed, ReadError> {
    serde_json::from_reader(BufReader::new(output))
        .map_err(|error| ReadError::Crashed(format!("unreadable output: {error}")))?
}

/// On Linux this link still leads to the running program after an upgrade has replaced or removed its file.
fn executable() -> io::Result<PathBuf> {
    let link = Path::new("/proc/self/exe");
    if cfg!(target_os = "linux") && link.exists() { Ok(link.to_owned()) } else { std::env::current_exe() }
}

/// Caps the child's memory and CPU time. Tesseract inherits the caps.
#[cfg(unix)]
fn limit_resources() {
    use rlimit::Resource;

    const MAX_MEMORY_BYTES: u64 = 2048 * MIB;
    /// Ends a looping child whose parent was killed, and leaves time to draw the pages of a long scan.
    const MAX_CPU_SECONDS: u64 = 1200;
    for (resource, limit) in [(Resource::DATA, MAX_MEMORY_BYTES), (Resource::CPU, MAX_CPU_SECONDS), (Resource::CORE, 0)]
    {
        // A system that refuses a limit still has the separate process and the parent's deadline.
        resource.get().and_then(|(soft, hard)| resource.set(soft.min(limit), hard.min(limit))).ok();
    }
}
