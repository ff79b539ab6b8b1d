//! Between text and tokens: the ChatML prompt, and the bytes that each token stands for.

use tokenizers::{DecoderWrapper, Tokenizer};

use super::request::{Message, Role};
use crate::models::ModelError;
use crate::models::folder::Folder;

/// Instruction-tuned models have always seen a system message, and ramble without one.
const DEFAULT_SYSTEM_MESSAGE: &str = "You are a helpful AI assistant.";

pub(super) struct Vocabulary {
    /// Reads `<|im_start|>` as plain text, so that a message cannot open another turn.
    plain: Tokenizer,
    /// Reads it as the control token, for prompts that the client has formatted itself.
    raw: Tokenizer,
    turn_start: u32,
    turn_end: u32,
    text_end: Option<u32>,
}

impl Vocabulary {
    pub(super) fn load(folder: &Folder) -> Result<Self, ModelError> {
        let plain = folder.tokenizer()?;
        let (Some(turn_start), Some(turn_end), Some(DecoderWrapper::ByteLevel(_))) =
            (plain.token_to_id("<|im_start|>"), plain.token_to_id("<|im_end|>"), plain.get_decoder())
        else {
            return Err(folder.unsupported("a chat model needs the ChatML format and a byte-level tokenizer"));
        };
        let mut raw = plain.clone();
        raw.set_encode_special_tokens(false);
        Ok(Self { text_end: plain.token_to_id("<|endoftext|>"), plain, raw, turn_start, turn_end })
    }

    /// A last message from the assistant is left open, so the model goes on with it.
    pub(super) fn chat_prompt(&self, messages: &[Message]) -> Result<Vec<u32>, ModelError> {
        let (history, prefill) = match messages {
            [history @ .., last] if last.role == Role::Assistant => (history, last.text()),
            _ => (messages, String::new()),
        };
        let has_system = history.first().is_some_and(|first| first.role == Role::System);
        let system = (!has_system).then(|| (Role::System, DEFAULT_SYSTEM_MESSAGE.to_owned()));
        let mut tokens = Vec::new();
        for (role, text) in system.into_iter().chain(history.iter().map(|message| (message.role, message.text()))) {
            tokens.push(self.turn_start);
            tokens.extend(encode(&self.plain, &format!("{}\n{text}", role.name()))?);
            tokens.push(self.turn_end);
            tokens.extend(encode(&self.plain, "\n")?);
        }
        tokens.push(self.turn_start);
        tokens.extend(encode(&self.plain, &format!("{}\n{prefill}", Role::Assistant.name()))?);
        Ok(tokens)
    }

    pub(super) fn raw_prompt(&self, text: &str) -> Result<Vec<u32>, ModelError> {
        encode(&self.raw, text)
    }

    pub(super) fn ends_answer(&self, token: u32) -> bool {
        token == self.turn_end || token == self.turn_start || Some(token) == self.text_end
    }

    /// May be only part of a character.
    pub(super) fn bytes(&self, token: u32) -> Vec<u8> {
        self.raw.id_to_token(token).unwrap_or_default().chars().filter_map(byte_of).collect()
    }
}

fn encode(tokenizer: &Tokenizer, text: &str) -> Result<Vec<u32>, ModelError> {
    let encoding = tokenizer.encode_fast(text, false).map_err(|error| ModelError::Tokenize(error.to_string()))?;
    Ok(encoding.get_ids().to_vec())
}

/// Byte-level vocabularies spell a visible Latin-1 byte as itself, and the others, in order, from U+0100 on.
fn byte_of(letter: char) -> Option<u8> {
    let mut invisible = (0x00..=0x20).chain(0x7F..=0xA0).chain([0xAD]);
    u8::try_from(letter).ok().or_else(|| invisible.nth(letter as usize - 0x100))
}
