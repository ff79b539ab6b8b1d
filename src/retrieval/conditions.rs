//! Conditions on a document's attributes, in the shape of Dify's External Knowledge API.

use std::{borrow::Cow, cmp::Ordering};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use serde::Deserialize;
use serde_json::Value;

use crate::filter::{Filter, Scalar};

#[derive(Debug, Deserialize)]
pub(crate) struct Conditions {
    logical_operator: Option<Logic>,
    conditions: Option<Vec<Condition>>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Logic {
    And,
    Or,
}

#[derive(Debug, Deserialize)]
struct Condition {
    name: Fields,
    comparison_operator: Operator,
    #[serde(default)]
    value: Value,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "a condition's name must be a string or an array of strings")]
enum Fields {
    One(String),
    AnyOf(Vec<String>),
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Operator {
    Contains,
    #[serde(rename = "not contains")]
    Lacks,
    #[serde(rename = "start with")]
    StartsWith,
    #[serde(rename = "end with")]
    EndsWith,
    #[serde(alias = "=")]
    Is,
    #[serde(rename = "is not", alias = "≠", alias = "!=")]
    IsNot,
    In,
    #[serde(rename = "not in")]
    NotIn,
    #[serde(alias = "null")]
    Empty,
    #[serde(rename = "not empty", alias = "not null")]
    NotEmpty,
    #[serde(rename = ">")]
    Above,
    #[serde(rename = "<")]
    Below,
    #[serde(rename = "≥", alias = ">=")]
    AtLeast,
    #[serde(rename = "≤", alias = "<=")]
    AtMost,
    Before,
    After,
}

impl Conditions {
    pub(crate) fn is_empty(&self) -> bool {
        self.conditions.as_ref().is_none_or(Vec::is_empty)
    }

    /// How many comparisons one document may cost.
    pub(crate) fn comparisons(&self) -> usize {
        let cost = |Condition { name, comparison_operator, value }: &Condition| {
            let is_list = matches!(comparison_operator, Operator::In | Operator::NotIn);
            name.all().len() * if is_list { choices(value).len().max(1) } else { 1 }
        };
        self.conditions.iter().flatten().map(cost).sum()
    }

    /// A missing attribute passes only `empty` and the negations.
    pub(crate) fn into_filter(self) -> Filter {
        let filter = |Condition { name, comparison_operator, value }| Filter::Or {
            filters: name.all().iter().map(|key| comparison_operator.filter(key, &value)).collect(),
        };
        let filters = self.conditions.into_iter().flatten().map(filter).collect();
        match self.logical_operator {
            Some(Logic::Or) => Filter::Or { filters },
            Some(Logic::And) | None => Filter::And { filters },
        }
    }
}

impl Fields {
    fn all(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::AnyOf(names) => names,
        }
    }
}

impl Operator {
    fn filter(self, key: &str, value: &Value) -> Filter {
        let not = |opposite: Self| Filter::Not(opposite.filter(key, value).into());
        let texts = |test: fn(&str, &str) -> bool| {
            let wanted = Scalar::of(value.clone()).map(|value| text(&value).into_owned());
            Filter::passes(key, move |own| wanted.as_ref().is_some_and(|wanted| test(&text(own), wanted)))
        };
        let ordered = |read: fn(&Scalar) -> Option<f64>, holds: fn(Ordering) -> bool| {
            let wanted = Scalar::of(value.clone()).and_then(|value| read(&value));
            Filter::passes(key, move |own| {
                read(own).zip(wanted).and_then(|(a, b)| a.partial_cmp(&b)).is_some_and(holds)
            })
        };
        match self {
            Self::Lacks => not(Self::Contains),
            Self::IsNot => not(Self::Is),
            Self::NotIn => not(Self::In),
            Self::Empty => not(Self::NotEmpty),
            Self::NotEmpty => Filter::passes(key, |own| !text(own).is_empty()),
            Self::Contains => texts(|a, b| a.contains(b)),
            Self::StartsWith => texts(|a, b| a.starts_with(b)),
            Self::EndsWith => texts(|a, b| a.ends_with(b)),
            Self::Is if value.is_number() => ordered(number, Ordering::is_eq),
            // As text, "007" is not "7".
            Self::Is => {
                let written = Scalar::of(value.clone()).map(|value| text(&value).into_owned());
                let readings = written.into_iter().flat_map(|written| {
                    let (number, flag) =
                        (written.trim().parse().map(Scalar::Number), written.parse().map(Scalar::Flag));
                    [number.ok(), flag.ok(), Some(Scalar::Text(written))]
                });
                Filter::In { key: key.into(), value: readings.flatten().collect() }
            }
            Self::In => {
                Filter::Or { filters: choices(value).iter().map(|choice| Self::Is.filter(key, choice)).collect() }
            }
            Self::Above => ordered(number, Ordering::is_gt),
            Self::Below => ordered(number, Ordering::is_lt),
            Self::AtLeast => ordered(number, Ordering::is_ge),
            Self::AtMost => ordered(number, Ordering::is_le),
            Self::Before => ordered(time, Ordering::is_lt),
            Self::After => ordered(time, Ordering::is_gt),
        }
    }
}

/// Dify's form gives a list as one string with commas.
fn choices(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.clone(),
        Value::String(list) => list.split(',').map(|item| item.trim().into()).collect(),
        other => vec![other.clone()],
    }
}

fn text(value: &Scalar) -> Cow<'_, str> {
    match value {
        Scalar::Text(text) => text.into(),
        Scalar::Number(number) => number.to_string().into(),
        Scalar::Flag(flag) => flag.to_string().into(),
    }
}

fn number(value: &Scalar) -> Option<f64> {
    if let Scalar::Number(number) = value { Some(*number) } else { text(value).trim().parse().ok() }
}

/// Unix seconds, which is how Dify sends a time. A date with no zone is taken as UTC.
fn time(value: &Scalar) -> Option<f64> {
    number(value).or_else(|| {
        let text = text(value).trim().replacen(' ', "T", 1);
        let zoned = DateTime::parse_from_rfc3339(&text).map(|time| time.naive_utc());
        let naive = zoned.or_else(|_| text.parse()).or_else(|_| NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M"));
        let time = naive.or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN))).ok()?;
        Some(time.and_utc().timestamp() as f64)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_operator_tells_a_match_from_a_miss() {
        let attributes = json!({"team": "Deck crew", "year": 2026, "from": "2026-03-01", "tags": ["a", "b"], "no": ""});
        let cases = [
            ("contains", "team", json!("k cr"), json!("engine")),
            ("contains", "tags", json!("b"), json!("c")),
            ("not contains", "team", json!("engine"), json!("crew")),
            ("start with", "team", json!("Deck"), json!("crew")),
            ("end with", "team", json!("crew"), json!("Deck")),
            ("is", "team", json!("Deck crew"), json!("Deck")),
            ("is not", "team", json!("Deck"), json!("Deck crew")),
            ("in", "year", json!("2025, 2026"), json!(["2024"])),
            ("not in", "team", json!(["Galley"]), json!(["Galley", "Deck crew"])),
            ("=", "year", json!("2026.0"), json!(2025)),
            ("≠", "year", json!(2025), json!(2026)),
            (">", "year", json!(2025), json!(2026)),
            ("<", "year", json!(2027), json!(2026)),
            ("≥", "year", json!(2026), json!(2027)),
            ("≤", "year", json!(2026), json!(2025)),
            ("before", "from", json!(1_772_323_201), json!("2026-03-01T01:00:00+01:00")),
            ("after", "from", json!("2026-02-28 23:59"), json!("not a date")),
        ];
        let holds = |operator: &str, name: &str, value: &Value| {
            let conditions = json!({"conditions": [{"name": name, "comparison_operator": operator, "value": value}]});
            Conditions::deserialize(conditions).unwrap().into_filter().accepts(attributes.as_object().unwrap())
        };
        for (operator, name, hit, miss) in cases {
            assert!(holds(operator, name, &hit) && !holds(operator, name, &miss), "{name} {operator} {hit}, {miss}");
            assert_eq!(holds(operator, "absent", &hit), operator.contains("not") || operator == "≠", "{operator}");
        }
        assert_eq!(["no", "absent", "team"].map(|name| holds("empty", name, &Value::Null)), [true, true, false]);
        assert_eq!(["no", "year"].map(|name| holds("not empty", name, &Value::Null)), [false, true]);
    }
}
