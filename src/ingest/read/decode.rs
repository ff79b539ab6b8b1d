//! Bytes to text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::ReadError;

/// Decodes a text file in any common encoding, with `\n` for every kind of line end.
pub(super) fn decode(bytes: &[u8]) -> Result<String, ReadError> {
    let (text, _) = detect(bytes).decode_with_bom_removal(bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\0', '\u{1a}']);
    let is_junk = |c: &char| *c == '\u{fffd}' || (c.is_control() && !c.is_whitespace() && *c != '\u{1b}');
    let junk = text.chars().filter(is_junk).count();
    let is_other_format = ["%PDF-", "PK\u{3}\u{4}"].iter().any(|magic| text.starts_with(magic));
    if is_other_format || (junk > 2 && junk * 50 > text.chars().count()) {
        return Err(ReadError::Binary);
    }
    if !text.contains('\r') {
        return Ok(text.to_owned());
    }
    Ok(text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"))
}

pub(super) fn detect(bytes: &[u8]) -> &'static Encoding {
    if let Some(encoding) = Encoding::for_bom(bytes).map(|(encoding, _)| encoding).or_else(|| unmarked_utf16(bytes)) {
        return encoding;
    }
    if is_mostly_utf8(bytes) {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Deny)
}

/// ASCII characters in UTF-16 put their zero bytes on one side.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = &bytes[..bytes.len().min(4096)];
    let count = |side: usize| head.chunks_exact(2).filter(|unit| unit[side] == 0 && unit[1 - side] != 0).count();
    // In Chinese or Japanese text the line ends may be the only ones.
    let has_lines = |newline: &[u8]| head.chunks_exact(2).filter(|&unit| unit == newline).count() > 1;
    [(UTF_16LE, count(1), count(0), b"\n\0"), (UTF_16BE, count(0), count(1), b"\0\n")]
        .into_iter()
        .find(|&(_, zeros, others, newline)| zeros > 1 + others * 2 && (zeros * 8 > head.len() || has_lines(newline)))
        .map(|(encoding, ..)| encoding)
}

/// One damaged or cut-off character must not turn all the others into another alphabet.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let (valid, invalid) = bytes.utf8_chunks().fold((0, 0), |(valid, invalid), chunk| {
        let wide = chunk.valid().bytes().filter(|byte| !byte.is_ascii()).count();
        (valid + wide, invalid + usize::from(!chunk.invalid().is_empty()))
    });
    valid >= invalid * 16
}
