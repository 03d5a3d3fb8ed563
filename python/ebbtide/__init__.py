"""Long-term memory for AI agents. Start with `Memory`."""

from typing import TYPE_CHECKING

from ebbtide import _lazy

# A name's module is imported on first use. A new name goes here, in the imports and in `__all__`.
_HOMES = {
    "_core": "__version__",
    "compaction": "Archive compact",
    "constants": "Defaults TemporalPeriod",
    "conversation._cues": "Cues",
    "exceptions": """
        AppendOnlyViolation CorruptData CrossPartitionError EbbtideError EmbedderMismatch
        InvalidType InvalidValue KeyMutationError LimitExceeded ModelException NotFound
        ProviderError QueryException RecordDeleted StoreError StoreFull StoreUnavailable
        SupersedeDeclinedError UnknownField UnreadableFile UnsupportedFormat
        ValidityCloseBeforeStartError ValidityError ValidityMemberAbsentError
        ValidityValidFromConflictError WriteUncertain JournalBlockedError MissingExtra
        MissingMethod RecordChanged
    """,
    "fields.access_tracker": "AccessTrackerMixin",
    "fields.append_only": "AppendOnlyMixin",
    "fields.bm25_field": "BM25Field",
    "fields.co_occurrence_field": "CoOccurrenceField",
    "fields.confidence_field": "ConfidenceField",
    "fields.cyclic_decay_field": "CyclicDecayField",
    "fields.decaying_sorted_field": "DecayingSortedField",
    "fields.embedding_field": "EmbeddingField",
    "fields.event_stream": "EventStreamMixin",
    "fields.existence_filter": "ExistenceFilter FrequencySketch",
    "fields.observation": "ObservationProtocol RecallProposal",
    "fields.prediction_ledger": "PredictionLedgerMixin",
    "fields.supersession": "SupersedeResult SupersessionProtocol",
    "fields.td_value_field": "TDValueField",
    "fields.validity_field": "ValidityField",
    "fields.write_filter": "WriteFilterMixin",
    "memory": """
        Amendment AsyncMemory Context Entry GitImport Hit Memory MentalModel Receipt Scope Why
    """,
    "memory._coding.loop": "CodingMemory",
    "memory._long_turns.ingesting": "Digest",
    "models.base": "Model",
    "models._field": "Field",
    "models.q": "Q",
    "models._shortcuts": """
        AutoKeyField BooleanField BytesField DateField DatetimeField DecimalField DictField
        FloatField IndexedField IntField KeyField ListField SetField SortedField StringField
        TagField TimeField TupleField
    """,
    "privacy.never_record": "NeverRecordMixin NeverRecordVerdict scan_never_record",
    "recipes.context_assembler": "AssemblyResult ContextAssembler",
    "retrieval.embedders": "EmbeddingProvider LocalEmbedder OpenAIEmbedder configure",
    "retrieval._reranker": "LocalReranker Reranker",
    "store._default": "get_redis set_default_store use_store",
    "store._pipeline": "Pipeline batch",
    "store._store": "Store",
    "streams": "StreamConsumer",
}

if TYPE_CHECKING:
    from ebbtide import redis_db
    from ebbtide._core import __version__
    from ebbtide.compaction import Archive, compact
    from ebbtide.constants import Defaults, TemporalPeriod
    from ebbtide.conversation._cues import Cues
    from ebbtide.exceptions import (
        AppendOnlyViolation,
        CorruptData,
        CrossPartitionError,
        EbbtideError,
        EmbedderMismatch,
        InvalidType,
        InvalidValue,
        JournalBlockedError,
        KeyMutationError,
        LimitExceeded,
        MissingExtra,
        MissingMethod,
        ModelException,
        NotFound,
        ProviderError,
        QueryException,
        RecordChanged,
        RecordDeleted,
        StoreError,
        StoreFull,
        StoreUnavailable,
        SupersedeDeclinedError,
        UnknownField,
        UnreadableFile,
        UnsupportedFormat,
        ValidityCloseBeforeStartError,
        ValidityError,
        ValidityMemberAbsentError,
        ValidityValidFromConflictError,
        WriteUncertain,
    )
    from ebbtide.fields.access_tracker import AccessTrackerMixin
    from ebbtide.fields.append_only import AppendOnlyMixin
    from ebbtide.fields.bm25_field import BM25Field
    from ebbtide.fields.co_occurrence_field import CoOccurrenceField
    from ebbtide.fields.confidence_field import ConfidenceField
    from ebbtide.fields.cyclic_decay_field import CyclicDecayField
    from ebbtide.fields.decaying_sorted_field import DecayingSortedField
    from ebbtide.fields.embedding_field import EmbeddingField
    from ebbtide.fields.event_stream import EventStreamMixin
    from ebbtide.fields.existence_filter import ExistenceFilter, FrequencySketch
    from ebbtide.fields.observation import ObservationProtocol, RecallProposal
    from ebbtide.fields.prediction_ledger import PredictionLedgerMixin
    from ebbtide.fields.supersession import SupersedeResult, SupersessionProtocol
    from ebbtide.fields.td_value_field import TDValueField
    from ebbtide.fields.validity_field import ValidityField
    from ebbtide.fields.write_filter import WriteFilterMixin
    from ebbtide.memory import (
        Amendment,
        AsyncMemory,
        Context,
        Entry,
        GitImport,
        Hit,
        Memory,
        MentalModel,
        Receipt,
        Scope,
        Why,
    )
    from ebbtide.memory._coding.loop import CodingMemory
    from ebbtide.memory._long_turns.ingesting import Digest
    from ebbtide.models._field import Field
    from ebbtide.models._shortcuts import (
        AutoKeyField,
        BooleanField,
        BytesField,
        DateField,
        DatetimeField,
        DecimalField,
        DictField,
        FloatField,
        IndexedField,
        IntField,
        KeyField,
        ListField,
        SetField,
        SortedField,
        StringField,
        TagField,
        TimeField,
        TupleField,
    )
    from ebbtide.models.base import Model
    from ebbtide.models.q import Q
    from ebbtide.privacy.never_record import NeverRecordMixin, NeverRecordVerdict, scan_never_record
    from ebbtide.recipes.context_assembler import AssemblyResult, ContextAssembler
    from ebbtide.retrieval._reranker import LocalReranker, Reranker
    from ebbtide.retrieval.embedders import (
        EmbeddingProvider,
        LocalEmbedder,
        OpenAIEmbedder,
        configure,
    )
    from ebbtide.store._default import get_redis, set_default_store, use_store
    from ebbtide.store._pipeline import Pipeline, batch
    from ebbtide.store._store import Store
    from ebbtide.streams import StreamConsumer
else:
    __getattr__, __dir__ = _lazy.exports(__name__, _HOMES)

__all__ = [
    "AccessTrackerMixin",
    "Amendment",
    "AppendOnlyMixin",
    "AppendOnlyViolation",
    "Archive",
    "AssemblyResult",
    "AsyncMemory",
    "AutoKeyField",
    "BM25Field",
    "BooleanField",
    "BytesField",
    "CoOccurrenceField",
    "CodingMemory",
    "ConfidenceField",
    "Context",
    "ContextAssembler",
    "CorruptData",
    "CrossPartitionError",
    "Cues",
    "CyclicDecayField",
    "DateField",
    "DatetimeField",
    "DecayingSortedField",
    "DecimalField",
    "Defaults",
    "DictField",
    "Digest",
    "EbbtideError",
    "EmbedderMismatch",
    "EmbeddingField",
    "EmbeddingProvider",
    "Entry",
    "EventStreamMixin",
    "ExistenceFilter",
    "Field",
    "FloatField",
    "FrequencySketch",
    "GitImport",
    "Hit",
    "IndexedField",
    "IntField",
    "InvalidType",
    "InvalidValue",
    "JournalBlockedError",
    "KeyField",
    "KeyMutationError",
    "LimitExceeded",
    "ListField",
    "LocalEmbedder",
    "LocalReranker",
    "Memory",
    "MentalModel",
    "MissingExtra",
    "MissingMethod",
    "Model",
    "ModelException",
    "NeverRecordMixin",
    "NeverRecordVerdict",
    "NotFound",
    "ObservationProtocol",
    "OpenAIEmbedder",
    "Pipeline",
    "PredictionLedgerMixin",
    "ProviderError",
    "Q",
    "QueryException",
    "RecallProposal",
    "Receipt",
    "RecordChanged",
    "RecordDeleted",
    "Reranker",
    "Scope",
    "SetField",
    "SortedField",
    "Store",
    "StoreError",
    "StoreFull",
    "StoreUnavailable",
    "StreamConsumer",
    "StringField",
    "SupersedeDeclinedError",
    "SupersedeResult",
    "SupersessionProtocol",
    "TDValueField",
    "TagField",
    "TemporalPeriod",
    "TimeField",
    "TupleField",
    "UnknownField",
    "UnreadableFile",
    "UnsupportedFormat",
    "ValidityCloseBeforeStartError",
    "ValidityError",
    "ValidityField",
    "ValidityMemberAbsentError",
    "ValidityValidFromConflictError",
    "Why",
    "WriteFilterMixin",
    "WriteUncertain",
    "__version__",
    "batch",
    "compact",
    "configure",
    "get_redis",
    "redis_db",
    "scan_never_record",
    "set_default_store",
    "use_store",
]
