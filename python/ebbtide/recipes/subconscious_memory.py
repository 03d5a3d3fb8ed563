"""Memory around a model call: recall before it, and remember and learn after it."""

import re
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

from ebbtide import _checks
from ebbtide._outcomes import checked_outcome
from ebbtide.constants import MAX_QUERY_BYTES, MAX_TEXT_BYTES
from ebbtide.conversation.messages import (
    Message,
    listed,
    read_message,
    read_messages,
    role_of,
    text_of,
    with_appended_text,
    with_edited_text,
)
from ebbtide.exceptions import InvalidType, InvalidValue, ModelException, quoted
from ebbtide.extraction.providers import (
    DEFAULT_EXTRACTION_MIN_LENGTH,
    AbstractExtractionProvider,
    ExtractedFact,
    HeuristicExtractionProvider,
)
from ebbtide.fields.co_occurrence_field import CoOccurrenceField
from ebbtide.fields.confidence_field import ConfidenceField
from ebbtide.fields.observation import ObservationProtocol
from ebbtide.models import reading
from ebbtide.models.base import Model, checked_model
from ebbtide.models.db_key import key_list
from ebbtide.models.field import Field, one_field_name
from ebbtide.models.selection import Selection
from ebbtide.privacy import fence
from ebbtide.privacy.carryover import Carryover
from ebbtide.privacy.firewall import Firewall, Policy, Refusal
from ebbtide.privacy.never_record import log_drop
from ebbtide.privacy.scanner import NeverRecordVerdict
from ebbtide.recipes._presenting import FORMATS
from ebbtide.recipes.context_assembler import AssemblyResult, ContextAssembler
from ebbtide.recipes.default_memory import DefaultMemory
from ebbtide.store import engines
from ebbtide.store.mirror import all_of
from ebbtide.store.pipeline import Pipeline
from ebbtide.store.table import several_writes

if TYPE_CHECKING:
    from ebbtide.extraction.decision_log import AuditableExtractionConfig, DecisionLog
    from ebbtide.recipes._audited_memory import AuditedMemory

__all__ = ["DEFAULT_EXTRACTION_MIN_LENGTH", "SubconsciousMemory"]

# The block of memories that `SubconsciousMemory` adds to a prompt, and how it knows it again.
# People write "Relevant context:" above lists of their own, so a block is known by what it holds.

HEADING = "Relevant context:"

_REMEMBERED_ITEMS = 4096
_EXCERPT = "[excerpt] "
_MORE_LINES = r"[^\r\n]*+(?:\r?\n  [^\r\n]*+)*+"
_ITEM = re.compile(rf"- {_MORE_LINES}")


def block_of(formatted: str) -> str:
    return f"\n\n{HEADING}\n{formatted}"


def _pattern(field_names: Iterable[str]) -> re.Pattern[str]:
    """A block in any format. All but a list of contents name a field of the model."""
    name = f"(?:{'|'.join(map(re.escape, field_names))})"
    numbered = rf"\d++\. {name}: {_MORE_LINES}"
    bodies = (
        rf"(?P<items>{_ITEM.pattern}(?:\r?\n{_ITEM.pattern})*+)",
        rf"{numbered}(?:\r?\n{numbered})*+",
        rf'\[(?=\r?\n  \{{\r?\n    "{name}": ){_MORE_LINES}\r?\n\]',
        rf"<records>(?:\s++<record>(?:\s++<{name}>[^<]*+</{name}>)*+\s++</record>)++\s++</records>",
    )
    return re.compile(rf"(?:\r?\n){{0,2}}{HEADING}\r?\n(?:{'|'.join(bodies)})")


def _content(item: str) -> str:
    """An item's text as the content format shows it, whatever has happened to its line ends."""
    return "\n".join(line.rstrip() for line in item[2:].splitlines())


class Blocks:
    """`stored` gives the texts of the agent's records that hold any of some lines."""

    def __init__(
        self, field_names: Iterable[str], stored: Callable[[list[str]], Iterable[str]]
    ) -> None:
        self._pattern, self._stored = _pattern(field_names), stored
        # What was shown lately is known even if its record has since been deleted.
        self._shown: deque[int] = deque(maxlen=_REMEMBERED_ITEMS)

    def note(self, formatted: str) -> None:
        self._shown.extend([hash(_content(item)) for item in _ITEM.findall(formatted)])

    def without_blocks(self, text: str) -> str:
        """The text, less each block that holds nothing but memories."""
        return self._pattern.sub(lambda block: block[0] if self._new_items(block) else "", text)

    def without_memories(self, text: str) -> str:
        """The text, less every block's heading and memories. Any other item is a paragraph."""
        return self._pattern.sub(lambda block: "\n\n".join(["", *self._new_items(block), ""]), text)

    def _new_items(self, block: re.Match[str]) -> list[str]:
        items = [_content(item) for item in _ITEM.findall(block["items"] or "")]
        shown = set(self._shown.copy())
        new = [one for one in items if hash(one) not in shown and not one.startswith(_EXCERPT)]
        if not new:
            return []
        texts = self._stored([one.partition("\n")[0] for one in new])
        known = {_content("- " + FORMATS["content"].record({}, text.strip())) for text in texts}
        return [one for one in new if one not in known]


_MOST_HEARD = 50
_MOST_ENTITIES = 12
# At or below this importance, a new memory is outranked by almost any other.
_HIDING_IMPORTANCE = 0.1
# A longer message is searched by its start and its end. Any characters then fit a query.
_CUE_END = MAX_QUERY_BYTES // 8 - 1
_SYSTEM_ROLES = ("system", "developer")


class SubconsciousMemory:
    """One agent's memory, for the messages of OpenAI Chat, OpenAI Responses and Anthropic.

    Call `inject_context` before the model, `extract_memories` on its reply, and `report_outcomes`
    when it is known what came of the memories.
    """

    last_extraction_privacy_dropped: bool
    """Whether the never-record firewall is why the last extraction saved nothing."""

    def __init__(
        self,
        model_class: type[Model] | None = None,
        agent_id: object = None,
        score_weights: Mapping[str, float] | None = None,
        max_items: int = 10,
        max_tokens: int | None = 4000,
        extraction_min_length: int = DEFAULT_EXTRACTION_MIN_LENGTH,
        system_preamble: str = "You are a helpful assistant.",
        content_field: str = "content",
        importance_field: str | None = "importance",
        agent_id_field: str = "agent_id",
        extraction_provider: AbstractExtractionProvider | None = None,
        confidence_field: str | None = None,
        co_occurrence_field: str | None = None,
        output_format: str = "content",
        auditable_extraction: "AuditableExtractionConfig | None" = None,
    ) -> None:
        if agent_id is None or agent_id == "":
            raise InvalidValue("SubconsciousMemory needs an agent_id, which keeps agents apart")
        if model_class is None:
            model_class = DefaultMemory
            confidence_field = confidence_field or "confidence"
            co_occurrence_field = co_occurrence_field or "associations"
        self.model_class, self.agent_id = checked_model(model_class), agent_id
        # A model need not have an importance, unless one is named.
        if importance_field == "importance" and importance_field not in model_class._meta.fields:
            importance_field = None
        self.content_field, self.agent_id_field = content_field, agent_id_field
        self.importance_field, self.confidence_field = importance_field, confidence_field
        self.co_occurrence_field = co_occurrence_field
        self._check_fields()
        self.system_preamble = _checks.text(system_preamble, "system_preamble", MAX_TEXT_BYTES)
        self._provider = extraction_provider or HeuristicExtractionProvider(extraction_min_length)
        if not hasattr(self._provider, "extract"):
            raise InvalidType("extraction_provider needs a method extract(text)")
        self._assembler = ContextAssembler(
            model_class,
            {"relevance": 1.0} if score_weights is None else score_weights,
            max_items,
            max_tokens,
            output_format=output_format,
            content_field=content_field,
        )
        self._assembler._agent_field = agent_id_field
        self._audited = _audited(agent_id, auditable_extraction)
        shown = [
            *model_class._meta.stored_fields,
            *(["content", "speaker"] if self._audited else []),
        ]
        self._blocks = Blocks(shown, self._stored_texts)
        # What the latest prompt means for the reply to it.
        self._trail = Carryover()
        self.last_extraction_privacy_dropped = False

    @property
    def assembler(self) -> ContextAssembler:
        """What picks the memories. Its attributes may be changed."""
        return self._assembler

    @property
    def decision_log(self) -> "DecisionLog | None":
        """What auditable extraction made of each candidate, if it is in use."""
        return self._audited.extraction.log if self._audited else None

    def inject_context(
        self,
        messages: Iterable[Any],
        *,
        exclude_keys: Iterable[str] | None = None,
        position: str = "tail",
    ) -> tuple[list[Any], AssemblyResult]:
        """A copy of the messages with the memories for the last user message, and those memories.

        The block replaces earlier ones. With `exclude_keys`, those in the history stay, so a
        caller can keep them cached and pass their keys.
        """
        if position not in ("tail", "system"):
            raise InvalidValue(f'position must be "tail" or "system", not {quoted(position)}')
        given = listed(messages)
        read = read_messages(given)
        bare = [
            with_edited_text(message, self._blocks.without_blocks)
            if one.role in ("user", *_SYSTEM_ROLES) and HEADING in one.text
            else message
            for message, one in zip(given, read, strict=True)
        ]
        cue = _last_user_text(bare)
        self._hear(read)
        exclude_keys = None if exclude_keys is None else key_list(exclude_keys, "exclude_keys")
        result = self._assembler.assemble(
            {"topic": cue} if cue else None, self.agent_id, exclude_keys=exclude_keys
        )
        if self._audited and cue:
            self._audited.add_claims(result, self._assembler, cue, exclude_keys or ())
        if not result.records:
            return given, result
        if exclude_keys is not None and given:
            at = -1 if position == "tail" else 0
            bare, bare[at] = list(given), bare[at]
        self._blocks.note(result.formatted)
        kept = [message for message in bare if message is not None]
        return self._with_block(kept, block_of(result.formatted), position), result

    @several_writes()
    def extract_memories(
        self,
        response_text: object,
        importance: float = 0.5,
        turn_id: str | None = None,
        context: object = None,
    ) -> list[Any]:
        """Saves each fact in a text or a message, all or none. Returns the saved records.

        Injected memories are not saved again. A secret anywhere in the text drops all of it.
        `turn_id` and `context` serve auditable extraction, which returns ExtractedFacts.
        """
        self.last_extraction_privacy_dropped = False
        if _checks.finite(importance, "importance") <= _HIDING_IMPORTANCE:
            warnings.warn(
                f"an importance of {importance} hides new memories: use 0.3 or more", stacklevel=3
            )
        message = read_message(response_text if response_text is not None else "")
        text = self._blocks.without_memories(fence.without_blocks(message.text))
        is_private = bool(text.strip()) and self._is_private(text, message.role)
        if self._audited:
            turn = self._audited.extraction.run(text, turn_id, context, is_private)
            self.last_extraction_privacy_dropped = is_private or turn.privacy_dropped
            return turn.facts
        if not text.strip() or is_private:
            return []
        pipeline = Pipeline()
        records = [self._queue(fact, importance, pipeline) for fact in self._facts(text)]
        pipeline.execute()
        saved = [record for record in records if record.was_saved]
        if not saved and any(getattr(one, "_never_record_verdict", None) for one in records):
            self.last_extraction_privacy_dropped = True
        return saved

    def report_outcomes(self, assembly_result: AssemblyResult, outcome: str = "acted") -> None:
        """Gives one outcome to all the memories of an injection."""
        if not isinstance(assembly_result, AssemblyResult):
            raise InvalidType("report_outcomes takes the AssemblyResult from inject_context")
        records = assembly_result.records
        outcomes = dict.fromkeys((record.pk for record in records), checked_outcome(outcome))
        ObservationProtocol.on_context_used(records, outcomes)

    def _check_fields(self) -> None:
        meta = self.model_class._meta
        one_field_name(self.content_field, "content_field")
        one_field_name(self.agent_id_field, "agent_id_field")
        for name, kind in (
            (self.content_field, Field),
            (self.agent_id_field, Field),
            (self.importance_field, Field),
            (self.confidence_field, ConfidenceField),
            (self.co_occurrence_field, CoOccurrenceField),
        ):
            if name is not None and not isinstance(meta.fields.get(str(name)), kind):
                raise ModelException(f"{meta.name} has no {kind.__name__} named {quoted(name)}")

    def _with_block(self, messages: list[Any], block: str, position: str) -> list[Any]:
        if position == "system":
            if messages and role_of(messages[0]) in _SYSTEM_ROLES:
                return [with_appended_text(messages[0], block), *messages[1:]]
            return [{"role": "system", "content": self.system_preamble + block}, *messages]
        if messages and role_of(messages[-1]) == "user":
            return [*messages[:-1], with_appended_text(messages[-1], block)]
        return [*messages, {"role": "user", "content": block.lstrip()}]

    def _stored_texts(self, lines: list[str]) -> list[str]:
        """The contents of the agent's records that hold any of the lines."""
        selection = Selection(self.model_class._meta, [(self.agent_id_field, self.agent_id)])
        holds = {"any": [{"contains": (self.content_field, line)} for line in lines]}
        query = {"scope": {"filter": all_of(list(filter(None, (selection.condition, holds))))}}
        found = [(t, r) for t in selection.tables() for r in engines.find(t, "select", query)]
        texts = [getattr(one, self.content_field) for one in reading.load(self.model_class, found)]
        return texts + (self._audited.texts_with(lines) if self._audited else [])

    def _hear(self, messages: list[Message]) -> None:
        """What they hold or ask applies to each reply until the next prompt."""
        firewall = Firewall(carryover=self._trail.lasting())
        for message in messages[-_MOST_HEARD:]:
            if message.role in ("user", "assistant") and message.text.strip():
                with suppress(Refusal):
                    firewall.message(message.text, message.role, message.speaker)
            else:
                firewall.overhear(message.text or message._output)
        self._trail = firewall.carryover

    def _verdict(self, text: str, role: str) -> NeverRecordVerdict | None:
        if (verdict := Firewall(role=role).verdict(text)) or not self._trail:
            return verdict
        try:
            Firewall(Policy(drops=True), carryover=replace(self._trail)).message(text, "assistant")
        except Refusal as refusal:
            return NeverRecordVerdict(True, refusal.reason, refusal.detector)
        return None

    def _is_private(self, text: str, role: str) -> bool:
        if (verdict := self._verdict(text, role)) is None:
            return False
        meta = self.model_class._meta
        table = meta.table(meta.locate({self.agent_id_field: self.agent_id})[1])
        log_drop(meta, table, verdict, None)
        self.last_extraction_privacy_dropped = True
        return True

    def _facts(self, text: str) -> list[ExtractedFact]:
        found = self._provider.extract(text)
        facts = list(found) if isinstance(found, Iterable) else [found]
        if not all(isinstance(one, ExtractedFact) and isinstance(one.text, str) for one in facts):
            raise InvalidType("a provider's extract() must return a list of ExtractedFact")
        return [fact for fact in facts if fact.text.strip()]

    def _queue(self, fact: ExtractedFact, importance: float, pipeline: Pipeline) -> Model:
        values = {self.agent_id_field: self.agent_id, self.content_field: fact.text}
        if self.importance_field is not None:
            values[self.importance_field] = (
                importance if fact.importance is None else fact.importance
            )
        record = self.model_class(**values)
        record.save(pipeline=pipeline)
        # A queued save leaves `was_saved` unset, and a declined one sets it at once.
        if "was_saved" not in vars(record):
            if self.confidence_field is not None and fact.confidence is not None:
                name = self.confidence_field
                ConfidenceField.update_confidence(record, name, fact.confidence, pipeline)
            self._link(record, fact.entities, pipeline)
        return record

    def _link(self, record: Model, entities: Iterable[str], pipeline: Pipeline) -> None:
        if self.co_occurrence_field is None or not entities:
            return
        meta, partition = record._meta, record._locate()[0].partition or None
        graph = meta.field(self.co_occurrence_field, CoOccurrenceField)
        names = [
            name
            for name in dict.fromkeys(one.strip() for one in key_list(entities, "entities"))
            # A provider's word must not bring in a secret, or tie a record that it names.
            if name
            and meta.partition_of(name) is None
            and not Firewall().verdict(name, is_key=True)
        ]
        for source, target in combinations(names[:_MOST_ENTITIES], 2):
            graph.link(type(record), source, target, pipeline=pipeline, partition=partition)


def _audited(agent_id: object, config: object) -> "AuditedMemory | None":
    if config is None:
        return None
    # Most agents keep no journal, and need not import one.
    from ebbtide.recipes._audited_memory import AuditedMemory

    return AuditedMemory(agent_id, config)


def _last_user_text(messages: list[Any]) -> str:
    for message in reversed(messages):
        is_user = message is not None and role_of(message) == "user"
        if is_user and (text := fence.without_blocks(text_of(message)).strip()):
            return text if len(text) <= 2 * _CUE_END else f"{text[:_CUE_END]} {text[-_CUE_END:]}"
    return ""
