//! Token counts, summed over the legs of a turn.

use serde_json::{Value, json};

use super::Object;

#[derive(Debug, Clone, Default)]
pub(crate) struct Usage {
    total: Object,
    /// Whether any leg ended without the upstream's own count.
    pub estimated: bool,
}

impl Usage {
    /// Adds a leg. The estimates stand in for counts that the upstream did not report.
    pub(crate) fn add_leg(&mut self, reported: Option<Object>, estimate: impl FnOnce() -> (usize, usize)) {
        let mut leg = reported.unwrap_or_default();
        let count = |leg: &Object, name: &str| leg.get(name).and_then(Value::as_u64);
        if count(&leg, "prompt_tokens").and(count(&leg, "completion_tokens")).is_none() {
            let (prompt, completion) = estimate();
            self.estimated = true;
            leg.insert("prompt_tokens".into(), prompt.into());
            leg.insert("completion_tokens".into(), completion.into());
            leg.shift_remove("total_tokens");
        }
        if count(&leg, "total_tokens").is_none() {
            let parts = ["prompt_tokens", "completion_tokens"].map(|name| count(&leg, name).unwrap_or(0));
            leg.insert("total_tokens".into(), parts[0].saturating_add(parts[1]).into());
        }
        add(&mut self.total, leg);
    }

    /// The usage of a turn that made no upstream call.
    pub(crate) fn none() -> Self {
        let mut usage = Self::default();
        usage.add_leg(None, || (0, 0));
        Self { estimated: false, ..usage }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.estimated |= other.estimated;
        add(&mut self.total, other.total);
    }

    /// A count such as `prompt_tokens`, or 0.
    pub(crate) fn count(&self, name: &str) -> u64 {
        self.total.get(name).and_then(Value::as_u64).unwrap_or(0)
    }

    pub(crate) fn to_json(&self) -> Value {
        self.total.clone().into()
    }
}

fn add(total: &mut Object, leg: Object) {
    for (name, value) in leg {
        match (total.entry(name).or_insert(Value::Null), value) {
            (Value::Object(total), Value::Object(leg)) => add(total, leg),
            (Value::Number(total), Value::Number(leg)) => match total.as_u64().zip(leg.as_u64()) {
                Some((so_far, more)) => *total = so_far.saturating_add(more).into(),
                None => {
                    if let Value::Number(sum) = json!(total.as_f64().unwrap_or(0.0) + leg.as_f64().unwrap_or(0.0)) {
                        *total = sum;
                    }
                }
            },
            (_, Value::Null) => {}
            (slot, value) => *slot = value,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn details_are_summed_and_a_cancelled_leg_is_estimated() {
        let leg = json!({"prompt_tokens": 10, "completion_tokens": 2, "cost": 0.25, "details": {"cached": 4}});
        let mut usage = Usage::default();
        usage.add_leg(leg.as_object().cloned(), || (99, 99));
        usage.add_leg(leg.as_object().cloned(), || (99, 99));
        assert!(!usage.estimated);
        usage.add_leg(None, || (5, 1));
        assert!(usage.estimated);
        assert_eq!(
            usage.to_json(),
            json!({"prompt_tokens": 25, "completion_tokens": 5, "total_tokens": 30, "cost": 0.5, "details": {"cached": 8}})
        );
    }
}
