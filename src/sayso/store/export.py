"""The audit log as traces, which `sayso replay` reads."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sqlalchemy import select

from sayso.core import Identity, Message, Tool, ToolCall
from sayso.formats import to_messages
from sayso.guards.needs import ON_RESULTS
from sayso.store.codec import Json
from sayso.store.conversations import find_call, load_tools, load_turns
from sayso.store.database import AnyRow, Database
from sayso.store.log import Filter, identity_of
from sayso.store.schema import decisions, turns

# A call that could not be read was not stored either. This keeps it unreadable.
_MALFORMED = "(arguments that could not be read)"


def export_traces(database: Database, wanted: Filter) -> Iterator[Json]:
    """One trace for each conversation at its longest. Each entry's label goes to one trace only."""
    waiting = _entries_by_conversation(database, wanted)
    for head, tools, identity in list(waiting):
        if (head, tools, identity) not in waiting:
            continue
        with database.read() as connection:
            loaded, offered = load_turns(connection, head), load_tools(connection, tools)
        entries = sorted(
            (row for turn in loaded for row in waiting.pop((turn, tools, identity), ())),
            key=lambda row: row.id,
        )
        if entries:  # It may have been pruned since.
            yield _trace(loaded, offered, entries)


def _entries_by_conversation(
    database: Database, wanted: Filter
) -> dict[tuple[str, str, Identity], list[AnyRow]]:
    """Longest conversation first, so that it takes in those that it grew from."""
    column = decisions.c
    query = (
        select(column.id, column.time, column.head, column.tools, column.label, column.body, turns.c.position)
        .add_columns(column.user_id, column.tenant, column.conversation, column.roles)
        .join(turns, turns.c.hash == column.head)
        .where(*wanted.conditions())
        .order_by(turns.c.position.desc(), column.id)
    )
    found = defaultdict(list)
    with database.read() as connection:
        for row in connection.execute(query):
            found[row.head, row.tools, identity_of(row)].append(row)
    return found


def _trace(loaded: dict[str, Message], tools: Sequence[Tool], entries: Sequence[AnyRow]) -> Json:
    stored = list(loaded.values())
    messages = to_messages(stored)  # This gives every call the id that a reader of the trace will give it.
    labels, times = {}, {}
    for row in entries:
        body = json.loads(row.body)
        # A verdict on a call's result says nothing of the call.
        if body["guard"] not in ON_RESULTS and (place := find_call(stored[: row.position + 1], body["call"])):
            name = messages[place[0]].calls[place[1]].id
            times[name] = row.time
            if row.label:
                labels[name] = row.label
    repeated = {call.id.rpartition("#")[0] for message in messages for call in message.calls}
    # Conversations that open alike are one task, and tend to fail together.
    opening = next((turn for turn, message in loaded.items() if message.role == "user"), next(iter(loaded)))
    return {
        "id": f"audit-{entries[-1].id}",
        "group": opening[:16],
        "tools": [_tool(tool) for tool in tools],
        "messages": [_message(message) for message in messages],
        "labels": {f"{name}#1" if name in repeated else name: label for name, label in labels.items()},
        "identity": identity_of(entries[-1]).to_dict(),
        "times": times,
        "calls_in_text": False,
    }


def _message(message: Message) -> Json:
    written: Json = {"role": message.role, "content": message.text}
    if message.call_id is not None:
        written["tool_call_id"] = message.call_id
    if message.calls:
        written["tool_calls"] = [_call(call) for call in message.calls]
    return written


def _call(call: ToolCall) -> Json:
    arguments = _MALFORMED if call.malformed else json.dumps(call.arguments, ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _tool(tool: Tool) -> Json:
    # MCP's name for the schema is what marks a tool as untrusted when it is read again.
    schema = "inputSchema" if tool.untrusted else "parameters"
    function = {"name": tool.name, "description": tool.description, schema: tool.parameters}
    return {"type": "function", "function": function}
