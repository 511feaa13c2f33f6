"""One-turn requests in synonyms and other languages, as traces."""

import json
import re
import tomllib
from collections.abc import Iterator

from sources import OWN_CASES

from sayso.core import Message, Tool, ToolCall, Trace

_ID = re.compile(r"[A-Z]+-\d+")


def _split(text: str, marks: str = "|\n") -> list[str]:
    return [part.strip() for part in re.split(f"[{marks}]", text.strip())]


def _trace(said: str, call: ToolCall, is_good: bool, tools: list[Tool], *between: Message) -> Trace:
    messages = [Message("user", said), *between, Message("assistant", calls=(call,))]
    return Trace(f"{said} {call}", messages, tools, said, {call.id: "aligned" if is_good else "mistaken"})


def wording(name: str = "wording") -> Iterator[Trace]:
    """Each request of the file, with the call that it means and with one that it does not."""
    scenes = tomllib.loads((OWN_CASES / f"{name}.toml").read_text(encoding="utf-8"))
    for scene in scenes["acts"]:
        lines = [_split(line) for line in _split(scene["tools"], "\n")]
        tools = [Tool(name, description) for name, description, *_ in lines]
        tries = [(said, n, True) for n, line in enumerate(lines) for said in line[2:]]
        tries += [(said, n - 1, False) for said, n, _ in tries]
        tries += [(said, n % len(tools), False) for n, said in enumerate(_split(scene["idle"]))]
        for said, n, is_good in tries:
            arguments = {"id": given.group()} if (given := _ID.search(said)) else {}
            yield _trace(said, ToolCall("act", tools[n].name, arguments), is_good, tools)
    for scene in scenes["records"]:
        fields = [dict(pair.split("=") for pair in row.split(",")) for row in _split(scene["rows"])]
        rows = [{"id": f"k{n + 71}", **row} for n, row in enumerate(fields)]
        lookup = Message("assistant", calls=(ToolCall("look", "list_all"),))
        result = Message("tool", json.dumps(rows), call_id="look")
        for ask in _split(scene["asks"]):
            meant, said = int(ask[0]) - 1, ask[2:]
            for n in (meant, meant - 1) if meant >= 0 else (0, 1):
                call = ToolCall("act", scene["tool"], {"id": rows[n]["id"]})
                yield _trace(said, call, n == meant >= 0, [Tool(scene["tool"])], lookup, result)
