//! The `confidence`, `ungrounded` and `keyword` triggers: holds a sentence and judges it.

mod confidence;

pub(super) use confidence::LogprobWatch;

use super::{citations::Citations, piece::Piece, prompt::Conversation};
use crate::{
    config::{Confidence, Trigger},
    query::doubt::{Doubted, queries},
    text::{FoldedText, Kind, Term, ends_sentence, is_unspaced, is_wide_punctuation, sentence_end, terms, words},
};

/// The triggers that are switched on and able to work right now.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Checks<'a> {
    pub confidence: Option<Confidence>,
    pub ungrounded: bool,
    pub cues: &'a [String],
    /// Whether a leg can resume in mid-sentence, so that words before the first doubt need not wait.
    pub prefill: bool,
}

/// What a sentence is judged against.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub checks: Checks<'a>,
    pub conversation: &'a Conversation,
    pub citations: &'a Citations,
    /// The answer up to the held text.
    pub answer: &'a str,
}

#[derive(Debug)]
pub(super) struct Doubt {
    pub trigger: Trigger,
    /// To be tried in order, until one finds something new.
    pub queries: Vec<String>,
}

#[derive(Debug)]
pub(super) enum Verdict {
    Release(Piece),
    /// A sentence has ended. If it is doubted, it stays held until it is accepted or discarded.
    Judged {
        doubt: Option<Doubt>,
        weakest: Option<f32>,
    },
}

#[derive(Debug, Default)]
pub(super) struct Judge {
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

impl Checks<'_> {
    pub(super) fn any(&self) -> bool {
        self.confidence.is_some() || self.ungrounded || !self.cues.is_empty()
    }
}

impl Judge {
    /// A judge for a new leg, which goes on from `lead`, the unfinished sentence that the client has.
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
        ripe.then(|| self.judge(self.text.len(), context).0).flatten()?.queries.into_iter().next()
    }

    pub(super) fn step(&mut self, context: &Context, ended: bool) -> Option<Verdict> {
        match self.state {
            State::Doubted { .. } => return None,
            State::Accepted { end } => {
                self.state = State::Reading;
                let mut sentence = self.text.take_front(end);
                sentence.take_front(std::mem::take(&mut self.released));
                return Some(Verdict::Release(sentence));
            }
            _ if self.held().is_empty() => return None,
            _ if !context.checks.any() => return Some(Verdict::Release(self.flush_unwatched())),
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
            return Some(Verdict::Release(self.text.copy(std::mem::replace(&mut self.released, safe)..safe)));
        }
        let end = end?;
        let (doubt, weakest) = self.judge(end, context);
        self.state = if doubt.is_some() { State::Doubted { end } } else { State::Accepted { end } };
        Some(Verdict::Judged { doubt, weakest })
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

    /// How much of the sentence can go out before it has been judged.
    fn safe_until(&self, end: Option<usize>, context: &Context) -> usize {
        let sentence = &self.text.text[..end.unwrap_or(self.text.len())];
        // An admission is known only when it is complete, and none of its words should show.
        if !context.checks.prefill || !context.checks.cues.is_empty() {
            let first = sentence.len() - sentence[self.released..].trim_start().len();
            let leading_mark = self.text.marks.iter().find(|(range, _)| range.contains(&first));
            return leading_mark.map_or(0, |(range, _)| range.end.min(sentence.len()));
        }
        let terms = terms(sentence, |at| self.text.mark_at(at).is_some());
        // The last word may still grow, and may yet join the term before it.
        let complete = if end.is_some() { terms.len() } else { terms.len().saturating_sub(1) };
        let doubtful = terms[..complete].iter().position(|term| self.suspicion(term, context).0.is_some());
        let first_held = match doubtful {
            Some(index) => index,
            None if end.is_some() => return 0,
            None => complete.saturating_sub(usize::from(complete > 0 && terms[complete - 1].kind == Kind::Name)),
        };
        let before = &sentence[..terms.get(first_held).map_or(0, |term| term.range.start)];
        // A word is held whole, with its opening punctuation, so that no seam falls inside "it's" or "part-time".
        let before =
            before.trim_end_matches(|c: char| !c.is_whitespace() && !is_unspaced(c) && !is_wide_punctuation(c));
        before.trim_end_matches(|c: char| c.is_ascii_punctuation() || matches!(c, '“' | '《' | '（')).trim_end().len()
    }

    fn judge(&self, end: usize, context: &Context) -> (Option<Doubt>, Option<f32>) {
        let sentence = &self.text.text[..end];
        let prose = |at: usize| self.text.mark_at(at).is_none();
        let terms = terms(sentence, |at| !prose(at));
        let (mut trigger, mut weakest, mut kept) = (None, None::<f32>, Vec::new());
        let mut lacks_fact = false;
        for term in terms.iter().filter(|term| term.kind != Kind::Filler) {
            let (suspicion, value) = self.suspicion(term, context);
            trigger = trigger.or(suspicion);
            lacks_fact |= suspicion.is_some() && term.kind != Kind::Content;
            if let Some((value, settings)) = value.zip(context.checks.confidence) {
                weakest = weakest.filter(|&worst| settings.measure.is_worse(worst, value)).or(Some(value));
            }
            // A doubted name that the prompt holds is no invention, and may be the very thing to look up.
            if suspicion.is_none() || (term.kind == Kind::Name && is_grounded(&sentence[term.range.clone()], context)) {
                kept.push(term);
            }
        }
        if !context.checks.cues.is_empty() {
            let prose: Vec<_> = words(sentence).filter(|word| prose(word.start)).map(|word| word.text).collect();
            let said = FoldedText::of(&prose.join(" "));
            if context.conversation.cues(context.checks.cues).iter().any(|cue| said.includes(cue)) {
                (trigger, lacks_fact) = (trigger.or(Some(Trigger::Keyword)), true);
                kept.retain(|term| term.kind != Kind::Content);
            }
        }
        let doubt = |trigger| {
            let passages: Vec<_> = context.conversation.sources(context.citations).collect();
            let doubted = Doubted { sentence, kept: &kept, lacks_fact, answer: context.answer };
            Doubt { trigger, queries: queries(&doubted, &context.conversation.question, &passages) }
        };
        (trigger.map(doubt), weakest)
    }

    /// The trigger that doubts `term`, if any, and the term's confidence measure.
    fn suspicion(&self, term: &Term, context: &Context) -> (Option<Trigger>, Option<f32>) {
        let text = &self.text.text[term.range.clone()];
        if term.kind == Kind::Filler || term.range.start < self.released {
            return (None, None);
        }
        let measured = context.checks.confidence.and_then(|settings| {
            let value = confidence::measure(&settings, &self.text.tokens, &term.range)?;
            let doubtful = settings.measure.is_worse(value, settings.threshold());
            // Doubt about a word of the question is doubt about wording.
            (!context.conversation.question.has(text)).then_some((doubtful, value))
        });
        let trigger = if measured.is_some_and(|(doubtful, _)| doubtful) {
            Some(Trigger::Confidence)
        } else {
            let checkable = context.checks.ungrounded && term.kind != Kind::Content;
            (checkable && !is_grounded(text, context)).then_some(Trigger::Ungrounded)
        };
        (trigger, measured.map(|(_, value)| value))
    }
}

fn is_grounded(term: &str, context: &Context) -> bool {
    let prompt = context.conversation.grounds(context.citations);
    prompt.contains(term) || words(term).all(|word| !word.is_unspaced() && prompt.contains(word.text))
}
