//! The names, durations and secrets that all parts of the settings use.

use std::{fmt, time::Duration};

use serde::Deserialize;

/// The name of the upstream and of the knowledge base that flags configure.
pub(crate) const DEFAULT_NAME: &str = "default";
/// The profile that serves every model name that no other profile has.
pub(crate) const ANY_MODEL: &str = "*";

/// A duration written in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub(crate) struct Millis(pub u32);

impl Millis {
    pub(crate) fn duration(self) -> Duration {
        Duration::from_millis(self.0.into())
    }
}

/// A key, written as a string or as `{ env = "NAME" }`. It never shows in debug output.
#[derive(Clone, Deserialize)]
#[serde(try_from = "SecretSetting")]
pub(crate) struct Secret(String);

impl Secret {
    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl std::str::FromStr for Secret {
    type Err = String;

    fn from_str(key: &str) -> Result<Self, String> {
        let key = key.trim();
        if key.is_empty() || !key.bytes().all(|b| b.is_ascii_graphic()) {
            return Err("a key must be printable ASCII without spaces, and not empty".into());
        }
        Ok(Self(key.into()))
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "write the key as a string, or as { env = \"VARIABLE\" }")]
enum SecretSetting {
    Literal(String),
    Variable { env: String },
}

impl TryFrom<SecretSetting> for Secret {
    type Error = String;

    fn try_from(setting: SecretSetting) -> Result<Self, String> {
        match setting {
            SecretSetting::Literal(key) => key.parse(),
            SecretSetting::Variable { env } => {
                std::env::var(&env).map_err(|_| format!("the variable {env} is not set; export it"))?.parse()
            }
        }
    }
}
