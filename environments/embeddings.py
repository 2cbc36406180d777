"""Sentence embeddings, and the taste space that items and users share."""

import os
from collections.abc import Sequence
from functools import cache, lru_cache
from threading import Lock
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from .arrays import Floats, unit
from .errors import InputError
from .machine import side_by_side

MODEL = "Xenova/all-MiniLM-L6-v2"
WIDTH = 384
DIMENSIONS = 64
_LOADING = Lock()


def embed(texts: Sequence[str]) -> Floats:
    """One unit vector of `WIDTH` numbers for each text."""
    return np.array(side_by_side(_embed_one, texts), np.float32).reshape(len(texts), WIDTH)


@lru_cache(maxsize=100_000)
def _embed_one(text: str) -> Floats:
    # Singly: the quantised model's output depends on the rest of a batch.
    with _LOADING:  # or every world's thread would load a copy
        tokenizer, session = _model()
    ids = np.array([tokenizer.encode(text).ids], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return unit(session.run(None, inputs)[0][0].mean(axis=0))


@cache
def _model() -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer

    vocabulary, network = fetch_embedder()
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    return tokenizer, onnxruntime.InferenceSession(network, options)


def fetch_embedder() -> tuple[str, str]:
    return _download("tokenizer.json"), _download("onnx/model_quantized.onnx")


def _download(file: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(MODEL, file), str):
        return cached
    try:
        return hf_hub_download(MODEL, file)
    except Exception as error:
        raise InputError(f"Could not download the embedding model {MODEL} (23 MB, needed once): {error}") from error


def text_vectors(texts: Sequence[str]) -> Floats:
    """Embeddings, centred and projected on their main directions."""
    vectors = embed(texts).astype(np.float64)
    _model.cache_clear()  # most runs need it no more
    vectors -= vectors.mean(axis=0)
    _, directions = np.linalg.eigh(vectors.T @ vectors)
    return unit(vectors @ directions[:, ::-1][:, :DIMENSIONS]).astype(np.float32)


def log_vectors(consumed: sparse.csr_array) -> Floats:
    """For items without text: the main directions of who consumed what, less popularity."""
    by_item = sparse.csr_array(consumed.T, dtype=np.float64)
    by_item = sparse.diags_array(1 / np.sqrt(np.maximum(by_item.sum(axis=1), 1))) @ by_item
    rank = min(DIMENSIONS, min(by_item.shape) - 1)
    if rank < 1 or not by_item.nnz:
        return np.zeros((by_item.shape[0], 1), np.float32)
    left, strengths, _ = svds(by_item, rank, v0=np.random.default_rng(0).random(min(by_item.shape)))
    vectors = unit(np.asarray(left) * strengths)
    return unit(vectors - vectors.mean(axis=0)).astype(np.float32)
