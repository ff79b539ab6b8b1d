//! Keeps a prompt within the model's context window. Ollama silently drops the start of a longer one.

use serde_json::Value;

use super::{Conversation, round::passage};
use crate::{
    text::{estimate_tokens, most_tokens},
    wire::message,
};

/// What a chat template adds to each message, and to the whole.
const MESSAGE_TOKENS: usize = 6;
const TEMPLATE_TOKENS: usize = 64;
/// For the notes after the up-front passages, and the question that follows them.
const NOTE_TOKENS: usize = 256;
/// Earlier messages give way to the passages until those have this part of the room.
const PASSAGE_PART: usize = 3;

/// What was given up to make a prompt fit.
#[derive(Debug, Default)]
pub(crate) struct Trimmed {
    /// Whether earlier messages, or all the passages, had to go.
    pub is_degraded: bool,
    /// The likely size of what could not be given up, if that is still too much.
    pub overflow: Option<usize>,
}

impl Conversation {
    /// What the up-front passages may take of `room`.
    pub(crate) fn room_for_evidence(&self, room: usize) -> usize {
        let room = room.saturating_sub(size(&self.messages, most_tokens) + NOTE_TOKENS).max(room / PASSAGE_PART);
        // `room` counts tokens by their upper bound, and a budget by their estimate, which is lower.
        room * 3 / 4
    }

    /// Gives up, in order, the weakest passages, the oldest exchanges, the other passages and the proxy's own notes.
    pub(crate) fn fit(&mut self, room: usize, answer: &str, prefill: bool) -> Trimmed {
        let mut trimmed = Trimmed::default();
        let mut excess = size(&self.leg(answer, prefill), most_tokens).saturating_sub(room);
        let mut unread = 0;
        for (keep, spared) in [(room / PASSAGE_PART, 1), (0, 0)] {
            let mut held: usize = self.passages().map(|n| self.cost(n)).sum();
            while excess > 0
                && held > keep
                && self.passages().count() > spared
                && let Some((n, is_unread)) = self.drop_passage()
            {
                (excess, held) = (excess.saturating_sub(self.cost(n)), held - self.cost(n));
                unread += usize::from(is_unread);
                trimmed.is_degraded |= held == 0;
            }
            let freed = self.drop_history(excess);
            excess = excess.saturating_sub(freed);
            trimmed.is_degraded |= freed > 0;
        }
        self.numbering.withdraw(unread);
        if excess > 0 {
            trimmed.is_degraded = true;
            self.forget_search_instruction();
            self.rounds.iter_mut().for_each(|round| round.assessment = None);
            self.forget_model();
            trimmed.overflow = Some(size(&self.leg(answer, prefill), estimate_tokens));
        }
        trimmed
    }

    fn cost(&self, n: usize) -> usize {
        most_tokens(&passage(self.numbering.source(n), Some(n))) - 1
    }

    /// Drops whole exchanges from the start, never a system message or the question. Gives the tokens freed.
    fn drop_history(&mut self, wanted: usize) -> usize {
        let (mut freed, mut end) = (0, 0);
        for said in &self.messages[..message::question_at(&self.messages).unwrap_or(0)] {
            if freed >= wanted && (freed == 0 || message::role(said) == "user") {
                break;
            }
            freed += if message::is_system(said) { 0 } else { message_size(said, most_tokens) };
            end += 1;
        }
        let kept: Vec<_> = self.messages.drain(..end).filter(message::is_system).collect();
        self.messages.splice(..0, kept);
        freed
    }
}

fn size(messages: &[Value], count: fn(&str) -> usize) -> usize {
    TEMPLATE_TOKENS + messages.iter().map(|said| message_size(said, count)).sum::<usize>()
}

fn message_size(said: &Value, count: fn(&str) -> usize) -> usize {
    let calls = said.get("tool_calls").map_or(0, |calls| count(&calls.to_string()));
    // A server that gives reasoning under two names shows it to the model once.
    let reasoning = ["reasoning", "reasoning_content"].map(|name| said[name].as_str().map_or(0, count));
    MESSAGE_TOKENS + calls + reasoning[0].max(reasoning[1]) + message::texts(said).map(count).sum::<usize>()
}
