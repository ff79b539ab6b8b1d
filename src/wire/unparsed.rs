//! Keeps the large fields that the proxy does not read as the text that they came in.
//!
//! As a tree, a list of small numbers takes seventy times its size.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serializer;
use serde_json::value::RawValue;

use super::Object;
use crate::text::is_listed;

/// A field with fewer values is parsed like any other.
const MANY_VALUES: usize = 1000;

#[derive(Debug, Clone, Default)]
pub(crate) struct Unparsed(Option<Arc<IndexMap<String, Box<RawValue>>>>);

impl Unparsed {
    /// Takes the large fields that are not listed in `read` out of `body`, and leaves `true` in the place of each.
    pub(crate) fn take_from(body: &mut Vec<u8>, read: &str) -> Self {
        // The fields are held in a map, so their number needs a cap too.
        let (values, fields) = count(body);
        let parsed = (values > MANY_VALUES && fields <= MANY_VALUES).then(|| serde_json::from_slice(body).ok());
        let Some(mut fields): Option<IndexMap<String, &RawValue>> = parsed.flatten() else { return Self::default() };
        let is_unread =
            |name: &str, value: &RawValue| !is_listed(read, name) && count(value.get().as_bytes()).0 > MANY_VALUES;
        let unread = fields.iter_mut().filter(|(name, value)| is_unread(name, value));
        let taken: IndexMap<_, _> =
            unread.map(|(name, value)| (name.clone(), std::mem::replace(value, RawValue::TRUE).to_owned())).collect();
        if !taken.is_empty() {
            *body = serde_json::to_vec(&fields).unwrap_or_default();
        }
        Self(Some(taken.into()))
    }

    /// Writes `body` with those fields back in their places.
    pub(crate) fn write(&self, body: &Object, out: &mut Vec<u8>) {
        #[derive(serde::Serialize)]
        #[serde(untagged)]
        enum Field<'a> {
            Raw(&'a RawValue),
            Parsed(&'a serde_json::Value),
        }
        let raw = |name: &String| self.0.as_ref()?.get(name).map(|raw| Field::Raw(raw));
        let fields = body.iter().map(|(name, value)| (name, raw(name).unwrap_or(Field::Parsed(value))));
        // Writing to memory cannot fail.
        let _ = serde_json::Serializer::new(out).collect_map(fields);
    }
}

/// About how many values a JSON text holds, without parsing it.
pub(crate) fn count_values(json: &[u8]) -> usize {
    count(json).0
}

/// The values in all, and those at the top.
fn count(json: &[u8]) -> (usize, usize) {
    let (mut all, mut top, mut depth, mut at) = (1, 1, 0, 0);
    while let Some(&byte) = json.get(at) {
        at += 1;
        match byte {
            b'[' | b'{' => (all, depth) = (all + 1, depth + 1),
            b']' | b'}' => depth -= 1,
            b',' => (all, top) = (all + 1, top + usize::from(depth == 1)),
            b'"' => loop {
                let Some(offset) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) else {
                    return (all, top);
                };
                at += offset + 1;
                if json[at - 1] == b'"' {
                    break;
                }
                at += 1;
            },
            _ => {}
        }
    }
    (all, top)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_unknown_field_goes_on_as_it_came() {
        let list = format!("[{}1.50]", "0, ".repeat(MANY_VALUES));
        let mut body = format!(r#"{{"a": "x,\"[", "mine": {list}, "theirs": {list}, "z": 1}}"#).into_bytes();
        let unparsed = Unparsed::take_from(&mut body, "mine");
        assert_eq!(count_values(&body), MANY_VALUES + 6);
        let (mut parsed, mut sent): (Object, _) = (serde_json::from_slice(&body).unwrap(), Vec::new());
        parsed["mine"] = 2.into();
        unparsed.write(&parsed, &mut sent);
        assert_eq!(String::from_utf8(sent).unwrap(), format!(r#"{{"a":"x,\"[","mine":2,"theirs":{list},"z":1}}"#));
    }
}
