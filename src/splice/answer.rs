//! One choice's text, through the stages that stand between the upstream and the client:
//! scanner → restatement → joiner → scoring → sentence hold → stops.

use serde_json::Value;

use super::{
    hold::{Context, SentenceHold, Step},
    joiner::Joiner,
    piece::Piece,
    restate::{Overlap, Restatement},
    scan::{Item, Rules, Scanner},
    scoring::Scoring,
    stops::Stops,
};
use crate::{
    grounding::{Checks, Finding},
    prompt::Conversation,
    text::{ends_sentence, sentences},
    wire::{Delta, Ending, Extras, Token},
};

/// Tokens that carry part of a character and so have no text yet.
const MAX_UNPLACED_TOKENS: usize = 16;

/// What the stages need to know about the turn at this moment.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub checks: Checks<'a>,
    /// Set while the outside scorer stands in for the upstream's logprobs.
    pub score_every: Option<usize>,
    pub prefill: bool,
    pub hold_bytes: usize,
    pub conversation: &'a Conversation,
}

/// Something that the turn has to act on.
#[derive(Debug)]
pub(super) enum Signal {
    Tag { query: String },
    Checked(Finding),
    Score { before: String, block: String },
}

#[derive(Debug)]
pub(super) struct Answer {
    pub scanner: Scanner,
    restatement: Option<Restatement>,
    joiner: Joiner,
    scoring: Scoring,
    pub sentence: SentenceHold,
    stops: Stops,
    /// The text that is final, without thoughts. A later leg goes on from it.
    pub said: Piece,
    /// The characters of inline reasoning that the client got before `said`.
    pub thought_chars: usize,
    hide_thoughts: bool,
    /// Text for the client that has not been collected yet.
    pub out: Piece,
    unplaced: Vec<Token>,
    /// Set once the upstream has finished it.
    pub ending: Option<Ending>,
    pub calls_tool: bool,
}

/// A delta, taken apart.
pub(super) struct Arrival {
    /// Its text, if it has any, with the tokens that have come since the last text.
    pub piece: Option<Piece>,
    pub ending: Option<Ending>,
    pub extras: Extras,
    pub starts_tool_call: bool,
}

impl Answer {
    pub(super) fn new(rules: Rules, stop: Vec<String>) -> Self {
        Self {
            scanner: Scanner::new(rules),
            restatement: None,
            joiner: Joiner::default(),
            scoring: Scoring::default(),
            sentence: SentenceHold::default(),
            stops: Stops::new(stop),
            said: Piece::default(),
            thought_chars: 0,
            hide_thoughts: false,
            out: Piece::default(),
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
        let starts_tool_call = extras.calls_tool() && !std::mem::replace(&mut self.calls_tool, true);
        Arrival { piece, ending, extras, starts_tool_call }
    }

    /// The upstream has finished it. With `may_cut_tag`, a tag that is still open was cut short, and must not show.
    pub(super) fn end(&mut self, ending: Ending, may_cut_tag: bool) {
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
    }

    pub(super) fn has_begun(&self) -> bool {
        !self.said.text.trim_start().is_empty()
    }

    pub(super) fn hit_stop(&self) -> bool {
        self.stops.hit
    }

    pub(super) fn is_restating(&self) -> bool {
        self.restatement.as_ref().is_some_and(Restatement::is_holding)
    }

    pub(super) fn is_holding(&self) -> bool {
        let early = self.scanner.is_holding() || self.is_restating() || self.joiner.is_holding();
        early || self.draft_bytes() > 0 || self.stops.is_holding()
    }

    /// The size of the text that waits for a score, a sentence end or a search.
    pub(super) fn draft_bytes(&self) -> usize {
        self.scoring.held_bytes() + self.sentence.held().len()
    }

    pub(super) fn context<'a>(&'a self, setting: &Setting<'a>) -> Context<'a> {
        context(setting, &self.said)
    }

    /// Says `text` at once, if no stage could hold or change it. With no checks on, that is true of most words.
    pub(super) fn say_directly(&mut self, text: &str) -> bool {
        let is_clear = self.unplaced.is_empty()
            && self.restatement.is_none()
            && self.joiner.is_clear()
            && self.scoring.held_bytes() == 0
            && self.sentence.is_idle()
            && self.stops.are_none();
        let passes = is_clear && !text.is_empty() && !text.ends_with(' ') && self.scanner.skip(text);
        if passes {
            self.joiner.skip(text);
            self.said.text.push_str(text);
        }
        passes
    }

    /// Moves text as far as it can go. Call again after each signal, except a tag.
    pub(super) fn advance(&mut self, setting: &Setting) -> Option<Signal> {
        let ended = self.ending.is_some();
        if let Some(tag) = self.scan(setting, ended) {
            return Some(tag);
        }
        if setting.score_every.is_none() {
            self.sentence.push(self.scoring.flush());
        }
        let drained = ended && self.scoring.held_bytes() == 0;
        while let Some(step) = self.sentence.step(&context(setting, &self.said), drained) {
            match step {
                Step::Release(piece) => self.say(piece),
                Step::Checked(finding) => return Some(Signal::Checked(finding)),
            }
        }
        self.sentence.trim(setting.hold_bytes);
        let block = self.scoring.due(setting.score_every?, ended)?.into();
        Some(Signal::Score { before: format!("{}{}", self.said.text, self.sentence.held()), block })
    }

    pub(super) fn scored(&mut self, tokens: Vec<Token>) {
        self.sentence.push(self.scoring.scored(tokens));
    }

    /// Decides everything that the early stages hold, as if the leg had ended. May find a tag.
    pub(super) fn scan(&mut self, setting: &Setting, ended: bool) -> Option<Signal> {
        while let Some(item) = self.scanner.next(ended) {
            match item {
                Item::Text(piece) => self.join(piece, false, setting.hold_bytes),
                Item::Thought(_) if self.hide_thoughts => {}
                Item::Thought(piece) => {
                    self.thought_chars += piece.text.chars().count();
                    self.out.append(piece);
                }
                Item::Tag { query } => {
                    self.join(Piece::default(), true, setting.hold_bytes);
                    self.release_draft();
                    return Some(Signal::Tag { query });
                }
            }
        }
        if ended {
            if self.is_restating() {
                self.join(Piece::default(), true, setting.hold_bytes);
            }
            self.scoring.push(self.joiner.flush());
        }
        None
    }

    /// Lets the draft go out unchecked.
    pub(super) fn release_draft(&mut self) {
        self.sentence.push(self.scoring.flush());
        let draft = self.sentence.flush();
        self.say(draft);
    }

    pub(super) fn release_stop_prefix(&mut self) {
        self.out.append(self.stops.flush());
    }

    /// Discards whatever the old leg left, and gets ready for the head of the next.
    pub(super) fn start_leg(&mut self, rules: Rules, overlap: Overlap) {
        let draft = self.sentence.doubted();
        let gap = draft.map(|draft| draft[..draft.len() - draft.trim_start().len()].into());
        let said = &self.said.text;
        let lead = sentences(said).last().filter(|last| !ends_sentence(last)).unwrap_or_default();
        self.sentence = SentenceHold::resuming(lead, gap.is_some());
        self.joiner.cut(said.chars().next_back(), gap);
        (self.scanner, self.scoring) = (Scanner::new(rules), Scoring::default());
        self.unplaced.clear();
        self.ending = None;
        self.hide_thoughts = self.has_begun();
        self.expect(overlap);
    }

    /// Sets what the head of the coming leg may repeat.
    pub(super) fn expect(&mut self, overlap: Overlap) {
        self.restatement = self.has_begun().then(|| Restatement::new(&self.said, overlap));
    }

    fn join(&mut self, piece: Piece, ended: bool, cap: usize) {
        let fresh = match &mut self.restatement {
            Some(restatement) => restatement.push(piece, ended, self.said.len() + cap),
            None => Some(piece),
        };
        if let Some(fresh) = fresh {
            self.restatement = None;
            self.scoring.push(self.joiner.push(fresh, cap));
        }
    }

    fn say(&mut self, piece: Piece) {
        if self.stops.hit || piece.is_empty() {
            return;
        }
        self.said.append(Piece { text: piece.text.clone(), tokens: Vec::new(), marks: piece.marks.clone() });
        self.out.append(self.stops.push(piece));
        if self.stops.hit {
            self.said = self.said.take_front(self.stops.passed);
        }
    }
}

fn context<'a>(setting: &Setting<'a>, said: &'a Piece) -> Context<'a> {
    Context { checks: setting.checks, conversation: setting.conversation, prefill: setting.prefill, answer: &said.text }
}
