//! Reads a safetensors file into layers, checking every shape against the configuration.

use std::fs::File;
use std::path::PathBuf;

use half::{bf16, f16};
use memmap2::Mmap;
use rayon::prelude::*;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

use super::ModelError;
use super::nn::{Arithmetic, Linear, Norm};

/// A mapped weights file. Layers copy what they need, so the file is free to change once this is dropped.
pub(crate) struct Weights {
    path: PathBuf,
    file: Mmap,
    tensors: Metadata,
}

impl Weights {
    pub(crate) fn open(path: PathBuf) -> Result<Self, ModelError> {
        let failed = |cause: String| ModelError::File { path: path.clone(), cause };
        let file = File::open(&path).map_err(|error| failed(error.to_string()))?;
        // SAFETY: the map is only read, and only while the model loads. Downloads never rewrite a file in place.
        #[expect(unsafe_code, reason = "mapping avoids holding a second copy of the weights while they are packed")]
        let file = unsafe { Mmap::map(&file) }.map_err(|error| failed(error.to_string()))?;
        let (_, tensors) = SafeTensors::read_metadata(&file).map_err(|error| failed(error.to_string()))?;
        Ok(Self { path, file, tensors })
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.tensors.info(name).is_some()
    }

    /// Hashes the whole file, in parallel because it is on the path of every start.
    pub(crate) fn digest(&self) -> Vec<u8> {
        self.file.par_chunks(1 << 23).flat_map_iter(Sha256::digest).collect()
    }

    pub(crate) fn linear(&self, parts: &[(&str, usize)], inputs: usize) -> Result<Linear, ModelError> {
        self.linear_in(Arithmetic::F32, parts, inputs)
    }

    /// Stacks the named layers, each with its number of outputs, so that one multiplication computes them all.
    pub(crate) fn linear_in(
        &self,
        arithmetic: Arithmetic,
        parts: &[(&str, usize)],
        inputs: usize,
    ) -> Result<Linear, ModelError> {
        let (mut weight, mut bias) = (Vec::new(), Vec::new());
        for &(name, outputs) in parts {
            let (bytes, precision) = self.tensor(&format!("{name}.weight"), &[outputs, inputs])?;
            precision.decode(bytes, &mut weight);
            bias.extend(self.bias(name, outputs)?.unwrap_or_else(|| vec![0.0; outputs]));
        }
        Linear::new(&weight, bias, inputs, arithmetic)
    }

    pub(crate) fn norm(&self, name: &str, width: usize, epsilon: f32) -> Result<Norm, ModelError> {
        Ok(Norm { scale: self.vector(&format!("{name}.weight"), width)?, bias: self.bias(name, width)?, epsilon })
    }

    pub(crate) fn table(&self, name: &str, rows: usize, width: usize) -> Result<Table, ModelError> {
        let (bytes, precision) = self.tensor(&format!("{name}.weight"), &[rows, width])?;
        let row_bytes = bytes.len().checked_div(rows).ok_or(ModelError::Shape)?;
        Ok(Table { bytes: bytes.to_vec(), row_bytes, precision })
    }

    fn bias(&self, layer: &str, width: usize) -> Result<Option<Vec<f32>>, ModelError> {
        let name = format!("{layer}.bias");
        self.contains(&name).then(|| self.vector(&name, width)).transpose()
    }

    fn vector(&self, name: &str, width: usize) -> Result<Vec<f32>, ModelError> {
        let (bytes, precision) = self.tensor(name, &[width])?;
        let mut values = Vec::new();
        precision.decode(bytes, &mut values);
        Ok(values)
    }

    fn tensor(&self, name: &str, shape: &[usize]) -> Result<(&[u8], Precision), ModelError> {
        let failed =
            |problem: String| ModelError::File { path: self.path.clone(), cause: format!("tensor {name} {problem}") };
        let info = self.tensors.info(name).ok_or_else(|| failed("is missing".into()))?;
        if info.shape != shape || shape.contains(&0) {
            return Err(failed(format!("has shape {:?}, but config.json calls for {shape:?}", info.shape)));
        }
        let precision = match info.dtype {
            Dtype::F32 => Precision::F32,
            Dtype::F16 => Precision::F16,
            Dtype::BF16 => Precision::Bf16,
            other => return Err(failed(format!("is {other:?}; only F32, F16 and BF16 are supported"))),
        };
        // `read_metadata` has checked that the tensors fill the end of the file exactly.
        let data = &self.file[self.file.len() - self.tensors.data_len()..];
        Ok((&data[info.data_offsets.0..info.data_offsets.1], precision))
    }
}

/// An embedding table, kept in the file's precision because few of its rows are ever read.
pub(crate) struct Table {
    bytes: Vec<u8>,
    row_bytes: usize,
    precision: Precision,
}

impl Table {
    /// The given rows, one after another.
    pub(crate) fn gather(&self, rows: impl IntoIterator<Item = u32>) -> Result<Vec<f32>, ModelError> {
        let mut values = Vec::new();
        for row in rows {
            let bytes = self.bytes.chunks_exact(self.row_bytes).nth(row as usize).ok_or(ModelError::Shape)?;
            self.precision.decode(bytes, &mut values);
        }
        Ok(values)
    }
}

#[derive(Clone, Copy)]
enum Precision {
    F32,
    F16,
    Bf16,
}

impl Precision {
    fn decode(self, bytes: &[u8], values: &mut Vec<f32>) {
        match self {
            Self::F32 => values.extend(bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value))),
            Self::F16 => values.extend(bytes.as_chunks().0.iter().map(|&value| f16::from_le_bytes(value).to_f32())),
            Self::Bf16 => values.extend(bytes.as_chunks().0.iter().map(|&value| bf16::from_le_bytes(value).to_f32())),
        }
    }
}
