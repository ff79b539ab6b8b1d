//! Applies the request's `stop` strings to the text that the client sees, across seams too.

use super::piece::{Piece, partial_match};

#[derive(Debug)]
pub(super) struct Stops {
    strings: Vec<String>,
    held: Piece,
    /// How many bytes have gone through.
    pub passed: usize,
    pub hit: bool,
}

impl Stops {
    pub(super) fn new(strings: Vec<String>) -> Self {
        Self { strings, held: Piece::default(), passed: 0, hit: false }
    }

    pub(super) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub(super) fn are_none(&self) -> bool {
        self.strings.is_empty()
    }

    pub(super) fn push(&mut self, piece: Piece) -> Piece {
        self.held.append(piece);
        let text = &self.held.text;
        // The match that ends first is the one that a model writing token by token would have met.
        let first = self.strings.iter().filter_map(|stop| text.find(stop).map(|at| (at + stop.len(), at))).min();
        if let Some((_, at)) = first {
            self.hit = true;
            let before = self.pass(at);
            self.held = Piece::default();
            return before;
        }
        let undecided = self.strings.iter().map(|stop| partial_match(text, stop)).max().unwrap_or(0);
        self.pass(text.len() - undecided)
    }

    /// A stop string ends the answer even in text that the client does not get.
    pub(super) fn note_unsent(&mut self, text: &str) {
        self.hit |= self.strings.iter().any(|stop| text.contains(stop));
    }

    pub(super) fn flush(&mut self) -> Piece {
        self.pass(self.held.len())
    }

    fn pass(&mut self, len: usize) -> Piece {
        self.passed += len;
        self.held.take_front(len)
    }
}

/// Whether an upstream that honoured `stop` would cut every tag short.
pub(crate) fn breaks_tags(stop: &str) -> bool {
    "[RETRIEVE: ]".contains(&stop.to_ascii_uppercase()) || stop.contains(['[', ']'])
}
