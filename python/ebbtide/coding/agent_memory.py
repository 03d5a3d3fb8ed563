"""`CodingMemory`: a project's bank and the user's own, as a coding agent's loop uses them."""

import os
from collections.abc import Iterable
from typing import Unpack

from ebbtide.coding.bank_names import current_branch
from ebbtide.coding.project import ITEMS, PROJECT_TOKENS, Project, View
from ebbtide.memory import Memory
from ebbtide.memory.bank import MemoryOptions
from ebbtide.memory.results import Context, Receipt
from ebbtide.memory.tracing import traced_methods


@traced_methods("ebbtide.coding")
class CodingMemory:
    """The memory of the project around `directory`. Other options are those of `Memory`.

    `project` is the bank that sessions go to: `bank`, else EBBTIDE_BANK, else one named after the
    project. `user` holds preferences for all projects, and only what is written to it directly.
    It is `user_bank`, else EBBTIDE_USER_BANK, else "user-wide" on the private server. On any other
    it is a bank of this person's own, and "user-wide" is read as well.
    """

    project: Memory
    """The project's bank."""
    user: Memory
    """The user's bank for all projects."""

    def __init__(
        self,
        directory: str | os.PathLike[str] = ".",
        *,
        bank: str | None = None,
        user_bank: str | None = None,
        **options: Unpack[MemoryOptions],
    ) -> None:
        self._project = Project(directory, bank, user_bank, **options)
        self.project, self.user = self._project.memory, self._project.user

    def __repr__(self) -> str:
        return f"CodingMemory(bank={self.project.bank!r})"

    def retain(
        self, messages: Iterable[object], *, thread: str, compact_tool_calls: bool = True
    ) -> Receipt:
        """Stores a session so far in the project's bank. See `Memory.retain`."""
        root = self._project.root
        setting = self._project.setting(root, current_branch(root))
        return self._project.retain(messages, thread, setting, compact_tool_calls)

    def context(
        self,
        prompt: str | Iterable[object],
        *,
        thread: str | None = None,
        n: int = ITEMS,
        max_tokens: int = PROJECT_TOKENS,
    ) -> Context:
        """What both banks know about a prompt, or about the end of a list of messages.

        At most `n` entries are shown, and those of the project's bank fit `max_tokens`.
        With a `thread`, an entry that has not changed is shown only once until its next briefing.
        """
        return self._project.context(prompt, View(thread), n, max_tokens)

    def briefing(self, *, thread: str | None = None, set_up: bool = False) -> str:
        """The mental models of both banks, for the start of a session or after a compaction.

        `set_up` first creates the usual ones, unless they were dropped or their bank is empty.
        """
        return self._project.briefing(View(thread), set_up)[0]

    def handoff(self) -> str:
        """Where this person's last session stopped, in at most 300 tokens, or "" if there was none.

        It gives the branch, the task, the files that were changed, and what was left to do.
        """
        return self._project.handoff()
