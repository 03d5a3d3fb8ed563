"""The calls on a bank as a whole: its mental models, its vectors and its export."""

from typing import TYPE_CHECKING

from ebbtide import _checks
from ebbtide.exceptions import (
    InvalidValue,
)
from ebbtide.memory._bank import Bank
from ebbtide.memory._results import MentalModel
from ebbtide.memory._writing import Progress
from ebbtide.store._parts import in_parts
from ebbtide.store._table import run_together
from ebbtide.store._vectors.backlog import Progress as BacklogProgress

if TYPE_CHECKING:
    from ebbtide.transfer import ExportReport, ImportReport
    from ebbtide.transfer._files import File


class Upkeep(Bank):
    @in_parts()
    def set_up_mental_models(self, *names: str, max_tokens: int | None = None) -> list[MentalModel]:
        """Creates or resizes mental models, by default the three of a project. Returns them all."""
        from ebbtide.memory._mental_models import reading as mental_models

        return mental_models.set_up(self._table, names, max_tokens)

    def mental_models(self, *, rebuild: bool = False) -> list[MentalModel]:
        """The bank's standing digests, up to date. `rebuild` reads every entry again."""
        from ebbtide.memory._mental_models import reading as mental_models

        return mental_models.read(
            self._table, mental_models.current_state(self._table, rebuild=rebuild)
        )

    def drop_mental_models(self, *names: str) -> None:
        """Deletes mental models, by default all. Their entries stay."""
        from ebbtide.memory._mental_models import reading as mental_models

        mental_models.drop(self._table, names)

    @in_parts()
    def embed(self, *, replace: bool = False) -> int:
        """Embeds the entries that lack vectors, and returns how many.

        `replace` first deletes all the bank's vectors, which a change of embedder needs.
        """
        return self._embed(replace)

    def export(self, file: "File", *, progress: Progress | None = None) -> "ExportReport":
        """Writes all that `erase` would delete as JSON Lines, to a path or an open file.

        `progress` is called with each number of lines that is done.
        """
        from ebbtide.memory._transfer import bank_file

        _checks.optional_function(progress, "progress")
        return bank_file.export(self._table, file, progress)

    @in_parts()
    def load(
        self, file: "File", *, agent: str | None = None, progress: Progress | None = None
    ) -> "ImportReport":
        """Adds an export to the bank. What the bank has stays, so loading again adds nothing.

        A bad line does not raise: see the report's `ok` and `problems`. From an export of Popoto's
        hook data it takes the memories of `agent`, by default the one named like the bank.
        """
        from ebbtide.memory._transfer import bank_file

        _checks.optional_function(progress, "progress")
        return bank_file.load(self._table, file, self._secrets, agent, progress)

    def _embed(self, replace: bool, progress: BacklogProgress | None = None) -> int:
        self._settings.refresh()
        if (vectors := self._vectors) is None:
            raise InvalidValue("there is no embedder to embed with: give one, such as local")
        count = vectors.embed_all(replace, progress)
        if count and self._settings.steps:
            run_together(self._settings.steps)
        return count
