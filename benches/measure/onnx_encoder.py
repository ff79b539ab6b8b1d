"""The peer for the encoder: the default embedding model in ONNX Runtime, in 32-bit floats."""

import time
from collections.abc import Sequence

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from .synthetic import Vectors, unit

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCH_SIZES = (1, 4, 16)

Text = str | tuple[str, str]


class OnnxEncoder:
    def __init__(self, threads: int, max_tokens: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        model = hf_hub_download(MODEL, "onnx/model.onnx")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_tokens)

    def embed(self, texts: Sequence[Text], batch_size: int) -> Vectors:
        """Tokenises, sorts by length so that batches need little padding, runs the model and pools."""
        encodings = self._tokenizer.encode_batch_fast(texts)
        order = sorted(range(len(texts)), key=lambda index: len(encodings[index]))
        pooled = {}
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            for index in batch:
                encodings[index].pad(len(encodings[batch[-1]]))
            mask = np.array([encodings[index].attention_mask for index in batch], dtype=np.int64)
            inputs = {
                "input_ids": np.array([encodings[index].ids for index in batch], dtype=np.int64),
                "token_type_ids": np.array([encodings[index].type_ids for index in batch], dtype=np.int64),
                "attention_mask": mask,
            }
            for index, states, length in zip(batch, self._session.run(None, inputs)[0], mask.sum(axis=1), strict=True):
                pooled[index] = states[:length].sum(axis=0)
        return unit(np.array([pooled[index] for index in range(len(texts))]))

    def milliseconds(self, texts: Sequence[Text], batch_size: int) -> float:
        started = time.perf_counter()
        self.embed(texts, batch_size)
        return (time.perf_counter() - started) * 1000
