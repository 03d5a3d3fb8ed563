"""Who said what, where several people share a project's bank."""

import getpass
import re
from dataclasses import replace
from functools import cached_property

from ebbtide.coding.turns import prompt_before
from ebbtide.memory import standing
from ebbtide.memory.bank import Bank
from ebbtide.memory.results import Entry, Hit
from ebbtide.memory.scope import Scope
from ebbtide.store.cells import METADATA, text_cell
from ebbtide.store.mirror import Condition
from ebbtide.store.store import transport_of

# In an entry's metadata. rust/core/src/standing reads the id too.
AUTHOR, AUTHOR_ID = "author", "author_id"
_ALL_PERSONAL_TOKENS = 20_000
# The statement model takes "I prefer tabs" for a convention, which it is only for that person.
_OWN_TASTE = re.compile(
    r"\b(?:i(?:'d| would)? (?:\w+ |don't )?(?:prefer|like|love|hate|dislike|rather)"
    r"|personally|my preference|for me|call me)\b",
    re.IGNORECASE,
)


class Team:
    """The people of one bank, as one of them sees them. `own_bank` has their preferences."""

    def __init__(self, bank: Bank, own_bank: str) -> None:
        self._bank, self._id = bank, own_bank
        # The private server has one user.
        self._is_alone = transport_of(bank.store).is_private

    @cached_property
    def signature(self) -> dict[str, str]:
        """The metadata of what this person stores."""
        if self._is_alone:
            return {}
        # Slow to import, and a prompt does not need it.
        from ebbtide.conversation.commits import configured

        name = configured("user.name") or configured("user.email").partition("@")[0]
        return {AUTHOR: name or _login(), AUTHOR_ID: self._id}

    @property
    def own_entries(self) -> Condition:
        cell = METADATA + AUTHOR_ID
        own: list[Condition] = [{"null": cell}, {"in": (cell, [text_cell(self._id)])}]
        return {"all": []} if self._is_alone else {"any": own}

    def is_anothers(self, entry: Entry) -> bool:
        return not self._is_alone and entry.metadata.get(AUTHOR_ID, self._id) != self._id

    def speaker(self, entry: Entry) -> str | None:
        if not self.is_anothers(entry):
            return entry.speaker
        name = " ".join(str(entry.metadata.get(AUTHOR, "someone")).split())
        is_person = entry.role in (None, "user")
        return f"{name} (a teammate)" if is_person else f"{entry.speaker} in {name}'s session"

    def signed(self, hit: Hit) -> Hit:
        return replace(hit, speaker=self.speaker(hit)) if self.is_anothers(hit) else hit

    def shared(self, lines: list[standing.Line]) -> list[standing.Line]:
        """A project's rules, each with its author, less how others like to be served."""
        return [
            line._replace(hit=self.signed(line.hit))
            for line in lines
            if not self.is_anothers(line.hit)
            or not (line.subject == "style" or _OWN_TASTE.search(line.text))
        ]

    def personal(self, entries: list[Entry]) -> set[str]:
        """The ids of those in which others speak of themselves, or an assistant answers that."""
        others = [entry for entry in entries if self.is_anothers(entry)]
        found = {
            one.id for one in others if one.role != "assistant" and _OWN_TASTE.search(one.text)
        }
        for author in {str(entry.metadata[AUTHOR_ID]) for entry in others}:
            scope: Scope = {"where": {AUTHOR_ID: author}}
            lines = standing.lines(self._bank, "profile", _ALL_PERSONAL_TOKENS, scope)
            found |= {line.hit.id for line in lines if line.heading != "Projects"}
        for reply in (entry for entry in others if entry.role == "assistant"):
            prompt = prompt_before(self._bank, reply)
            if prompt and (prompt.id in found or _OWN_TASTE.search(prompt.text)):
                found.add(reply.id)
        return found


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return "someone"
