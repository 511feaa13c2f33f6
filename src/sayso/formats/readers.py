"""Traces and tools from a file, a folder or standard input."""

from collections.abc import Iterator
from typing import Any

from sayso.core import InputError, Tool, Trace
from sayso.formats.files import PathLike, display_name
from sayso.formats.records import Record
from sayso.formats.tools import to_tools
from sayso.formats.traces import history_key, to_trace
from sayso.formats.values import fields_of


def read_traces(path: PathLike, *, labels: bool = True) -> Iterator[Trace | InputError]:
    """Each trace in turn. What cannot be read is yielded as an error, and reading goes on."""
    from sayso.formats.gathering import gather
    from sayso.formats.pieces import traces_in

    for _, piece in gather([path]):
        yield from (item for item in traces_in(piece, labels=labels) if isinstance(item, Trace | InputError))


def read_tools(path: PathLike) -> list[Tool]:
    """The tools of a list, a listing or traces, each name once. Raises on anything unreadable.

    A tool that traces call but never define is sketched from the names of its arguments.
    """
    defined: dict[str, Tool] = {}
    called: dict[str, dict[str, Any]] = {}
    for trace in read_tool_sources(path):
        for tool in trace.tools:
            defined.setdefault(tool.name, tool)
        for call in (call for message in trace.messages for call in message.calls):
            called.setdefault(call.name, {}).update({name: {} for name in call.arguments})
    for name, properties in called.items():
        defined.setdefault(name, Tool(name, "", {"type": "object", "properties": properties}))
    return list(defined.values())


def read_tool_sources(path: PathLike) -> Iterator[Trace]:
    """Traces, and lists of tools as traces without messages. Raises if there is no tool in any."""
    from sayso.formats.gathering import gather
    from sayso.formats.pieces import NO_TRACES
    from sayso.formats.signs import has_calls

    empty = 'no tools here; give a list of tools, {"tools": [...]} or traces'
    has_tools = False
    for _, piece in gather([path]):
        if isinstance(piece, InputError):
            raise InputError(str(piece).replace(NO_TRACES, empty))
        if isinstance(piece, Record | Trace):
            trace = piece if isinstance(piece, Trace) else _as_trace(piece)
            has_tools = has_tools or bool(trace.tools) or has_calls(trace)
            yield trace
    if not has_tools:
        raise InputError(f"{display_name(path)}: {empty}")


def _as_trace(record: Record) -> Trace:
    """Whatever a record of a tools file holds, as a trace that may have tools alone."""
    fields = fields_of(record.value)
    try:
        if fields is None or history_key(fields) or "request" in fields:
            return to_trace(record.value, record.place, labels=False)
        listing = fields_of(fields.get("result")) or fields  # MCP's reply to tools/list
        return Trace(record.place, (), to_tools(listing.get("tools", [listing])))
    except InputError as error:
        raise InputError(f"{record.place}: {error}") from None
