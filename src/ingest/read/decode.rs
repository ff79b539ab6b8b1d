//! Bytes to text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use super::ReadError;

/// How far into a page its `charset` may stand.
const HEAD_BYTES: usize = 2048;

/// Decodes a file that does not state its encoding, with `\n` for every kind of line end.
pub(super) fn decode(bytes: &[u8]) -> Result<String, ReadError> {
    decode_as(bytes, None)
}

/// Decodes HTML by its `charset`. Editors leave that as it was when they save a page as UTF-8, or away from it.
pub(super) fn decode_page(bytes: &[u8]) -> Result<String, ReadError> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(HEAD_BYTES)]).to_ascii_lowercase();
    let label = head.split_once("charset=").or_else(|| head.split_once("encoding=")).map_or("", |(_, rest)| rest);
    let label = label.trim_start_matches(['"', '\'']).split(['"', '\'', ' ', '>', '/', ';']).next().unwrap_or_default();
    decode_as(bytes, Encoding::for_label(label.as_bytes()).filter(|stated| stated.output_encoding() != UTF_8))
}

fn decode_as(bytes: &[u8], stated: Option<&'static Encoding>) -> Result<String, ReadError> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let encoding = if str::from_utf8(bytes).is_ok() {
        UTF_8
    } else {
        stated.unwrap_or_else(|| {
            detector.feed(bytes, true);
            detector.guess(None, Utf8Detection::Deny)
        })
    };
    // A byte-order mark overrules `encoding`.
    let (text, used, _) = encoding.decode(bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\0', '\u{1a}']);
    refuse_junk(text)?;
    if used != UTF_8 && used.is_ascii_compatible() {
        refuse_damaged_utf8(bytes)?;
    }
    Ok(if text.contains('\r') {
        text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into()
    })
}

fn refuse_junk(text: &str) -> Result<(), ReadError> {
    let is_junk = |c: &char| *c == '\u{fffd}' || (c.is_control() && !c.is_whitespace() && *c != '\u{1b}');
    let junk = text.chars().filter(is_junk).count();
    let is_other_format = ["%PDF-", "PK\u{3}\u{4}"].iter().any(|magic| text.starts_with(magic));
    if is_other_format || (junk > 2 && junk * 50 > text.chars().count()) { Err(ReadError::Binary) } else { Ok(()) }
}

/// Refuses UTF-8 with a few bad bytes. Guessing another encoding for it would garble all the other characters.
fn refuse_damaged_utf8(bytes: &[u8]) -> Result<(), ReadError> {
    let good: usize =
        bytes.utf8_chunks().map(|chunk| chunk.valid().bytes().filter(|byte| !byte.is_ascii()).count()).sum();
    match bytes.utf8_chunks().next().filter(|_| good >= 4 * bytes.utf8_chunks().count()) {
        Some(first) => Err(ReadError::MixedEncodings { line: first.valid().matches('\n').count() + 1 }),
        None => Ok(()),
    }
}
