from . import (
    compaction as compaction,
    constants as constants,
    conversation as conversation,
    exceptions as exceptions,
    extraction as extraction,
    fields as fields,
    health as health,
    integrations as integrations,
    llm as llm,
    memory as memory,
    models as models,
    privacy as privacy,
    recipes as recipes,
    redis_db as redis_db,
    retrieval as retrieval,
    streams as streams,
    transfer as transfer,
)
from ._core import __version__ as __version__
from .coding.agent_memory import CodingMemory as CodingMemory
from .compaction import Archive as Archive, compact as compact
from .constants import Defaults as Defaults, TemporalPeriod as TemporalPeriod
from .conversation.changes import Cues as Cues
from .exceptions import (
    AppendOnlyViolation as AppendOnlyViolation,
    CorruptData as CorruptData,
    CrossPartitionError as CrossPartitionError,
    EbbtideError as EbbtideError,
    EmbedderMismatch as EmbedderMismatch,
    InvalidType as InvalidType,
    InvalidValue as InvalidValue,
    JournalBlockedError as JournalBlockedError,
    KeyMutationError as KeyMutationError,
    LimitExceeded as LimitExceeded,
    MissingExtra as MissingExtra,
    MissingMethod as MissingMethod,
    ModelException as ModelException,
    NotFound as NotFound,
    ProviderError as ProviderError,
    QueryException as QueryException,
    RecordChanged as RecordChanged,
    RecordDeleted as RecordDeleted,
    StoreError as StoreError,
    StoreFull as StoreFull,
    StoreUnavailable as StoreUnavailable,
    SupersedeDeclinedError as SupersedeDeclinedError,
    UnknownField as UnknownField,
    UnreadableFile as UnreadableFile,
    UnsupportedFormat as UnsupportedFormat,
    ValidityCloseBeforeStartError as ValidityCloseBeforeStartError,
    ValidityError as ValidityError,
    ValidityMemberAbsentError as ValidityMemberAbsentError,
    ValidityValidFromConflictError as ValidityValidFromConflictError,
    WriteUncertain as WriteUncertain,
)
from .fields.access_tracker import AccessTrackerMixin as AccessTrackerMixin
from .fields.append_only import AppendOnlyMixin as AppendOnlyMixin
from .fields.bm25_field import BM25Field as BM25Field
from .fields.co_occurrence_field import CoOccurrenceField as CoOccurrenceField
from .fields.confidence_field import ConfidenceField as ConfidenceField
from .fields.cyclic_decay_field import CyclicDecayField as CyclicDecayField
from .fields.decaying_sorted_field import DecayingSortedField as DecayingSortedField
from .fields.embedding_field import EmbeddingField as EmbeddingField
from .fields.event_stream import EventStreamMixin as EventStreamMixin
from .fields.existence_filter import (
    ExistenceFilter as ExistenceFilter,
    FrequencySketch as FrequencySketch,
)
from .fields.observation import (
    ObservationProtocol as ObservationProtocol,
    RecallProposal as RecallProposal,
)
from .fields.prediction_ledger import PredictionLedgerMixin as PredictionLedgerMixin
from .fields.supersession import (
    SupersedeResult as SupersedeResult,
    SupersessionProtocol as SupersessionProtocol,
)
from .fields.td_value_field import TDValueField as TDValueField
from .fields.validity_field import ValidityField as ValidityField
from .fields.write_filter import WriteFilterMixin as WriteFilterMixin
from .memory import (
    Amendment as Amendment,
    AsyncMemory as AsyncMemory,
    Context as Context,
    Entry as Entry,
    FileReceipt as FileReceipt,
    GitImport as GitImport,
    Hit as Hit,
    Memory as Memory,
    MentalModel as MentalModel,
    Receipt as Receipt,
    Scope as Scope,
)
from .memory.long_turns import Digest as Digest
from .models.base import Model as Model
from .models.field import Field as Field
from .models.plain_fields import (
    AutoKeyField as AutoKeyField,
    BooleanField as BooleanField,
    BytesField as BytesField,
    DateField as DateField,
    DatetimeField as DatetimeField,
    DecimalField as DecimalField,
    DictField as DictField,
    FloatField as FloatField,
    IndexedField as IndexedField,
    IntField as IntField,
    KeyField as KeyField,
    ListField as ListField,
    SetField as SetField,
    SortedField as SortedField,
    StringField as StringField,
    TagField as TagField,
    TimeField as TimeField,
    TupleField as TupleField,
)
from .models.q import Q as Q
from .privacy.never_record import NeverRecordMixin as NeverRecordMixin
from .privacy.scanner import (
    NeverRecordVerdict as NeverRecordVerdict,
    scan_never_record as scan_never_record,
)
from .recipes.context_assembler import (
    AssemblyResult as AssemblyResult,
    ContextAssembler as ContextAssembler,
)
from .retrieval.embedders import configure as configure
from .retrieval.embedders.local import LocalEmbedder as LocalEmbedder
from .retrieval.embedders.openai_compatible import OpenAIEmbedder as OpenAIEmbedder
from .retrieval.provider import EmbeddingProvider as EmbeddingProvider
from .retrieval.recall import Why as Why
from .retrieval.reranker import LocalReranker as LocalReranker, Reranker as Reranker
from .store.pipeline import Pipeline as Pipeline, batch as batch
from .store.store import (
    Store as Store,
    get_redis as get_redis,
    set_default_store as set_default_store,
    use_store as use_store,
)
from .streams import StreamConsumer as StreamConsumer
