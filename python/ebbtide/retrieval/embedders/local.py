"""An embedder that runs a small model in this process, from a folder or the Hugging Face hub."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ebbtide import _checks
from ebbtide._extras import require
from ebbtide._interruptions import cached
from ebbtide.exceptions import InvalidValue, ProviderError, quoted
from ebbtide.retrieval.provider import InputType, MeasuredFloor

if TYPE_CHECKING:
    import numpy as np

# Padded token ids, types and masks, by the names that models give them.
Arrays = dict[str, "np.ndarray"]

_WEIGHTS = ("onnx/model.onnx", "model.onnx", "model.safetensors")
_MOST_TOKENS = 512
# Texts of like length run together, so that little of a batch is padding.
_TOKENS_PER_RUN = 2048

# The models that the manual names, as they were measured. A new upload would change their vectors.
_REVISIONS = {
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "cross-encoder/ms-marco-MiniLM-L6-v2": "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
}


class ModelFiles:
    """A folder, or a name on the hub. What the hub's cache has is used without the network."""

    def __init__(self, model: str | os.PathLike[str], threads: int | None) -> None:
        self._threads = None if threads is None else _checks.whole(threads, "threads", 1)
        self.model = _checks.text(
            os.fspath(model) if isinstance(model, os.PathLike) else model, "a model", 4096
        )
        folder = Path(self.model).expanduser()
        self.folder = folder.resolve() if self.model and folder.is_dir() else None
        is_hub_name = isinstance(model, str) and re.fullmatch(r"\w[\w.-]*/[\w.-]+", model)
        if not (self.folder or is_hub_name):
            raise InvalidValue(f"{self.model!r} is neither a folder nor a hub name (owner/model)")
        self._found: dict[tuple[str, ...], Path] = {}
        require("embed", "onnxruntime", "tokenizers", "huggingface_hub", "safetensors")
        if self.folder:
            for names in (_WEIGHTS, ["tokenizer.json"], ["config.json"]):
                self.find(*names)

    def find(self, *names: str) -> Path:
        """The first of these files that the model has."""
        if names not in self._found:
            self._found[names] = self._locate(names)
        return self._found[names]

    def _locate(self, names: tuple[str, ...]) -> Path:
        if self.folder:
            for path in (self.folder / name for name in names):
                if path.is_file():
                    return path
            raise ProviderError(f"the folder {self.folder} has no {' or '.join(names)}")

        from huggingface_hub import errors, hf_hub_download

        download = partial(hf_hub_download, self.model, revision=_REVISIONS.get(self.model))
        for cached_only in (True, False):
            for name in names:
                try:
                    return Path(download(name, local_files_only=cached_only))
                except (OSError, errors.EntryNotFoundError, errors.HfHubHTTPError) as error:
                    cause = error
        raise ProviderError(
            f"cannot get {' or '.join(names)} of {self.model} from the hub or its cache: {cause}"
        ) from cause

    @cached
    def identity(self) -> str:
        """A hub name, or a digest of a folder's weights, which stays the same if it is moved."""
        if not self.folder:
            return self.model
        with self.find(*_WEIGHTS).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]

    @cached
    def config(self) -> dict[str, Any]:
        config: dict[str, Any] = json.loads(self.find("config.json").read_bytes())
        return config

    @cached
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self.find("tokenizer.json")))
        tokenizer.no_padding()
        tokenizer.enable_truncation(
            min(self.config.get("max_position_embeddings", _MOST_TOKENS), _MOST_TOKENS)
        )
        return tokenizer

    def run(self, inputs: list[Any]) -> Iterator[tuple[list[int], Arrays, Any]]:
        """Runs the model on texts or pairs. Yields each batch's positions, input and output."""
        path = self.find(*_WEIGHTS)
        # A fork has lost the threads of its parent's model.
        model = _loaded(path, self.find("config.json"), self._threads, os.getpid(), self.identity)
        for positions, arrays in self._batches(inputs):
            yield positions, arrays, model(arrays)

    def _batches(self, inputs: list[Any]) -> Iterator[tuple[list[int], Arrays]]:
        import numpy as np

        encoded = [self._tokenizer.encode(*([t] if isinstance(t, str) else t)) for t in inputs]
        order = sorted(range(len(inputs)), key=lambda at: -len(encoded[at].ids))
        while order:
            width = max(len(encoded[order[0]].ids), 1)
            positions, order = order[: _TOKENS_PER_RUN // width], order[_TOKENS_PER_RUN // width :]
            ids, types, mask = np.zeros((3, len(positions), width), np.int64)
            ids += self.config.get("pad_token_id") or 0
            for row, tokens in enumerate(encoded[at] for at in positions):
                length = len(tokens.ids)
                ids[row, :length], types[row, :length] = tokens.ids, tokens.type_ids
                mask[row, :length] = 1
            yield positions, {"input_ids": ids, "token_type_ids": types, "attention_mask": mask}


class OnnxModel:
    """A model's graph, ready to run. `threads` of None uses every core."""

    def __init__(self, path: Path, threads: int | None) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        # Idle threads would otherwise spin, and slow the recall that follows.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]

    def __call__(self, arrays: Arrays) -> Any:
        return self._session.run(None, {name: arrays[name] for name in self._inputs})[0]


@cache
def _loaded(
    path: Path, config: Path, threads: int | None, *_version: object
) -> Callable[[Arrays], Any]:
    """Loads a model once, however many embedders use it."""
    if path.suffix == ".onnx":
        return OnnxModel(path, threads)
    from ebbtide.retrieval.embedders._bert import Bert

    return Bert(path, json.loads(config.read_bytes()))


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
