//! What clients present, and what each key may do.

use std::{num::NonZeroU32, sync::Arc};

use serde::Deserialize;
use url::Url;

use super::values::Secret;
use crate::filter::Filter;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Key {
    pub key: Option<Secret>,
    /// Lets a token from an identity provider stand in for the key, and name its user.
    pub jwt: Option<Jwt>,
    /// How a request with this key names its end user, if it may.
    pub identity: Option<Identity>,
    pub filters: Option<Arc<Filter>>,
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
    pub storage_bytes: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Identity {
    /// `X-Ragsplice-User` and `X-Ragsplice-Groups`.
    Header,
    /// The `user` field of the body.
    User,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Jwt {
    pub issuer: String,
    pub audience: String,
    /// The provider's JSON Web Key Set.
    pub keys_url: Url,
    /// Left out, `sub`.
    pub user_claim: Option<String>,
    /// Left out, `groups`.
    pub groups_claim: Option<String>,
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
