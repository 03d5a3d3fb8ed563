"""An embedder that runs a small ONNX model in this process."""

import os
from typing import Literal

from ebbtide import _checks
from ebbtide.exceptions import InvalidValue, quoted
from ebbtide.retrieval.embedders._floor import MeasuredFloor
from ebbtide.retrieval.embedders._model_files import ModelFiles
from ebbtide.store._vectors.embedder import InputType

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"


class LocalEmbedder(MeasuredFloor):
    """A sentence model from the `embed` extra. It loads on first use, once in each process.

    `model` is a hub name or a folder, with tokenizer.json, config.json, and model.onnx,
    onnx/model.onnx or a BERT's model.safetensors. `pooling` and the prefixes are what the model's
    card asks for. By default ONNX has a thread for each core, and `similarity_floor` is measured.
    """

    max_batch_size = 256

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        pooling: Literal["mean", "cls"] = "mean",
        query_prefix: str = "",
        document_prefix: str = "",
        threads: int | None = None,
        similarity_floor: float | None = None,
    ) -> None:
        if pooling not in ("mean", "cls"):
            raise InvalidValue(f'pooling must be "mean" or "cls", not {quoted(pooling)}')
        self._files, self._pooling = ModelFiles(model, threads), pooling
        self._prefixes = [_checks.query(prefix) for prefix in (document_prefix, query_prefix)]
        super().__init__(similarity_floor)
        settings = [pooling, document_prefix] if pooling != "mean" or document_prefix else []
        self.name = ":".join(["local", self._files.identity, *settings])
        self._recipe = {
            "model": str(self._files.folder or self._files.model),
            "pooling": pooling,
            "query_prefix": query_prefix,
            "document_prefix": document_prefix,
            "similarity_floor": similarity_floor and float(similarity_floor),
        }

    def __repr__(self) -> str:
        return f"LocalEmbedder({self._files.model!r})"

    def embed(self, texts: list[str], input_type: InputType | None = None) -> list[list[float]]:
        """A unit vector for each text. A text is cut at the model's limit, 512 tokens at most."""
        prefix = self._prefixes[input_type == "query"]
        vectors: list[list[float]] = [[]] * len(texts)
        for positions, arrays, states in self._files.run([prefix + text for text in texts]):
            if states.ndim == 3:
                mask = arrays["attention_mask"][:, :, None]
                states = states[:, 0] if self._pooling == "cls" else (states * mask).sum(axis=1)
            states = states / (states * states).sum(axis=1, keepdims=True) ** 0.5
            for at, vector in zip(positions, states.tolist(), strict=True):
                vectors[at] = vector
        return vectors
