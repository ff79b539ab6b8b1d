//! Conditions on a document's attributes, in the shape of Dify's External Knowledge API.

use std::cmp::Ordering;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use serde::Deserialize;
use serde_json::Value;

use crate::index::Attributes;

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
    pub(crate) fn accept(&self, attributes: &Attributes) -> bool {
        let mut verdicts = self.conditions.iter().flatten().map(|condition| {
            let attribute = |name| attributes.get(name).unwrap_or(&Value::Null);
            condition
                .name
                .all()
                .iter()
                .any(|name| condition.comparison_operator.holds(attribute(name), &condition.value))
        });
        match self.logical_operator {
            Some(Logic::Or) => verdicts.any(|holds| holds),
            Some(Logic::And) | None => verdicts.all(|holds| holds),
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
    fn holds(self, attribute: &Value, value: &Value) -> bool {
        let texts = |test: fn(&str, &str) -> bool| text(attribute).zip(text(value)).is_some_and(|(a, b)| test(&a, &b));
        let ordered = |read: fn(&Value) -> Option<f64>, wanted: fn(Ordering) -> bool| {
            read(attribute).zip(read(value)).and_then(|(a, b)| a.partial_cmp(&b)).is_some_and(wanted)
        };
        match (self, attribute) {
            (Self::Lacks, _) => !Self::Contains.holds(attribute, value),
            (Self::IsNot, _) => !Self::Is.holds(attribute, value),
            (Self::NotIn, _) => !Self::In.holds(attribute, value),
            (Self::NotEmpty, _) => !Self::Empty.holds(attribute, value),
            (Self::Empty, Value::Array(items)) => items.is_empty(),
            (Self::Empty, _) => text(attribute).is_none_or(|text| text.is_empty()),
            (_, Value::Array(items)) => items.iter().any(|item| self.holds(item, value)),
            (Self::Contains, _) => texts(|a, b| a.contains(b)),
            (Self::StartsWith, _) => texts(|a, b| a.starts_with(b)),
            (Self::EndsWith, _) => texts(|a, b| a.ends_with(b)),
            // As text, "007" is not "7".
            (Self::Is, _) if attribute.is_number() || value.is_number() => ordered(number, Ordering::is_eq),
            (Self::Is, _) => texts(|a, b| a == b),
            (Self::In, _) => choices(value).iter().any(|choice| Self::Is.holds(attribute, choice)),
            (Self::Above, _) => ordered(number, Ordering::is_gt),
            (Self::Below, _) => ordered(number, Ordering::is_lt),
            (Self::AtLeast, _) => ordered(number, Ordering::is_ge),
            (Self::AtMost, _) => ordered(number, Ordering::is_le),
            (Self::Before, _) => ordered(time, Ordering::is_lt),
            (Self::After, _) => ordered(time, Ordering::is_gt),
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

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// Unix seconds, which is how Dify sends a time. A date with no zone is taken as UTC.
fn time(value: &Value) -> Option<f64> {
    number(value).or_else(|| {
        let text = value.as_str()?.trim().replacen(' ', "T", 1);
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
            Conditions::deserialize(conditions).unwrap().accept(attributes.as_object().unwrap())
        };
        for (operator, name, hit, miss) in cases {
            assert!(holds(operator, name, &hit) && !holds(operator, name, &miss), "{name} {operator} {hit}, {miss}");
            assert_eq!(holds(operator, "absent", &hit), operator.contains("not") || operator == "≠", "{operator}");
        }
        assert_eq!(["no", "absent", "team"].map(|name| holds("empty", name, &Value::Null)), [true, true, false]);
        assert_eq!(["no", "year"].map(|name| holds("not empty", name, &Value::Null)), [false, true]);
    }
}
