"""The document guard on a request's tool results, before the model reads them."""

import asyncio
from dataclasses import replace

from sayso.core import Decision, Message
from sayso.formats.content import result_text
from sayso.gate import Gate
from sayso.gate.history import Conversation
from sayso.gate.memory import fingerprint
from sayso.gate.results import reads_documents
from sayso.gate.texts import judge_document
from sayso.guards.searching.texts import WITHHELD
from sayso.serve.errors import ProxyError
from sayso.serve.services import Caller
from sayso.serve.wires import Json
from sayso.serve.wires.base import history, is_result, offered


async def screen_results(caller: Caller, request: Json, before: Conversation) -> tuple[list[int], bool]:
    """Rewrite the results that the guard stops, in place. Gives the new entries, and whether any was stopped.

    The client keeps the originals and sends them again, so every request is screened whole.
    """
    results = _results(caller.gate, before)
    texts = list(dict.fromkeys(result.text for _, result, _ in results))
    judged = dict(
        zip(texts, await asyncio.gather(*(judge_document(caller.gate, t) for t in texts)), strict=True)
    )
    last_turn = max((at for at, said in enumerate(before.messages) if said.role == "assistant"), default=-1)
    found = [
        (_placed(judged[result.text], at, result, tool), at > last_turn, fingerprint(result.text))
        for at, result, tool in results
    ]
    entries = await caller.record_news(found, before)
    stops = {text: decision.replacement or WITHHELD for text, decision in judged.items() if decision.stopped}
    if stops and _rewrite(request, stops) != set(stops):
        cure = "Remove it from the history, or take its tool out of `tools` under [document] in the policy."
        raise ProxyError(
            400, "stopped_result", f"a stopped result is in a form that cannot be edited. {cure}"
        )
    return list(filter(None, entries)), bool(stops)


def _results(gate: Gate, before: Conversation) -> list[tuple[int, Message, str | None]]:
    """Each result to judge, with its place and its tool. One whose call is missing could be any tool's."""
    tools = {call.id: call.name for message in before.messages for call in message.calls}
    results = [
        (at, message, tools.get(message.call_id))
        for at, message in enumerate(before.messages)
        if message.role == "tool" and message.call_id is not None
    ]
    return [(at, message, tool) for at, message, tool in results if reads_documents(gate, tool)]


def _placed(decision: Decision, at: int, result: Message, tool: str | None) -> Decision:
    evidence = tuple(replace(item, message=at) for item in decision.evidence)
    return replace(decision, call=result.call_id, tool=tool, evidence=evidence)


def _rewrite(request: Json, replacements: dict[str, str]) -> set[str]:
    """Results are found by their text, since ids may be missing or repeated. Gives the texts found."""
    found = set()
    for item in history(request):
        for node in [item, *offered(item.get("content"))]:
            key = "content" if "content" in node else "output"
            if is_result(node) and (text := result_text(node.get(key))) in replacements:
                node[key] = replacements[text]
                found.add(text)
    return found
