//! Cuts the text into sentences, and holds of each what a trigger or the check may still take back.

use super::{
    markers,
    piece::{Mark, Piece},
};
use crate::{
    config::Grounding,
    grounding::{Finding, Sentence, Triggers},
    prompt::Conversation,
    text::{ends_sentence, sentence_end, tag, words},
};

/// What a sentence is held for.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub triggers: Triggers<'a>,
    pub mode: Grounding,
    /// Whether a leg can resume in mid-sentence, so that words before the first doubt need not wait.
    pub prefill: bool,
    /// A longer sentence is taken in parts.
    pub cap: usize,
    pub conversation: &'a Conversation,
    /// The end of the answer before the held text.
    pub answer: &'a str,
}

/// What comes after the text that the hold has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Boundary {
    /// More text.
    Open,
    /// A tag or a time-out. The sentence may go on afterwards.
    Pause,
    /// Nothing, though the model had not finished.
    Break,
    End,
}

#[derive(Debug)]
pub(super) enum Step {
    Release(Piece),
    /// It stays held until it is taken, kept or discarded.
    Ended(PendingSentence),
}

/// A sentence that has ended, and has yet to be sent, rewritten or dropped.
#[derive(Debug)]
pub(super) struct PendingSentence {
    /// All of it, with what the client has, and without markers.
    pub text: String,
    pub is_code: bool,
    /// The passages that its markers name.
    pub cited: Vec<usize>,
    pub extent: Extent,
    /// Whether the client has all its words already.
    pub is_out: bool,
    pub finding: Finding,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    /// It was ended by a cap, a tag or a break, and is not searched for or rewritten.
    Cut,
    /// The start of a sentence that will go on.
    Fragment,
}

#[derive(Debug, Default)]
pub(super) struct SentenceHold {
    /// The current sentence, and whatever arrived after it.
    text: Piece,
    released: usize,
    /// Whether nothing more of an unfinished sentence can be released until new text arrives.
    waits: bool,
    /// Whether the triggers let this sentence pass: it is a rewrite, or has run into a cap.
    is_exempt: bool,
    /// Where the pending sentence ends, while there is one.
    pending: Option<(usize, Extent)>,
}

impl SentenceHold {
    /// A hold for a new leg, which goes on from `lead`, the unfinished sentence that the client has.
    pub(super) fn resuming(lead: &str, rewriting: bool) -> Self {
        Self { text: Piece::plain(lead), released: lead.len(), is_exempt: rewriting, ..Self::default() }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.text.is_empty() && !self.is_exempt
    }

    pub(super) fn push(&mut self, piece: Piece) {
        self.waits &= piece.is_empty();
        self.text.append(piece);
    }

    pub(super) fn held(&self) -> &str {
        &self.text.text[self.released..]
    }

    /// The part of the pending sentence that is still held.
    pub(super) fn pending(&self) -> Option<&str> {
        self.pending.map(|(end, _)| &self.text.text[self.released..end])
    }

    pub(super) fn is_fragment(&self) -> bool {
        matches!(self.pending, Some((_, Extent::Fragment)))
    }

    /// Takes what is held of the pending sentence. A fragment's words stay, to be read with the rest of their sentence.
    pub(super) fn take(&mut self) -> Piece {
        let Some((end, extent)) = self.pending.take() else { return Piece::default() };
        let held = self.text.copy(self.released..end);
        self.is_exempt = extent != Extent::Whole && !ends_sentence(&held.text);
        if extent == Extent::Fragment {
            self.released = end;
        } else {
            self.text.take_front(end);
            self.released = 0;
        }
        self.waits = false;
        held
    }

    /// Goes on holding a fragment.
    pub(super) fn keep(&mut self) {
        self.pending = None;
    }

    /// Whether the held sentence would be complete if another began now.
    pub(super) fn looks_complete(&self) -> bool {
        if self.pending.is_some() || self.held().is_empty() {
            return false;
        }
        let text = markers::blanked(&self.text);
        let is_number =
            self.text.text.strip_suffix('.').is_some_and(|before| before.ends_with(|c: char| c.is_ascii_digit()));
        ends_sentence(&text) && !is_number && sentence_end(&format!("{text} A"), |_| false).is_some()
    }

    /// The search that the held sentence will need, if it looks complete already.
    pub(super) fn likely_query(&self, context: &Context) -> Option<String> {
        // No prefetch in a mode that repairs, since there most doubts lead to no search.
        let is_ripe = self.pending.is_none() && !context.mode.repairs() && ends_sentence(self.held());
        is_ripe.then(|| self.examine(self.text.len(), context).doubt).flatten()?.queries.into_iter().next()
    }

    pub(super) fn step(&mut self, context: &Context, boundary: Boundary) -> Option<Step> {
        if self.pending.is_some() || self.text.is_empty() || (self.waits && boundary == Boundary::Open) {
            return None;
        }
        if context.mode == Grounding::Off && !context.triggers.any() {
            let held = self.text.copy(self.released..self.text.len());
            *self = Self::default();
            return Some(Step::Release(held));
        }
        let end = self.end(context.cap, boundary);
        let safe = self.safe_until(end.map(|(end, _)| end), context);
        self.waits = end.is_none();
        if safe > self.released {
            return Some(Step::Release(self.text.copy(std::mem::replace(&mut self.released, safe)..safe)));
        }
        let (end, extent) = end.filter(|&(end, extent)| extent != Extent::Fragment || end > self.released)?;
        self.pending = Some((end, extent));
        let (whole, held) = (self.text.copy(0..end), &self.text.text[self.released..end]);
        Some(Step::Ended(PendingSentence {
            text: tag::without_markers(&markers::unescaped(&whole)).trim().into(),
            is_code: words(&whole.text).all(|word| whole.mark_at(word.start).is_some())
                && whole.marks.iter().any(|(_, mark)| *mark == Mark::Code),
            cited: markers::cited(&whole),
            extent,
            is_out: words(held).all(|word| whole.mark_at(self.released + word.start) == Some(Mark::Marker)),
            finding: if extent == Extent::Whole { self.examine(end, context) } else { Finding::default() },
        }))
    }

    /// Where the first sentence ends, with the markers that follow its full stop.
    fn end(&self, cap: usize, boundary: Boundary) -> Option<(usize, Extent)> {
        let blanked = markers::blanked(&self.text);
        let is_past = |at: usize| words(&blanked[at..self.released.max(at)]).next().is_some();
        let stop = sentence_end(&blanked, |at| {
            self.text.mark_at(at).is_some_and(|mark| mark != Mark::LineBreak) || is_past(at)
        });
        let end = stop.and_then(|stop| markers::end_of_trailing(&self.text, stop));
        let len = self.text.len();
        match (end, boundary) {
            (Some(end), _) if end <= cap => Some((end.max(self.released), Extent::Whole)),
            _ if len > cap => Some((self.cut_before(cap).max(self.released), Extent::Cut)),
            (_, Boundary::Open) => None,
            (_, Boundary::Pause) if !ends_sentence(&blanked) => Some((len, Extent::Fragment)),
            (_, Boundary::Pause | Boundary::Break) => Some((len, Extent::Cut)),
            (_, Boundary::End) => Some((len, Extent::Whole)),
        }
    }

    /// The last place up to `cap` that divides no word, if there is one, and no marker.
    fn cut_before(&self, cap: usize) -> usize {
        let most = self.text.text.ceil_char_boundary(cap);
        let at = self.text.text[..most].rfind(char::is_whitespace).filter(|&at| at > most / 2).unwrap_or(most);
        markers::ranges(&self.text).find(|marker| marker.start < at && at < marker.end).map_or(at, |marker| marker.end)
    }

    /// How much of the sentence can go out before it has ended.
    fn safe_until(&self, end: Option<usize>, context: &Context) -> usize {
        let len = end.unwrap_or(self.text.len());
        let first = len - self.text.text[self.released..len].trim_start().len();
        let leading_code = self.text.marks.iter().find(|(range, mark)| *mark == Mark::Code && range.contains(&first));
        let past_code = leading_code.map_or(0, |(range, _)| range.end.min(len));
        let for_triggers = || match context.triggers {
            triggers if self.is_exempt || !triggers.any() => len,
            triggers if context.prefill && !triggers.need_whole_sentence() => {
                self.with_sentence(len, context, |sentence| triggers.safe_prefix(sentence, end.is_some()))
            }
            _ => past_code,
        };
        match context.mode {
            Grounding::Off => for_triggers(),
            Grounding::Cite => {
                let marker = markers::ranges(&self.text).find(|marker| marker.end > self.released);
                for_triggers().min(marker.map_or(len, |marker| self.text.text[..marker.start].trim_end().len()))
            }
            Grounding::Repair => past_code,
            Grounding::Strict => 0,
        }
    }

    fn examine(&self, end: usize, context: &Context) -> Finding {
        if self.is_exempt || !context.triggers.any() {
            return Finding::default();
        }
        self.with_sentence(end, context, |sentence| context.triggers.examine(sentence, context.answer))
    }

    fn with_sentence<T>(&self, end: usize, context: &Context, read: impl FnOnce(&Sentence) -> T) -> T {
        read(&Sentence {
            text: &self.text.text[..end],
            tokens: &self.text.tokens,
            sent: self.released,
            is_prose: &|at| self.text.mark_at(at).is_none(),
            conversation: context.conversation,
        })
    }
}
