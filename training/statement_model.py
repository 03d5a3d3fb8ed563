"""Trains the statement model and writes its weights. tests/reference/statements.py reads them."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tests.reference import meaning, statements
from tests.reference.statements import (
    EMBEDDINGS,
    GIST,
    HIDDEN,
    KINDS,
    LAYERS,
    NEEDS,
    SUBJECTS,
    WIDTH,
    WORDS,
)
from training.statement_batches import Batches
from training.statement_examples import groups

Tensors = dict[str, Tensor]
STEPS = 8000
_RATE, _DECAY = 5e-3, 0.1
# The chances that training forgets a word's own row, or all that is known of a rare word.
_UNLEARNED, _UNKNOWN = 0.4, 0.1
_DROPPED, _SMOOTHING, _TEMPERATURE = 0.15, 0.03, 0.15
# The first three kinds are lasting.
_LASTING = 3


def _pooled(values: Tensor, lengths: Tensor, mode: str) -> Tensor:
    """Of each stretch of rows."""
    starts = lengths.cumsum(0) - lengths
    return functional.embedding_bag(torch.arange(len(values)), values, starts, mode=mode)


class Network(nn.Module):
    def __init__(self, words: Tensors) -> None:
        super().__init__()
        weights = {name: 0.02 * torch.randn(rows, WIDTH) for name, rows in EMBEDDINGS.items()}
        weights |= {name: torch.randn(size) / size[0] ** 0.5 for name, size in LAYERS.items()}
        weights["meaning"] *= 3
        weights["topic"] *= 0.3
        self.words, self.weights = words, nn.ParameterDict(weights)

    def _coin(self, chance: float, *shape: int) -> Tensor:
        return torch.rand(shape) < chance * self.training

    def _dropped(self, values: Tensor) -> Tensor:
        return values * ~self._coin(_DROPPED, *values.shape) / (1 - _DROPPED * self.training)

    def _layer(self, name: str, values: Tensor) -> Tensor:
        return functional.linear(values, self.weights[name][:-1].T, self.weights[name][-1])

    def _inputs(self, types: Tensor) -> tuple[Tensor, Tensor]:
        """What each distinct word gives the network, and its sense."""
        w, word = self.weights, {name: table[types] for name, table in self.words.items()}
        is_unknown = word["is_content"] & self._coin(_UNKNOWN, len(types))
        is_new = is_unknown | word["is_content"] & self._coin(_UNLEARNED, len(types))
        row = torch.where(is_new, word["band"], word["row"]).masked_fill(
            is_unknown, EMBEDDINGS["words"] - 1
        )
        directions = word["directions"] * ~is_unknown[:, None]
        learned = w["words"][row] + w["endings"][word["edges"][:, 0]]
        learned = learned + w["openings"][word["edges"][:, 1]] * ~is_new[:, None]
        return self._dropped(learned + directions @ w["meaning"]), directions[:, : meaning.SENSE]

    def _both_passes(self, gates: Tensor, lengths: Tensor) -> Tensor:
        """A gated recurrent unit each way. Torch's own is much slower on a processor."""
        longest_first = lengths.argsort(descending=True)
        starts, lengths = (lengths.cumsum(0) - lengths)[longest_first], lengths[longest_first]
        steps = torch.arange(int(lengths[0]))[:, None]
        goes_on = steps < lengths
        # A token's two halves are rows of their own, and each step takes those of all messages.
        rows = torch.cat(
            [2 * (starts + steps)[goes_on], 2 * (starts + lengths - 1 - steps)[goes_on] + 1]
        )
        given = gates.view(-1, 3 * HIDDEN).index_select(0, rows).view(2, -1, 3 * HIDDEN)
        recurrent = torch.stack([self.weights["ahead"], self.weights["back"]])
        states = [torch.zeros(2, len(lengths), HIDDEN)]
        for part in given.split(goes_on.sum(1).tolist(), 1):
            state = states[-1][:, : part.shape[1]]
            (ours, new), (held, recalled) = (
                it.split(2 * HIDDEN, 2) for it in (part, state @ recurrent)
            )
            reset, kept = (ours + held).sigmoid().chunk(2, 2)
            states.append(torch.lerp(torch.addcmul(new, reset, recalled).tanh(), state, kept))
        return (
            torch.cat(states[1:], 1)
            .view(-1, HIDDEN)
            .index_select(0, rows.argsort())
            .view(-1, 2 * HIDDEN)
        )

    def read(self, batch: Tensors) -> Tensors:
        """A state for each token, and a gist and its heads for each sentence."""
        types, which = batch["tokens"][:, 0].unique(return_inverse=True)
        inputs, senses = self._inputs(types)
        gates = (inputs @ self.weights["gates"]).index_select(0, which)
        gates = gates + self.weights["shapes"].index_select(0, batch["tokens"][:, 1])
        passed = self._both_passes(gates, batch["message_lengths"])
        states = torch.cat([passed, inputs.index_select(0, which)], 1)
        most, mean = (_pooled(states, batch["sentence_lengths"], mode) for mode in ("max", "mean"))
        counts = batch["sentence_counts"]
        whole = _pooled(most[:, :-WIDTH].contiguous(), counts, "max").repeat_interleave(counts, 0)
        totals = _pooled(
            self.words["sums"][batch["tokens"][:, 0]], batch["sentence_lengths"], "sum"
        )
        meant = self._dropped(
            3 * torch.cat(list(map(functional.normalize, totals.split(meaning.SENSE, 1))), 1)
        )
        gists = self._layer(
            "gist", torch.cat([self._dropped(torch.cat([most, mean, whole], 1)), meant], 1)
        )
        gists = torch.cat([gists.relu(), meant], 1)
        heads = self._layer("heads", gists).split([len(KINDS), len(SUBJECTS), NEEDS, 1], 1)
        found = dict(zip(("kinds", "subjects", "needs", "opens"), heads, strict=True))
        return found | {"states": states, "gists": gists, "which": which, "near": senses @ senses.T}

    def topics(self, batch: Tensors, read: Tensors, count: int) -> Tensor:
        lengths = batch["sentence_lengths"][:count]
        states = read["states"][: lengths.sum()]
        stress, signs = (
            self._layer("stress", states).sigmoid(),
            self.words["signs"][batch["tokens"][: len(states), 0]],
        )
        stressed = _pooled(stress[:, :1] * states[:, -WIDTH:], lengths, "sum")
        meant = (
            torch.cat([stressed, self._dropped(read["gists"][:count])], 1) @ self.weights["topic"]
        )
        return functional.normalize(meant + _pooled(stress[:, 1:] * signs, lengths, "sum"))

    def relations(
        self, batch: Tensors, read: Tensors, topics: Tensor, a: Tensor, b: Tensor
    ) -> Tensor:
        lengths = batch["sentence_lengths"][: len(topics)]
        worths = self._layer("compare", self._dropped(read["states"][: lengths.sum()]))
        subjects, gists = (
            read["subjects"].sigmoid().detach(),
            self._dropped(read["gists"][:, :GIST]),
        )
        manners = self._layer("manner", gists).tanh()
        given = [
            manners[a],
            manners[b],
            subjects[a] * subjects[b],
            2 * (subjects[a] * subjects[b]).sum(1, keepdim=True),
            4 * (topics[a] * topics[b]).sum(1, keepdim=True).detach(),
            self._compared(batch, read, worths, a, b),
            self._compared(batch, read, worths, b, a),
        ]
        return self._layer("relations", self._layer("judge", torch.cat(given, 1)).relu())

    def _compared(
        self, batch: Tensors, read: Tensors, worths: Tensor, ours: Tensor, theirs: Tensor
    ) -> Tensor:
        """The largest and the sum of what our words count for beside theirs."""
        lengths = batch["sentence_lengths"]
        starts, pair = (
            lengths.cumsum(0) - lengths,
            torch.arange(len(ours)).repeat_interleave(lengths[ours]),
        )
        own = (
            torch.arange(len(pair)) + (starts[ours] - lengths[ours].cumsum(0) + lengths[ours])[pair]
        )
        # A shorter statement repeats its last token, which changes no maximum.
        steps = torch.arange(int(lengths[theirs].max())).minimum(lengths[theirs, None] - 1)
        others = (starts[theirs, None] + steps)[pair]
        identities = self.words["identity"][batch["tokens"][:, 0]]
        is_held, place = (
            (identities[own, None] == identities[others]) & (identities[own, None] != 0)
        ).max(1)
        near = (
            read["near"][read["which"][own, None], read["which"][others]]
            .amax(1, keepdim=True)
            .relu()
        )
        base, if_held, if_near, lent = worths.chunk(4, 1)
        held = if_held.index_select(0, own) + lent.index_select(
            0, others.gather(1, place[:, None])[:, 0]
        )
        each = (
            base.index_select(0, own)
            + is_held[:, None] * held
            + near * if_near.index_select(0, own)
        ).relu()
        return torch.cat(
            [_pooled(each, lengths[ours], "max"), _pooled(each, lengths[ours], "sum") / 4], 1
        )

    def packed(self, vocabulary: list[str]) -> bytes:
        """The words' hashes in order, then the embeddings, then the layers."""
        weights = {name: values.detach().numpy() for name, values in self.weights.items()}
        hashes = np.zeros(WORDS, "<u8")
        hashes[: len(vocabulary)] = list(map(meaning.hashed, vocabulary))
        order = np.argsort(hashes, kind="stable")
        weights["words"] = np.vstack([weights["words"][order], weights["words"][WORDS:]])
        embeddings = [
            np.round(weights[name] * 128).clip(-127, 127).astype(np.int8) for name in EMBEDDINGS
        ]
        layers = [weights[name].astype("<f4") for name in LAYERS]
        return b"".join(part.tobytes() for part in (hashes[order], *embeddings, *layers))


def _binary(odds: Tensor, truths: Tensor) -> Tensor:
    """Over the truths that are known."""
    is_known = truths >= 0
    total = functional.binary_cross_entropy_with_logits(
        odds[is_known], truths[is_known], reduction="sum"
    )
    return total / is_known.sum().clamp(min=1)


def _reading_loss(batch: Tensors, read: Tensors) -> Tensor:
    kinds, allowed, has_subject = read["kinds"], batch["kinds"], batch["subjects"].sum(1) > 0
    lasts = kinds[:, :_LASTING].logsumexp(1) - kinds[:, _LASTING:].logsumexp(1)
    is_term, subjects = allowed.all(1), read["subjects"][has_subject]
    return (
        -kinds.log_softmax(1).masked_fill(~allowed, -1e4).logsumexp(1).mean()
        + 1.5
        * _binary(
            lasts,
            (allowed[:, :_LASTING].any(1) * (1 - _SMOOTHING) + _SMOOTHING / 2).masked_fill(
                is_term, -1
            ),
        )
        + 10 * _binary(subjects, batch["subjects"][has_subject])
        + 0.5
        * functional.cross_entropy(
            subjects, functional.normalize(batch["subjects"][has_subject], 1)
        )
        + 0.2 * _binary(read["opens"][:, 0], batch["opens"])
        + 0.7
        * _binary(
            _pooled(read["needs"].contiguous(), batch["sentence_counts"], "max"), batch["needs"]
        )
    )


def _pair_loss(network: Network, batch: Tensors, read: Tensors) -> Tensor:
    apart = batch["apart"]
    topics = network.topics(batch, read, len(apart))
    cosines = topics @ topics.T / _TEMPERATURE
    strangers = cosines.masked_fill(~apart, -1e4)
    topic_loss = functional.softplus(strangers.logsumexp(1, keepdim=True) - cosines)[
        batch["same"]
    ].mean()

    # Each statement also meets one of those that are alike, and surely have nothing to do with it.
    # In a life, news must not pass for a change of whatever else was said, so that meets more.
    is_news = batch["kinds"][: len(apart), 1] & (batch["subjects"][: len(apart), :-3].sum(1) > 0)
    own = torch.arange(len(apart)).repeat_interleave(apart.any(1) * (1 + 3 * is_news))
    met = (strangers[own].detach() / 1.5).softmax(1).multinomial(1)[:, 0]
    a, b, truths = batch["pairs"].T
    odds = network.relations(batch, read, topics, torch.cat([a, met]), torch.cat([b, own]))
    truths = functional.pad(truths, (0, len(own)))
    return (
        2.0 * functional.cross_entropy(odds, truths, label_smoothing=_SMOOTHING / 2)
        + 0.5 * topic_loss
    )


def tensors(arrays: dict[str, np.ndarray]) -> Tensors:
    return {name: torch.from_numpy(values) for name, values in arrays.items()}


def write(
    paths: list[Path],
    steps: int = STEPS,
    to: Path = statements.FILE,
) -> None:
    torch.manual_seed(0)
    # Numbers that have decayed almost to nothing would slow every step.
    torch.set_flush_denormal(True)
    batches = Batches(groups(paths), seed=0)
    network = Network(tensors(batches.word_tables()))
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _RATE, steps, pct_start=0.04, cycle_momentum=False, final_div_factor=2
    )
    for number in range(1, steps + 1):
        read = network.read(batch := tensors(batches.next()))
        loss = _reading_loss(batch, read) + _pair_loss(network, batch, read)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimiser.step()
        schedule.step()
        if number % 250 == 0:
            print(f"step {number:,} of {steps:,}: loss {loss:.2f}", flush=True)
    to.write_bytes(network.packed(batches.vocabulary))
