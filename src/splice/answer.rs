//! One choice's text, through the stages that stand between the upstream and the client:
//! scanner → restatement → joiner → scoring → judge → stops.

use super::{
    citations::Citations,
    doubt::{Checks, Context, Doubt, Judge, Verdict},
    joiner::Joiner,
    piece::Piece,
    prompt::Conversation,
    restate::{Overlap, Restatement},
    scan::{Item, Rules, Scanner},
    scoring::Scoring,
    stops::Stops,
};
use crate::{
    text::{ends_sentence, sentences},
    wire::Token,
};

/// What the stages need to know about the turn at this moment.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub checks: Checks<'a>,
    /// Set while the outside scorer stands in for the upstream's logprobs.
    pub score_every: Option<usize>,
    pub hold_bytes: usize,
    pub conversation: &'a Conversation,
    pub citations: &'a Citations,
}

/// Something that the turn has to act on.
#[derive(Debug)]
pub(super) enum Signal {
    Tag { query: String },
    Judged { doubt: Option<Doubt>, weakest: Option<f32> },
    Score { before: String, block: String },
}

#[derive(Debug)]
pub(super) struct Answer {
    pub scanner: Scanner,
    restatement: Option<Restatement>,
    joiner: Joiner,
    scoring: Scoring,
    pub judge: Judge,
    stops: Stops,
    /// The text that is final, without thoughts. A later leg goes on from it.
    pub said: Piece,
    /// The characters of inline reasoning that the client got before `said`.
    pub thought_chars: usize,
    hide_thoughts: bool,
    /// Text for the client that has not been collected yet.
    pub out: Piece,
}

impl Answer {
    pub(super) fn new(rules: Rules, stop: Vec<String>) -> Self {
        Self {
            scanner: Scanner::new(rules),
            restatement: None,
            joiner: Joiner::default(),
            scoring: Scoring::default(),
            judge: Judge::default(),
            stops: Stops::new(stop),
            said: Piece::default(),
            thought_chars: 0,
            hide_thoughts: false,
            out: Piece::default(),
        }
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
        self.scoring.held_bytes() + self.judge.held().len()
    }

    pub(super) fn context<'a>(&'a self, setting: &Setting<'a>) -> Context<'a> {
        context(setting, &self.said)
    }

    /// Says `text` at once, if no stage could hold or change it. With no checks on, that is true of most words.
    pub(super) fn say_directly(&mut self, text: &str) -> bool {
        let is_clear = self.restatement.is_none()
            && self.joiner.is_clear()
            && self.scoring.held_bytes() == 0
            && self.judge.is_idle()
            && self.stops.are_none();
        let passes = is_clear && !text.is_empty() && !text.ends_with(' ') && self.scanner.skip(text);
        if passes {
            self.joiner.skip(text);
            self.said.text.push_str(text);
        }
        passes
    }

    /// Moves text as far as it can go. Call again after each signal, except a tag.
    pub(super) fn advance(&mut self, setting: &Setting, ended: bool) -> Option<Signal> {
        if let Some(tag) = self.scan(setting, ended) {
            return Some(tag);
        }
        if setting.score_every.is_none() {
            self.judge.push(self.scoring.flush());
        }
        let drained = ended && self.scoring.held_bytes() == 0;
        while let Some(verdict) = self.judge.step(&context(setting, &self.said), drained) {
            match verdict {
                Verdict::Release(piece) => self.say(piece),
                Verdict::Judged { doubt, weakest } => return Some(Signal::Judged { doubt, weakest }),
            }
        }
        self.judge.trim(setting.hold_bytes);
        let block = self.scoring.due(setting.score_every?, ended)?.into();
        Some(Signal::Score { before: format!("{}{}", self.said.text, self.judge.held()), block })
    }

    pub(super) fn scored(&mut self, tokens: Vec<Token>) {
        self.judge.push(self.scoring.scored(tokens));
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

    /// Lets the draft go out unjudged.
    pub(super) fn release_draft(&mut self) {
        self.judge.push(self.scoring.flush());
        let draft = self.judge.flush();
        self.say(draft);
    }

    pub(super) fn release_stop_prefix(&mut self) {
        self.out.append(self.stops.flush());
    }

    /// Discards whatever the old leg left, and gets ready for the head of the next.
    pub(super) fn start_leg(&mut self, rules: Rules, overlap: Overlap) {
        let draft = self.judge.doubted();
        let gap = draft.map(|draft| draft[..draft.len() - draft.trim_start().len()].into());
        let said = &self.said.text;
        let lead = sentences(said).last().filter(|last| !ends_sentence(last)).unwrap_or_default();
        self.judge = Judge::resuming(lead, gap.is_some());
        self.joiner.cut(said.chars().next_back(), gap);
        (self.scanner, self.scoring) = (Scanner::new(rules), Scoring::default());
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
    Context {
        checks: setting.checks,
        conversation: setting.conversation,
        citations: setting.citations,
        answer: &said.text,
    }
}
