//! The layers that BERT and Llama share, on rten's kernels. Activations are row-major, one row per token.

use std::sync::OnceLock;

use rayon::prelude::*;
use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::SimdOp;
use rten_tensor::{Matrix, MatrixLayout};
use rten_vecmath::{Normalize, NormalizeOptions, Softmax, Sum, SumSquare, SumSquareSub};

use super::ModelError;
use super::int8::Int8Weight;

/// What a dense layer multiplies in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    F32,
    Int8,
}

/// A dense layer whose weights are packed once for this CPU's kernel.
pub(crate) struct Linear {
    weight: Weight,
    bias: Vec<f32>,
    inputs: usize,
    outputs: usize,
}

enum Weight {
    F32(PackedBMatrix<f32>),
    Int8(Int8Weight),
}

impl Linear {
    /// `weight` has one row of `inputs` values per output, as PyTorch stores it.
    pub(crate) fn new(
        weight: &[f32],
        bias: Vec<f32>,
        inputs: usize,
        arithmetic: Arithmetic,
    ) -> Result<Self, ModelError> {
        let outputs = weight.len().checked_div(inputs).filter(|&outputs| outputs > 0).ok_or(ModelError::Shape)?;
        let weight = match arithmetic {
            Arithmetic::F32 => Weight::F32(kernel().prepack_b(columns(weight, inputs, 0, inputs)?.transposed())),
            Arithmetic::Int8 => Weight::Int8(Int8Weight::new(weight, inputs)?),
        };
        Ok(Self { weight, bias, inputs, outputs })
    }

    pub(crate) fn apply(&self, input: &[f32]) -> Result<Vec<f32>, ModelError> {
        let mut output = vec![0.0; input.len() / self.inputs * self.outputs];
        self.add_to(input, &mut output)?;
        Ok(output)
    }

    /// Adds the layer's output to `residual` without an intermediate buffer.
    pub(crate) fn add_to(&self, input: &[f32], residual: &mut [f32]) -> Result<(), ModelError> {
        match &self.weight {
            Weight::F32(weight) => {
                let bias = Some(BiasVector::Row(&self.bias));
                let options = GemmOptions { beta: 1.0, bias, ..GemmOptions::default() };
                gemm(residual, columns(input, self.inputs, 0, self.inputs)?, GemmInputB::Packed(weight), options)
            }
            Weight::Int8(weight) => weight.add_product(input, &self.bias, residual),
        }
    }
}

/// Layer normalisation, or RMS normalisation when there is no bias.
pub(crate) struct Norm {
    pub(crate) scale: Vec<f32>,
    pub(crate) bias: Option<Vec<f32>>,
    pub(crate) epsilon: f32,
}

impl Norm {
    pub(crate) fn apply(&self, rows: &mut [f32]) {
        let width = self.scale.len();
        for row in rows.chunks_exact_mut(width) {
            let mean = if self.bias.is_some() { Sum::new(row).dispatch() / width as f32 } else { 0.0 };
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: self.bias.as_deref(),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}

/// One attention head's view of a sequence, one row per token.
pub(crate) struct Head<'a> {
    pub(crate) queries: Matrix<'a>,
    pub(crate) keys: Matrix<'a>,
    pub(crate) values: Matrix<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mask {
    None,
    /// The queries are the sequence's last tokens, and none sees a later token.
    Causal,
}

/// Scaled dot-product attention over one sequence. Each row of `output` gets the heads' results side by side.
pub(crate) fn attention(heads: &[Head<'_>], mask: Mask, output: &mut [f32]) -> Result<(), ModelError> {
    let mixed = heads.par_iter().map(|head| attend(head, mask)).collect::<Result<Vec<_>, _>>()?;
    let size = heads.first().ok_or(ModelError::Shape)?.values.cols();
    for (token, row) in output.chunks_exact_mut(size * heads.len()).enumerate() {
        for (slot, head) in row.chunks_exact_mut(size).zip(&mixed) {
            slot.copy_from_slice(&head[token * size..][..size]);
        }
    }
    Ok(())
}

/// Views `count` columns, from `first` on, of rows that are `width` wide.
pub(crate) fn columns(rows: &[f32], width: usize, first: usize, count: usize) -> Result<Matrix<'_>, ModelError> {
    let data = rows.get(first..).ok_or(ModelError::Shape)?;
    Matrix::from_slice_with_strides([rows.len() / width, count], data, [width, 1]).map_err(|_| ModelError::Shape)
}

pub(crate) fn add(sum: &mut [f32], term: &[f32]) {
    Normalize::new_mut(sum, NormalizeOptions { element_bias: Some(term), ..NormalizeOptions::default() }).dispatch();
}

/// Scales a vector to length 1. `None` when it has no direction: empty, zero or not finite.
pub(crate) fn unit(mut vector: Vec<f32>) -> Option<Vec<f32>> {
    let length = SumSquare::new(&vector).dispatch().sqrt();
    let options = NormalizeOptions { scale: length.recip(), ..NormalizeOptions::default() };
    Normalize::new_mut(&mut vector, options).dispatch();
    length.is_normal().then_some(vector)
}

pub(crate) fn softmax(mut logits: Vec<f32>) -> Vec<f32> {
    Softmax::new_mut(&mut logits).dispatch();
    logits
}

pub(crate) fn sigmoid(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}

/// Each model has its own pool, so that its work never queues behind another model's or an ingest's.
pub(crate) fn thread_pool() -> Result<rayon::ThreadPool, ModelError> {
    let pool = rayon::ThreadPoolBuilder::new().thread_name(|index| format!("model-{index}"));
    pool.start_handler(|_| super::priority::lower()).build().map_err(|error| ModelError::Threads(error.to_string()))
}

type Options<'a> = GemmOptions<'a, f32, f32, f32>;

fn attend(head: &Head<'_>, mask: Mask) -> Result<Vec<f32>, ModelError> {
    let (queries, keys) = (head.queries.rows(), head.keys.rows());
    let mut scores = vec![0.0; queries * keys];
    let scaled = GemmOptions { alpha: (head.queries.cols() as f32).sqrt().recip(), ..GemmOptions::default() };
    gemm(&mut scores, head.queries, GemmInputB::Unpacked(head.keys.transposed()), scaled)?;
    for (query, row) in scores.chunks_exact_mut(keys).enumerate() {
        let visible = if mask == Mask::Causal { keys - queries + query + 1 } else { keys };
        let (past, future) = row.split_at_mut(visible);
        Softmax::new_mut(past).dispatch();
        future.fill(0.0);
    }
    let mut mixed = vec![0.0; queries * head.values.cols()];
    gemm(&mut mixed, columns(&scores, keys, 0, keys)?, GemmInputB::Unpacked(head.values), GemmOptions::default())?;
    Ok(mixed)
}

fn gemm(output: &mut [f32], a: Matrix<'_>, b: GemmInputB<'_, f32>, options: Options<'_>) -> Result<(), ModelError> {
    kernel().gemm(output, GemmInputA::Unpacked(a), b, options).map_err(|_| ModelError::Shape)
}

/// The executor is `Sync` but not `Send`, so a static can hold a reference to it but not the value.
fn kernel() -> &'static GemmExecutor {
    static KERNEL: OnceLock<&GemmExecutor> = OnceLock::new();
    KERNEL.get_or_init(|| Box::leak(Box::default()))
}
