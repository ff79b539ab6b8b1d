//! Applies the request's `stop` strings to the text that the client sees, across seams too.

use super::piece::Piece;

#[derive(Debug)]
pub(super) struct Stops {
    strings: Vec<Matcher>,
    held: Piece,
    /// How many bytes have gone through.
    pub passed: usize,
    pub hit: bool,
}

impl Stops {
    pub(super) fn new(strings: Vec<String>) -> Self {
        Self { strings: strings.into_iter().map(Matcher::new).collect(), held: Piece::default(), passed: 0, hit: false }
    }

    pub(super) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub(super) fn are_none(&self) -> bool {
        self.strings.is_empty()
    }

    pub(super) fn push(&mut self, piece: Piece) -> Piece {
        let start = self.held.len();
        self.held.append(piece);
        let text = &self.held.text;
        // The match that ends first is the one that a model writing token by token would have met.
        let found =
            |stop: &mut Matcher| stop.feed(&text[start..]).map(|end| (start + end, start + end - stop.text.len()));
        if let Some((_, at)) = self.strings.iter_mut().filter_map(found).min() {
            self.hit = true;
            let before = self.pass(at);
            self.held = Piece::default();
            self.strings.iter_mut().for_each(|stop| stop.matched = 0);
            return before;
        }
        let undecided = self.strings.iter().map(|stop| stop.matched).max().unwrap_or(0);
        self.pass(text.len() - undecided)
    }

    /// A stop string ends the answer even in text that the client does not get.
    pub(super) fn note_unsent(&mut self, text: &str) {
        self.hit |= self.strings.iter().any(|stop| text.contains(&stop.text));
    }

    pub(super) fn flush(&mut self) -> Piece {
        self.strings.iter_mut().for_each(|stop| stop.matched = 0);
        self.pass(self.held.len())
    }

    fn pass(&mut self, len: usize) -> Piece {
        self.passed += len;
        self.held.take_front(len)
    }
}

/// Knuth-Morris-Pratt, so that a byte costs the same however much of a long string has matched.
#[derive(Debug)]
struct Matcher {
    text: String,
    /// For each length of a match, the length of its longest end that is a beginning too.
    borders: Vec<usize>,
    matched: usize,
}

impl Matcher {
    fn new(text: String) -> Self {
        let mut own = Self { text, borders: vec![0, 0], matched: 0 };
        for at in 1..own.text.len() {
            own.step(own.text.as_bytes()[at]);
            own.borders.push(own.matched);
        }
        Self { matched: 0, ..own }
    }

    /// Where in `more` the first match ends.
    fn feed(&mut self, more: &str) -> Option<usize> {
        more.bytes().position(|byte| self.step(byte)).map(|at| at + 1)
    }

    fn step(&mut self, byte: u8) -> bool {
        while self.matched > 0 && self.text.as_bytes().get(self.matched) != Some(&byte) {
            self.matched = self.borders[self.matched];
        }
        self.matched += usize::from(self.text.as_bytes().get(self.matched) == Some(&byte));
        self.matched == self.text.len()
    }
}

/// Whether an upstream that honoured `stop` would cut every tag short.
pub(crate) fn breaks_tags(stop: &str) -> bool {
    "[RETRIEVE: ]".contains(&stop.to_ascii_uppercase()) || stop.contains(['[', ']'])
}
