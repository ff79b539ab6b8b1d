//! Words, lines and rules on a page, and the order in which a line is read.

use unicode_bidi::{BidiClass, BidiInfo, Level, bidi_class};

use super::super::inline::is_unspaced;

/// Rules at most this far apart are merged.
pub(super) const NEAR: f64 = 2.5;
/// A page with more rules is taken for a drawing.
const MAX_RULES: usize = 1500;

#[derive(Debug, Clone)]
pub(crate) struct Word {
    pub text: String,
    pub x: f64,
    pub end: f64,
    /// The same for words in the same typeface and weight.
    pub font: u64,
}

/// Measured along and across its own direction, so that turned text reads like the rest.
#[derive(Debug, Clone)]
pub(crate) struct Line {
    /// From left to right.
    pub words: Vec<Word>,
    /// In the order of reading.
    pub text: String,
    pub x: f64,
    pub end: f64,
    /// The baseline.
    pub y: f64,
    pub size: f64,
    /// Against the page's other lines, in radians.
    pub angle: f64,
}

/// A level or upright line that is drawn on the page.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rule {
    pub at: f64,
    pub from: f64,
    pub to: f64,
}

impl Line {
    pub(crate) fn new(mut words: Vec<Word>, y: f64, size: f64, angle: f64) -> Self {
        words.sort_by(|a, b| a.x.total_cmp(&b.x));
        let x = words.first().map_or(0.0, |word| word.x);
        let end = words.iter().map(|word| word.end).fold(x, f64::max);
        Self { text: text_of(&words, size), words, x, end, y, size, angle }
    }

    pub(super) fn part(&self, words: &[Word]) -> Self {
        Self::new(words.to_vec(), self.y, self.size, self.angle)
    }

    /// The runs of words that no wide gap and no upright rule divides.
    pub(super) fn phrases<'a>(&'a self, down: &'a [Rule]) -> impl Iterator<Item = &'a [Word]> {
        self.words.chunk_by(move |left, right| {
            let rules = &down[down.partition_point(|rule| rule.at < left.end - 0.5)..];
            let is_ruled = rules
                .iter()
                .take_while(|rule| rule.at < right.x + 0.5)
                .any(|rule| rule.covers(self.y - 0.3 * self.size));
            // Accounts set a currency sign apart from its amount, and lists their bullets.
            let leads = matches!(left.text.as_str(), "$" | "€" | "£" | "¥" | "•" | "◦" | "▪" | "●");
            !is_ruled && (right.x - left.end < self.size || (leads && right.x - left.end < 6.0 * self.size))
        })
    }

    /// Whether it has a gap too wide for running text.
    pub(super) fn has_columns(&self) -> bool {
        self.words.windows(2).any(|pair| pair[1].x - pair[0].end > 2.0 * self.size)
    }

    /// Its text. Where it is a row of a table that was not recognised, bars keep the cells apart.
    pub(super) fn in_cells(&self) -> String {
        let mut cells: Vec<_> = self.phrases(&[]).map(|words| text_of(words, self.size)).collect();
        if self.text.contains(is_right_to_left) {
            cells.reverse();
        }
        if cells.len() > 2 && self.has_columns() { cells.join(" | ") } else { self.text.clone() }
    }

    /// Where on the page the middle of `word` is.
    pub(super) fn centre(&self, word: &Word) -> (f64, f64) {
        let ((sin, cos), along, across) = (self.angle.sin_cos(), word.x.midpoint(word.end), self.y - 0.3 * self.size);
        (along * cos - across * sin, along * sin + across * cos)
    }

    /// The distance down to `next` in hundredths of the font size.
    pub(super) fn drop_to(&self, next: &Self) -> f64 {
        100.0 * (next.y - self.y) / self.size.max(next.size)
    }

    pub(super) fn half_points(&self) -> usize {
        (self.size * 2.0).round() as usize
    }
}

impl Rule {
    pub(crate) fn covers(&self, place: f64) -> bool {
        (self.from - NEAR..=self.to + NEAR).contains(&place)
    }

    /// Joins the rules that continue each other, and sorts them by their place.
    pub(super) fn joined(mut rules: Vec<Self>) -> Vec<Self> {
        rules.sort_by(|a, b| a.at.total_cmp(&b.at));
        let mut joined: Vec<Self> = Vec::new();
        let mut rest = &mut rules[..];
        while let Some(at) = rest.first().map(|first| first.at) {
            let (level, first) = (
                rest.split_off_mut(..rest.partition_point(|rule| rule.at <= at + NEAR)).unwrap_or_default(),
                joined.len(),
            );
            level.sort_by(|a, b| a.from.total_cmp(&b.from));
            for rule in level {
                match joined[first..].last_mut() {
                    Some(last) if rule.from <= last.to + NEAR => last.to = last.to.max(rule.to),
                    _ => joined.push(Self { at, ..*rule }),
                }
            }
        }
        if joined.len() > MAX_RULES { Vec::new() } else { joined }
    }
}

pub(crate) fn is_right_to_left(c: char) -> bool {
    !c.is_ascii() && matches!(bidi_class(c), BidiClass::R | BidiClass::AL)
}

/// Puts glyphs or words that stand from left to right into the order of reading.
///
/// The Unicode algorithm, which turns that order into this one, also leads back.
pub(crate) fn in_reading_order<T>(items: Vec<T>, text: impl Fn(&T) -> &str, are_words: bool) -> Vec<T> {
    let count = |is: fn(char) -> bool| items.iter().filter(|item| text(item).contains(is)).count();
    let from_right = count(is_right_to_left);
    if from_right == 0 {
        return items;
    }
    let is_mostly_latin = are_words && from_right * 2 < count(|c| c.is_alphabetic() && !is_right_to_left(c));
    // One character stands for each item, and a word has a space after it.
    let stand_in = |item: &T| {
        let find = |is: fn(char) -> bool| text(item).chars().find(|&c| is(c));
        let own =
            find(is_right_to_left).map(|_| 'א').or(find(char::is_alphabetic)).or(find(char::is_numeric).map(|_| '1'));
        [own.or(find(|c| !c.is_control())).unwrap_or('!')].into_iter().chain(are_words.then_some(' '))
    };
    let probe: String = items.iter().flat_map(stand_in).collect();
    let bidi = BidiInfo::new(&probe, Some(if is_mostly_latin { Level::ltr() } else { Level::rtl() }));
    let levels: Vec<_> =
        probe.char_indices().step_by(1 + usize::from(are_words)).map(|(at, _)| bidi.levels[at]).collect();
    let mut items: Vec<_> = items.into_iter().map(Some).collect();
    BidiInfo::reorder_visual(&levels).into_iter().filter_map(|at| items[at].take()).collect()
}

fn text_of(words: &[Word], size: f64) -> String {
    let mut text = String::new();
    let mut end = f64::MIN;
    for word in in_reading_order(words.iter().collect(), |word| &word.text, true) {
        let is_han = text.ends_with(is_unspaced) && word.text.starts_with(is_unspaced) && word.x - end < 0.9 * size;
        if !text.is_empty() && !is_han {
            text.push(' ');
        }
        text += &word.text;
        end = word.end;
    }
    // Some files give a mirrored bracket the character that it looks like.
    let is_mirrored = text.contains(is_right_to_left)
        && text.find(')').zip(text.find('(')).is_some_and(|(closes, opens)| closes < opens);
    if is_mirrored {
        text.chars()
            .map(|c| {
                if c == '(' {
                    ')'
                } else if c == ')' {
                    '('
                } else {
                    c
                }
            })
            .collect()
    } else {
        text
    }
}
