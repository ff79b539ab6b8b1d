//! The references that a claim is checked against, split into sentences. A reference is a passage, or a message of the
//! user, the system or a tool.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{
    claim::without_bullet,
    lexicon::Key,
    statement::{Statement, Token},
};
use crate::text::{fold, is_listed, sentences, words};

/// A longer run of text with no sentence end, such as a tool's JSON, is cut at a comma or a space.
const MAX_SENTENCE_BYTES: usize = 600;
/// A longer user message is taken to include pasted text.
const PASTED_BYTES: usize = 300;
const QUESTION_OPENERS: &str =
    "how what why where who which is are do does did can could should will tell explain describe";

#[derive(Debug, Default)]
pub(crate) struct Evidence {
    pub(super) references: Vec<Reference>,
    pub(super) sentences: Vec<ReferenceSentence>,
    /// The sentences that have each key.
    postings: HashMap<Key, Vec<usize>>,
    /// The user's last message.
    pub(super) question: Statement,
    pub(super) question_text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The passage with this number.
    Passage(usize),
    User,
    /// The system message, or a tool's result.
    Application,
}

impl Origin {
    pub(super) fn passage(self) -> Option<usize> {
        match self {
            Self::Passage(n) => Some(n),
            Self::User | Self::Application => None,
        }
    }
}

#[derive(Debug)]
pub(super) struct Reference {
    pub origin: Origin,
    /// A passage's title and headings.
    pub label: String,
    pub label_keys: HashSet<Key>,
    pub text: String,
    /// The keys of the text and of the label.
    pub keys: HashSet<Key>,
}

#[derive(Debug)]
pub(super) struct ReferenceSentence {
    pub reference: usize,
    pub bytes: Range<usize>,
    pub statement: Statement,
    pub keys: HashSet<Key>,
    /// The sentence that it goes on from: the one before it in its paragraph, or the one that introduces its list.
    pub antecedent: Option<usize>,
    /// The last heading before it within its passage.
    pub heading: Option<usize>,
    /// Whether it is a user's question, which asserts nothing.
    pub is_question: bool,
}

impl Evidence {
    pub(crate) fn add(&mut self, origin: Origin, label: &str, text: &str) {
        let reference = self.references.len();
        let mut keys = HashSet::new();
        let label_keys = self.add_sentence(reference, label, 0..0, None, false);
        let (mut start, mut introduction, mut previous) = (0, None, None);
        let mut heading = None;
        for piece in sentences(text).flat_map(run_together).flat_map(within_cap) {
            let body = without_bullet(piece).trim_end();
            let from = start + piece.trim_end().len().max(body.len()) - body.len();
            let starts_line = piece[..from - start].contains('\n');
            start += piece.len();
            if body.is_empty() {
                continue;
            }
            let antecedent = if starts_line { introduction } else { previous };
            let is_question = origin == Origin::User && !asserts(body, text);
            previous = Some(self.sentences.len());
            keys.extend(self.add_sentence(reference, body, from..from + body.len(), antecedent, is_question));
            heading = if piece.trim_start().starts_with('#') { previous } else { heading };
            self.sentences.last_mut().into_iter().for_each(|sentence| sentence.heading = heading);
            if body.trim_end_matches('*').ends_with([':', '：']) || piece.trim_start().starts_with('#') {
                introduction = previous;
            } else if starts_line && piece.matches('\n').count() > 1 && body.len() == piece.trim().len() {
                introduction = None;
            }
        }
        keys.extend(&label_keys);
        self.references.push(Reference { origin, label: label.into(), label_keys, text: text.into(), keys });
    }

    /// Keeps the first `count` references.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.references.truncate(count);
        while let Some(sentence) = self.sentences.pop_if(|sentence| sentence.reference >= count) {
            for key in sentence.keys {
                if self
                    .postings
                    .get_mut(&key)
                    .is_some_and(|sentences| sentences.pop().is_some() && sentences.is_empty())
                {
                    self.postings.remove(&key);
                }
            }
        }
    }

    pub(crate) fn texts(&self) -> impl ExactSizeIterator<Item = &str> {
        self.references.iter().map(|reference| reference.text.as_str())
    }

    pub(crate) fn set_question(&mut self, question: &str) {
        (self.question, self.question_text) = (Statement::of(question), question.into());
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.postings.contains_key(&key)
    }

    /// The sentences that have any word of `statement`, in order.
    pub(super) fn sharing_words(&self, statement: &Statement) -> Vec<usize> {
        let mut found: Vec<_> =
            statement.content().filter_map(|token| self.postings.get(&token.key)).flatten().copied().collect();
        found.sort_unstable();
        found.dedup();
        found
    }

    /// From 0 to 1: how few sentences have the word.
    pub(super) fn rarity(&self, token: &Token) -> f32 {
        1.0 / (1.0 + (self.postings.get(&token.key).map_or(1, Vec::len) as f32).ln() / 2.0)
    }

    /// A reference's sentences, without its label.
    pub(super) fn body_of(&self, reference: usize) -> Range<usize> {
        let first = self.sentences.partition_point(|sentence| sentence.reference < reference);
        first + 1..self.sentences.partition_point(|sentence| sentence.reference <= reference)
    }

    pub(super) fn reference_of(&self, sentence: usize) -> &Reference {
        &self.references[self.sentences[sentence].reference]
    }

    /// The sentence as its reference has it. A label stands for itself.
    pub(super) fn text_of(&self, sentence: usize) -> &str {
        let (reference, bytes) = (self.reference_of(sentence), self.sentences[sentence].bytes.clone());
        if bytes.is_empty() { &reference.label } else { &reference.text[bytes] }
    }

    /// Whether a heading over the sentence has the word.
    pub(super) fn heads(&self, sentence: usize, key: Key) -> bool {
        let heading = self.sentences[sentence].heading.map(|heading| &self.sentences[heading].keys);
        heading.is_some_and(|keys| keys.contains(&key)) || self.reference_of(sentence).label_keys.contains(&key)
    }

    /// Whether the sentence leaves a word to its antecedent or a heading.
    pub(super) fn implies(&self, sentence: usize, key: Key) -> bool {
        let antecedent = self.sentences[sentence].antecedent.map(|before| &self.sentences[before].keys);
        antecedent.is_some_and(|keys| keys.contains(&key)) || self.heads(sentence, key)
    }

    fn add_sentence(
        &mut self,
        reference: usize,
        text: &str,
        bytes: Range<usize>,
        antecedent: Option<usize>,
        is_question: bool,
    ) -> HashSet<Key> {
        let statement = Statement::of(text);
        let keys: HashSet<_> = statement.tokens.iter().flat_map(Token::keys).collect();
        for &key in &keys {
            self.postings.entry(key).or_default().push(self.sentences.len());
        }
        self.sentences.push(ReferenceSentence {
            reference,
            bytes,
            statement,
            keys: keys.clone(),
            antecedent,
            heading: None,
            is_question,
        });
        keys
    }
}

/// Whether a user's sentence is a statement. Questions may lack their mark, so in a short message a statement must have
/// a full stop or be about the user.
fn asserts(sentence: &str, message: &str) -> bool {
    let mut said = words(sentence).map(|word| fold(word.text)).peekable();
    let opens_question = said.peek().is_some_and(|first| is_listed(QUESTION_OPENERS, first));
    let is_statement = message.len() > PASTED_BYTES
        || sentence.ends_with(['.', '。'])
        || said.any(|word| is_listed("i my we our 我", &word));
    is_statement && !opens_question && !sentence.ends_with(['?', '？', '吗'])
}

/// Splits sentences that lack the space after the full stop, as text from a PDF or a web page often does.
fn run_together(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_joint = |w: &[u8]| {
            w[..2].iter().all(|&b| b.is_ascii_lowercase() || b == b')')
                && w[2] == b'.'
                && w[3].is_ascii_uppercase()
                && !w[4].is_ascii_uppercase()
        };
        let (piece, rest) =
            text.split_at(text.as_bytes().windows(5).position(is_joint).map_or(text.len(), |at| at + 3));
        text = rest;
        (!piece.is_empty()).then_some(piece)
    })
}

fn within_cap(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = &text[..text.floor_char_boundary(MAX_SENTENCE_BYTES)];
        let cut =
            [", ", "，", " "].iter().find_map(|mark| most.rfind(mark).filter(|&at| at > 0).map(|at| at + mark.len()));
        let (piece, rest) = text.split_at(cut.filter(|_| most.len() < text.len()).unwrap_or(most.len()));
        text = rest;
        (!piece.is_empty()).then_some(piece)
    })
}
