//! JSON as lenient parsers read it.

use std::borrow::Cow;

use serde_json::Value;

/// Parses JSON as leniently as Python and JavaScript do: a half of a surrogate pair becomes U+FFFD.
pub(super) fn parse_json(bytes: &[u8]) -> Result<Value, serde_json::Error> {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    serde_json::from_slice(bytes).or_else(|error| match mend_surrogates(bytes) {
        Cow::Borrowed(_) => Err(error),
        Cow::Owned(mended) => serde_json::from_slice(&mended),
    })
}

fn mend_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(offset) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += offset;
        match (unit(at), unit(at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => at += 6,
            (Some(0xD800..=0xDFFF), _) => mended.to_mut()[at + 2..at + 6].copy_from_slice(b"FFFD"),
            _ => {}
        }
        at += 2;
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_surrogate_is_replaced_and_a_pair_is_kept() {
        assert_eq!(parse_json(br#""\ud83d\ude00 \ud83d \\ud83d""#).unwrap(), "😀 \u{FFFD} \\ud83d");
    }
}
