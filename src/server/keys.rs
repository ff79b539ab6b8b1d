//! Tells which key a request presents, and what that key may do.

use std::sync::Arc;

use axum::{
    Extension,
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
};
use sha2::{Digest, Sha256};
use subtle::{ConditionallySelectable, ConstantTimeEq};

use super::throttle::Allowance;
use crate::{
    config::{Config, Names, Profile},
    index::Upload,
    wire::ApiError,
};

/// How a handler gets the key that the guard has let through.
pub(super) type Key = Extension<Arc<Grant>>;

pub(super) struct Keyring {
    /// Hashing hides each key's length too.
    keys: Vec<([u8; 32], Arc<Grant>)>,
    /// Everyone's, when no key is configured.
    open: Option<Arc<Grant>>,
}

/// What one key may do.
pub(super) struct Grant {
    /// Empty for the one with every right.
    pub name: String,
    pub profiles: Names,
    pub knowledge: Names,
    rights: Vec<Right>,
    pub allowance: Allowance,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Right {
    Write,
    Monitor,
    Inspect,
}

impl Keyring {
    pub(super) fn new(config: &Config) -> Self {
        let rate = config.limits.requests_per_minute;
        let owner = Arc::new(Grant {
            name: String::new(),
            profiles: Names::default(),
            knowledge: Names::default(),
            rights: vec![Right::Write, Right::Monitor, Right::Inspect],
            allowance: Allowance::new(rate, None),
        });
        let scoped = config.keys.iter().map(|(name, key)| {
            let rights = [(key.write, Right::Write), (key.monitor, Right::Monitor), (key.inspect, Right::Inspect)];
            let grant = Grant {
                name: name.clone(),
                profiles: key.profiles.clone(),
                knowledge: key.knowledge.clone(),
                rights: rights.into_iter().filter_map(|(given, right)| given.then_some(right)).collect(),
                allowance: Allowance::new(key.requests_per_minute.or(rate), key.concurrent_requests),
            };
            (&key.key, Arc::new(grant))
        });
        let all = config.api_key.iter().map(|key| (key, Arc::clone(&owner))).chain(scoped);
        let keys = all.map(|(key, grant)| (Sha256::digest(key.expose()).into(), grant)).collect();
        Self { keys, open: (!config.has_keys()).then_some(owner) }
    }

    pub(super) fn identify(&self, headers: &HeaderMap) -> Result<Arc<Grant>, ApiError> {
        if let Some(everyone) = &self.open {
            return Ok(Arc::clone(everyone));
        }
        let refusal = |message| ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message);
        let given =
            bearer(headers).ok_or_else(|| refusal("send the proxy's API key as `Authorization: Bearer KEY`"))?;
        let given = Sha256::digest(given);
        // Every key is compared, so the time taken does not say which one matched.
        let mut found = u32::MAX;
        for (index, (key, _)) in (0..).zip(&self.keys) {
            found.conditional_assign(&index, key.ct_eq(&given[..]));
        }
        self.keys.get(found as usize).map(|(_, grant)| Arc::clone(grant)).ok_or_else(|| refusal("the API key is wrong"))
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(key.trim())
}

impl Grant {
    pub(super) fn is_owner(&self) -> bool {
        self.name.is_empty()
    }

    pub(super) fn has(&self, right: Right) -> bool {
        self.rights.contains(&right)
    }

    pub(super) fn require(&self, right: Right) -> Result<(), ApiError> {
        let setting = format!("{right:?}").to_lowercase();
        let lack =
            || ApiError::forbidden(format!("this key lacks the right to {setting} (keys.{}.{setting})", self.name));
        self.has(right).then_some(()).ok_or_else(lack)
    }

    /// The profile with only the knowledge that this key may read.
    pub(super) fn narrow(&self, profile: &Profile) -> Profile {
        let mut narrowed = profile.clone();
        if !self.knowledge.has_all() {
            narrowed.knowledge.retain(|name| self.knowledge.has(name));
            let optional =
                self.knowledge.0.iter().filter(|name| profile.allows(name) && !profile.knowledge.contains(name));
            narrowed.optional_knowledge = optional.cloned().collect();
        }
        narrowed
    }

    /// A key sees its own uploads, and those in the knowledge bases that it may read.
    pub(super) fn sees(&self, file: &Upload) -> bool {
        self.knowledge.has_all()
            || file.owner == self.name
            || file.knowledge.iter().any(|name| self.knowledge.has(name))
    }
}
