"""Asks whether two statements make the same claim."""

import logging
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ebbtide import _checks
from ebbtide.constants import MAX_TEXT_BYTES, Defaults
from ebbtide.exceptions import ProviderError
from ebbtide.llm._calls import Question, checked_client, is_private, object_of, one_of

_log = logging.getLogger(__name__)

UNAVAILABLE = "llm_unavailable"


class Sameness(StrEnum):
    """Whether two statements make one claim."""

    SAME = "same"
    DIFFERENT = "different"


@dataclass(frozen=True)
class SamenessResult:
    """A verdict, or the `reason` for none. `conflict` is False if both claims can hold."""

    verdict: Sameness | None
    abstained: bool = False
    reason: str = ""
    conflict: bool = True


_QUESTION = Question(
    "Decide whether claim_a and claim_b state the same fact.\n"
    'The verdict is "same" for a paraphrase, for converse wording (X manages Y; Y reports to X), '
    "and where one only adds detail that fits the other.\n"
    'It is "different" if the subject, the predicate or a value differs, if one is a single event '
    "and the other a habit, or if you are in any doubt.\n"
    "Set conflict to true only if they cannot both hold at one time, so that one would have to "
    "replace the other. Claims about separate matters do not conflict.",
    object_of(verdict=one_of(Sameness), conflict={"type": "boolean"}),
)


def checked_judge(client: Any) -> Any:
    """None, a client of a language model, or an object with `judge_sameness`."""
    is_judge = hasattr(client, "judge_sameness") and not isinstance(client, type)
    return client if client is None or is_judge else checked_client(client)


def judge_sameness(left_statement: str, right_statement: str, client: Any = None) -> SamenessResult:
    """One call of the judge. It abstains on a blank statement, a secret or a failure."""
    pair = [
        _checks.text(one, "a claim", MAX_TEXT_BYTES) for one in (left_statement, right_statement)
    ]
    if not all(map(str.strip, pair)):
        return SamenessResult(None, True, "empty_statement")
    if is_private(*pair):
        return SamenessResult(None, True, "firewall_drop")
    if (judge := checked_judge(client)) is not None:
        try:
            own = getattr(judge, "judge_sameness", None)
            return own(*pair) if own else _asked(judge, *pair)
        except ProviderError as error:
            _log.warning("two claims were not judged, because %s", error)
    return SamenessResult(None, True, UNAVAILABLE)


def _asked(client: object, left: str, right: str) -> SamenessResult:
    request = {"claim_a": left, "claim_b": right}
    reply = _QUESTION.ask(client, request, Defaults.M5_JUDGE_MAX_TOKENS, Defaults.M5_JUDGE_MODEL)
    verdict, conflict = reply.get("verdict"), reply.get("conflict", True)
    if verdict not in list(Sameness) or not isinstance(conflict, bool):
        raise ProviderError("the reply holds no verdict")
    return SamenessResult(Sameness(str(verdict)), False, str(verdict), conflict)
