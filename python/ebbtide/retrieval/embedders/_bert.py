"""Runs a BERT model from safetensors with numpy, for models that are not published as ONNX."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from ebbtide.exceptions import ProviderError

Array = np.ndarray

_ABSOLUTE = (None, "absolute")


class Bert:
    """Gives each token's last state, or the logits if the model has a classifier."""

    def __init__(self, path: Path, config: dict[str, Any]) -> None:
        kind = [config.get(name) for name in ("model_type", "hidden_act")]
        if kind != ["bert", "gelu"] or config.get("position_embedding_type") not in _ABSOLUTE:
            raise ProviderError(f"only plain BERT runs from safetensors; {kind[0]} needs ONNX")
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self._weights = {
            name.removeprefix("bert."): tensor.astype(np.float32, copy=False)
            for name, tensor in load_file(path).items()
        }

    def __call__(self, arrays: dict[str, Array]) -> Array:
        ids, weights = arrays["input_ids"], self._weights
        states = (
            weights["embeddings.word_embeddings.weight"][ids]
            + weights["embeddings.token_type_embeddings.weight"][arrays["token_type_ids"]]
            + weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        )
        states = self._normalized(states, "embeddings")
        padding = (arrays["attention_mask"][:, None, None, :] == 0) * np.float32(-1e9)
        for layer in range(self._layers):
            states = self._layer(states, padding, f"encoder.layer.{layer}")
        if "classifier.weight" not in weights:
            return states
        return self._linear(np.tanh(self._linear(states[:, 0], "pooler.dense")), "classifier")

    def _layer(self, states: Array, padding: Array, name: str) -> Array:
        attended = self._attention(states, padding, f"{name}.attention.self")
        states = self._added(states, attended, f"{name}.attention.output")
        widened = _gelu(self._linear(states, f"{name}.intermediate.dense"))
        return self._added(states, widened, f"{name}.output")

    def _attention(self, states: Array, padding: Array, name: str) -> Array:
        by_head = (*states.shape[:2], self._heads, -1)
        query, key, value = (
            self._linear(states, f"{name}.{part}").reshape(by_head).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) * query.shape[-1] ** -0.5 + padding
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Array = shares @ value / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _added(self, states: Array, change: Array, name: str) -> Array:
        return self._normalized(states + self._linear(change, f"{name}.dense"), name)

    def _linear(self, values: Array, name: str) -> Array:
        # One large product is much faster than one for each text.
        flat: Array = values.reshape(-1, values.shape[-1]) @ self._weights[f"{name}.weight"].T
        flat += self._weights[f"{name}.bias"]
        return flat.reshape(*values.shape[:-1], -1)

    def _normalized(self, values: Array, name: str) -> Array:
        centred: Array = values - values.mean(axis=-1, keepdims=True)
        centred /= np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self._epsilon)
        centred *= self._weights[f"{name}.LayerNorm.weight"]
        centred += self._weights[f"{name}.LayerNorm.bias"]
        return centred


def _gelu(x: Array) -> Array:
    """The tanh form, since numpy has no erf. It is off by less than 0.0005."""
    result: Array = 0.5 * x * (1 + np.tanh(x * (0.7978845608 + 0.0356774081 * x * x)))
    return result
