//! Sorts a leg's text into thoughts, tags, markers, code and prose, holding back only what is undecided.

use super::piece::{Mark, Piece, partial_match};
use crate::text::tag::{self, Match};

const THOUGHTS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<thought>", "</thought>")];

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
            (Mode::Inline { .. }, '\n') if at_line_start => Mode::Prose,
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
        let is_glued = self.rules.glued_markers && self.behind.ends_in_word();
        let is_prose = self.mode == Mode::Prose && (is_glued || !self.behind.expects_data());
        let citable = self.rules.citable.filter(|_| is_prose)?;
        match tag::marker(rest) {
            Match::Maybe if !ended => Some(Step::Wait),
            Match::Yes((len, numbers)) if is_glued => match rest[len..].chars().next() {
                None if !ended => Some(Step::Wait),
                None | Some('.' | ',' | ';' | '\n' | '。' | '，' | '[') if numbers.iter().all(|&n| n <= citable) => {
                    Some(Step::Advance(len, Some(Mark::Marker)))
                }
                _ => None,
            },
            Match::Yes((len, numbers)) if numbers.iter().all(|&n| n <= citable) => {
                Some(Step::Advance(len, Some(Mark::Marker)))
            }
            // A list with a stray number may be data, and `[7](…)` is a link: both stay.
            Match::Yes((len, numbers)) if numbers.len() == 1 => match rest[len..].chars().next() {
                None if !ended => Some(Step::Wait),
                Some('(') => None,
                _ => Some(Step::Advance(len, Some(Mark::Dropped))),
            },
            _ => None,
        }
    }
}

impl Behind {
    fn pass(&mut self, c: char, mark: Option<Mark>) {
        self.marker = matches!(mark, Some(Mark::Marker | Mark::Dropped)) || (self.marker && matches!(c, ' ' | ','));
        self.line_has_text = c != '\n' && (self.line_has_text || !(c.is_whitespace() || c == '>'));
        self.word = if c.is_ascii_alphanumeric() { self.word + 1 } else { 0 };
        self.last = c;
        if !c.is_whitespace() {
            self.last_visible = c;
        }
    }

    /// A letter or two is more likely a variable.
    fn ends_in_word(&self) -> bool {
        !self.marker && (self.word > 2 || self.last.is_ascii_digit())
    }

    /// Whether a bracket here is an index or a JSON array.
    fn expects_data(&self) -> bool {
        let indexed = self.last.is_ascii_alphanumeric() || matches!(self.last, '_' | ']' | ')' | '\\');
        let assigned = self.line_has_text && matches!(self.last_visible, ':' | '=' | ',') || self.last_visible == '[';
        !self.marker && (indexed || assigned)
    }
}
