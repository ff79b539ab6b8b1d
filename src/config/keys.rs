//! What clients present, and what each key may do.

use std::num::NonZeroU32;

use serde::Deserialize;

use super::Secret;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Key {
    pub key: Secret,
    /// The model names that it may ask for.
    #[serde(default)]
    pub profiles: Names,
    /// The knowledge bases and sources that it may read.
    #[serde(default)]
    pub knowledge: Names,
    #[serde(default)]
    pub write: bool,
    #[serde(default)]
    pub monitor: bool,
    #[serde(default)]
    pub inspect: bool,
    pub requests_per_minute: Option<NonZeroU32>,
    pub concurrent_requests: Option<NonZeroU32>,
}

/// A list of names, in which `*` stands for all of them.
#[derive(Debug, Clone, Deserialize)]
#[serde(transparent)]
pub(crate) struct Names(pub Vec<String>);

impl Names {
    const ALL: &str = "*";

    pub(crate) fn has_all(&self) -> bool {
        self.0.iter().any(|name| name == Self::ALL)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|listed| listed == name || listed == Self::ALL)
    }
}

impl Default for Names {
    fn default() -> Self {
        Self(vec![Self::ALL.into()])
    }
}
