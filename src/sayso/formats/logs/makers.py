"""Whose log a record is from, and the rows in it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from sayso.core import InputError
from sayso.formats.logs import inspect, langfuse, langsmith, litellm, spans
from sayso.formats.logs.rows import Row, text
from sayso.formats.values import Fields, first_of


class Maker(NamedTuple):
    """How to know a maker's record, read it, and find the records that it holds."""

    name: str
    is_record: Callable[[Fields], bool]
    rows: Callable[[Fields], Iterator[Row]]
    inner: Callable[[Fields], list[Any]] = lambda _: []


# Spans come last, since the others' records have the ids of a span too.
_MAKERS = (
    Maker("Inspect sample", inspect.is_record, inspect.rows, inspect.inner),
    Maker("LangSmith run", langsmith.is_record, langsmith.rows, langsmith.inner),
    Maker("LiteLLM request", litellm.is_record, litellm.rows),
    Maker("Langfuse record", langfuse.is_record, langfuse.rows, langfuse.inner),
    Maker("OpenTelemetry span", spans.is_record, spans.rows, spans.inner),
)


def maker_of(fields: Fields) -> Maker | None:
    """None if this is no log's record."""
    return next((maker for maker in _MAKERS if maker.is_record(fields)), None)


def rows_in(maker: Maker, fields: Fields, place: str, file: str) -> Iterator[Row | InputError]:
    """The rows of a record and of those inside it. One that cannot be read costs only itself."""
    try:
        for row in maker.rows(fields):
            yield replace(row, place=place, file=file)
    except (InputError, RecursionError) as error:
        problem = error if isinstance(error, InputError) else "it is nested too deep; flatten it"
        name = text(first_of(fields, "id", "spanId", "span_id", "request_id"))[:60]
        yield InputError(f"{place}: {' '.join(filter(None, [maker.name, name]))}: {problem}")
    for inner in maker.inner(fields):
        yield from rows_in(maker, inner, place, file)
