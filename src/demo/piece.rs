//! Groups tokens into pieces that are safe to send: whole characters, and never the start of a stop string.

use std::mem;

/// A token with its log-probability before temperature, and the likeliest tokens at its position.
pub(super) struct Scored {
    pub(super) bytes: Vec<u8>,
    pub(super) logprob: f32,
    pub(super) alternatives: Vec<(Vec<u8>, f32)>,
}

#[derive(Default)]
pub(super) struct Piece {
    pub(super) text: String,
    pub(super) tokens: Vec<Scored>,
}

/// Holds back whole tokens, so that a piece's text and its log-probabilities always cover the same bytes.
pub(super) struct Pieces {
    stops: Vec<String>,
    bytes: Vec<u8>,
    tokens: Vec<Scored>,
    stopped: bool,
}

impl Pieces {
    pub(super) fn new(stops: Vec<String>) -> Self {
        Self { stops, bytes: Vec::new(), tokens: Vec::new(), stopped: false }
    }

    pub(super) fn push(&mut self, token: Scored) -> Option<Piece> {
        self.bytes.extend(&token.bytes);
        self.tokens.push(token);
        let stops = self.stops.iter().map(String::as_bytes);
        if let Some(at) = stops.clone().filter_map(|stop| memchr::memmem::find(&self.bytes, stop)).min() {
            self.stopped = true;
            self.bytes.truncate(at);
            let mut end = 0;
            self.tokens.retain(|token| {
                let start = end;
                end += token.bytes.len();
                start < at
            });
            return self.flush();
        }
        let mut openings = stops.flat_map(|stop| (1..stop.len()).map(|length| &stop[..length]));
        if ends_mid_character(&self.bytes) || openings.any(|opening| self.bytes.ends_with(opening)) {
            return None;
        }
        self.flush()
    }

    pub(super) fn stopped(&self) -> bool {
        self.stopped
    }

    pub(super) fn flush(&mut self) -> Option<Piece> {
        let text = String::from_utf8_lossy(&mem::take(&mut self.bytes)).into_owned();
        (!self.tokens.is_empty()).then(|| Piece { text, tokens: mem::take(&mut self.tokens) })
    }
}

fn ends_mid_character(bytes: &[u8]) -> bool {
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    str::from_utf8(tail).is_err_and(|error| error.error_len().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_half_characters_and_possible_stops() {
        let mut pieces = Pieces::new(vec!["END".into()]);
        let tokens: [&[u8]; 6] = [b"\xE5\x8C", b"\x97", b" E", b"gg", b". EN", b"D!"];
        let sent = tokens.map(|bytes| {
            let piece = pieces.push(Scored { bytes: bytes.into(), logprob: 0.0, alternatives: Vec::new() });
            piece.map_or((String::new(), 0), |piece| (piece.text, piece.tokens.len()))
        });
        let expected = [("", 0), ("北", 2), ("", 0), (" Egg", 2), ("", 0), (". ", 1)];
        assert_eq!(sent, expected.map(|(text, tokens)| (text.to_owned(), tokens)));
        assert!(pieces.stopped());
    }
}
