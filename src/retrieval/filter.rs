//! Conditions on a document's attributes, in the shape of OpenAI's search filters.

use std::cmp::Ordering;

use serde::Deserialize;
use serde_json::Value;

use crate::index::Attributes;

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Filter {
    Eq { key: String, value: Scalar },
    Ne { key: String, value: Scalar },
    Gt { key: String, value: Scalar },
    Gte { key: String, value: Scalar },
    Lt { key: String, value: Scalar },
    Lte { key: String, value: Scalar },
    In { key: String, value: Vec<Scalar> },
    Nin { key: String, value: Vec<Scalar> },
    And { filters: Vec<Filter> },
    Or { filters: Vec<Filter> },
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a filter's value must be a string, a number or a boolean")]
pub(crate) enum Scalar {
    Text(String),
    Number(f64),
    Flag(bool),
}

impl Filter {
    /// An attribute that is missing, or of another type, passes only `ne` and `nin`.
    pub(crate) fn accepts(&self, attributes: &Attributes) -> bool {
        let holds = |key: &str, value: &Scalar, wanted: fn(Ordering) -> bool| {
            attributes.get(key).and_then(|attribute| compare(attribute, value)).is_some_and(wanted)
        };
        match self {
            Self::Eq { key, value } => holds(key, value, Ordering::is_eq),
            Self::Ne { key, value } => !holds(key, value, Ordering::is_eq),
            Self::Gt { key, value } => holds(key, value, Ordering::is_gt),
            Self::Gte { key, value } => holds(key, value, Ordering::is_ge),
            Self::Lt { key, value } => holds(key, value, Ordering::is_lt),
            Self::Lte { key, value } => holds(key, value, Ordering::is_le),
            Self::In { key, value } => value.iter().any(|value| holds(key, value, Ordering::is_eq)),
            Self::Nin { key, value } => !value.iter().any(|value| holds(key, value, Ordering::is_eq)),
            Self::And { filters } => filters.iter().all(|filter| filter.accepts(attributes)),
            Self::Or { filters } => filters.iter().any(|filter| filter.accepts(attributes)),
        }
    }
}

fn compare(attribute: &Value, value: &Scalar) -> Option<Ordering> {
    match value {
        Scalar::Text(text) => Some(attribute.as_str()?.cmp(text)),
        Scalar::Number(number) => attribute.as_f64()?.partial_cmp(number),
        Scalar::Flag(flag) => Some(attribute.as_bool()?.cmp(flag)),
    }
}
