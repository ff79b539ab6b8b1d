//! Text on its way through the core, with what is known about its parts.

use std::ops::Range;

use crate::wire::Token;

#[derive(Debug, Clone, Default)]
pub(super) struct Piece {
    pub text: String,
    /// In order. A token that a cut divides goes with the part in which it ends.
    pub tokens: Vec<Token>,
    /// In order, and never overlapping.
    pub marks: Vec<(Range<usize>, Mark)>,
}

/// Text that is not prose, and so never triggers a search.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Code,
    /// A citation of passages that the prompt holds.
    Marker,
    /// A marker that supports nothing, a withheld sentence, or a tag past the last splice. The client never sees it.
    Dropped,
    /// Ends a sentence in a JSON string whose text is checked: `\n`, or the opening quote.
    LineBreak,
}

impl Piece {
    pub(super) fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Places a delta's tokens in its text. If their lengths do not add up, each stands for all of it.
    pub(super) fn from_delta(text: String, mut tokens: Vec<Token>) -> Self {
        let lined_up = tokens.iter().map(|token| token.range.len()).sum::<usize>() == text.len();
        let mut at = 0;
        for token in &mut tokens {
            token.range = if lined_up { at..at + token.range.len() } else { 0..text.len() };
            at = token.range.end;
        }
        Self { text, tokens, marks: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.text.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn append(&mut self, other: Self) {
        if self.is_empty() {
            *self = other;
            return;
        }
        let by = self.len();
        let moved = |range: &Range<usize>| range.start + by..range.end + by;
        self.text.push_str(&other.text);
        self.tokens.extend(other.tokens.into_iter().map(|token| Token { range: moved(&token.range), ..token }));
        other.marks.iter().for_each(|(range, mark)| self.mark(moved(range), *mark));
    }

    /// Removes and returns the first `len` bytes.
    pub(super) fn take_front(&mut self, len: usize) -> Self {
        if len == self.len() {
            return self.take_all();
        }
        let moved = |range: &Range<usize>| range.start.saturating_sub(len)..range.end.saturating_sub(len);
        let ended = self.tokens.iter().take_while(|token| token.range.end <= len).count();
        let begun = self.marks.iter().take_while(|(range, _)| range.start < len);
        let front = Self {
            marks: begun.map(|(range, mark)| (range.start..range.end.min(len), *mark)).collect(),
            text: self.text.drain(..len).collect(),
            tokens: self.tokens.drain(..ended).collect(),
        };
        self.tokens.iter_mut().for_each(|token| token.range = moved(&token.range));
        self.marks.retain_mut(|(range, _)| {
            *range = moved(range);
            range.end > 0
        });
        front
    }

    /// Puts `text` in place of the first `len` bytes, whose tokens then stand for all of it.
    pub(super) fn replace_front(&mut self, len: usize, text: String) {
        let mut tokens = self.take_front(len).tokens;
        tokens.iter_mut().for_each(|token| token.range = 0..text.len());
        let rest = std::mem::replace(self, Self { text, tokens, marks: Vec::new() });
        self.append(rest);
    }

    /// What [`Piece::take_front`] would give for `part`, once the text before it had been taken.
    pub(super) fn copy(&self, part: Range<usize>) -> Self {
        let moved = |range: &Range<usize>| range.start.saturating_sub(part.start)..range.end.min(part.end) - part.start;
        let ended = |at: usize| if at == 0 { 0 } else { self.tokens.partition_point(|token| token.range.end <= at) };
        let tokens = self.tokens[ended(part.start)..ended(part.end)].iter();
        let marks = self.marks.iter().filter(|(range, _)| range.start < part.end && range.end > part.start);
        Self {
            text: self.text[part.clone()].into(),
            tokens: tokens.map(|token| Token { range: moved(&token.range), ..token.clone() }).collect(),
            marks: marks.map(|(range, mark)| (moved(range), *mark)).collect(),
        }
    }

    pub(super) fn take_all(&mut self) -> Self {
        std::mem::take(self)
    }

    /// Marks a range that lies after all earlier marks.
    pub(super) fn mark(&mut self, range: Range<usize>, mark: Mark) {
        match self.marks.last_mut() {
            Some((last, Mark::Code)) if mark == Mark::Code && last.end == range.start => last.end = range.end,
            _ => self.marks.push((range, mark)),
        }
    }

    pub(super) fn mark_at(&self, at: usize) -> Option<Mark> {
        let index = self.marks.partition_point(|(range, _)| range.end <= at);
        self.marks.get(index).filter(|(range, _)| range.start <= at).map(|(_, mark)| *mark)
    }
}

/// How many bytes at the end of `text` could be the start of `needle`.
pub(super) fn partial_match(text: &str, needle: &str) -> usize {
    let lengths = (1..needle.len().min(text.len() + 1)).rev();
    lengths.filter(|&len| needle.is_char_boundary(len)).find(|&len| text.ends_with(&needle[..len])).unwrap_or(0)
}
