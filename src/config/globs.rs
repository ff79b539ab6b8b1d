//! The files that a knowledge base leaves out or takes in.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::Deserialize;

/// Globs, read as in `.gitignore`: one with no slash inside matches at any depth, and a folder takes its files along.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Globs(GlobSet);

impl Globs {
    /// `path` is relative to the folder that is read.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|part| !part.as_os_str().is_empty() && self.0.is_match(part))
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            if pattern.starts_with('!') {
                return Err(format!("{pattern:?}: `!` cannot bring a file back; narrow the other globs"));
            }
            let glob = pattern.trim_end_matches('/');
            let glob = if glob.contains('/') {
                glob.trim_start_matches("./").trim_start_matches('/').into()
            } else {
                format!("**/{glob}")
            };
            set.add(
                GlobBuilder::new(&glob)
                    .literal_separator(true)
                    .build()
                    .map_err(|error| format!("{pattern:?}: {}", error.kind()))?,
            );
        }
        set.build().map(Self).map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_is_anchored_only_if_it_has_a_slash_inside() {
        let exclude = Globs::try_from(["drafts/", "*.old.md", "hr/2022/**"].map(String::from).to_vec()).unwrap();
        let covered = |path| exclude.covers(Path::new(path));
        assert_eq!(["it/drafts/a/b.md", "it/vpn.old.md", "hr/2022/pay.md"].map(covered), [true; 3]);
        assert_eq!(["drafts.md", "it/vpn.md", "it/hr/2022/pay.md"].map(covered), [false; 3]);
        assert!(Globs::try_from(vec!["[a".to_owned()]).unwrap_err().contains("\"[a\""));
    }
}
