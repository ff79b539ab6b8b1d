//! The forms that a leg's text can take besides prose: a thought, JSON, or a ReAct agent's scratchpad.

use crate::text::{THOUGHT_TAGS, tag::Match};

/// The starts of JSON and of a scratchpad are compared without whitespace.
const JSON_STARTS: [&str; 3] = ["{\"", "[{", "[\""];
const SCRATCHPAD_STARTS: [&str; 6] = ["Thought:", "Action:", "Question:", "FinalAnswer:", "```", "{"];
/// Enough to hold the longest of the scratchpad's labels.
const TAIL_BYTES: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Thought { closer: &'static str },
    Json,
    Scratchpad,
}

impl Form {
    /// The form of a text that begins with `start`.
    pub(super) fn of(start: &str, may_think: bool, is_react: bool) -> Match<Self> {
        let packed: String = start.split_whitespace().collect();
        let thoughts =
            THOUGHT_TAGS.iter().filter(|_| may_think).map(|&(opener, closer)| (opener, Self::Thought { closer }));
        let scratchpads = SCRATCHPAD_STARTS.iter().filter(|_| is_react).map(|&label| (label, Self::Scratchpad));
        let mut forms = thoughts.chain(scratchpads).chain(JSON_STARTS.map(|opener| (opener, Self::Json)));
        match forms.find(|(opener, _)| opener.starts_with(&packed) || packed.starts_with(opener)) {
            Some((opener, form)) if packed.starts_with(opener) => Match::Yes(form),
            Some(_) => Match::Maybe,
            None => Match::No,
        }
    }
}

/// Follows a JSON value to its end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Json {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Json {
    /// `None` if `c` ends the value.
    pub(super) fn after(mut self, c: char) -> Option<Self> {
        match (c, self.in_string) {
            _ if std::mem::take(&mut self.is_escaped) => {}
            ('\\', true) => self.is_escaped = true,
            ('"', _) => self.in_string = !self.in_string,
            ('{' | '[', false) => self.depth += 1,
            ('}' | ']', false) => self.depth = self.depth.checked_sub(1).filter(|&depth| depth > 0)?,
            _ => {}
        }
        Some(self)
    }
}

/// Looks through a scratchpad for the start of the answer, which is all of it that the user will read.
#[derive(Debug, Default)]
pub(super) struct Scratchpad {
    /// The end of the text so far, in lower case and without whitespace.
    tail: String,
    is_final: bool,
}

impl Scratchpad {
    /// Where in the next `text` the answer starts, and whether it is a JSON string.
    pub(super) fn find_answer(&mut self, text: &str) -> Option<(usize, bool)> {
        for (at, c) in text.char_indices().filter(|(_, c)| !c.is_whitespace()) {
            if self.tail.len() >= TAIL_BYTES {
                self.tail.remove(0);
            }
            self.tail.push(c.to_ascii_lowercase());
            self.is_final |= self.tail.ends_with("\"finalanswer\"");
            let is_string = self.is_final && self.tail.ends_with("\"action_input\":\"");
            if is_string || self.tail.ends_with("finalanswer:") {
                return Some((at + 1, is_string));
            }
        }
        None
    }
}
