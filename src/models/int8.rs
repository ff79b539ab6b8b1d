//! A dense layer's weights as 8-bit integers, which processors multiply about twice as fast as floats.
//!
//! Each output has its own scale, and each token its own scale and zero.
//! So a token's result does not depend on its batch.

use std::sync::OnceLock;

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmUninitOptions, PackedBMatrix, QuantParams};
use rten_simd::{Isa, SimdOp};
use rten_tensor::Matrix;

use super::ModelError;

/// Seven bits, since x86 without VNNI adds two products in 16 bits. Every processor gets them, so that all agree.
const MAX_WEIGHT: f32 = 63.0;

pub(super) struct Int8Weight {
    weight: PackedBMatrix<i8>,
    scales: Vec<f32>,
    inputs: usize,
}

impl Int8Weight {
    /// `weight` has one row of `inputs` values per output.
    pub(super) fn new(weight: &[f32], inputs: usize) -> Result<Self, ModelError> {
        let (mut levels, mut scales) = (Vec::with_capacity(weight.len()), Vec::new());
        for row in weight.chunks_exact(inputs) {
            let (min, max) = bounds(row);
            let scale = (max.max(-min) / MAX_WEIGHT).max(f32::MIN_POSITIVE);
            levels.extend(row.iter().map(|value| (value / scale + 0.5f32.copysign(*value)) as i8));
            scales.push(scale);
        }
        Ok(Self { weight: kernel().prepack_b(matrix(&levels, inputs)?.transposed()), scales, inputs })
    }

    /// Adds `bias`, and the product of `input` and the weights, to `output`.
    pub(super) fn add_product(&self, input: &[f32], bias: &[f32], output: &mut [f32]) -> Result<(), ModelError> {
        let mut levels = vec![0; input.len()];
        let tokens = input.chunks_exact(self.inputs).zip(levels.chunks_exact_mut(self.inputs));
        let (steps, zeros): (Vec<_>, Vec<_>) =
            tokens.map(|(token, levels)| Quantize { token, levels }.dispatch()).unzip();
        let options = GemmUninitOptions { a_quant: Some(QuantParams { zero_point: &zeros }), ..Default::default() };
        let (levels, weight) = (GemmInputA::Unpacked(matrix(&levels, self.inputs)?), GemmInputB::Packed(&self.weight));
        let mut room = Box::new_uninit_slice(output.len());
        let sums = kernel().gemm_uninit(&mut room, levels, weight, options).map_err(|_| ModelError::Shape)?;
        AddScaled { sums, steps: &steps, scales: &self.scales, bias, output }.dispatch();
        Ok(())
    }
}

/// Rounds one token's values to bytes. rten's own is several times slower, since its closures are not inlined.
struct Quantize<'a> {
    token: &'a [f32],
    levels: &'a mut [u8],
}

impl SimdOp for Quantize<'_> {
    /// The size of a step, and the level of zero.
    type Output = (f32, u8);

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) -> (f32, u8) {
        /// From here on a float has no fraction, so adding it rounds, and leaves the number in the low bits.
        const ROUNDING: f32 = (1 << 23) as f32;
        let (min, max) = bounds(self.token);
        // One level is spare, so that zero can be a whole one.
        let step = ((max - min) / f32::from(u8::MAX - 1)).max(f32::MIN_POSITIVE);
        let (per_step, zero) = (step.recip(), (-min / step).ceil());
        for (level, value) in self.levels.iter_mut().zip(self.token) {
            *level = (value * per_step + (zero + ROUNDING)).to_bits() as u8;
        }
        (step, zero as u8)
    }
}

/// Turns the integer sums back into floats. Being a `SimdOp` gets the loop compiled for this processor's vectors.
struct AddScaled<'a> {
    sums: &'a [i32],
    steps: &'a [f32],
    scales: &'a [f32],
    bias: &'a [f32],
    output: &'a mut [f32],
}

impl SimdOp for AddScaled<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) {
        let width = self.scales.len();
        for ((output, sums), step) in self.output.chunks_exact_mut(width).zip(self.sums.chunks(width)).zip(self.steps) {
            for (((value, &sum), scale), bias) in output.iter_mut().zip(sums).zip(self.scales).zip(self.bias) {
                *value += sum as f32 * step * scale + bias;
            }
        }
    }
}

/// The least and the greatest of `values` and zero, in lanes that the compiler keeps in vector registers.
#[inline(always)]
fn bounds(values: &[f32]) -> (f32, f32) {
    let (mut least, mut greatest) = ([0.0; 16], [0.0; 16]);
    let (whole, rest) = values.as_chunks::<16>();
    for lanes in whole {
        for (at, &value) in lanes.iter().enumerate() {
            least[at] = if value < least[at] { value } else { least[at] };
            greatest[at] = if value > greatest[at] { value } else { greatest[at] };
        }
    }
    (least.iter().chain(rest).copied().fold(0.0, f32::min), greatest.iter().chain(rest).copied().fold(0.0, f32::max))
}

fn matrix<T>(values: &[T], width: usize) -> Result<Matrix<'_, T>, ModelError> {
    Matrix::try_from_data([values.len() / width, width], values).map_err(|_| ModelError::Shape)
}

fn kernel() -> &'static GemmExecutor<u8, i8, i32> {
    static KERNEL: OnceLock<&GemmExecutor<u8, i8, i32>> = OnceLock::new();
    KERNEL.get_or_init(|| Box::leak(Box::default()))
}
