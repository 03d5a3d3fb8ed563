"""Stores a repository's commits as entries."""

import os
from dataclasses import replace

from ebbtide import _checks
from ebbtide.constants import MAX_RECORD_BYTES
from ebbtide.conversation.commits import Commit, read_commits
from ebbtide.exceptions import InvalidType
from ebbtide.memory import drafts
from ebbtide.memory.bank import Bank
from ebbtide.memory.drafts import Draft
from ebbtide.memory.results import GitImport
from ebbtide.memory.schema import Kind
from ebbtide.privacy.firewall import Firewall, Policy, Refusal
from ebbtide.store import operations
from ebbtide.store.cells import text_in

_SAMPLE = 5
# What git takes as a count.
_MOST_COMMITS = 2**31 - 1


def import_git(bank: Bank, path: str | os.PathLike[str], limit: int, apply: bool) -> GitImport:
    if not isinstance(apply, bool):
        raise InvalidType(f"apply must be True or False, not {type(apply).__name__}")
    commits = read_commits(path, min(_checks.whole(limit, "limit", minimum=1), _MOST_COMMITS))
    made = [_draft(commit, bank.secrets) for commit in commits if commit.text]
    ready = [draft for draft in made if not draft.refusal]
    known = operations.known(bank.table, [draft.id for draft in ready]).run()
    new = [draft for draft, is_known in zip(ready, known, strict=True) if not is_known]
    plan = GitImport(
        commits=len(commits),
        new=len(new),
        known=len(ready) - len(new),
        dropped=len(commits) - len(ready),
        redacted=sum(draft.redacted for draft in new),
        sample=[_subject(draft) for draft in new[::-1][:_SAMPLE]],
    )
    if not apply:
        return plan
    stored = bank.write(new).stored
    return replace(plan, new=stored, known=len(ready) - stored, applied=True)


def _draft(commit: Commit, secrets: Policy) -> Draft:
    firewall = Firewall(secrets, role="tool")
    try:
        text = firewall.text(commit.text)[:MAX_RECORD_BYTES]
    except Refusal as refusal:
        return Draft(refusal=refusal)
    # No thread joins them, since neighbouring commits need not share a topic.
    cells = drafts.plain_cells(
        {"text": text, "speaker": "git", "source_id": commit.sha}, commit.at, Kind.COMMIT
    )
    return Draft(f"git:{commit.sha}", cells, None, firewall.redacted)


def _subject(draft: Draft) -> str:
    text = draft.cells["text"]
    assert isinstance(text, bytes)
    return text_in(text).partition("\n")[0]
