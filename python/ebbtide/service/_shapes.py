"""The JSON that each call takes and gives.

Arguments are checked here for their names and types, and by `Memory` for all else. Replies are
described here for the OpenAPI document, and are not checked again.
"""

import dataclasses
from typing import Annotated, Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model

from ebbtide._outcomes import OUTCOMES
from ebbtide.memory import results
from ebbtide.memory.schema import DEFAULT_IMPORTANCE

Name = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(ge=0)]
Time = str | float
T = TypeVar("T")
# An error for each bad item would take hundreds of times the memory of the body.
Items = Annotated[list[T], Field(fail_fast=True)]


class Arguments(BaseModel):
    """The call takes no arguments."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Scope(Arguments):
    """Narrows a call to part of the bank. A time is ISO 8601 or epoch seconds."""

    as_of: Time | None = None
    """Shows the bank as it was valid then."""
    since: Time | None = None
    """Only what was said from then on. Also words, such as "last week"."""
    until: Time | None = None
    """Only what was said by then. Also words."""
    thread: Name | None = None
    speaker: Name | None = None
    role: Name | None = None
    tags: Items[Name] | None = None
    tag_match: Literal["any", "all"] | None = "any"
    where: dict[str, Any] | None = None
    """The values that an entry's metadata must have."""
    exclude: Items[Name] | None = None
    """Ids to leave out."""


class Storing(Arguments):
    with_amended: bool | None = False
    """Fills in the receipt's `amended`, which reads the bank and is slow in a large one."""


class Fact(Arguments):
    text: Name
    importance: float | None = DEFAULT_IMPORTANCE
    at: Time | None = None
    """When it was said, as ISO 8601 or epoch seconds."""
    key: Name | None = None
    """Names a fact that has one value at a time."""
    tags: Items[Name] | None = None
    pinned: bool | None = False
    ttl: Annotated[float, Field(gt=0)] | None = None
    """Seconds until it is deleted."""
    metadata: dict[str, Any] | None = None


class Remember(Storing, Fact):
    pass


class RememberMany(Storing):
    items: Items[Name | Fact]


class Ingest(Storing):
    messages: Items[dict[str, Any]] = Field(examples=[[{"role": "user", "content": "I like tea."}]])
    """In the shapes of the usual APIs, with any `id`, `name`, `time`, `tags` and `metadata`."""
    thread: Name | None = None


class Recall(Scope):
    query: str
    n: Count | None = 10


class GetContext(Scope):
    query: str
    max_tokens: Count | None = 800


class Profile(Scope):
    max_tokens: Count | None = 600


class Entries(Scope):
    include_history: bool | None = False
    limit: Count | None = None
    after: Name | None = None
    """The last id of the page before."""


class OneEntry(Arguments):
    id: Name


class Correct(OneEntry):
    text: Name


class Report(Arguments):
    ids: Name | Items[Name]
    outcome: Annotated[str, Field(json_schema_extra={"enum": list(OUTCOMES)})]


class Forget(Arguments):
    id: Name | Items[Name]


class Why(BaseModel):
    shares: dict[str, float]
    """Each signal's share of the score."""
    terms: list[str]


def _like(result: type, **changed: Any) -> Any:
    """A result of `Memory` as `output.to_json` writes it."""
    hints = get_type_hints(result)
    fields = {field.name: hints[field.name] for field in dataclasses.fields(result)} | changed
    return create_model(result.__name__, __doc__=result.__doc__, **fields)


Entry = _like(results.Entry)
Hit = _like(results.Hit, why=Why)
Context = _like(results.Context, hits=list[Hit])  # type: ignore[valid-type]
Receipt = _like(results.Receipt, amended=list[str] | None)


class Stats(BaseModel):
    entries: int
    history: int
    evicted: int
    dropped: dict[str, int]
    unembedded: int = 0


class Reported(BaseModel):
    outcome: str


class Forgotten(BaseModel):
    """Whether there was any such entry."""

    forgotten: bool


class ForgottenCount(BaseModel):
    forgotten: int


class Erased(BaseModel):
    """How many entries the bank held, history included."""

    erased: int


class Health(BaseModel):
    status: Literal["ok"]
    redis: Literal["reachable"]


class Cause(BaseModel):
    code: str
    message: str


class Failure(BaseModel):
    error: Cause
