//! Holds text until the outside scorer has given it logprobs.

use super::piece::Piece;
use crate::{
    text::{ends_sentence, estimate_tokens},
    wire::Token,
};

#[derive(Debug, Default)]
pub(super) struct Scoring {
    held: Piece,
    /// The length of the block that the scorer is working on.
    asked: Option<usize>,
}

impl Scoring {
    pub(super) fn push(&mut self, piece: Piece) {
        self.held.append(piece);
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.held.len()
    }

    /// The next block to score: due every `interval` tokens, and at the end of a sentence or of the leg.
    pub(super) fn due(&mut self, interval: usize, ended: bool) -> Option<&str> {
        let text = &self.held.text;
        let due = ended || ends_sentence(text) || estimate_tokens(text) >= interval;
        (due && self.asked.is_none() && !text.is_empty()).then(|| {
            self.asked = Some(text.len());
            text.as_str()
        })
    }

    /// Returns the block that was asked about, with its tokens.
    pub(super) fn scored(&mut self, tokens: Vec<Token>) -> Piece {
        self.asked.take().map_or_else(Piece::default, |len| Piece { tokens, ..self.held.take_front(len) })
    }

    pub(super) fn flush(&mut self) -> Piece {
        self.asked = None;
        self.held.take_all()
    }
}
