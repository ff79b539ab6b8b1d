//! Columns that only white space divides.

use std::ops::Range;

use super::super::super::table::is_amount;
use super::{Line, row::Row};

/// The rows of one table are at most this many font sizes apart.
const MAX_PITCH: f64 = 3.6;
/// The lines of one header are at most this many font sizes apart.
pub(super) const MAX_HEADER_PITCH: f64 = 2.0;

#[derive(Debug, Clone)]
pub(super) struct Columns {
    /// Where each starts and ends, from left to right.
    pub extents: Vec<(f64, f64)>,
}

impl Columns {
    /// Takes in the rows around `seed` for as long as they keep its columns apart.
    pub(super) fn grow(rows: &[Row], seed: usize, within: Range<usize>) -> (Self, Range<usize>) {
        let mut columns = Self { extents: Vec::new() };
        rows[seed].phrases.iter().for_each(|phrase| columns.add(phrase));
        let (mut start, mut end) = (seed, seed + 1);
        let mut before_singles = columns.clone();
        let mut last_full = seed;
        while end < within.end
            && pitch(rows, end) < MAX_PITCH
            && !starts_table(rows, start, end)
            && columns.take(&rows[end])
        {
            if rows[end].phrases.len() > 1 || is_wrapped(rows, end, last_full, &columns) {
                (before_singles, last_full) = (columns.clone(), end);
            }
            end += 1;
        }
        (columns, end) = (before_singles.clone(), last_full + 1);
        let mut first_full = seed;
        while start > within.start && pitch(rows, start) < MAX_PITCH {
            let is_header = !rows[start].has_amount
                && rows[start].phrases.len() > 1
                && rows[start..end].iter().any(|row| row.has_amount);
            let above = &rows[start - 1];
            let is_apart =
                is_header && (pitch(rows, start) > MAX_HEADER_PITCH || (rows[start].is_marked && !above.is_marked));
            if is_apart || !columns.take(above) {
                break;
            }
            start -= 1;
            if above.phrases.len() > 1 || (start + 1 == first_full && pitch(rows, first_full) < 0.8) {
                (before_singles, first_full) = (columns.clone(), start);
            }
        }
        (before_singles, first_full..end)
    }

    /// The columns that `phrase` overlaps. If there is none, the place where one would be.
    pub(super) fn under(&self, phrase: &Line) -> Range<usize> {
        self.between(phrase.x - 0.15 * phrase.size, phrase.end + 0.15 * phrase.size)
    }

    pub(super) fn between(&self, start: f64, end: f64) -> Range<usize> {
        self.extents.partition_point(|extent| extent.1 < start)..self.extents.partition_point(|extent| extent.0 <= end)
    }

    fn take(&mut self, row: &Row) -> bool {
        let fits = row
            .phrases
            .iter()
            .all(|phrase| self.under(phrase).len() == 1 || (self.under(phrase).is_empty() && row.phrases.len() > 1));
        row.phrases.iter().filter(|_| fits).for_each(|phrase| self.add(phrase));
        fits
    }

    fn add(&mut self, phrase: &Line) {
        let under = self.under(phrase);
        let own = self.extents[under.clone()]
            .iter()
            .fold((phrase.x, phrase.end), |own, other| (own.0.min(other.0), own.1.max(other.1)));
        self.extents.splice(under, [own]);
    }
}

/// The distance from the row above, in font sizes.
pub(super) fn pitch(rows: &[Row], at: usize) -> f64 {
    (rows[at].y - rows[at - 1].y) / rows[at].size.min(rows[at - 1].size)
}

/// Whether a lone phrase finishes a cell of the row above.
fn is_wrapped(rows: &[Row], at: usize, last_full: usize, columns: &Columns) -> bool {
    let phrase = &rows[at].phrases[0];
    at == last_full + 1
        && pitch(rows, at) < 1.5
        && (columns.under(phrase).start > 0 || phrase.text.starts_with(char::is_lowercase))
}

/// Whether a row of words stands apart, between rows with amounts: the header of another table.
fn starts_table(rows: &[Row], start: usize, at: usize) -> bool {
    let (row, above) = (&rows[at], &rows[at - 1]);
    let names_amount = |next: &Row| {
        let is_named = |value: &Line| {
            row.phrases
                .iter()
                .any(|label| label.x < value.end && value.x < label.end && label.text.contains(char::is_alphabetic))
        };
        next.phrases.iter().skip(1).any(|value| is_amount(&value.text) && is_named(value))
    };
    let is_apart = above.phrases.len() == 1
        || (row.is_marked && !above.is_marked)
        || (at > start + 1 && pitch(rows, at) > 1.4 * pitch(rows, at - 1));
    !row.has_amount
        && row.phrases.len() > 1
        && is_apart
        && rows[start..at].iter().any(|row| row.has_amount)
        && rows.get(at + 1).is_some_and(names_amount)
}
