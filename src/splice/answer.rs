//! One choice's text, through the stages that stand between the upstream and the client:
//! scanner → announcement → restatement → joiner → scoring → sentence hold → transcript.

use serde_json::Value;

use super::{
    editor::Fate,
    hold::{Boundary, Context, PendingSentence, SentenceHold, Step},
    joiner::Joiner,
    piece::Piece,
    plan::Plan,
    restate::{Overlap, Restatement},
    scan::{Item, Rules, Scanner},
    scoring::Scoring,
    transcript::Transcript,
};
use crate::{
    config::Grounding,
    grounding::Triggers,
    prompt::{self, Conversation},
    text::sentences,
    wire::{Delta, Ending, Extras, Token},
};

/// The check reads no more of a sentence at once.
const MAX_CHECKED_BYTES: usize = 2048;
/// How much of the answer before a sentence its queries may draw on.
const RECENT_BYTES: usize = 512;
/// A longer first sentence is no announcement of a search.
const MAX_ANNOUNCEMENT_BYTES: usize = 240;
/// Tokens that carry part of a character and so have no text yet.
const MAX_UNPLACED_TOKENS: usize = 16;

/// What the stages need to know about the turn at this moment.
#[derive(Clone, Copy)]
pub(super) struct TurnContext<'a> {
    pub triggers: Triggers<'a>,
    pub mode: Grounding,
    /// Set while the outside scorer stands in for the upstream's logprobs.
    pub score_every: Option<usize>,
    pub prefill: bool,
    pub hold_bytes: usize,
    /// The profile's own reply for a `strict` turn with nothing to send.
    not_found: Option<&'a str>,
    pub conversation: &'a Conversation,
}

impl<'a> TurnContext<'a> {
    /// The context with no trigger on.
    pub(super) fn unwatched(plan: &'a Plan, mode: Grounding, conversation: &'a Conversation) -> Self {
        let (prefill, hold_bytes, not_found) =
            (plan.prefills(), plan.limits.hold_bytes, plan.profile.not_found.as_deref());
        Self { triggers: Triggers::default(), mode, score_every: None, prefill, hold_bytes, not_found, conversation }
    }

    fn not_found(&self) -> &'a str {
        self.not_found.unwrap_or_else(|| prompt::not_found(self.conversation.question.text()))
    }
}

/// Something that the turn has to act on.
#[derive(Debug)]
pub(super) enum Signal {
    Tag {
        query: String,
    },
    /// A complete sentence. No text moves until it is settled, or a new leg starts.
    Sentence(PendingSentence),
    Score {
        before: String,
        block: String,
    },
}

#[derive(Debug)]
pub(super) struct Answer {
    pub scanner: Scanner,
    /// A leg's first sentence, while it may only announce a call that the client will not see.
    announcement: Option<Piece>,
    restatement: Option<Restatement>,
    joiner: Joiner,
    scoring: Scoring,
    pub sentence: SentenceHold,
    pub transcript: Transcript,
    /// The characters of inline reasoning that the client got before the transcript.
    pub thought_chars: usize,
    hide_thoughts: bool,
    /// Whether a thought that the template is taken to have opened waits for its closing tag.
    pub holds_thought: bool,
    /// That thought, while it is held or hidden. If it is never closed, it was the answer.
    assumed_thought: Piece,
    /// A tag's query, while the text before it is decided.
    tag: Option<String>,
    /// Set while all that is held has to be decided, with no more text to go by.
    flushing: Option<Boundary>,
    unplaced: Vec<Token>,
    /// Set once the upstream has finished it.
    pub ending: Option<Ending>,
    pub calls_tool: bool,
}

/// A delta, taken apart.
#[derive(Debug, Default)]
pub(super) struct Arrival {
    /// Its text, if it has any, with the tokens that have come since the last text.
    pub piece: Option<Piece>,
    pub ending: Option<Ending>,
    pub extras: Extras,
    /// Whether the first call of the client's functions begins here, or the first of the proxy's.
    pub starts_tool_call: bool,
    pub starts_hidden_call: bool,
}

impl Answer {
    pub(super) fn new(rules: Rules, stop: Vec<String>, holds_preamble: bool) -> Self {
        Self {
            scanner: Scanner::new(rules),
            announcement: None,
            restatement: None,
            joiner: Joiner::default(),
            scoring: Scoring::default(),
            sentence: SentenceHold::default(),
            transcript: Transcript::new(stop, holds_preamble),
            thought_chars: 0,
            hide_thoughts: false,
            holds_thought: false,
            assumed_thought: Piece::default(),
            tag: None,
            flushing: None,
            unplaced: Vec::new(),
            ending: None,
            calls_tool: false,
        }
    }

    /// Takes a delta apart. Unless the client wants them, the logprobs' entries are dropped here.
    pub(super) fn receive(&mut self, delta: Delta, keeps_logprobs: bool) -> Arrival {
        let Delta { text, mut tokens, finish, mut extras, .. } = delta;
        if !keeps_logprobs {
            extras.choice.shift_remove("logprobs");
            tokens.iter_mut().for_each(|token| token.entry = Value::Null);
        }
        self.unplaced.append(&mut tokens);
        let piece = (!text.is_empty()).then(|| Piece::from_delta(text, std::mem::take(&mut self.unplaced)));
        self.unplaced.truncate(MAX_UNPLACED_TOKENS);
        let ending =
            finish.map(|reason| Ending { reason, extras: std::mem::take(&mut extras.choice), cited: Vec::new() });
        // A server that sorts out the reasoning itself leaves none in the text.
        if self.scanner.assumes_thought() && extras.reasoning().next().is_some() {
            self.scanner.give_up_thought(self.assumed_thought.take_all());
        }
        let starts_tool_call = extras.calls_tool() && !std::mem::replace(&mut self.calls_tool, true);
        Arrival { piece, ending, extras, starts_tool_call, starts_hidden_call: false }
    }

    /// The upstream has finished it. With `may_cut_tag`, a tag that is still open was cut short, and must not show.
    pub(super) fn end(&mut self, ending: Ending, may_cut_tag: bool) {
        if !self.assumed_thought.is_empty()
            && self.scanner.assumes_thought()
            && !(self.hide_thoughts && ending.reason == "length")
        {
            self.scanner.give_up_thought(self.assumed_thought.take_all());
        }
        if may_cut_tag || ending.reason == "length" {
            self.scanner.close_open_tag();
        }
        self.ending = Some(ending);
    }

    /// The delta that finishes it, for an upstream that sent none.
    pub(super) fn closing_delta(&self, choice: usize) -> Delta {
        let reason = if self.calls_tool { "tool_calls" } else { "stop" };
        Delta { choice, finish: Some(reason.into()), ..Delta::default() }
    }

    /// Its leg has failed, so no tag can be followed.
    pub(super) fn abandon_tags(&mut self) {
        self.scanner.close_open_tag();
        self.scanner.drop_tags();
        self.tag = None;
    }

    pub(super) fn said(&self) -> &str {
        &self.transcript.said.text
    }

    pub(super) fn has_begun(&self) -> bool {
        self.transcript.has_begun()
    }

    pub(super) fn hit_stop(&self) -> bool {
        self.transcript.stops.hit
    }

    pub(super) fn has_tag(&self) -> bool {
        self.tag.is_some()
    }

    pub(super) fn is_restating(&self) -> bool {
        self.restatement.as_ref().is_some_and(Restatement::is_holding)
    }

    fn is_announcing(&self) -> bool {
        self.announcement.as_ref().is_some_and(|held| !held.is_empty())
    }

    pub(super) fn is_holding(&self) -> bool {
        let early =
            self.scanner.is_holding() || self.is_announcing() || self.is_restating() || self.joiner.is_holding();
        early || self.pending_bytes() > 0 || self.transcript.stops.is_holding()
    }

    /// The size of the text that waits for a score, a sentence end or a decision.
    pub(super) fn pending_bytes(&self) -> usize {
        self.scoring.held_bytes() + self.sentence.held().len()
    }

    pub(super) fn context<'a>(&'a self, turn: &TurnContext<'a>) -> Context<'a> {
        context(turn, self.said())
    }

    /// Says `text` at once, if no stage could hold or change it. With nothing watched, that is true of most words.
    pub(super) fn say_directly(&mut self, text: &str) -> bool {
        let is_clear = self.unplaced.is_empty()
            && self.announcement.is_none()
            && self.restatement.is_none()
            && self.joiner.is_clear()
            && self.scoring.held_bytes() == 0
            && self.sentence.is_idle()
            && self.transcript.stops.are_none();
        let passes = is_clear && !text.is_empty() && !text.ends_with(' ') && self.scanner.skip(text);
        if passes {
            self.joiner.skip(text);
            self.transcript.said.text.push_str(text);
        }
        passes
    }

    /// Moves text as far as it can go. Call again once a signal has been dealt with, except a tag.
    pub(super) fn advance(&mut self, turn: &TurnContext) -> Option<Signal> {
        let ended = self.ending.is_some();
        self.scan(turn, ended);
        let forced = if self.tag.is_some() { Some(Boundary::Pause) } else { self.flushing };
        if turn.score_every.is_none() || forced.is_some() || self.scoring.held_bytes() > turn.hold_bytes {
            self.sentence.push(self.scoring.flush());
        }
        let boundary = forced.unwrap_or(match self.ending.as_ref().filter(|_| self.scoring.held_bytes() == 0) {
            Some(ending) if ending.reason == "stop" => Boundary::End,
            Some(_) => Boundary::Break,
            None => Boundary::Open,
        });
        while let Some(step) = self.sentence.step(&context(turn, &self.transcript.said.text), boundary) {
            match step {
                Step::Release(piece) => self.transcript.say(piece),
                Step::Ended(pending) => return Some(Signal::Sentence(pending)),
            }
        }
        if let Some(query) = self.tag.take() {
            return Some(Signal::Tag { query });
        }
        if self.flushing.take().is_some() {
            self.transcript.release_stop_prefix();
        }
        let block = self.scoring.due(turn.score_every?, ended)?.into();
        Some(Signal::Score { before: format!("{}{}", self.said(), self.sentence.held()), block })
    }

    /// Carries out the decision on the held sentence. Gives its place in the ledger, if it has one.
    pub(super) fn settle(&mut self, fate: &Fate) -> Option<usize> {
        if matches!(fate, Fate::Keep) {
            self.sentence.keep();
            self.flushing = None;
            return None;
        }
        let (is_fragment, held) = (self.sentence.is_fragment(), self.sentence.take());
        match fate {
            Fate::Send { ruling, is_rewrite, .. } => return self.transcript.end(held, ruling.clone(), *is_rewrite),
            Fate::SendUnchecked if is_fragment => self.transcript.say(held),
            Fate::SendUnchecked => self.transcript.end_unchecked(held),
            Fate::SendFragment => self.transcript.say_uncited(held),
            Fate::Drop(_) | Fate::Keep => self.transcript.leave_out(held),
        }
        None
    }

    /// Gives up the last of the text. If `strict` has left none, it says `not_found`.
    pub(super) fn finish(&mut self, turn: &TurnContext) {
        // A model that was cut off before its first sentence gets no `not_found`, since the documents may have the
        // answer.
        let is_answer = !self.calls_tool
            && self.ending.as_ref().is_some_and(|ending| match ending.reason.as_str() {
                "length" => self.transcript.has_left_out,
                reason => reason != "content_filter",
            });
        if turn.mode == Grounding::Strict && is_answer && !self.has_begun() {
            self.transcript.decline(turn.not_found());
            // The `not_found` reply is complete, even if the model's text was cut off.
            self.ending.iter_mut().for_each(|ending| ending.reason = "stop".into());
        }
        self.transcript.release_preamble();
        self.transcript.release_stop_prefix();
    }

    pub(super) fn scored(&mut self, tokens: Vec<Token>) {
        self.sentence.push(self.scoring.scored(tokens));
    }

    /// Has the next [`Self::advance`] decide the held sentence as if `boundary` came after it.
    pub(super) fn flush_sentence(&mut self, boundary: Boundary) {
        self.flushing = Some(boundary);
    }

    /// As [`Self::flush_sentence`], for every stage. A finished tag is still found.
    pub(super) fn flush(&mut self, turn: &TurnContext, boundary: Boundary) {
        self.scan(turn, true);
        self.flush_sentence(boundary);
    }

    /// Holds the coming leg's first sentence, in case a hidden call follows it.
    pub(super) fn hold_announcement(&mut self, holds: bool) {
        self.announcement = holds.then(Piece::default);
    }

    /// A hidden call has begun. The model does not get its announcement back, so it says any fact in it again.
    pub(super) fn drop_announcement(&mut self) {
        if self.announcement.take().is_some() {
            self.scanner.discard();
        }
    }

    /// Goes on with the leg, whose first words were a tag.
    pub(super) fn pass_over_tag(&mut self) {
        self.joiner.cut(None, None);
    }

    /// Discards whatever the old leg left. The next needs a new scanner.
    pub(super) fn start_leg(&mut self) {
        let gap = self.sentence.pending().map(|pending| pending[..pending.len() - pending.trim_start().len()].into());
        self.transcript.discard_preamble();
        self.sentence = SentenceHold::resuming(self.transcript.lead(), gap.is_some());
        self.joiner.cut(self.said().chars().next_back(), gap);
        (self.scoring, self.assumed_thought) = Default::default();
        self.unplaced.clear();
        (self.ending, self.tag, self.flushing) = (None, None, None);
        self.hide_thoughts = self.has_begun();
    }

    /// Sets what the head of the coming leg may repeat.
    pub(super) fn expect(&mut self, overlap: Overlap) {
        self.restatement = self.has_begun().then(|| Restatement::new(&self.transcript.said, overlap));
    }

    /// Takes text through the early stages, as far as a tag. With `ended`, they hold nothing back.
    fn scan(&mut self, turn: &TurnContext, ended: bool) {
        while self.tag.is_none()
            && let Some(item) = self.scanner.next(ended)
        {
            match item {
                Item::Text(piece) => self.announce(piece, false, turn.hold_bytes),
                Item::Thought(piece)
                    if (self.hide_thoughts || self.holds_thought) && self.scanner.assumes_thought() =>
                {
                    self.assumed_thought.append(piece)
                }
                Item::Thought(_) if self.hide_thoughts => {}
                Item::Thought(piece) => {
                    let mut thought = self.assumed_thought.take_all();
                    thought.append(piece);
                    self.thought_chars += thought.text.chars().count();
                    self.transcript.out.append(thought);
                }
                Item::Tag { query } => {
                    self.announce(Piece::default(), true, turn.hold_bytes);
                    self.tag = Some(query);
                }
            }
        }
        if ended && self.tag.is_none() {
            if self.is_restating() || self.is_announcing() {
                self.announce(Piece::default(), true, turn.hold_bytes);
            }
            self.scoring.push(self.joiner.flush());
        }
    }

    fn announce(&mut self, mut piece: Piece, ended: bool, cap: usize) {
        if let Some(held) = &mut self.announcement {
            held.append(piece);
            let has_second = || sentences(&held.text).filter(|sentence| !sentence.trim().is_empty()).nth(1).is_some();
            if !ended && held.len() <= MAX_ANNOUNCEMENT_BYTES && !has_second() {
                return;
            }
            piece = self.announcement.take().unwrap_or_default();
        }
        self.join(piece, ended, cap);
    }

    fn join(&mut self, piece: Piece, ended: bool, cap: usize) {
        let fresh = match &mut self.restatement {
            Some(restatement) => restatement.push(piece, ended, self.transcript.said.len() + cap),
            None => Some(piece),
        };
        if let Some(fresh) = fresh {
            self.restatement = None;
            self.scoring.push(self.joiner.push(fresh, cap));
        }
    }
}

fn context<'a>(turn: &TurnContext<'a>, said: &'a str) -> Context<'a> {
    let TurnContext { triggers, mode, prefill, hold_bytes, conversation, .. } = *turn;
    let cap = if mode == Grounding::Off { hold_bytes } else { hold_bytes.min(MAX_CHECKED_BYTES) };
    let answer = &said[said.ceil_char_boundary(said.len().saturating_sub(RECENT_BYTES))..];
    Context { triggers, mode, prefill, cap, conversation, answer }
}
