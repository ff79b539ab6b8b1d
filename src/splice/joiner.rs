//! Holds trailing whitespace, so that wherever text is cut out, the two sides can be joined cleanly.

use super::piece::{Mark, Piece};
use crate::text::{is_listed, is_unspaced, is_wide_punctuation};

/// What goes on a word after an apostrophe. Anything else there opens a quotation.
const CLITICS: &str = "s t d m re ve ll";

#[derive(Debug, Default)]
pub(super) struct Joiner {
    gap: Piece,
    /// The whitespace before a cut, until the text after it arrives.
    before_cut: Option<String>,
    /// Whether the cut is something dropped from within a leg, and not a seam.
    within_leg: bool,
    last: Option<char>,
}

impl Joiner {
    pub(super) fn is_holding(&self) -> bool {
        !self.gap.is_empty() && self.before_cut.is_none()
    }

    /// Whether text that ends in no whitespace would come out as it went in.
    pub(super) fn is_clear(&self) -> bool {
        self.gap.is_empty() && self.before_cut.is_none()
    }

    /// Notes text that has gone round this stage.
    pub(super) fn skip(&mut self, text: &str) {
        (self.last, self.within_leg) = (text.chars().next_back(), false);
    }

    /// Starts a seam after `last`. If a sentence was discarded, `gap` is the whitespace that stood before it.
    pub(super) fn cut(&mut self, last: Option<char>, gap: Option<String>) {
        self.remove();
        (self.last, self.within_leg) = (last, false);
        self.before_cut = gap.or(self.before_cut.take());
    }

    pub(super) fn push(&mut self, mut piece: Piece, cap: usize) -> Piece {
        let mut out = Piece::default();
        while let Some((range, _)) = piece.marks.iter().find(|(_, mark)| *mark == Mark::Dropped).cloned() {
            self.pass(piece.take_front(range.start), &mut out);
            piece.take_front(range.len());
            self.within_leg |= self.before_cut.is_none();
            self.remove();
        }
        self.pass(piece, &mut out);
        if self.gap.len() > cap {
            self.before_cut = None;
            out.append(self.flush());
        }
        out
    }

    /// As [`Self::push`], but whitespace is held only before a cut.
    pub(super) fn close_gaps(&mut self, piece: Piece) -> Piece {
        if self.is_clear() && piece.marks.iter().all(|(_, mark)| *mark != Mark::Dropped) {
            self.skip(&piece.text);
            return piece;
        }
        let mut joined = self.push(piece, usize::MAX);
        joined.append(self.flush());
        joined
    }

    /// Releases held whitespace, unless it leads only to a cut.
    pub(super) fn flush(&mut self) -> Piece {
        if !self.is_holding() {
            return Piece::default();
        }
        self.last = self.gap.text.chars().next_back();
        self.gap.take_all()
    }

    fn remove(&mut self) {
        let gap = self.gap.take_all().text;
        self.before_cut = Some(wider(self.before_cut.take().unwrap_or_default(), gap));
    }

    fn pass(&mut self, mut piece: Piece, out: &mut Piece) {
        let blank = piece.len() - piece.text.trim_start().len();
        self.gap.append(piece.take_front(blank));
        let Some(next) = piece.text.chars().next() else { return };
        let gap = self.gap.take_all();
        let closes_span =
            std::mem::take(&mut self.within_leg) && gap.is_empty() && matches!(next, '*' | '_' | '"' | '\'');
        let is_suffix = gap.is_empty()
            && self.last.is_some_and(char::is_alphanumeric)
            && after_apostrophe(&piece.text).is_some_and(|(letters, _)| is_listed(CLITICS, letters));
        out.append(match self.before_cut.take() {
            Some(before) if closes_span && !before.contains('\n') => Piece::default(),
            // The new text goes on with the last word, whatever space stood before the cut: "it" and "'s".
            Some(before) if is_suffix && !before.contains('\n') => Piece::default(),
            Some(before) => Piece::plain(joint(self.last, wider(before, gap.text), next)),
            None => gap,
        });
        let text = piece.take_front(piece.text.trim_end().len());
        self.last = text.text.chars().next_back();
        out.append(text);
        self.gap = piece;
    }
}

/// Of the whitespace on two sides of a cut, the one with more line breaks.
fn wider(before: String, after: String) -> String {
    let breaks = |gap: &str| gap.matches('\n').count();
    if breaks(&after) > breaks(&before) || before.is_empty() { after } else { before }
}

/// The letters after an opening apostrophe, and whether they may still grow.
pub(super) fn after_apostrophe(text: &str) -> Option<(&str, bool)> {
    let rest = text.strip_prefix(['\'', '’'])?;
    let end = rest.find(|c: char| !c.is_alphabetic());
    Some((&rest[..end.unwrap_or(rest.len())], end.is_none()))
}

fn joint(last: Option<char>, gap: String, next: char) -> String {
    let Some(last) = last.filter(|last| !last.is_whitespace()) else { return String::new() };
    if gap.contains('\n') {
        return gap;
    }
    let unspaced = [last, next].into_iter().any(|c| is_unspaced(c) || is_wide_punctuation(c));
    let closes = matches!(next, '.' | ',' | ';' | ':' | '!' | '?' | ')' | ']' | '%' | '”' | '’');
    let opens =
        gap.is_empty() && matches!(last, '(' | '[' | '"' | '\'' | '“' | '‘' | '$' | '€' | '£' | '-' | '/' | '*');
    let same_word = gap.is_empty() && last.is_alphanumeric() && matches!(next, '-' | '–' | '\'' | '/');
    if unspaced || closes || opens || same_word { String::new() } else { " ".into() }
}
