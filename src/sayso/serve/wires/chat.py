"""OpenAI's chat completions."""

import time
from collections.abc import Sequence
from typing import Any

from sayso.formats.content import result_text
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
from sayso.serve.wires.sse import event

_CALL_KEYS = ("tool_calls", "function_call")
# Servers repeat these in every delta, where the others continue.
_SAID_ONCE = ("role", "id", "type", "name")
_IN_FRAGMENTS = ("tool_calls", "reasoning_details")
# Encrypted reasoning arrives whole.
_REASONING_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


class Chat(Wire):
    """Covers `tool_calls`, and the `function_call` that came before them."""

    name = "chat"
    route = "/chat/completions"

    def conversation(self, request: Json) -> Json:
        return {
            "messages": request.get("messages"),
            "tools": request.get("tools") or request.get("functions"),
        }

    def provider_tools(self, request: Json) -> list[str]:
        kinds = [str(tool.get("type") or "function") for tool in offered(request.get("tools"))]
        searches = ["web_search"] if request.get("web_search_options") is not None else []
        return [kind for kind in kinds if kind not in ("function", "custom")] + searches

    def drafts(self, reply: Json) -> list[Draft]:
        if "choices" not in reply and not reply.get("error"):
            raise unreadable("the upstream's reply has no `choices`")
        return [_draft(choice) for choice in objects(reply.get("choices"), "choices")]

    def edit(self, draft: Draft, kept: Sequence[Json], text: str | None, notice: str) -> None:
        choice = draft.node
        # Reasoning and audio would give a replaced text away, and log probabilities a stopped call.
        # Some servers want the reasoning back with a call, though.
        message = dict(choice["message"]) if text is None or kept else {"role": "assistant"}
        choice["logprobs"] = None
        if text is not None or notice:
            words = [draft.text if text is None else text, notice]
            message["content"] = "\n\n".join(filter(None, words)) or None
            message.pop("audio", None)
        legacy = choice["message"].get("function_call")
        for key in _CALL_KEYS:
            message.pop(key, None)
        if calls := [call for call in kept if call is not legacy]:
            message["tool_calls"] = calls
        if legacy and among(legacy, kept):
            message["function_call"] = legacy
        if not kept and choice.get("finish_reason") in _CALL_KEYS:
            choice["finish_reason"] = "stop"
        choice["message"] = message

    def retry(self, request: Json, draft: Draft, results: Sequence[str]) -> Json:
        message = draft.node["message"]
        answers = [
            {"role": "function", "name": call.get("name"), "content": result}
            if call is message.get("function_call")
            else {"role": "tool", "tool_call_id": call.get("id"), "content": result}
            for call, result in zip(draft.calls, results, strict=True)
        ]
        return request | {"messages": [*request["messages"], message, *answers]}

    def blank(self, request: Json) -> Json:
        choice = {"index": 0, "message": {"role": "assistant", "content": None}, "finish_reason": "stop"}
        about = {"id": new_id("chatcmpl-"), "object": "chat.completion", "created": int(time.time())}
        usage = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), 0)
        return about | {"model": request.get("model"), "choices": [choice], "usage": usage}

    def relay(self, holds_text: bool) -> Relay:
        return _ChatRelay(holds_text)


def _draft(choice: Json) -> Draft:
    message = choice.get("message")
    if not isinstance(message, dict):
        raise unreadable("a choice in the upstream's reply has no `message`")
    calls = objects(message.get("tool_calls"), "tool_calls")
    if legacy := message.get("function_call"):
        calls = [*calls, *objects([legacy], "function_call")]
    text = message.get("content") or (message.get("audio") or {}).get("transcript")
    return Draft(choice, result_text(text), calls, [])


def _merge(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        held = whole.get(key)
        if isinstance(value, dict):
            whole[key] = held if isinstance(held, dict) else {}
            _merge(whole[key], value)
        elif isinstance(value, str | list) and type(held) is type(value):
            if not (key in _SAID_ONCE and held == value):
                whole[key] = held + value  # type: ignore[operator]
        elif value is not None:
            whole[key] = value


def _add_reasoning(details: list[Json], fragment: Json) -> None:
    """OpenRouter streams a block of reasoning in fragments, and its signature fits only the whole block."""
    key = _REASONING_TEXT.get(str(fragment.get("type")))
    if not (key and details and _continues(details[-1], fragment)):
        details.append(dict(fragment))
        return
    text = (details[-1].get(key) or "") + (fragment.get(key) or "")
    details[-1] |= {name: value for name, value in fragment.items() if value not in (None, "")} | {key: text}


def _continues(block: Json, fragment: Json) -> bool:
    """Some models give every block the index 0, so a new type, or text after a signature, begins one too."""
    pairs = ((block.get(key), fragment.get(key)) for key in ("type", "index", "id"))
    is_same = all(None in pair or pair[0] == pair[1] for pair in pairs)
    is_sealed = block.get("signature") and block["signature"] != fragment.get("signature")
    return is_same and not (is_sealed and (fragment.get("text") or fragment.get("signature")))


class _Choice:
    """One choice, as far as it has come."""

    def __init__(self) -> None:
        self.message: Json = {"role": "assistant"}
        self.end: Json = {}
        self._slots: dict[Any, Json] = {}

    def add(self, delta: Json) -> None:
        _merge(self.message, {key: value for key, value in delta.items() if key not in _IN_FRAGMENTS})
        for fragment in offered(delta.get("reasoning_details")):
            _add_reasoning(self.message.setdefault("reasoning_details", []), fragment)
        for part in objects(delta.get("tool_calls"), "tool_calls"):
            slot = self._slots.get(part.get("index"))
            # Some servers give every call the same index, or none, and tell them apart by id.
            if slot is None or (part.get("id") and slot.get("id") not in (None, "", part["id"])):
                slot = self._slots[part.get("index")] = {}
                self.message.setdefault("tool_calls", []).append(slot)
            _merge(slot, {key: value for key, value in part.items() if key != "index"})


class _ChatRelay(Relay):
    def __init__(self, holds_text: bool) -> None:
        self._id: Any = None
        self._spoke: set[int] = set()
        self._opened: set[int] = set()
        super().__init__(holds_text)

    def begin(self) -> None:
        self._choices: dict[int, _Choice] = {}
        self._envelope: Json = {}
        self._usage: Any = None
        self._usage_apart = False
        self._done = False
        self._streamed: dict[int, str] = {}

    def feed(self, name: str, data: str) -> bytes:
        if data.startswith("[DONE]"):
            self._done = True
            return b""
        chunk = parse(data)
        if chunk.get("error"):
            raise UpstreamFailedError(event({key: chunk[key] for key in chunk if key != "choices"}, name))
        self._id = self._id or chunk.get("id")
        self._usage = chunk.get("usage") or self._usage
        envelope = {key: value for key, value in chunk.items() if key not in ("choices", "usage")}
        self._envelope |= envelope
        choices = objects(chunk.get("choices"), "choices")
        self._usage_apart |= bool(chunk.get("usage")) and not choices
        passing = [part for choice in choices if (part := self._split(choice))]
        if passing or not (choices or self._choices or chunk.get("usage")):
            return self._chunk(envelope, passing)
        return b""

    def _split(self, choice: Json) -> Json | None:
        """Keep the choice's calls and its end, and give the rest."""
        index, delta = choice.get("index") or 0, choice.get("delta") or {}
        state = self._choices.setdefault(index, _Choice())
        state.add(delta)
        rest = {key: value for key, value in choice.items() if key not in ("delta", "message")}
        words = {key: value for key, value in delta.items() if key not in _CALL_KEYS}
        has_call = any(delta.get(key) for key in _CALL_KEYS)
        is_held = self.holds_text or not any(words.values())
        if has_call:
            rest.pop("logprobs", None)
        if is_held:
            _merge(state.end, {"logprobs": rest.get("logprobs")})
            state.end |= {
                key: value for key, value in rest.items() if key != "logprobs" and value is not None
            }
        if choice.get("finish_reason"):
            state.end["finish_reason"] = choice["finish_reason"]
        if is_held:
            return None
        return rest | {"index": index, "delta": self._continuing(index, words), "finish_reason": None}

    def _continuing(self, index: int, delta: Json) -> Json:
        """The delta as the client must see it: the role once, and a gap before a later attempt's text."""
        if index in self._opened:
            delta.pop("role", None)
        else:
            delta = {"role": "assistant"} | delta
        self._opened.add(index)
        if isinstance(text := delta.get("content"), str) and text:
            if index in self._spoke and index not in self._streamed:
                delta["content"] = f"\n\n{text}"
            self._streamed[index] = self._streamed.get(index, "") + text
            self._spoke.add(index)
        return delta

    def reply(self) -> Json:
        ended = [state.end.get("finish_reason") for state in self._choices.values()]
        if not self._done and not (ended and all(ended)):
            raise cut_off()
        choices = [
            {"finish_reason": "stop"} | state.end | {"index": index, "message": state.message}
            for index, state in sorted(self._choices.items())
        ]
        return self._envelope | {"object": "chat.completion", "choices": choices, "usage": self._usage}

    def close(self, reply: Json) -> bytes:
        envelope = {key: value for key, value in reply.items() if key not in ("choices", "usage")}
        envelope["object"] = "chat.completion.chunk"
        chunks = []
        for choice in reply["choices"]:
            index = choice.get("index") or 0
            delta = self._continuing(index, self._unsent(index, choice["message"]))
            end: Json = {key: value for key, value in choice.items() if key != "message"} | {"delta": {}}
            if delta:
                chunks.append(
                    self._chunk(envelope, [{"index": index, "delta": delta, "finish_reason": None}])
                )
            usage = {"usage": reply["usage"]} if self._usage and not self._usage_apart else {}
            chunks.append(self._chunk(envelope | usage, [end]))
        # Usage goes where the upstream put it: a client that did not ask for it expects no empty chunk.
        if self._usage_apart:
            chunks.append(self._chunk(envelope | {"usage": reply["usage"]}, []))
        return b"".join(chunks) + b"data: [DONE]\n\n"

    def _unsent(self, index: int, message: Json) -> Json:
        delta = {key: value for key, value in message.items() if value}
        if index in self._choices and not self.holds_text:
            delta = {key: delta[key] for key in _CALL_KEYS if key in delta}
            text = message.get("content")
            if isinstance(text, str) and (added := text[len(self._streamed.get(index, "")) :]):
                delta["content"] = added
        if "tool_calls" in delta:
            delta["tool_calls"] = [call | {"index": n} for n, call in enumerate(delta["tool_calls"])]
        return delta

    def _chunk(self, envelope: Json, choices: list[Json]) -> bytes:
        return event(envelope | ({"id": self._id} if self._id else {}) | {"choices": choices})

    def fail(self, error: ProxyError) -> bytes:
        return event({"error": error.body()["error"]})
