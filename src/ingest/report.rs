//! What a sync did, and which files it did not read whole.

use std::path::{Path, PathBuf};

use crate::index::{Listing, Problem, Unread};

/// The most files of each kind that are listed for one path.
const MAX_LISTED: usize = 200;

#[derive(Debug, Default)]
pub(crate) struct Report {
    /// Documents added or replaced.
    pub written: usize,
    pub removed: usize,
    pub unchanged_files: usize,
    /// What could not be read, and why. The record keeps its last good version.
    pub skipped: Vec<(PathBuf, String)>,
    /// Files of no type to read, and pictures without text.
    pub passed_over: Vec<(PathBuf, String)>,
    /// What was left out of the files that were read, now or earlier.
    pub warnings: Vec<(PathBuf, String)>,
    /// Whether files went away between being listed and being read.
    pub is_stale: bool,
}

impl Report {
    pub(super) fn unread(&self, root: &Path) -> Unread {
        let problem = |(path, cause): &(PathBuf, String)| {
            let within = path.strip_prefix(root).ok().filter(|rest| rest.is_relative() && rest.file_name().is_some());
            let file = within.map(|rest| rest.as_os_str()).or(path.file_name()).unwrap_or_default();
            Problem { file: file.display().to_string(), cause: cause.clone() }
        };
        let list =
            |files: &[_]| Listing { total: files.len(), files: files.iter().take(MAX_LISTED).map(problem).collect() };
        Unread { skipped: list(&self.skipped), passed_over: list(&self.passed_over) }
    }
}
