//! The last stage: the text that is final, with the ruling on each of its sentences.

use super::{
    joiner::Joiner,
    ledger::{Entry, Ledger},
    markers,
    piece::{Mark, Piece},
    stops::Stops,
};
use crate::{
    grounding::Ruling,
    text::{ends_sentence, sentences, words},
};

/// The most of a preamble that is held. A longer one goes out, since it states no fact.
const MAX_PREAMBLE_BYTES: usize = 4096;
/// A line such as "Sources: [1]" cites for the sentences before it.
const LABEL_WORDS: usize = 2;

#[derive(Debug)]
pub(super) struct Transcript {
    /// Without thoughts. A later leg goes on from it.
    pub said: Piece,
    /// Text for the client that has not been collected yet.
    pub out: Piece,
    pub ledger: Ledger,
    pub stops: Stops,
    pub has_left_out: bool,
    pub has_declined: bool,
    /// Closes the gaps that dropped markers and sentences leave.
    joiner: Joiner,
    /// Where in `said` the open sentence starts.
    open_from: usize,
    /// In `strict`, the sentences without a fact that wait for the first supported one. They may lead to nothing.
    preamble: Option<Vec<(Piece, Ruling)>>,
}

impl Transcript {
    pub(super) fn new(stop: Vec<String>, holds_preamble: bool) -> Self {
        Self {
            said: Piece::default(),
            out: Piece::default(),
            ledger: Ledger::default(),
            stops: Stops::new(stop),
            has_left_out: false,
            has_declined: false,
            joiner: Joiner::default(),
            open_from: 0,
            preamble: holds_preamble.then(Vec::new),
        }
    }

    pub(super) fn has_begun(&self) -> bool {
        !self.said.text.trim_start().is_empty()
    }

    /// The unfinished sentence that the client has.
    pub(super) fn lead(&self) -> &str {
        sentences(&self.said.text[self.open_from..]).last().filter(|last| !ends_sentence(last)).unwrap_or_default()
    }

    /// Says a part of the open sentence.
    pub(super) fn say(&mut self, piece: Piece) {
        if self.stops.hit || piece.is_empty() {
            return;
        }
        let piece = self.joiner.close_gaps(piece);
        self.said.append(Piece { text: piece.text.clone(), tokens: Vec::new(), marks: piece.marks.clone() });
        self.out.append(self.stops.push(piece));
        if self.stops.hit {
            self.said = self.said.take_front(self.stops.passed);
            self.open_from = self.open_from.min(self.said.len());
            self.ledger.truncate(self.said.len());
        }
    }

    /// Says the start of a sentence, which can cite nothing yet.
    pub(super) fn say_uncited(&mut self, fragment: Piece) {
        self.say(markers::correct(fragment, &[], false, false));
    }

    /// Says the rest of a sentence that is not checked.
    pub(super) fn end_unchecked(&mut self, rest: Piece) {
        self.say(rest);
        self.open_from = self.said.len();
    }

    /// Says the rest of a sentence, with the citations that its ruling allows. Gives its place in the ledger.
    pub(super) fn end(&mut self, rest: Piece, ruling: Ruling, is_rewrite: bool) -> Option<usize> {
        if let Some(preamble) = &mut self.preamble {
            let held: usize = preamble.iter().map(|(piece, _)| piece.len()).sum();
            if !ruling.is_supported() && held + rest.len() <= MAX_PREAMBLE_BYTES {
                preamble.push((rest, ruling));
                return None;
            }
            self.release_preamble();
        }
        let word_count = words(&self.said.text[self.open_from..]).count() + words(&markers::blanked(&rest)).count();
        let only_cites = ruling == Ruling::NoFact && word_count <= LABEL_WORDS;
        let supporting = if only_cites { self.ledger.citable().into() } else { ruling.passages() };
        self.say(markers::correct(rest, &supporting, ruling.is_supported(), self.open_from == self.said.len()));
        let (from, end) = (std::mem::replace(&mut self.open_from, self.said.len()), self.said.text.trim_end().len());
        let start = self.said.len() - self.said.text[from..].trim_start().len();
        (start < end).then(|| self.ledger.add(Entry { bytes: start..end, ruling, is_rewrite })).flatten()
    }

    /// Leaves a sentence out. What only led up to it goes too: "Yes." is no answer without its reason.
    pub(super) fn leave_out(&mut self, mut sentence: Piece) {
        let is_code = |(piece, _): &(Piece, _)| piece.marks.iter().any(|(_, mark)| *mark == Mark::Code);
        if !self.preamble.iter().flatten().any(is_code) {
            // An admission of not knowing is kept, since it stays true and should come before any aside.
            self.preamble.iter_mut().for_each(|held| held.retain(|(_, ruling)| *ruling == Ruling::Admission));
        }
        self.has_left_out = true;
        self.stops.note_unsent(&sentence.text);
        let start = sentence.len() - sentence.text.trim_start().len();
        sentence.marks = vec![(start..sentence.len(), Mark::Dropped)];
        self.say(sentence);
    }

    pub(super) fn discard_preamble(&mut self) {
        self.preamble.iter_mut().for_each(Vec::clear);
    }

    pub(super) fn release_preamble(&mut self) {
        for (sentence, ruling) in self.preamble.take().into_iter().flatten() {
            self.end(sentence, ruling, false);
        }
    }

    /// Says `reply` in place of an answer of which nothing was left.
    pub(super) fn decline(&mut self, reply: &str) {
        (self.preamble, self.has_declined, self.stops) = (None, true, Stops::new(Vec::new()));
        self.end(Piece::plain(reply), Ruling::Admission, false);
    }

    pub(super) fn release_stop_prefix(&mut self) {
        self.out.append(self.stops.flush());
    }
}
