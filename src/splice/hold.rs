//! Holds a sentence, or its part from the first doubtful word, until the checks have passed it.

use super::piece::Piece;
use crate::{
    grounding::{Checks, Finding, Sentence},
    prompt::Conversation,
    text::{ends_sentence, sentence_end, words},
};

/// What a sentence is checked by, and against.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub checks: Checks<'a>,
    /// Whether a leg can resume in mid-sentence, so that words before the first doubt need not wait.
    pub prefill: bool,
    pub conversation: &'a Conversation,
    /// The answer up to the held text.
    pub answer: &'a str,
}

#[derive(Debug)]
pub(super) enum Step {
    Release(Piece),
    /// A sentence has ended. If it is doubted, it stays held until it is accepted or discarded.
    Checked(Finding),
}

#[derive(Debug, Default)]
pub(super) struct SentenceHold {
    /// The current sentence, and whatever arrived after it.
    text: Piece,
    released: usize,
    /// Whether an unfinished sentence has given all that it can, until more of it comes.
    waits: bool,
    state: State,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
enum State {
    #[default]
    Reading,
    /// The sentence was rewritten, or ran into a cap, and passes as it is.
    Unchecked,
    Doubted {
        end: usize,
    },
    Accepted {
        end: usize,
    },
}

impl SentenceHold {
    /// A hold for a new leg, which goes on from `lead`, the unfinished sentence that the client has.
    pub(super) fn resuming(lead: &str, rewriting: bool) -> Self {
        let state = if rewriting { State::Unchecked } else { State::Reading };
        Self { text: Piece::plain(lead), released: lead.len(), waits: false, state }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.text.is_empty() && self.state == State::Reading
    }

    pub(super) fn push(&mut self, piece: Piece) {
        self.waits &= piece.is_empty();
        self.text.append(piece);
    }

    pub(super) fn held(&self) -> &str {
        &self.text.text[self.released..]
    }

    /// The doubted sentence, from its first held word.
    pub(super) fn doubted(&self) -> Option<&str> {
        match self.state {
            State::Doubted { end } => Some(&self.text.text[self.released..end]),
            _ => None,
        }
    }

    pub(super) fn accept(&mut self) {
        if let State::Doubted { end } = self.state {
            self.state = State::Accepted { end };
        }
    }

    /// Gives up on everything held, and on the rest of its sentence.
    pub(super) fn flush(&mut self) -> Piece {
        let mut held = self.text.take_all();
        held.take_front(std::mem::take(&mut self.released));
        if !held.is_empty() {
            self.state = if ends_sentence(&held.text) { State::Reading } else { State::Unchecked };
        }
        held
    }

    /// The search that the held sentence will need, if it looks complete already.
    pub(super) fn likely_query(&self, context: &Context) -> Option<String> {
        let ripe = self.state == State::Reading && context.checks.any() && ends_sentence(self.held());
        ripe.then(|| self.examine(self.text.len(), context).doubt).flatten()?.queries.into_iter().next()
    }

    pub(super) fn step(&mut self, context: &Context, ended: bool) -> Option<Step> {
        match self.state {
            State::Doubted { .. } => return None,
            State::Accepted { end } => {
                self.state = State::Reading;
                let mut sentence = self.text.take_front(end);
                sentence.take_front(std::mem::take(&mut self.released));
                return Some(Step::Release(sentence));
            }
            _ if self.held().is_empty() => return None,
            _ if !context.checks.any() => return Some(Step::Release(self.flush_unwatched())),
            _ if self.waits && !ended => return None,
            _ => {}
        }
        let settled = |at: usize| {
            self.text.mark_at(at).is_some() || words(&self.text.text[at..self.released.max(at)]).next().is_some()
        };
        let end = sentence_end(&self.text.text, settled).or(ended.then_some(self.text.len()));
        let end = end.map(|end| end.max(self.released));
        let safe = match (self.state, end) {
            (State::Unchecked, Some(end)) => {
                self.state = State::Accepted { end };
                return self.step(context, ended);
            }
            (State::Unchecked, None) => self.text.len(),
            _ => self.safe_until(end, context),
        };
        self.waits = end.is_none();
        if safe > self.released {
            return Some(Step::Release(self.text.copy(std::mem::replace(&mut self.released, safe)..safe)));
        }
        let end = end?;
        let finding = self.examine(end, context);
        self.state = if finding.doubt.is_some() { State::Doubted { end } } else { State::Accepted { end } };
        Some(Step::Checked(finding))
    }

    /// Forgets the released part of a sentence that has grown past `cap`.
    pub(super) fn trim(&mut self, cap: usize) {
        if self.released > cap && matches!(self.state, State::Reading | State::Unchecked) {
            self.text.take_front(std::mem::take(&mut self.released));
        }
    }

    fn flush_unwatched(&mut self) -> Piece {
        let held = self.flush();
        self.state = State::Reading;
        held
    }

    /// How much of the sentence can go out before it has been checked.
    fn safe_until(&self, end: Option<usize>, context: &Context) -> usize {
        let len = end.unwrap_or(self.text.len());
        if context.prefill && !context.checks.need_whole_sentence() {
            return self.with_sentence(len, context, |sentence| context.checks.safe_prefix(sentence, end.is_some()));
        }
        let first = len - self.text.text[self.released..len].trim_start().len();
        let leading_mark = self.text.marks.iter().find(|(range, _)| range.contains(&first));
        leading_mark.map_or(0, |(range, _)| range.end.min(len))
    }

    fn examine(&self, end: usize, context: &Context) -> Finding {
        self.with_sentence(end, context, |sentence| context.checks.examine(sentence, context.answer))
    }

    fn with_sentence<T>(&self, end: usize, context: &Context, check: impl FnOnce(&Sentence) -> T) -> T {
        check(&Sentence {
            text: &self.text.text[..end],
            tokens: &self.text.tokens,
            sent: self.released,
            is_prose: &|at| self.text.mark_at(at).is_none(),
            conversation: context.conversation,
        })
    }
}
