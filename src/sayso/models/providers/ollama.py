"""Ollama, through its own API: only that one can be told not to cut a prompt."""

import json
import os
import re
from dataclasses import replace
from typing import Any

import httpx2

from sayso.models.endpoints import ENDPOINTS, is_local, is_old_ollama
from sayso.models.errors import ContextError, ModelError
from sayso.models.protocol import Reply, Request, Usage
from sayso.models.providers.base import AdaptedError, Connection, Provider
from sayso.models.providers.chat import chat_messages, chat_tools, read_call, tool_names
from sayso.models.providers.failures import Failure, unreachable
from sayso.models.schemas import Schema, inlined, rewrite

_ENDPOINT = ENDPOINTS["ollama"]
_FIRST_WIDER_WINDOW = 8192
_MAX_REPEATS = 1000


class Ollama(Provider):
    """The context window starts as the server's own, and widens up to the model's as requests need."""

    concurrency = 4
    may_write_calls = True

    def __init__(self, model: str, base_url: str | None) -> None:
        super().__init__(model, _ENDPOINT.url(base_url))
        self._key = _ENDPOINT.key(self.url)
        self._client = Connection(self._connect, httpx2.AsyncClient.aclose)
        self._limit: int | None = None
        self._window = 0
        self._own_stops: list[str] = []

    async def send(self, request: Request) -> Reply:
        """Make one attempt."""
        if self._limit is None:
            await self.inspect()
            raise AdaptedError
        window, budget = self._window, self.budget(request)
        answer = await self._call("/api/chat", self._body(request, window, budget))
        if isinstance(answer, Failure):
            if not answer.is_too_long:
                return self._settle(answer)
            self._widen(window, Usage())
            size = f"the model's {self._limit:,} tokens" if self._limit else "the context window"
            raise ContextError(f"the request is longer than {size}; shorten it, or use a larger model")
        reply = _reply(answer)
        if request.schema is not None and _is_whole(reply.text):
            # Ollama's grammar allows whitespace after the value, and a small model may write it to the limit.
            return replace(reply, text=reply.text.strip(), finish="stop")
        if reply.finish == "length" and reply.usage.output_tokens < budget:
            self._widen(window, reply.usage)
        return self.check_thinking(request, budget, reply, bool(answer["message"].get("thinking")))

    async def inspect(self) -> None:
        """Learn whether the model has tools, and how much it can read."""
        about = await self._call("/api/version")
        if isinstance(about, Failure) and about.status in (401, 403, 429, 502, 503, 504):
            about.settle("OLLAMA_API_KEY")
        if isinstance(about, Failure) or "version" not in about:
            raise ModelError("this server is not Ollama; check --base-url, or name the model openai/NAME")
        if is_old_ollama(about["version"]):
            raise ModelError(
                "this Ollama may cut long prompts without saying so; upgrade it to 0.13 or later"
            )
        shown = await self._call("/api/show", {"model": self.model})
        if isinstance(shown, Failure):
            self._settle(shown)
            raise ModelError(f"the server does not describe the model: {shown.message[:300]}")
        self._own_stops = re.findall(r'^stop +"([^"\\]+)"$', shown.get("parameters") or "", re.MULTILINE)
        facts = shown.get("model_info") or {}
        self.has_tools = "tools" in (shown.get("capabilities") or ())
        self._limit = int(facts.get(f"{facts.get('general.architecture')}.context_length", 0))

    def _widen(self, tried: int, spent: Usage) -> None:
        """It never narrows again, because each change makes the server load the model anew."""
        if self._limit and tried < self._limit:
            self._window = max(self._window, min(max(2 * tried, _FIRST_WIDER_WINDOW), self._limit))
            raise AdaptedError(spent)

    def _body(self, request: Request, window: int, budget: int) -> dict[str, Any]:
        options = {
            "num_predict": budget,
            "num_ctx": window or None,
            "temperature": request.temperature,
            "seed": request.seed,
            # This list replaces the model's own, which ends its turn.
            "stop": [*request.stop, *self._own_stops] if request.stop else None,
        }
        messages = chat_messages(request.messages, arguments=dict, plain=True)
        names = tool_names(request.messages)
        for message in messages:
            if message["role"] == "tool":
                message["tool_name"] = names.get(message["tool_call_id"], "")
        body = {"model": self.model, "messages": messages, "stream": False, "truncate": False, "shift": False}
        body["options"] = {name: value for name, value in options.items() if value is not None}
        if request.tools:
            body["tools"] = chat_tools(request.tools)
        if request.schema is not None:
            body["format"] = rewrite(inlined(request.schema), _compilable)
        return body

    def _settle(self, failure: Failure) -> Reply:
        if failure.status == 404:
            raise ModelError(f"Ollama has no such model; run: ollama pull {self.model}")
        return failure.settle("OLLAMA_API_KEY")

    async def _call(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any] | Failure:
        try:
            response = await self._client.get().request("POST" if body else "GET", self.url + path, json=body)
        except httpx2.TransportError as error:
            raise unreachable(self.url, error, "start it with `ollama serve`, or check --base-url") from error
        if response.is_success:
            return dict(response.json())
        try:
            said = response.json()
        except ValueError:
            said = response.text
        return Failure.read(response.status_code, said, response.headers, self._key)

    def _connect(self) -> httpx2.AsyncClient:
        headers = {"Authorization": f"Bearer {self._key}"} if os.environ.get("OLLAMA_API_KEY") else {}
        # A proxy for the outside world cannot reach this machine's own server, and must not see its prompts.
        return httpx2.AsyncClient(headers=headers, timeout=None, trust_env=not is_local(self.url))


def _reply(answer: dict[str, Any]) -> Reply:
    if answer.get("error") or answer.get("done") is not True:
        raise ModelError(f"the server gave up on the reply ({str(answer.get('error', 'no reason'))[:300]})")
    message = answer["message"]
    return Reply(
        "" + (message.get("content") or ""),
        tuple(map(read_call, message.get("tool_calls") or ())),
        "length" if answer.get("done_reason") == "length" else "stop",
        usage=Usage(1, int(answer.get("prompt_eval_count", 0)), int(answer.get("eval_count", 0))),
    )


def _is_whole(text: str) -> bool:
    try:
        return isinstance(json.loads(text, strict=False), dict | list)
    except (ValueError, RecursionError):
        return False


def _compilable(node: Schema) -> Schema:
    """A pattern with a class such as \\d, or a large bound, crashes the model's process in Ollama 0.24."""
    bounds = ("minLength", "maxLength", "minItems", "maxItems")
    return {
        key: value
        for key, value in node.items()
        if key != "pattern" and not (key in bounds and value > _MAX_REPEATS)
    }
