//! The Llama decoder and its key-value cache.

use rayon::prelude::*;
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{LogSoftmax, Silu};
use serde::Deserialize;

use crate::models::ModelError;
use crate::models::folder::{self, Folder};
use crate::models::nn::{self, Head, Linear, Mask, Norm};
use crate::models::weights::{Table, Weights};

pub(super) const MODEL_TYPE: &str = "llama";
/// Bounds a cache's memory whatever the model could take.
const MAX_CONTEXT_TOKENS: usize = 8192;

pub(super) struct Llama {
    config: Config,
    words: Table,
    layers: Vec<Layer>,
    norm: Norm,
    output: Linear,
}

impl Llama {
    pub(super) fn load(folder: &Folder) -> Result<Self, ModelError> {
        let config: Config = folder.json(folder::CONFIG)?;
        if config.hidden_act != "silu" || config.rope_scaling.is_some() {
            return Err(folder.unsupported("only the silu activation and unscaled rotary positions are implemented"));
        }
        let (width, heads) = (config.hidden_size, config.num_attention_heads);
        if width.checked_rem(heads) != Some(0) || heads.checked_rem(config.num_key_value_heads) != Some(0) {
            return Err(ModelError::Shape);
        }
        let weights = folder.weights()?;
        let output = if weights.contains("lm_head.weight") { "lm_head" } else { "model.embed_tokens" };
        let layer = |index| Layer::load(&weights, &format!("model.layers.{index}"), &config);
        Ok(Self {
            words: weights.table("model.embed_tokens", config.vocab_size, width)?,
            layers: (0..config.num_hidden_layers).into_par_iter().map(layer).collect::<Result<_, _>>()?,
            norm: weights.norm("model.norm", width, config.rms_norm_eps)?,
            output: weights.linear(&[(output, config.vocab_size)], width)?,
            config,
        })
    }

    pub(super) fn context_tokens(&self) -> usize {
        self.config.max_position_embeddings.min(MAX_CONTEXT_TOKENS)
    }

    pub(super) fn vocabulary_size(&self) -> usize {
        self.config.vocab_size
    }

    /// A copy of what `cache` knows about its first `length` tokens.
    pub(super) fn prefix(&self, cache: &Cache, length: usize) -> Cache {
        let cut = |rows: &Vec<f32>| rows[..length * self.config.key_width()].to_vec();
        Cache {
            tokens: cache.tokens[..length].to_vec(),
            keys: cache.keys.iter().map(cut).collect(),
            values: cache.values.iter().map(cut).collect(),
            states: cache.states[..length * self.config.hidden_size].to_vec(),
        }
    }

    /// Reads `tokens` as the continuation of those in `cache`.
    pub(super) fn extend(&self, cache: &mut Cache, tokens: &[u32]) -> Result<(), ModelError> {
        let (width, key_width, size) = (self.config.hidden_size, self.config.key_width(), self.config.head_size());
        let group = self.config.num_attention_heads / self.config.num_key_value_heads;
        let rotations: Vec<_> = (cache.tokens.len()..).take(tokens.len()).map(|at| self.rotation(at)).collect();
        let mut states = self.words.gather(tokens.iter().copied())?;
        let mut context = vec![0.0; states.len()];
        cache.keys.resize(self.layers.len(), Vec::new());
        cache.values.resize(self.layers.len(), Vec::new());

        for ((layer, keys), values) in self.layers.iter().zip(&mut cache.keys).zip(&mut cache.values) {
            let mut projected = layer.query_key_value.apply(&normalized(&layer.attention_norm, &states))?;
            for (row, rotation) in projected.chunks_exact_mut(width + 2 * key_width).zip(&rotations) {
                let (query_key, value) = row.split_at_mut(width + key_width);
                query_key.chunks_exact_mut(size).for_each(|head| rotate(head, rotation));
                keys.extend_from_slice(&query_key[width..]);
                values.extend_from_slice(value);
            }
            let head = |index| {
                Ok(Head {
                    queries: nn::columns(&projected, width + 2 * key_width, index * size, size)?,
                    keys: nn::columns(keys, key_width, index / group * size, size)?,
                    values: nn::columns(values, key_width, index / group * size, size)?,
                })
            };
            let heads = (0..self.config.num_attention_heads).map(head).collect::<Result<Vec<_>, ModelError>>()?;
            nn::attention(&heads, Mask::Causal, &mut context)?;
            layer.attention_output.add_to(&context, &mut states)?;
            layer.feed_forward(&mut states)?;
        }
        self.norm.apply(&mut states);
        cache.states.extend(states);
        cache.tokens.extend(tokens);
        Ok(())
    }

    /// For `count` cached positions from `first` on, a row with the log-probability of every token to come next.
    pub(super) fn predict(&self, cache: &Cache, first: usize, count: usize) -> Result<Vec<f32>, ModelError> {
        let width = self.config.hidden_size;
        let states = cache.states.get(first * width..(first + count) * width).ok_or(ModelError::Shape)?;
        let mut logits = self.output.apply(states)?;
        logits.par_chunks_mut(self.config.vocab_size).for_each(|row| {
            LogSoftmax::new_mut(row).dispatch();
        });
        Ok(logits)
    }

    /// The sine and cosine by which each pair of a head's values turns at `position`.
    fn rotation(&self, position: usize) -> Vec<(f32, f32)> {
        let pairs = self.config.head_size() / 2;
        let angle = |pair: usize| position as f32 / self.config.rope_theta.powf(pair as f32 / pairs as f32);
        (0..pairs).map(|pair| angle(pair).sin_cos()).collect()
    }
}

/// All that the model has computed about a run of tokens.
#[derive(Default)]
pub(super) struct Cache {
    pub(super) tokens: Vec<u32>,
    /// For each layer, one row per token.
    keys: Vec<Vec<f32>>,
    values: Vec<Vec<f32>>,
    /// The last layer's output, kept so that scoring a growing text does not read its start again.
    states: Vec<f32>,
}

#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    num_hidden_layers: u16,
    vocab_size: usize,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    rope_theta: f32,
    rope_scaling: Option<serde_json::Value>,
    hidden_act: String,
}

impl Config {
    fn head_size(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    fn key_width(&self) -> usize {
        self.head_size() * self.num_key_value_heads
    }
}

struct Layer {
    attention_norm: Norm,
    query_key_value: Linear,
    attention_output: Linear,
    feed_forward_norm: Norm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Layer {
    fn load(weights: &Weights, layer: &str, config: &Config) -> Result<Self, ModelError> {
        let (width, inner, key_width) = (config.hidden_size, config.intermediate_size, config.key_width());
        let [query, key, value] = ["q", "k", "v"].map(|name| format!("{layer}.self_attn.{name}_proj"));
        let dense = |name, inputs, outputs| weights.linear(&[(&format!("{layer}.{name}_proj"), outputs)], inputs);
        let norm = |name| weights.norm(&format!("{layer}.{name}_layernorm"), width, config.rms_norm_eps);
        Ok(Self {
            attention_norm: norm("input")?,
            query_key_value: weights.linear(&[(&query, width), (&key, key_width), (&value, key_width)], width)?,
            attention_output: dense("self_attn.o", width, width)?,
            feed_forward_norm: norm("post_attention")?,
            gate: dense("mlp.gate", width, inner)?,
            up: dense("mlp.up", width, inner)?,
            down: dense("mlp.down", inner, width)?,
        })
    }

    fn feed_forward(&self, states: &mut [f32]) -> Result<(), ModelError> {
        let input = normalized(&self.feed_forward_norm, states);
        let mut gated = self.gate.apply(&input)?;
        Silu {}.map_mut(&mut gated);
        gated.iter_mut().zip(self.up.apply(&input)?).for_each(|(gate, up)| *gate *= up);
        self.down.add_to(&gated, states)
    }
}

fn normalized(norm: &Norm, states: &[f32]) -> Vec<f32> {
    let mut states = states.to_vec();
    norm.apply(&mut states);
    states
}

fn rotate(head: &mut [f32], rotation: &[(f32, f32)]) {
    let (first, second) = head.split_at_mut(rotation.len());
    for ((x, y), (sin, cos)) in first.iter_mut().zip(second).zip(rotation) {
        (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
    }
}
