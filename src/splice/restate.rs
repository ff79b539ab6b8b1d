//! Trims the head of a new leg where it says again what the client already has.

use std::ops::Range;

use super::{
    joiner::after_apostrophe,
    piece::{Mark, Piece},
};
use crate::text::{ends_sentence, fold, is_unspaced, words};

/// A model that was given a prefill may echo all of it. Shorter matches than this are taken as its own words.
const MIN_ECHO_UNITS: usize = 3;
const LONG_HEAD_BYTES: usize = 512;

/// What the head of a later leg may repeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "each says how the leg was started")]
pub(crate) enum Overlap {
    /// After an instruction to go on: any tail of the answer, or any of its sentences.
    AfterInstruction,
    /// After a prefill that the upstream is known to echo.
    AfterEchoedPrefill,
    /// After any other prefill.
    AfterPrefill,
}

#[derive(Debug)]
pub(super) struct Restatement {
    said: Vec<String>,
    overlap: Overlap,
    head: Piece,
    /// The length of the head when it was last compared.
    compared: usize,
}

impl Restatement {
    pub(super) fn new(answer: &Piece, overlap: Overlap) -> Self {
        Self {
            said: units(answer).into_iter().map(|(_, unit)| unit).collect(),
            overlap,
            head: Piece::default(),
            compared: 0,
        }
    }

    pub(super) fn is_holding(&self) -> bool {
        !self.head.is_empty()
    }

    /// Adds to the head. Once nothing more of it can be a repeat, returns what is new.
    /// The head cannot outgrow the answer by much, since it is held only while it matches.
    pub(super) fn push(&mut self, piece: Piece, ended: bool, cap: usize) -> Option<Piece> {
        self.head.append(piece);
        let ended = ended || self.head.len() > cap;
        // The joiner needs the letters after an apostrophe, to tell whether a word goes on.
        if !ended && after_apostrophe(&self.head.text).is_some_and(|(letters, is_open)| is_open && letters.len() <= 2) {
            return None;
        }
        // Comparing a long head again at every token would take quadratic time.
        if !ended && self.compared > LONG_HEAD_BYTES && self.head.len() < self.compared + self.compared / 16 {
            return None;
        }
        self.compared = self.head.len();
        loop {
            let mut head = units(&self.head);
            if self.overlap == Overlap::AfterInstruction {
                let dots = head.iter().take_while(|(_, unit)| unit == "." || unit == "…").count();
                if dots == head.len() && !ended {
                    return None;
                }
                if dots > 0 && (dots > 1 || head[0].1 == "…") {
                    self.head.take_front(head[dots - 1].0.end);
                    continue;
                }
            }
            let open = if !ended && ends_in_open_word(&self.head.text) { take_open_word(&mut head) } else { None };
            let (repeated, reached_end) = self.longest_repeat(&head, open.as_deref(), ended)?;
            if repeated > 0 {
                self.head.take_front(head[repeated - 1].0.end);
            }
            if repeated == 0 || reached_end {
                return Some(self.head.take_all());
            }
        }
    }

    /// How many units of `head` are a repeat, and whether they reach the end of the answer. `None` if undecided.
    fn longest_repeat(
        &self,
        head: &[(Range<usize>, String)],
        open: Option<&str>,
        ended: bool,
    ) -> Option<(usize, bool)> {
        let starts = match self.overlap {
            Overlap::AfterInstruction => self.said.len(),
            Overlap::AfterEchoedPrefill => 1,
            Overlap::AfterPrefill => usize::from(self.said.len() >= MIN_ECHO_UNITS),
        };
        let mut best = (0, false);
        for start in 0..starts.min(self.said.len()) {
            let tail = &self.said[start..];
            let same = tail.iter().zip(head).take_while(|(said, (_, unit))| *said == unit).count();
            if same == tail.len() {
                if start == 0 || is_telling(tail) {
                    best = best.max((same, true));
                }
            } else if same == head.len() && !ended && open.is_none_or(|open| tail[same].starts_with(open)) {
                return None;
            } else if self.overlap == Overlap::AfterInstruction && (start == 0 || ends_sentence(&self.said[start - 1]))
            {
                // A model that starts again and then takes another path has still repeated whole sentences.
                let sentences = tail[..same].iter().rposition(|unit| ends_sentence(unit));
                best = best.max((sentences.filter(|&last| last >= 2).map_or(0, |last| last + 1), false));
            }
        }
        Some(best)
    }
}

/// Whether meeting `tail` again means a repeat. Markup, or one Han character, just as well starts something new.
fn is_telling(tail: &[String]) -> bool {
    let mut words = tail.iter().filter(|unit| unit.starts_with(char::is_alphanumeric));
    match (words.next(), words.next()) {
        (None, _) => tail.iter().all(|unit| ends_sentence(unit)),
        (Some(only), None) => !only.starts_with(is_unspaced),
        _ => true,
    }
}

/// Removes the last word, which later text may extend, with the `.` or `,` that may follow a digit.
fn take_open_word(head: &mut Vec<(Range<usize>, String)>) -> Option<String> {
    let last_word = head.iter().rposition(|(_, unit)| unit.starts_with(char::is_alphanumeric))?;
    head.drain(last_word..).next().map(|(_, unit)| unit)
}

fn ends_in_open_word(text: &str) -> bool {
    match text.strip_suffix(['.', ',']) {
        Some(number) => number.ends_with(|c: char| c.is_ascii_digit()),
        None => text.ends_with(|c: char| c.is_alphanumeric() && !is_unspaced(c)),
    }
}

/// The folded words and the punctuation of `piece`, without its markers.
fn units(piece: &Piece) -> Vec<(Range<usize>, String)> {
    let mut units = Vec::new();
    let mut words = words(&piece.text).peekable();
    let mut done = 0;
    for (at, c) in piece.text.char_indices().filter(|(_, c)| !c.is_whitespace()) {
        if at < done {
            continue;
        }
        let unit = match words.next_if(|word| word.start == at) {
            Some(word) => (word.range(), fold(word.text)),
            None => (at..at + c.len_utf8(), c.into()),
        };
        done = unit.0.end;
        if piece.mark_at(at).is_none_or(|mark| mark == Mark::Code) {
            units.push(unit);
        }
    }
    units
}
