//! Conditions on a document's attributes, in the shape of OpenAI's search filters. Other languages are turned into it.

use std::{cmp::Ordering, fmt, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

/// An attribute that is missing, or of another type, passes only `ne` and `nin`.
/// A list passes if one of its items does.
#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Filter {
    Eq {
        key: String,
        value: Scalar,
    },
    Ne {
        key: String,
        value: Scalar,
    },
    Gt {
        key: String,
        value: Scalar,
    },
    Gte {
        key: String,
        value: Scalar,
    },
    Lt {
        key: String,
        value: Scalar,
    },
    Lte {
        key: String,
        value: Scalar,
    },
    In {
        key: String,
        value: Vec<Scalar>,
    },
    Nin {
        key: String,
        value: Vec<Scalar>,
    },
    And {
        filters: Vec<Filter>,
    },
    Or {
        filters: Vec<Filter>,
    },
    #[serde(skip)]
    Not(Box<Filter>),
    /// Tried on each value that the attribute has anywhere.
    #[serde(skip)]
    Passes {
        key: String,
        test: Test,
    },
}

#[derive(Clone)]
pub(crate) struct Test(pub Arc<dyn Fn(&Scalar) -> bool + Send + Sync>);

/// Ordered by type first.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a filter's value must be a string, a number or a boolean")]
pub(crate) enum Scalar {
    Flag(bool),
    Number(f64),
    Text(String),
}

impl Filter {
    /// A list of values counts as one, since each is only looked up.
    pub(crate) const MAX_CONDITIONS: usize = 1000;

    pub(crate) fn passes(key: &str, test: impl Fn(&Scalar) -> bool + Send + Sync + 'static) -> Self {
        Self::Passes { key: key.into(), test: Test(Arc::new(test)) }
    }

    pub(crate) fn conditions(&self) -> usize {
        match self {
            Self::And { filters } | Self::Or { filters } => filters.iter().map(Self::conditions).sum::<usize>().max(1),
            Self::Not(filter) => filter.conditions(),
            _ => 1,
        }
    }
}

impl Scalar {
    pub(crate) fn of(value: Value) -> Option<Self> {
        match value {
            Value::Bool(flag) => Some(Self::Flag(flag)),
            Value::Number(number) => number.as_f64().map(Self::Number),
            Value::String(text) => Some(Self::Text(text)),
            _ => None,
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Flag(_) => 0,
            Self::Number(_) => 1,
            Self::Text(_) => 2,
        }
    }

    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Ord for Scalar {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Flag(a), Self::Flag(b)) => a.cmp(b),
            // Adding zero makes -0 equal to 0.
            (Self::Number(a), Self::Number(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Scalar {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Scalar {}

impl fmt::Debug for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Test")
    }
}
