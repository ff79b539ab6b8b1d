//! What has arrived and is not yet in the stages, because a sentence before it is being decided.

use std::collections::VecDeque;

use super::answer::Arrival;

/// The stages take text off the front of their buffers, so they are fed in parts to keep the work linear.
const PART_BYTES: usize = 1024;

/// It holds one chunk at most, since the driver reads no further while a sentence waits.
#[derive(Debug, Default)]
pub(super) struct Backlog(VecDeque<Arrival>);

impl Backlog {
    pub(super) fn push(&mut self, mut arrival: Arrival) {
        if let Some(piece) = arrival.piece.take_if(|piece| piece.len() > PART_BYTES) {
            let mut from = 0;
            while from < piece.len() {
                let to = piece.text.floor_char_boundary(from + PART_BYTES);
                self.0.push_back(Arrival { piece: Some(piece.copy(from..to)), ..Arrival::default() });
                from = to;
            }
        }
        self.0.push_back(arrival);
    }

    pub(super) fn pop(&mut self) -> Option<Arrival> {
        self.0.pop_front()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
