//! Tells which key a request presents, and what that key may do.

use std::sync::Arc;

use axum::{
    Extension,
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
};
use sha2::{Digest, Sha256};
use subtle::{ConditionallySelectable, ConstantTimeEq};

use super::{admission::Limiter, identity, jwt::Provider};
use crate::{
    config::{Config, Identity, Names, Profile},
    index::{Access, Upload, Viewer},
    wire::ApiError,
};

/// How a handler gets what the guard has granted.
pub(super) type Key = Extension<Arc<Grant>>;

pub(super) struct Keyring {
    /// By the hash of each key, so that comparing them does not reveal a key's length.
    keys: Vec<([u8; 32], Arc<Grant>)>,
    providers: Vec<(Arc<Provider>, Arc<Grant>)>,
    /// The grant of every request when no key is configured.
    open: Option<Arc<Grant>>,
    /// For a request whose signed link has been checked.
    pub linked: Arc<Grant>,
}

/// What one request may do: the rights of its key, for its end user.
#[derive(Clone)]
pub(super) struct Grant {
    /// The key's name. Empty for the key with every right.
    pub name: String,
    pub profiles: Names,
    pub knowledge: Names,
    pub access: Access,
    pub identity: Option<Identity>,
    rights: Vec<Right>,
    pub limiter: Arc<Limiter>,
    pub storage_bytes: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Right {
    Write,
    Monitor,
    Inspect,
}

impl Keyring {
    /// Keys that `earlier` has too keep their counts of requests, and their providers' key sets.
    pub(super) fn new(config: &Config, http: &reqwest::Client, earlier: Option<&Self>) -> Self {
        let rate = config.limits.requests_per_minute;
        let limiter = |name: &str, new: Limiter| {
            let old =
                earlier.into_iter().flat_map(Self::grants).find(|old| old.name == name && old.limiter.is_like(&new));
            old.map_or_else(|| Arc::new(new), |old| Arc::clone(&old.limiter))
        };
        let owner = Grant {
            name: String::new(),
            profiles: Names::default(),
            knowledge: Names::default(),
            access: Access::operator(),
            identity: Some(Identity::Header),
            rights: vec![Right::Write, Right::Monitor, Right::Inspect],
            limiter: limiter("", Limiter::new(rate, None)),
            storage_bytes: None,
        };
        let digest = |key: &str| Sha256::digest(key).into();
        let mut keyring = Self {
            keys: Vec::from_iter(config.api_key.iter().map(|key| (digest(key.expose()), Arc::new(owner.clone())))),
            providers: Vec::new(),
            open: (!config.has_keys())
                .then(|| Grant { access: Access::default(), identity: None, ..owner.clone() }.into()),
            linked: Grant {
                name: "(link)".into(),
                rights: Vec::new(),
                limiter: Limiter::new(rate, None).into(),
                ..owner
            }
            .into(),
        };
        for (name, key) in &config.keys {
            let rights = [(key.write, Right::Write), (key.monitor, Right::Monitor), (key.inspect, Right::Inspect)];
            let grant = Arc::new(Grant {
                name: name.clone(),
                profiles: key.profiles.clone(),
                knowledge: key.knowledge.clone(),
                access: Access { filters: Vec::from_iter(key.filters.clone()), ..Access::default() },
                identity: key.identity,
                rights: rights.into_iter().filter_map(|(given, right)| given.then_some(right)).collect(),
                limiter: limiter(name, Limiter::new(key.requests_per_minute.or(rate), key.concurrent_requests)),
                storage_bytes: key.storage_bytes,
            });
            keyring.keys.extend(key.key.iter().map(|key| (digest(key.expose()), Arc::clone(&grant))));
            if let Some(jwt) = &key.jwt {
                let old = earlier.into_iter().flat_map(|old| &old.providers).find(|(old, _)| old.settings == *jwt);
                let provider =
                    old.map_or_else(|| Provider::new(jwt.clone(), http.clone()).into(), |old| Arc::clone(&old.0));
                keyring.providers.push((provider, grant));
            }
        }
        keyring
    }

    pub(super) async fn identify(&self, headers: &HeaderMap) -> Result<Arc<Grant>, ApiError> {
        if let Some(everyone) = &self.open {
            return Ok(Arc::clone(everyone));
        }
        let refusal = |message| ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message);
        let given =
            bearer(headers).ok_or_else(|| refusal("send the proxy's API key as `Authorization: Bearer KEY`"))?;
        if let Some(grant) = self.find(given) {
            let named = if grant.identity == Some(Identity::Header) { identity::from_headers(headers)? } else { None };
            return Ok(named.map_or_else(|| Arc::clone(grant), |viewer| grant.acting_for(viewer).into()));
        }
        let named = self.providers.iter().find(|(provider, _)| provider.is_named_by(given));
        let (provider, grant) = named.ok_or_else(|| refusal("the API key is wrong"))?;
        let person = provider.verify(given).await?;
        // A token's holder is the user, and may name no other.
        Ok(Grant { identity: None, ..grant.acting_for(identity::viewer(&person.user, person.groups)?) }.into())
    }

    /// Every key is compared, so the time taken does not say which one matched.
    fn find(&self, given: &str) -> Option<&Arc<Grant>> {
        let (given, mut found) = (Sha256::digest(given), u32::MAX);
        for (index, (key, _)) in (0..).zip(&self.keys) {
            found.conditional_assign(&index, key.ct_eq(&given[..]));
        }
        self.keys.get(found as usize).map(|(_, grant)| grant)
    }

    fn grants(&self) -> impl Iterator<Item = &Arc<Grant>> {
        self.keys.iter().map(|(_, grant)| grant).chain(self.providers.iter().map(|(_, grant)| grant)).chain(&self.open)
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(key.trim())
}

impl Grant {
    pub(super) fn acting_for(&self, viewer: Viewer) -> Self {
        self.within(Access { viewer, ..self.access.clone() })
    }

    pub(super) fn within(&self, access: Access) -> Self {
        Self { access, ..self.clone() }
    }

    /// Tells one caller from another, in the name of anything that is kept for a later request.
    pub(super) fn caller(&self) -> String {
        format!("{:?} {:?}", self.name, self.access.viewer)
    }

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
