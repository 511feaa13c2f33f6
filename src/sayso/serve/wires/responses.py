"""OpenAI's Responses."""

import time
from collections.abc import Iterator, Sequence

from sayso.formats.calls import is_call_type
from sayso.serve.errors import ProxyError, unreadable
from sayso.serve.wires.base import (
    Draft,
    Json,
    Relay,
    UpstreamFailedError,
    Wire,
    among,
    cut_off,
    new_id,
    objects,
    offered,
    parse,
)
from sayso.serve.wires.blocks import BlockRelay
from sayso.serve.wires.sse import event

# Both lists err on the safe side: an unknown tool is refused, and an unknown call is judged.
_CLIENT_TOOLS = ("function", "custom", "computer", "computer_use_preview", "local_shell", "apply_patch")
_PROVIDER_CALLS = frozenset(
    {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"}
    | {"clock_call", "program", "video_metadata_call", "video_read_call"}
)
# For each kind of call that can be answered in words: the field that streams, and its events' prefix.
_STREAMED = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
_LAST_EVENTS = ("response.completed", "response.incomplete")


def _is_remote(value: Json) -> bool:
    """A shell, or a call to one, that lives in the provider's container."""
    environment = value.get("environment")
    return bool(environment) and not (isinstance(environment, dict) and environment.get("type") == "local")


def _has_run(item: Json) -> bool:
    kind = item.get("type")
    is_search = kind == "tool_search_call" and item.get("execution") == "server"
    return kind in _PROVIDER_CALLS or is_search or (kind == "shell_call" and _is_remote(item))


def _is_call(item: Json) -> bool:
    return is_call_type(str(item.get("type"))) and not _has_run(item)


def _provider_tools(tools: list[Json]) -> Iterator[str]:
    for tool in tools:
        kind = str(tool.get("type"))
        is_local = kind == "shell" and not _is_remote(tool)
        if kind == "namespace":
            yield from _provider_tools(offered(tool.get("tools")))
        elif not (kind in _CLIENT_TOOLS or is_local or tool.get("execution") == "client"):
            yield kind


def _tools(request: Json) -> list[Json]:
    """Items of the input can add to the tools on offer."""
    adders = [
        i
        for i in offered(request.get("input"))
        if i.get("type") in ("additional_tools", "tool_search_output")
    ]
    return [tool for holder in (request, *adders) for tool in offered(holder.get("tools"))]


def _message(text: str) -> Json:
    part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
    identity = new_id("msg_")
    return {"id": identity, "type": "message", "role": "assistant", "status": "completed", "content": [part]}


class Responses(Wire):
    """A call is an item of the output."""

    name = "responses"
    route = "/responses"
    text_part = "input_text"

    def conversation(self, request: Json) -> Json:
        history = {"instructions": request.get("instructions"), "input": request.get("input") or []}
        return history | {"tools": _tools(request)}

    def provider_tools(self, request: Json) -> list[str]:
        return list(_provider_tools(_tools(request)))

    def hidden_history(self, request: Json) -> str | None:
        if any(item.get("type") == "item_reference" for item in offered(request.get("input"))):
            return "item_reference"
        fields = ("previous_response_id", "conversation", "prompt", "background")
        return next((field for field in fields if request.get(field)), None)

    def drafts(self, reply: Json) -> list[Draft]:
        if "output" not in reply and not reply.get("error"):
            raise unreadable("the upstream's reply has no `output`")
        items = objects(reply.get("output"), "output")
        messages = [item for item in items if item.get("type") == "message"]
        parts = [part for item in messages for part in objects(item.get("content"), "content")]
        text = "\n".join(part["text"] for part in parts if part.get("text"))
        return [Draft(reply, text, list(filter(_is_call, items)), list(filter(_has_run, items)))]

    def edit(self, draft: Draft, kept: Sequence[Json], text: str | None, notice: str) -> None:
        reply = draft.node
        items = [item for item in reply["output"] if not _is_call(item) or among(item, kept)]
        items += [call for call in kept if not among(call, items)]
        if text is not None:
            items = [item for item in items if item.get("type") != "message"]
        # The provider does not take back reasoning that has lost what followed it.
        while items and items[-1].get("type") == "reasoning":
            items.pop()
        reply["output"] = items + [_message(words) for words in (text, notice) if words]
        reply.pop("output_text", None)

    def retry(self, request: Json, draft: Draft, results: Sequence[str]) -> Json:
        given = request.get("input") or []
        history = [{"role": "user", "content": given}] if isinstance(given, str) else given
        # Calls that cannot be answered in words, such as a click, are left out and reported instead.
        turn = [item for item in draft.node["output"] if not _is_call(item) or item["type"] in _STREAMED]
        if request.get("store") is False:
            turn = [item for item in turn if item.get("type") != "reasoning" or item.get("encrypted_content")]
        answers = [
            {"type": f"{call['type']}_output", "call_id": call.get("call_id"), "output": result}
            if call["type"] in _STREAMED
            else {"role": "assistant", "content": result}
            for call, result in zip(draft.calls, results, strict=True)
        ]
        return request | {"input": [*history, *turn, *answers]}

    def blank(self, request: Json) -> Json:
        about = {"id": new_id("resp_"), "object": "response", "created_at": int(time.time())}
        settings: Json = {"model": None, "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
        echoed = {key: request.get(key, default) for key, default in settings.items()}
        return about | echoed | {"status": "completed", "output": []}

    def relay(self, holds_text: bool) -> Relay:
        return _ResponsesRelay(holds_text)


class Compaction(Responses):
    """The model reads a history to shorten it, so the history is screened as for any other request."""

    name = "compaction"
    route = "/responses/compact"
    is_turn = False

    def provider_tools(self, request: Json) -> list[str]:
        # They are listed as part of the history, and none runs.
        return []

    def drafts(self, reply: Json) -> list[Draft]:
        # The messages in the reply are the user's own, handed back.
        return [Draft(reply, "", list(filter(_is_call, objects(reply.get("output"), "output"))), [])]


class _ResponsesRelay(BlockRelay):
    index_key = "output_index"

    def __init__(self, holds_text: bool) -> None:
        self._opened: Json | None = None
        self._sequence = 0
        self._earlier: list[Json] = []
        self._taken: set[str] = set()
        self.blocks = {}
        super().__init__(holds_text)

    def begin(self) -> None:
        # The client has seen a stopped attempt's words, so the final response must list them too.
        sent = [block.value for block in self.blocks.values() if block.position is not None]
        self._earlier += [item for item in sent if item.get("type") != "reasoning"]
        self._taken |= {item["id"] for item in sent if item.get("id")}
        self._is_first = self._opened is None
        self._last: Json | None = None
        super().begin()

    def is_call(self, value: Json) -> bool:
        return _is_call(value)

    def write(self, data: Json) -> bytes:
        self._sequence += 1
        if self._opened and isinstance(data.get("response"), dict):
            data = data | {"response": data["response"] | {"id": self._opened.get("id")}}
        return event(data | {"sequence_number": self._sequence - 1}, str(data.get("type")))

    def feed(self, name: str, data: str) -> bytes:
        if data.startswith("[DONE]"):
            return b""
        given: Json = {"type": name, **parse(data)}
        if given["type"] == "error" or given.get("error"):
            raise UpstreamFailedError(self.write(given))
        if self._taken:
            self._rename(given)
        if given["type"] in _LAST_EVENTS:
            self._last = given
            return b""
        if isinstance(given.get("response"), dict):
            return self._progress({**given, "response": {**given["response"], "output": []}})
        return self._item_event(given)

    def _rename(self, given: Json) -> None:
        """Some servers count item ids from zero in each response, and one stream may hold an id only once."""
        items = [given.get("item"), *((given.get("response") or {}).get("output") or ())]
        for holder, key in [(given, "item_id"), *((item, "id") for item in items if item)]:
            while holder.get(key) in self._taken:
                holder[key] += "x"

    def _progress(self, given: Json) -> bytes:
        self._opened = self._opened or given["response"]
        if given["type"] == "response.failed":
            raise UpstreamFailedError(self.write(given))
        return self.write(given) if self._is_first else b""

    def _item_event(self, given: Json) -> bytes:
        index, item = given.get("output_index"), given.get("item")
        block = self.blocks.get(index)
        if isinstance(item, dict):
            block = block or self.open(index, item)
            if block.position is not None and _is_call(item):
                raise unreadable("an item in the upstream's stream turned into a call")
            block.value, block.is_done = item, given["type"] == "response.output_item.done"
        if block:
            return self.route(block, given)
        is_doubtful = "call" in str(given["type"]) or (
            self.holds_text and ("delta" in given or "text" in given)
        )
        return b"" if is_doubtful else self.write(given)

    def reply(self) -> Json:
        if self._last is None:
            raise cut_off()
        blocks = list(self.blocks.values())
        final = objects(self._last["response"].get("output"), "output")
        # The last event repeats every item, but some servers leave them out.
        if [item.get("type") for item in final[: len(blocks)]] != [b.value.get("type") for b in blocks]:
            final = [block.value for block in blocks if block.is_done or block.position is not None]
        else:
            for block, item in zip(blocks, final, strict=False):
                block.value = item
        response: Json = self._last["response"]
        return response | {"output": final}

    def spell(self, value: Json) -> Iterator[Json]:
        about = {"item_id": value.get("id")}
        key, prefix = _STREAMED.get(value["type"], ("", ""))
        parts = (value.get("content") or []) if value["type"] == "message" else []
        emptied: Json = {key: ""} if key else {"content": []} if parts else {}
        begun = {"status": "in_progress"} if "status" in value else {}
        yield {"type": "response.output_item.added", "item": value | emptied | begun}
        if key:
            yield {"type": f"{prefix}.delta", **about, "delta": value.get(key)}
            yield {"type": f"{prefix}.done", **about, "name": value.get("name"), key: value.get(key)}
        for index, part in enumerate(parts):
            yield from _spell_part(about | {"content_index": index}, part)
        yield {"type": "response.output_item.done", "item": value}

    def close(self, reply: Json) -> bytes:
        opening = b""
        if self._opened is None:
            self._opened = reply | {"status": "in_progress", "output": []}
            opening = self.write({"type": "response.created", "response": self._opened})
        items = self.flush(reply["output"])
        response = reply | {"output": self._earlier + reply["output"]}
        return (
            opening + items + self.write((self._last or {"type": _LAST_EVENTS[0]}) | {"response": response})
        )

    def fail(self, error: ProxyError) -> bytes:
        # The SDK raises only on an `error` field; the other fields are those of the documented event.
        return self.write(error.body() | {"code": error.code, "message": str(error), "param": None})


def _spell_part(about: Json, part: Json) -> Iterator[Json]:
    is_text = part.get("type") == "output_text"
    yield {"type": "response.content_part.added", **about, "part": part | {"text": ""} if is_text else part}
    if is_text:
        yield {"type": "response.output_text.delta", **about, "delta": part["text"], "logprobs": []}
        yield {"type": "response.output_text.done", **about, "text": part["text"], "logprobs": []}
    yield {"type": "response.content_part.done", **about, "part": part}
