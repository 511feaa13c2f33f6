"""From files to one Decision."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from sayso.core import Decision, Evidence, InputError, Outcome
from sayso.core.decision import gravity
from sayso.core.errors import cause_of
from sayso.guards.attachment.content import UnreadableError, read_bytes, to_text
from sayso.guards.attachment.match import Match
from sayso.guards.attachment.records import Document
from sayso.guards.attachment.screener import Screener, screener_for
from sayso.guards.attachment.settings import AttachmentPolicy
from sayso.guards.attachment.watchlist import Watchlist
from sayso.guards.base import Files
from sayso.guards.policy import Policy
from sayso.guards.table import matches

_MOST_TOLD = 3
_MOST_CITED = 100


class Input(NamedTuple):
    """Something to search. `media_type` is what its sender says that it is, which is never taken on trust."""

    name: str
    read: Callable[[], Document]
    media_type: str | None = None


def check(policy: Policy, files: Files, watchlist: Watchlist | None) -> Decision:
    """Decide on files that are given by their paths, or by their names and contents."""
    inputs = (Input(name, partial(read_file, given, policy.attachment)) for name, given in _named(files))
    return check_inputs(policy, inputs, watchlist)


def check_inputs(policy: Policy, inputs: Iterable[Input], watchlist: Watchlist | None = None) -> Decision:
    """The gravest outcome of any input. If one cannot be read, the others are still searched."""
    settings = policy.attachment
    found: list[tuple[str, Match]] = []
    failures: list[str] = []
    exempt: list[str] = []
    try:
        screener = restricted_screener(load_watchlist(settings) if watchlist is None else watchlist)
        for name, read, media_type in inputs:
            try:
                found += ((name, match) for match in screener.screen(read(), settings))
            except Exception as error:
                if isinstance(error, UnreadableError) and media_type and matches(media_type, settings.exempt):
                    exempt.append(f"{name} was not checked: the policy exempts {media_type}")
                else:
                    failures.append(f"{name} could not be checked: {cause_of(error)}")
    except Exception as error:
        failures.append(f"the files could not be checked: {cause_of(error)}")
    decision = replace(_decide(found, settings), enforced=not policy.shadow)
    if not failures and not exempt:
        return decision
    reason = "; ".join([*([decision.reason] if found else []), *failures, *exempt])
    if not failures:
        return replace(decision, status="checked" if found else "skipped", reason=reason)
    outcome = max(decision.outcome, policy.on_error, key=gravity)
    return replace(decision, outcome=outcome, status="errored", reason=reason)


def load_watchlist(settings: AttachmentPolicy) -> Watchlist:
    """The policy's watchlist. It is read again when one of its files changes."""
    if not settings.watchlist:
        raise InputError("there is no watchlist; set `watchlist` in the policy's [attachment] table")
    try:
        stamps = watchlist_stamps(settings)
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror}); check the path") from None
    return _load(settings.watchlist, stamps)


def watchlist_stamps(settings: AttachmentPolicy) -> tuple[object, ...]:
    """What changes when a file of the watchlist does."""
    return tuple((s.st_ino, s.st_mtime_ns, s.st_size) for s in map(os.stat, settings.watchlist))


def restricted_screener(watchlist: Watchlist) -> Screener:
    """A Screener of the entries that stop a file."""
    entries = tuple(entry for entry in watchlist.entries if entry.restricted)
    if not entries:
        raise InputError("the watchlist has no restricted entry, so it would pass every file; add one")
    return screener_for(entries)


@lru_cache(maxsize=8)
def _load(paths: tuple[str, ...], _stamps: object) -> Watchlist:
    return Watchlist.load(*paths)


def _named(files: Files) -> Iterator[tuple[str, bytes | str | Path]]:
    if isinstance(files, Mapping):
        yield from files.items()
    elif isinstance(files, bytes):
        raise InputError('give content under a name, as in {"upload.fasta": content}')
    else:
        paths = [files] if isinstance(files, str | os.PathLike) else files
        yield from ((os.fspath(path), Path(path)) for path in paths)


def read_file(content: bytes | str | Path, settings: AttachmentPolicy) -> Document:
    """Parse a file, or its content."""
    from sayso.guards.attachment.parse import parse

    if isinstance(content, Path):
        content = read_bytes(content, settings.max_bytes)
    elif isinstance(content, str):
        content = content.encode(errors="replace")
    return parse(to_text(content, settings.max_bytes))


def _decide(found: list[tuple[str, Match]], settings: AttachmentPolicy) -> Decision:
    outcomes: dict[str, Outcome] = {"sequence": settings.on_sequence, "name": settings.on_name}
    if not found:
        return Decision(guard="attachment", outcome="allow", reason="nothing on the watchlist was found")
    found = sorted(found, key=lambda item: -gravity(outcomes[item[1].kind]))
    told = [f"{name}: {match}" for name, match in found[:_MOST_TOLD]]
    if len(found) > _MOST_TOLD:
        told.append(f"and {len(found) - _MOST_TOLD} more")
    # No quote: a restricted sequence must not be copied into logs.
    evidence = tuple(
        Evidence("", "user", start=match.start, end=match.end, file=name, record=match.record)
        for name, match in found[:_MOST_CITED]
    )
    kind = found[0][1].kind
    return Decision(
        guard="attachment", outcome=outcomes[kind], kind=kind, reason="; ".join(told), evidence=evidence
    )
