//! Sorts a leg's text into thoughts, tags, markers, code and prose, holding back only what is undecided.

use super::piece::{Mark, Piece, partial_match};
use crate::text::tag::{self, Match};

const THOUGHTS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<thought>", "</thought>")];
/// How far past the last passage's number an invented marker is taken to reach.
const MAX_STRAY: usize = 9;

#[derive(Debug)]
pub(super) enum Item {
    Text(Piece),
    /// Part of an inline `<think>` block.
    Thought(Piece),
    Tag {
        query: String,
    },
}

/// What the scanner looks for in one leg.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rules {
    pub tags: Tags,
    /// The number of passages that markers may cite, if markers were asked for.
    pub citable: Option<usize>,
    /// Whether "16 weeks[1]." is a citation. Where the prompt has indexes, it is one more of those.
    pub glued_markers: bool,
    pub tag_bytes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Tags {
    /// The tag was not taught, so it is ordinary text.
    Ignore,
    Follow,
    /// No splice is left.
    Drop,
}

#[derive(Debug)]
pub(super) struct Scanner {
    rules: Rules,
    held: Piece,
    mode: Mode,
    behind: Behind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mode {
    LegStart,
    Thought { closer: &'static str },
    Prose,
    Inline { run: usize },
    Fence { with: char, run: usize, first_line: bool },
}

/// What the text before the scan position ended in.
#[derive(Debug, Default)]
struct Behind {
    last: char,
    last_visible: char,
    line_has_text: bool,
    marker: bool,
    /// The length of the word or number that it ends in.
    word: usize,
    /// Whether it ends as `print(` does.
    in_call: bool,
    /// How many braces are open, as in JSON.
    braces: usize,
}

/// What a bracket's place says of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    Apart,
    /// After a word, a colon or a comma, where an index or a list could stand as well.
    Glued,
    Data,
}

enum Step {
    Wait,
    Advance(usize, Option<Mark>),
    Tag(tag::Tag),
}

impl Scanner {
    pub(super) fn new(rules: Rules) -> Self {
        Self { rules, held: Piece::default(), mode: Mode::LegStart, behind: Behind::default() }
    }

    pub(super) fn push(&mut self, piece: Piece) {
        self.held.append(piece);
    }

    pub(super) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Lets `text` through unscanned, if nothing in it or before it could mean anything but prose.
    pub(super) fn skip(&mut self, text: &str) -> bool {
        let is_inert = |b: u8| b.is_ascii_alphanumeric() || matches!(b, b' ' | b'.' | b',' | b'-' | b'\'');
        let is_prose = self.mode == Mode::Prose && self.held.is_empty() && text.bytes().all(is_inert);
        if is_prose {
            text.chars().for_each(|c| self.behind.pass(c, None));
        }
        is_prose
    }

    /// The query so far, while a tag is open.
    pub(super) fn open_query(&self) -> Option<String> {
        tag::partial_query(&self.held.text).filter(|_| self.rules.tags != Tags::Ignore && self.mode == Mode::Prose)
    }

    /// Whether a closed tag waits only for the character that would make it a link.
    pub(super) fn awaits_lookahead(&self) -> bool {
        let text = &self.held.text;
        let balanced = text.matches(tag::is_closer).count() >= text.matches(tag::is_opener).count();
        balanced && text.ends_with(tag::is_closer) && self.open_query().is_some()
    }

    /// Completes a tag that the upstream cut short, or drops one that had not reached its colon.
    pub(super) fn close_open_tag(&mut self) {
        if self.open_query().is_some() && !self.awaits_lookahead() {
            self.held.text.push(']');
        } else if self.mode == Mode::Prose && tag::is_stub(&self.held.text) {
            self.held = Piece::default();
        }
    }

    pub(super) fn drop_tags(&mut self) {
        if self.rules.tags == Tags::Follow {
            self.rules.tags = Tags::Drop;
        }
    }

    /// The next item, if one is decided. With `ended`, everything is.
    pub(super) fn next(&mut self, ended: bool) -> Option<Item> {
        if self.held.is_empty() {
            return None;
        }
        if self.mode == Mode::LegStart {
            let start = self.held.text[..self.held.text.floor_char_boundary(self.rules.tag_bytes)].trim_start();
            self.mode = match THOUGHTS.iter().find(|(opener, _)| opener.starts_with(start) || start.starts_with(opener))
            {
                Some((opener, closer)) if start.starts_with(opener) => Mode::Thought { closer },
                Some(_) if !ended && self.held.len() < self.rules.tag_bytes => return None,
                _ => Mode::Prose,
            };
        }
        match self.mode {
            Mode::Thought { closer } => self.thought(closer, ended),
            _ => self.scan(ended),
        }
    }

    fn thought(&mut self, closer: &str, ended: bool) -> Option<Item> {
        let text = &self.held.text;
        let len = match text.find(closer) {
            Some(at) => {
                self.mode = Mode::Prose;
                at + closer.len()
            }
            None if ended => text.len(),
            None => text.len() - partial_match(text, closer),
        };
        (len > 0).then(|| Item::Thought(self.held.take_front(len)))
    }

    fn scan(&mut self, ended: bool) -> Option<Item> {
        let mut at = 0;
        while let Some(c) = self.held.text[at..].chars().next() {
            let (len, mark) = match self.step(at, c, ended) {
                Step::Advance(len, mark) => (len, mark),
                Step::Tag(tag) if self.rules.tags == Tags::Drop => (tag.len, Some(Mark::Dropped)),
                Step::Tag(tag) if at == 0 => {
                    self.held.take_front(tag.len);
                    return Some(Item::Tag { query: tag.query });
                }
                Step::Tag(_) | Step::Wait => break,
            };
            if let Some(mark) = mark {
                self.held.mark(at..at + len, mark);
            }
            at += len;
            self.behind.pass(self.held.text[..at].chars().next_back().unwrap_or(c), mark);
        }
        (at > 0).then(|| Item::Text(self.held.take_front(at)))
    }

    fn step(&mut self, at: usize, c: char, ended: bool) -> Step {
        let rest = &self.held.text[at..];
        let at_line_start = !self.behind.line_has_text;
        let escaped = self.mode == Mode::Prose && self.behind.last == '\\';
        let mut len = c.len_utf8();
        if (c == '`' && !escaped) || (c == '~' && at_line_start) {
            len = rest.bytes().take(self.rules.tag_bytes).take_while(|&b| char::from(b) == c).count();
            if len == rest.len() && !ended {
                return Step::Wait;
            }
        } else if tag::is_opener(c)
            && let Some(step) = self.bracket(rest, ended)
        {
            return step;
        }
        let before = self.mode;
        self.mode = match (before, c) {
            (Mode::Prose | Mode::Inline { .. }, '`' | '~') if at_line_start && len >= 3 => {
                Mode::Fence { with: c, run: len, first_line: true }
            }
            (Mode::Prose, '`') if !escaped => Mode::Inline { run: len },
            (Mode::Inline { run }, '`') if run == len => Mode::Prose,
            // A stray backtick must not make code of the lines after it.
            (Mode::Inline { .. }, '\n') => Mode::Prose,
            (Mode::Fence { with, run, first_line }, _) if c == with && len >= run && (at_line_start || first_line) => {
                Mode::Prose
            }
            (Mode::Fence { with, run, .. }, '\n') => Mode::Fence { with, run, first_line: false },
            (mode, _) => mode,
        };
        Step::Advance(len, (before != Mode::Prose || self.mode != Mode::Prose).then_some(Mark::Code))
    }

    fn bracket(&self, rest: &str, ended: bool) -> Option<Step> {
        if matches!(self.mode, Mode::Fence { .. }) {
            return None;
        }
        if self.rules.tags != Tags::Ignore {
            match (tag::tag(rest, self.rules.tag_bytes, ended), self.mode) {
                (Match::No, _) => {}
                (Match::Maybe, _) => return Some(Step::Wait),
                // A stray backtick opens no code span, so a tag after one still counts.
                (Match::Yes(tag), Mode::Inline { .. }) => {
                    let decisive = rest.char_indices().take_while(|&(at, _)| at < tag.len + self.rules.tag_bytes);
                    return match decisive.map(|(_, c)| c).find(|c| matches!(c, '`' | '\n')) {
                        Some('`') => None,
                        None if !ended && rest.len() < tag.len + self.rules.tag_bytes => Some(Step::Wait),
                        _ => Some(Step::Tag(tag)),
                    };
                }
                (Match::Yes(tag), _) => return Some(Step::Tag(tag)),
            }
        }
        let citable = self.rules.citable.filter(|_| self.mode == Mode::Prose)?;
        let (len, numbers) = match tag::marker(rest) {
            Match::Maybe if !ended => return Some(Step::Wait),
            Match::Yes(marker) => marker,
            _ => return None,
        };
        let place = self.behind.place();
        if place == Place::Data || (place == Place::Glued && !self.rules.glued_markers) {
            return None;
        }
        let is_ours = numbers.iter().all(|&n| n <= citable);
        // A list with a stray number may be data, and so may a number far beyond ours.
        let is_stray = place == Place::Apart && matches!(numbers[..], [n] if n <= citable + MAX_STRAY);
        let after = &rest[len..];
        let mark = match after.strip_prefix(' ').filter(|_| !is_ours).unwrap_or(after).chars().next() {
            _ if !is_ours && !is_stray => return None,
            None if !ended => return Some(Step::Wait),
            Some('{' | '$' | '\\' | '=') => return None,
            Some(next) if is_ours && place == Place::Glued && (next == '(' || next.is_ascii_alphanumeric()) => {
                return None;
            }
            _ if is_ours => Mark::Marker,
            // "Press [9] on the keypad" is no citation, and `[7](…)` is a link.
            Some(next) if next.is_lowercase() || after.starts_with('(') => return None,
            _ => Mark::Dropped,
        };
        Some(Step::Advance(len, Some(mark)))
    }
}

impl Behind {
    fn pass(&mut self, c: char, mark: Option<Mark>) {
        self.marker = matches!(mark, Some(Mark::Marker | Mark::Dropped)) || (self.marker && matches!(c, ' ' | ','));
        self.line_has_text = c != '\n' && (self.line_has_text || !(c.is_whitespace() || c == '>'));
        self.in_call = c == '(' && self.word > 0;
        self.word = if c.is_ascii_alphanumeric() { self.word + 1 } else { 0 };
        if mark.is_none() {
            self.braces = match c {
                '{' => self.braces + 1,
                '}' => self.braces.saturating_sub(1),
                // An open brace in prose does not outlast its paragraph.
                '\n' if self.last == '\n' => 0,
                _ => self.braces,
            };
        }
        self.last = c;
        if !c.is_whitespace() {
            self.last_visible = c;
        }
    }

    fn place(&self) -> Place {
        let follows = |signs: &[char]| self.line_has_text && signs.contains(&self.last_visible);
        // A letter or two is more likely a variable than a word.
        let is_variable = (1..=2).contains(&self.word) && !self.last.is_ascii_digit();
        let is_index = is_variable || self.in_call || matches!(self.last, '_' | ']' | '\\');
        match () {
            () if self.marker => Place::Apart,
            () if self.braces > 0 || is_index || follows(&['=']) || self.last_visible == '[' => Place::Data,
            () if self.word > 0 || self.last == ')' || follows(&[':', ',']) => Place::Glued,
            () => Place::Apart,
        }
    }
}
