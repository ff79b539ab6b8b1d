//! Checks a token from an identity provider against the provider's key set.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::http::StatusCode;
use jsonwebtoken::{
    Algorithm, DecodingKey, Validation,
    errors::ErrorKind,
    jwk::{AlgorithmParameters, Jwk},
};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    config::{Jwt, split_names},
    http::{read_capped, root_cause},
    sync::lock,
    wire::ApiError,
};

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_KEY_SET_BYTES: usize = 1 << 20;
/// A key that the provider has withdrawn is trusted for at most this long, while the provider can be reached.
const FRESH: Duration = Duration::from_secs(600);
/// While the provider cannot be reached, its keys are trusted for this long.
const STALE: Duration = Duration::from_secs(86_400);
/// The least time between fetches. Anyone can send a token with an unknown key, which would otherwise cause one.
const MIN_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Provider {
    pub settings: Jwt,
    http: reqwest::Client,
    keys: Mutex<Option<(Instant, Arc<[Key]>)>>,
    /// When the last fetch ended. Held during a fetch.
    fetched: tokio::sync::Mutex<Option<Instant>>,
}

struct Key {
    id: Option<String>,
    key: DecodingKey,
}

/// Whom a good token names.
pub(super) struct Person {
    pub user: String,
    pub groups: Vec<String>,
}

impl Provider {
    pub(super) fn new(settings: Jwt, http: reqwest::Client) -> Self {
        Self { settings, http, keys: Mutex::default(), fetched: tokio::sync::Mutex::default() }
    }

    /// Whether a token says that it is this provider's, for this audience. Nothing is trusted yet.
    pub(super) fn is_named_by(&self, token: &str) -> bool {
        let mut unchecked = self.validation(Algorithm::RS256);
        unchecked.insecure_disable_signature_validation();
        (unchecked.validate_exp, unchecked.validate_nbf) = (false, false);
        unchecked.set_required_spec_claims(&["iss", "aud"]);
        jsonwebtoken::decode::<Value>(token, &DecodingKey::from_secret(&[]), &unchecked).is_ok()
    }

    pub(super) async fn verify(&self, token: &str) -> Result<Person, ApiError> {
        let refusal =
            |cause: &str| ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", format!("the token {cause}"));
        let header = jsonwebtoken::decode_header(token).map_err(|_| refusal("cannot be read"))?;
        let fits = |key: &Key| header.kid.is_none() || key.id == header.kid;
        let (keys, validation) = (self.keys(fits).await?, self.validation(header.alg));
        let mut cause = "is not signed with a key of its provider";
        for Key { key, .. } in keys.iter().filter(|key| fits(key)) {
            match jsonwebtoken::decode::<Value>(token, key, &validation).map_err(|error| error.into_kind()) {
                Ok(token) => {
                    return self.person(&token.claims).ok_or_else(|| refusal("lacks the claim that names its user"));
                }
                Err(ErrorKind::ExpiredSignature) => cause = "has expired",
                Err(ErrorKind::ImmatureSignature) => cause = "is not valid yet",
                Err(ErrorKind::MissingRequiredClaim(_)) => cause = "has no expiry",
                Err(_) => {}
            }
        }
        Err(refusal(cause))
    }

    fn validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.validate_nbf = true;
        validation
    }

    fn person(&self, claims: &Value) -> Option<Person> {
        // A name with dots may be a path, as Keycloak's `realm_access.roles` is, or a URL, as Auth0's are.
        let claim =
            |name: &str| claims.get(name).or_else(|| name.split('.').try_fold(claims, |inner, part| inner.get(part)));
        let user =
            claim(self.settings.user_claim.as_deref().unwrap_or("sub"))?.as_str().filter(|user| !user.is_empty())?;
        let groups = match claim(self.settings.groups_claim.as_deref().unwrap_or("groups")) {
            Some(Value::Array(groups)) => groups.iter().filter_map(Value::as_str).map(String::from).collect(),
            Some(Value::String(groups)) => split_names(groups).collect(),
            _ => Vec::new(),
        };
        Some(Person { user: user.into(), groups })
    }

    /// The key set, fetched again if it is old or has no key that `fits`.
    async fn keys(&self, fits: impl Fn(&Key) -> bool) -> Result<Arc<[Key]>, ApiError> {
        let within =
            |age: Duration| lock(&self.keys).clone().filter(|(at, _)| at.elapsed() < age).map(|(_, keys)| keys);
        if let Some(keys) = within(FRESH).filter(|keys| keys.iter().any(&fits)) {
            return Ok(keys);
        }
        let mut fetched = match (self.fetched.try_lock(), within(STALE).filter(|keys| keys.iter().any(&fits))) {
            (Ok(fetched), _) => fetched,
            // Only one request waits for a provider that is slow.
            (Err(_), Some(keys)) => return Ok(keys),
            (Err(_), None) => self.fetched.lock().await,
        };
        if fetched.is_none_or(|at| at.elapsed() >= MIN_INTERVAL) {
            *fetched = Some(Instant::now());
            match self.fetch().await {
                Ok(keys) => *lock(&self.keys) = Some((Instant::now(), keys)),
                Err(cause) => {
                    tracing::warn!(url = %self.settings.keys_url, cause, "cannot fetch the identity provider's keys")
                }
            }
            *fetched = Some(Instant::now());
        }
        within(STALE).ok_or_else(|| {
            let message = "the identity provider's keys cannot be fetched, so the token cannot be checked";
            ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "identity_unavailable", message)
        })
    }

    async fn fetch(&self) -> Result<Arc<[Key]>, String> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let response = self.http.get(self.settings.keys_url.clone()).timeout(FETCH_TIMEOUT).send().await;
        let body =
            read_capped(response.and_then(|it| it.error_for_status()).map_err(root_cause)?, MAX_KEY_SET_BYTES).await;
        let set: KeySet = serde_json::from_slice(&body).map_err(|_| "the reply is no JSON Web Key Set")?;
        // A set may have keys of kinds that are not known here. A shared secret in a public set would let anyone sign.
        let known = set.keys.iter().filter_map(|key| Jwk::deserialize(key).ok());
        let public = known.filter(|jwk| !matches!(jwk.algorithm, AlgorithmParameters::OctetKey(_)));
        Ok(public
            .filter_map(|jwk| Some(Key { key: DecodingKey::from_jwk(&jwk).ok()?, id: jwk.common.key_id }))
            .collect())
    }
}
