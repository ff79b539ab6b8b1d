//! The BERT and RoBERTa encoder. A batch is its sequences laid end to end, so no work is spent on padding.

use std::ops::ControlFlow;

use rayon::prelude::*;
use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;
use serde::Deserialize;
use tokenizers::Encoding;

use super::ModelError;
use super::folder::{self, Folder};
use super::nn::{self, Arithmetic, Head, Linear, Mask, Norm};
use super::weights::{Table, Weights};

pub(super) const MODEL_TYPES: &[&str] = &["bert", "roberta", "xlm-roberta"];
/// Rounding to 8 bits can spoil a model that has large outliers, so only those that were compared with floats get it.
const INT8_MODELS: [&str; 4] =
    ["all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2", "ms-marco-MiniLM-L6-v2", "nli-MiniLM2-L6-H768"];
/// Tokens that pass through the feed-forward step together: few enough to stay in cache, and a whole number of tiles.
const BLOCK_TOKENS: usize = 120;

pub(super) struct Bert {
    pub(super) width: usize,
    pub(super) max_tokens: usize,
    heads: usize,
    first_position: u32,
    /// RoBERTa has one segment, whatever its tokenizer says of a pair.
    last_segment: u32,
    words: Table,
    positions: Table,
    segments: Table,
    embedding_norm: Norm,
    layers: Vec<Layer>,
}

impl Bert {
    pub(super) fn load(folder: &Folder, weights: &Weights) -> Result<Self, ModelError> {
        let config: Config = folder.json(folder::CONFIG)?;
        let arithmetic = if INT8_MODELS.contains(&folder.name().as_str()) { Arithmetic::Int8 } else { Arithmetic::F32 };
        let width = config.hidden_size;
        if config.hidden_act != "gelu" || config.position_embedding_type.as_ref().is_some_and(|kind| kind != "absolute")
        {
            return Err(folder.unsupported("only the gelu activation and absolute positions are implemented"));
        }
        if width.checked_rem(config.num_attention_heads) != Some(0) {
            return Err(ModelError::Shape);
        }
        let has_root = |root: &&str| weights.contains(&format!("{root}embeddings.word_embeddings.weight"));
        let root = ["bert.", "roberta."].into_iter().find(has_root).unwrap_or_default();
        // RoBERTa counts positions from just after the id of its padding token.
        let first_position =
            if config.model_type == "bert" { 0 } else { u32::from(config.pad_token_id.unwrap_or(1)) + 1 };
        let table = |name, rows| weights.table(&format!("{root}embeddings.{name}_embeddings"), rows, width);
        let layer = |index| Layer::load(weights, &format!("{root}encoder.layer.{index}"), &config, arithmetic);
        Ok(Self {
            width,
            max_tokens: config.max_position_embeddings.saturating_sub(first_position as usize),
            heads: config.num_attention_heads,
            first_position,
            last_segment: config.type_vocab_size.saturating_sub(1) as u32,
            words: table("word", config.vocab_size)?,
            positions: table("position", config.max_position_embeddings)?,
            segments: table("token_type", config.type_vocab_size)?,
            embedding_norm: weights.norm(&format!("{root}embeddings.LayerNorm"), width, config.layer_norm_eps)?,
            layers: (0..config.num_hidden_layers).into_par_iter().map(layer).collect::<Result<_, _>>()?,
        })
    }

    /// The final states of the wanted tokens.
    /// `before_layer` may do more urgent work, or give the batch up, which yields `None`.
    pub(super) fn forward(
        &self,
        batch: &[Encoding],
        wanted: Tokens,
        mut before_layer: impl FnMut() -> ControlFlow<()>,
    ) -> Result<Option<Vec<f32>>, ModelError> {
        let mut states = self.words.gather(batch.iter().flat_map(Encoding::get_ids).copied())?;
        let segments = batch.iter().flat_map(Encoding::get_type_ids).map(|&segment| segment.min(self.last_segment));
        nn::add(&mut states, &self.segments.gather(segments)?);
        let positions = batch.iter().flat_map(|sequence| (self.first_position..).take(sequence.len()));
        nn::add(&mut states, &self.positions.gather(positions)?);
        self.embedding_norm.apply(&mut states);

        let block = BLOCK_TOKENS * self.width;
        for (index, layer) in self.layers.iter().enumerate() {
            if before_layer().is_break() {
                return Ok(None);
            }
            let mut projected = vec![0.0; 3 * states.len()];
            let blocks = states.par_chunks(block).zip(projected.par_chunks_mut(3 * block));
            blocks.try_for_each(|(states, projected)| layer.query_key_value.add_to(states, projected))?;
            // In the last layer the other tokens are only looked at.
            let asking = if index + 1 == self.layers.len() { wanted } else { Tokens::All };
            if asking == Tokens::First {
                states = self.first_tokens(batch, &states)?;
            }
            let mut context = vec![0.0; states.len()];
            self.attend(batch, asking, &projected, &mut context)?;
            let blocks = states.par_chunks_mut(block).zip(context.par_chunks(block));
            blocks.try_for_each(|(states, context)| layer.feed_forward(states, context))?;
        }
        Ok(Some(states))
    }

    fn first_tokens(&self, batch: &[Encoding], mut states: &[f32]) -> Result<Vec<f32>, ModelError> {
        let firsts = batch.iter().map(|sequence| states.split_off(..sequence.len() * self.width)?.get(..self.width));
        Ok(firsts.collect::<Option<Vec<_>>>().ok_or(ModelError::Shape)?.concat())
    }

    fn attend(
        &self,
        batch: &[Encoding],
        asking: Tokens,
        mut projected: &[f32],
        mut context: &mut [f32],
    ) -> Result<(), ModelError> {
        let (width, size) = (self.width, self.width / self.heads);
        let mut sequences = Vec::with_capacity(batch.len());
        for sequence in batch {
            let parts = projected
                .split_off(..3 * sequence.len() * width)
                .zip(context.split_off_mut(..asking.of(sequence) * width));
            sequences.push(parts.ok_or(ModelError::Shape)?);
        }
        sequences.into_par_iter().try_for_each(|(projected, context)| {
            let asked = projected.get(..3 * context.len()).ok_or(ModelError::Shape)?;
            let head = |index| {
                let part = |rows, offset| nn::columns(rows, 3 * width, offset + index * size, size);
                Ok(Head {
                    queries: part(asked, 0)?,
                    keys: part(projected, width)?,
                    values: part(projected, 2 * width)?,
                })
            };
            nn::attention(&(0..self.heads).map(head).collect::<Result<Vec<_>, ModelError>>()?, Mask::None, context)
        })
    }
}

/// Which of a sequence's tokens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tokens {
    All,
    First,
}

impl Tokens {
    pub(super) fn of(self, sequence: &Encoding) -> usize {
        if self == Self::First { 1 } else { sequence.len() }
    }
}

#[derive(Deserialize)]
struct Config {
    model_type: String,
    pad_token_id: Option<u16>,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: u16,
    vocab_size: usize,
    type_vocab_size: usize,
    max_position_embeddings: usize,
    layer_norm_eps: f32,
    hidden_act: String,
    position_embedding_type: Option<String>,
}

struct Layer {
    query_key_value: Linear,
    attention_output: Linear,
    attention_norm: Norm,
    up: Linear,
    down: Linear,
    output_norm: Norm,
}

impl Layer {
    fn load(weights: &Weights, layer: &str, config: &Config, arithmetic: Arithmetic) -> Result<Self, ModelError> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let [query, key, value] = ["query", "key", "value"].map(|name| format!("{layer}.attention.self.{name}"));
        let dense = |name, inputs, outputs| {
            weights.linear_in(arithmetic, &[(&format!("{layer}.{name}.dense"), outputs)], inputs)
        };
        let norm = |name| weights.norm(&format!("{layer}.{name}.LayerNorm"), width, config.layer_norm_eps);
        Ok(Self {
            query_key_value: weights.linear_in(
                arithmetic,
                &[(&query, width), (&key, width), (&value, width)],
                width,
            )?,
            attention_output: dense("attention.output", width, width)?,
            attention_norm: norm("attention.output")?,
            up: dense("intermediate", width, inner)?,
            down: dense("output", inner, width)?,
            output_norm: norm("output")?,
        })
    }

    /// The part of a layer that treats each token alone.
    fn feed_forward(&self, states: &mut [f32], context: &[f32]) -> Result<(), ModelError> {
        self.attention_output.add_to(context, states)?;
        self.attention_norm.apply(states);
        let mut inner = self.up.apply(states)?;
        Gelu {}.map_mut(&mut inner);
        self.down.add_to(&inner, states)?;
        self.output_norm.apply(states);
        Ok(())
    }
}
