//! Sorts a leg's text into thoughts, tags, markers, code and prose, holding back only what is undecided.

use super::{
    forms::{Form, Json, Scratchpad},
    piece::{Mark, Piece, partial_match},
    place::{Lookbehind, Place},
};
use crate::text::{
    THOUGHT_TAGS, echo,
    tag::{self, Match},
};

/// How far past the last passage's number an invented marker is taken to reach.
const MAX_STRAY: usize = 9;
/// What follows the label of a Markdown link definition.
const LINK_DEFINITION: &str = ": http";

#[derive(Debug)]
pub(super) enum Item {
    Text(Piece),
    /// Part of a `<think>` block, or of a ReAct scratchpad.
    Thought(Piece),
    Tag {
        query: String,
    },
}

/// What the scanner looks for in one leg.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rules {
    pub tags: Tags,
    /// The functions whose call, written as text, counts as a tag.
    pub functions: &'static [&'static str],
    /// The number of passages that markers may cite, if markers were asked for.
    pub citable: Option<usize>,
    /// Whether "16 weeks[1]." is a citation. Where the prompt has indexes, it is one more of those.
    pub glued_markers: bool,
    pub tag_bytes: usize,
    pub is_react: bool,
    /// Whether the chat template has opened a thought.
    pub in_thought: bool,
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
    behind: Lookbehind,
    scratchpad: Scratchpad,
    /// Whether the text is a ReAct agent's answer, inside its JSON string.
    in_string: bool,
    has_thought: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The form of the text is not known yet.
    Start {
        may_think: bool,
    },
    /// The closer is `None` if the template opened it.
    Thought {
        closer: Option<&'static str>,
    },
    /// The rest of a thought whose start was taken for prose. It has to stay in line behind that.
    LateThought {
        closer: &'static str,
    },
    Scratchpad,
    Json(Json),
    /// What follows a ReAct agent's answer.
    Trailer,
    Prose,
    Inline {
        run: usize,
    },
    Fence {
        with: char,
        run: usize,
        first_line: bool,
    },
}

enum Step {
    Wait,
    Advance(usize, Option<Mark>),
    Tag(tag::Tag),
    /// A passage's label, which stands for the marker with its number.
    Label {
        len: usize,
        number: usize,
    },
}

impl Scanner {
    pub(super) fn new(rules: Rules) -> Self {
        let mode = if rules.in_thought { Mode::Thought { closer: None } } else { Mode::Start { may_think: true } };
        let (held, behind, scratchpad) = Default::default();
        Self { rules, held, mode, behind, scratchpad, in_string: false, has_thought: false }
    }

    /// Whether the text is taken for a thought only because the template is known to open one.
    pub(super) fn assumes_thought(&self) -> bool {
        self.mode == Mode::Thought { closer: None }
    }

    /// The template has opened no thought after all, and `text` was the answer.
    pub(super) fn give_up_thought(&mut self, mut text: Piece) {
        text.append(self.held.take_all());
        (self.held, self.mode) = (text, Mode::Start { may_think: true });
    }

    /// What is taken for prose turns out to be a thought, which `closer` will end.
    pub(super) fn notice_thought(&mut self, closer: &'static str) {
        if matches!(self.mode, Mode::Start { .. } | Mode::Prose | Mode::Inline { .. }) {
            self.mode = Mode::LateThought { closer };
        }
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
        let is_prose =
            self.mode == Mode::Prose && !self.rules.is_react && self.held.is_empty() && text.bytes().all(is_inert);
        if is_prose {
            text.chars().for_each(|c| self.behind.pass(c, None));
        }
        is_prose
    }

    /// The query so far, while a tag is open.
    pub(super) fn open_query(&self) -> Option<String> {
        let is_prose = matches!(self.mode, Mode::Prose | Mode::Json(_));
        tag::partial_query(&self.held.text).filter(|_| self.rules.tags != Tags::Ignore && is_prose)
    }

    /// Whether the next `text` may complete a tag, in a leg that has shown no thought.
    pub(super) fn may_follow_tag(&self, text: &str) -> bool {
        let all = format!("{}{text}", self.held.text);
        let has_head = all.match_indices(tag::is_opener).any(|(at, _)| matches!(tag::head(&all[at..]), Match::Yes(_)));
        has_head && self.rules.tags == Tags::Follow && !self.has_thought && Form::of(&all, true, false) == Match::No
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
        } else if self.holds_stub() {
            self.held = Piece::default();
        }
    }

    fn holds_stub(&self) -> bool {
        let text = &self.held.text;
        let is_label = self.rules.citable.is_some() && echo::is_open_label(text);
        (self.mode == Mode::Prose && (tag::is_stub(text) || is_label))
            || (self.may_call() && echo::is_open_call(text, self.rules.functions))
    }

    fn may_call(&self) -> bool {
        !self.rules.functions.is_empty() && (self.mode == Mode::Prose || self.mode == Mode::Json(Json::default()))
    }

    /// Discards the prose that it has not decided yet.
    pub(super) fn discard(&mut self) {
        if !matches!(self.mode, Mode::Thought { .. }) {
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
        if let Mode::Start { may_think } = self.mode {
            let start = &self.held.text[..self.held.text.floor_char_boundary(self.rules.tag_bytes)];
            self.mode = match Form::of(start, may_think, self.rules.is_react) {
                Match::Yes(Form::Thought { closer }) => Mode::Thought { closer: Some(closer) },
                Match::Yes(Form::Json) => Mode::Json(Json::default()),
                Match::Yes(Form::Scratchpad) => Mode::Scratchpad,
                Match::Maybe if !ended && self.held.len() < self.rules.tag_bytes => return None,
                _ => Mode::Prose,
            };
        }
        match self.mode {
            Mode::Thought { closer } => self.thought(closer, ended).map(Item::Thought),
            Mode::LateThought { closer } => self.thought(Some(closer), ended).map(|mut piece| {
                piece.mark(0..piece.len(), Mark::Code);
                Item::Text(piece)
            }),
            Mode::Scratchpad => {
                let answer = self.scratchpad.find_answer(&self.held.text);
                if let Some((_, in_string)) = answer {
                    (self.mode, self.in_string) = (Mode::Prose, in_string);
                }
                Some(Item::Thought(self.held.take_front(answer.map_or(self.held.len(), |(at, _)| at))))
            }
            _ => self.scan(ended),
        }
    }

    /// As much as is known to be the thought's. With no `closer` given, any ends it.
    fn thought(&mut self, closer: Option<&str>, ended: bool) -> Option<Piece> {
        self.has_thought = true;
        let text = &self.held.text;
        let closers = THOUGHT_TAGS.iter().map(|(_, any)| *any).filter(|any| closer.is_none_or(|own| own == *any));
        let len = match closers.clone().filter_map(|closer| Some(text.find(closer)? + closer.len())).min() {
            Some(end) => {
                self.mode = Mode::Start { may_think: false };
                end
            }
            None if ended => text.len(),
            None => text.len() - closers.map(|closer| partial_match(text, closer)).max().unwrap_or(0),
        };
        (len > 0).then(|| self.held.take_front(len))
    }

    fn scan(&mut self, ended: bool) -> Option<Item> {
        let mut at = 0;
        while let Some(c) = self.held.text[at..].chars().next() {
            let step = self.step(at, c, ended);
            // What looked like the start of JSON was a call.
            if matches!(step, Step::Tag(_)) && self.mode == Mode::Json(Json::default()) {
                self.mode = Mode::Prose;
            }
            let (len, mark) = match step {
                Step::Advance(len, mark) => (len, mark),
                Step::Tag(tag) if self.rules.tags == Tags::Drop => (tag.len, Some(Mark::Dropped)),
                Step::Tag(tag) if at == 0 => {
                    self.held.take_front(tag.len);
                    return Some(Item::Tag { query: tag.query });
                }
                Step::Label { len, number } if at == 0 => {
                    self.held.replace_front(len, format!("[{number}]"));
                    continue;
                }
                Step::Tag(_) | Step::Label { .. } | Step::Wait => break,
            };
            if let Some(mark) = mark {
                self.held.mark(at..at + len, mark);
            }
            at += len;
            let last = self.held.text[..at].chars().next_back().filter(|_| mark != Some(Mark::LineBreak));
            self.behind.pass(last.unwrap_or('\n'), mark);
        }
        (at > 0).then(|| Item::Text(self.held.take_front(at)))
    }

    fn step(&mut self, at: usize, c: char, ended: bool) -> Step {
        let echo = matches!(c, '[' | '{' | '<').then(|| self.echo(&self.held.text[at..], ended)).flatten();
        if let Some(step) = echo.or_else(|| self.data(at, c, ended)) {
            return step;
        }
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

    /// The step at a call or a label that the model has copied from its prompt.
    fn echo(&self, rest: &str, ended: bool) -> Option<Step> {
        let Rules { functions, citable, tag_bytes, .. } = self.rules;
        let call = if self.may_call() { echo::call(rest, functions, tag_bytes) } else { Match::No };
        let citable = citable.filter(|_| self.mode == Mode::Prose);
        match (call, citable.map_or(Match::No, |_| echo::label(rest, tag_bytes))) {
            (Match::Yes(tag), _) => Some(Step::Tag(tag)),
            (_, Match::Yes((len, number))) if (1..=citable?).contains(&number) => Some(Step::Label { len, number }),
            (Match::Maybe, _) | (_, Match::Maybe) if !ended => Some(Step::Wait),
            _ => None,
        }
    }

    /// The step in JSON, and at an escape or the end of a ReAct agent's string.
    fn data(&mut self, at: usize, c: char, ended: bool) -> Option<Step> {
        let (rest, mut len) = (&self.held.text[at..], c.len_utf8());
        match (self.mode, c) {
            (Mode::Json(json), _) => {
                if let Some(step) = Some(rest).filter(|_| tag::is_opener(c)).and_then(|rest| self.bracket(rest, ended))
                {
                    return Some(step);
                }
                self.mode = json.after(c).map_or(Mode::Prose, Mode::Json);
            }
            (Mode::Trailer, _) => {}
            (_, '"') if self.in_string => self.mode = Mode::Trailer,
            (_, '\\') if self.in_string => match rest[1..].chars().next() {
                None if !ended => return Some(Step::Wait),
                Some('n') => return Some(Step::Advance(2, Some(Mark::LineBreak))),
                escaped => len += escaped.map_or(0, char::len_utf8),
            },
            // The scratchpad began in words of the model's own, and was taken for prose. Its last sentence ends here.
            _ if self.rules.is_react && !self.in_string => {
                self.scratchpad.find_answer(&rest[..len]).filter(|&(_, is_string)| is_string)?;
                (self.mode, self.in_string, self.behind) = (Mode::Prose, true, Lookbehind::default());
                return Some(Step::Advance(len, Some(Mark::LineBreak)));
            }
            _ => return None,
        }
        Some(Step::Advance(len, Some(Mark::Code)))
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
        if !self.behind.line_has_text && after.starts_with(LINK_DEFINITION) {
            return None;
        }
        if !self.behind.line_has_text && !ended && LINK_DEFINITION.starts_with(after) {
            return Some(Step::Wait);
        }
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
