//! Text in, one vector out: a tokenizer, BERT, and a head that pools or classifies.

use std::ops::ControlFlow;

use rayon::prelude::*;
use tokenizers::{Encoding, Tokenizer, TruncationParams};

use super::ModelError;
use super::bert::{Bert, Tokens};
use super::nn::{self, Linear};
use super::weights::Weights;

/// More than any real text needs per token, so cutting here only spares tokenising what truncation would drop.
const MAX_BYTES_PER_TOKEN: usize = 24;
/// Leaves room for the special tokens, which the tokenizer takes off the limit.
const MIN_TOKENS: usize = 8;

pub(super) struct Encoder {
    pub(super) max_tokens: usize,
    tokenizer: Tokenizer,
    bert: Bert,
    output: Output,
}

pub(super) enum Input {
    Text(String),
    Pair(String, String),
}

pub(super) enum Output {
    /// The mean of the tokens' states, as a unit vector.
    Mean,
    /// The first token's state, as a unit vector.
    First,
    /// One for each label of a sequence-classification head.
    Logits(Box<Classifier>),
}

pub(super) struct Classifier {
    pooler: Linear,
    logits: Linear,
}

impl Classifier {
    /// The two layers of the head, as BERT and as RoBERTa name them.
    const NAMES: [(&str, &str); 2] = [("bert.pooler.dense", "classifier"), ("classifier.dense", "classifier.out_proj")];

    pub(super) fn is_in(weights: &Weights) -> bool {
        Self::names(weights).is_some()
    }

    pub(super) fn load(weights: &Weights, width: usize, labels: usize) -> Result<Self, ModelError> {
        let (pooler, logits) = Self::names(weights).ok_or(ModelError::Shape)?;
        Ok(Self {
            pooler: weights.linear(&[(pooler, width)], width)?,
            logits: weights.linear(&[(logits, labels)], width)?,
        })
    }

    fn names(weights: &Weights) -> Option<(&'static str, &'static str)> {
        Self::NAMES.into_iter().find(|(_, logits)| weights.contains(&format!("{logits}.weight")))
    }
}

impl Encoder {
    /// Inputs are cut to `max_tokens`, if given, and to the positions that the model has.
    pub(super) fn new(
        mut tokenizer: Tokenizer,
        bert: Bert,
        output: Output,
        max_tokens: Option<usize>,
    ) -> Result<Self, ModelError> {
        let max_tokens = max_tokens.unwrap_or(usize::MAX).min(bert.max_tokens).max(MIN_TOKENS);
        let truncation = TruncationParams { max_length: max_tokens, ..TruncationParams::default() };
        tokenizer.with_truncation(Some(truncation)).map_err(|error| ModelError::Tokenize(error.to_string()))?;
        Ok(Self { max_tokens, tokenizer, bert, output })
    }

    /// One vector per input, or `None` if `before_layer` gave up.
    pub(super) fn run(
        &self,
        inputs: &[&Input],
        before_layer: impl FnMut() -> ControlFlow<()>,
    ) -> Result<Option<Vec<Vec<f32>>>, ModelError> {
        let batch = inputs.par_iter().map(|input| self.tokenize(input)).collect::<Result<Vec<_>, _>>()?;
        let wanted = if matches!(self.output, Output::Mean) { Tokens::All } else { Tokens::First };
        let Some(states) = self.bert.forward(&batch, wanted, before_layer)? else { return Ok(None) };
        let mut rest = states.as_slice();
        let outputs = batch.iter().map(|sequence| {
            self.summarize(rest.split_off(..wanted.of(sequence) * self.bert.width).ok_or(ModelError::Shape)?)
        });
        outputs.collect::<Result<_, _>>().map(Some)
    }

    fn tokenize(&self, input: &Input) -> Result<Encoding, ModelError> {
        let encoding = match input {
            Input::Text(text) => self.tokenizer.encode_fast(self.clip(text), true),
            Input::Pair(first, second) => self.tokenizer.encode_fast((self.clip(first), self.clip(second)), true),
        };
        encoding.map_err(|error| ModelError::Tokenize(error.to_string()))
    }

    fn clip<'a>(&self, text: &'a str) -> &'a str {
        &text[..text.floor_char_boundary(self.max_tokens * MAX_BYTES_PER_TOKEN)]
    }

    fn summarize(&self, states: &[f32]) -> Result<Vec<f32>, ModelError> {
        let mut tokens = states.chunks_exact(self.bert.width);
        let mut pooled = tokens.next().ok_or(ModelError::Shape)?.to_vec();
        match &self.output {
            // The sum has the mean's direction, which is all that a unit vector keeps.
            Output::Mean => tokens.for_each(|token| nn::add(&mut pooled, token)),
            Output::First => {}
            Output::Logits(classifier) => {
                let hidden: Vec<f32> = classifier.pooler.apply(&pooled)?.into_iter().map(f32::tanh).collect();
                return classifier.logits.apply(&hidden);
            }
        }
        nn::unit(pooled).ok_or(ModelError::Shape)
    }
}
