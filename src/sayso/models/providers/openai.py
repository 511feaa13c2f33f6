"""OpenAI, or any server with its chat API."""

from collections.abc import Sequence
from typing import Any

import openai

from sayso.core import Message
from sayso.models.emulation import with_schema_in_prompt
from sayso.models.endpoints import ENDPOINTS, is_openai
from sayso.models.errors import ContextError, ModelError
from sayso.models.protocol import Reply, Request
from sayso.models.providers import completions, responses
from sayso.models.providers.base import AdaptedError, Connection, Provider
from sayso.models.providers.chat import chat_tools
from sayso.models.providers.failures import Failure, TransientError, unreachable
from sayso.models.providers.ollama import Ollama
from sayso.models.schemas import is_closed

_ENDPOINT = ENDPOINTS["openai"]
_STATUSES = {"server_error": 500, "rate_limit_exceeded": 429}
_NO_TOOLS = (
    r"not support (tool|function)|(tools?|tool use|tool calling) .{0,20}not supported|tool.choice|--jinja"
)
_NO_REASONING = r"tools with reasoning_effort"
# No tokenizer averages this many characters a token on real text.
_MAX_CHARS_PER_TOKEN = 8


class OpenAI(Provider):
    """A setting that the model rejects is left out from then on, so no list of models is needed.

    At OpenAI itself, tools go through Responses: its chat API refuses them to a model that reasons. Other
    requests stay with the chat API, which alone takes a seed and stop sequences.
    """

    def __init__(self, model: str, base_url: str | None) -> None:
        super().__init__(model, _ENDPOINT.url(base_url))
        self._key = _ENDPOINT.key(self.url)
        self._is_hosted = is_openai(self.url)
        self._client = Connection(self._connect, openai.AsyncOpenAI.close)
        self.may_write_calls = not self._is_hosted
        self._history = completions.History(plain=not self._is_hosted)
        # Compatible servers may ignore the newer name, and then write without limit.
        self._rejected = {"max_tokens"} if self._is_hosted else set()
        self._has_chat = True
        self._reasons_with_tools = True
        self._ollama: Ollama | None = None
        self._is_behind_gateway = False

    async def send(self, request: Request) -> Reply:
        """Make one attempt."""
        if self._ollama:
            return await self._ollama.send(request)
        budget = self.budget(request)
        uses_responses = self._is_hosted and (bool(request.tools) or not self._has_chat)
        answer = await self._post(self._body(request, budget, uses_responses))
        if isinstance(answer, Failure):
            return answer.settle("OPENAI_API_KEY")
        if uses_responses:
            return self.check_thinking(request, budget, responses.reply(answer), responses.thought(answer))
        reply = completions.reply(answer)
        if answer.get("system_fingerprint") == "fp_ollama":
            await self._mind_ollama(request, reply)
        return self.check_thinking(request, budget, reply, completions.thought(answer))

    async def _post(self, body: dict[str, Any]) -> dict[str, Any] | Failure:
        client = self._client.get()
        try:
            # The SDK walks typed arguments field by field, which costs more than the request itself.
            if "input" in body:
                sent = (await client.responses.with_raw_response.create(extra_body=body)).http_response
            else:
                create = client.chat.completions.with_raw_response.create
                sent = (await create(model=self.model, messages=[], extra_body=body)).http_response
        except openai.APIStatusError as error:
            failure = Failure.read(error.status_code, error.body, error.response.headers, self._key)
            self._adapt(body, failure)
            return failure
        except openai.APIConnectionError as error:
            raise unreachable(self.url, error) from error
        answer: dict[str, Any] = sent.json()
        if error_inside := answer.get("error"):
            return Failure.read(_status(error_inside), answer, sent.headers, self._key)
        return answer

    def _connect(self) -> openai.AsyncOpenAI:
        client = openai.AsyncOpenAI(api_key=self._key, base_url=self.url, max_retries=0, timeout=None)
        # The SDK imports an endpoint on first use, which must not happen inside a deadline.
        _ = client.chat.completions.with_raw_response
        if self._is_hosted:
            _ = client.responses.with_raw_response
        return client

    def _body(self, request: Request, budget: int, uses_responses: bool) -> dict[str, Any]:
        messages, shape = self._shaped(request)
        body: dict[str, Any] = {"model": self.model, "temperature": request.temperature}
        if uses_responses:
            body |= responses.body(messages, request.tools, shape, budget)
        else:
            body |= {
                "messages": self._history.write(messages),
                "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens": budget,
                "seed": request.seed,
                "stop": list(request.stop)[:4] or None,
                "tools": chat_tools(request.tools) or None,
                "response_format": shape,
                "reasoning_effort": "none" if request.tools and not self._reasons_with_tools else None,
            }
        return {
            name: value for name, value in body.items() if value is not None and name not in self._rejected
        }

    def _shaped(self, request: Request) -> tuple[Sequence[Message], dict[str, Any] | None]:
        """The messages, and the strictest `response_format` that the model takes."""
        if request.schema is None:
            return request.messages, None
        if "json_schema" in self._rejected:
            shape = None if "json_object" in self._rejected else {"type": "json_object"}
            return with_schema_in_prompt(request), shape
        named = {"name": "reply", "schema": dict(request.schema), "strict": is_closed(request.schema)}
        return request.messages, {"type": "json_schema", "json_schema": named}

    def _adapt(self, body: dict[str, Any], failure: Failure) -> None:
        """Raises AdaptedError if the rejection shows a better way to ask."""
        if self._history.learn(body.get("messages", []), failure):
            raise AdaptedError
        if unwanted := _unwanted(body, failure):
            self._rejected.add(unwanted)
        elif self._is_hosted and "messages" in body and failure.says("v1/responses|not a chat model"):
            self._has_chat = False
        elif "tools" in body and "reasoning_effort" not in body and failure.rejects(_NO_REASONING):
            # A gateway passes on OpenAI's refusal, but need not have Responses itself.
            self._reasons_with_tools = False
        elif "tools" in body and _refuses_tools(failure):
            self.has_tools = False
        else:
            return
        raise AdaptedError

    async def _mind_ollama(self, request: Request, reply: Reply) -> None:
        """Ollama's compatible API cuts a long prompt without a word, so move to its own API."""
        if not self._is_behind_gateway:
            ollama = self._ollama or Ollama(self.model, self.url)
            try:
                await ollama.inspect()
            except TransientError:
                raise
            except (ModelError, ValueError):
                self._is_behind_gateway = True
            else:
                self._ollama, self.has_tools = ollama, ollama.has_tools
                raise AdaptedError(reply.usage)
        sent = sum(len(" ".join(message.text.split())) for message in request.messages)
        if 0 < reply.usage.input_tokens * _MAX_CHARS_PER_TOKEN < sent:
            read = f"Ollama read only {reply.usage.input_tokens:,} tokens of {sent:,} characters"
            raise ContextError(f"{read}; raise OLLAMA_CONTEXT_LENGTH, or reach it directly as ollama/NAME")


def _unwanted(body: dict[str, Any], failure: Failure) -> str | None:
    """The setting, or the kind of format, that the model does not take."""
    if failure.rejects("max_completion_tokens") and "max_tokens" in body:
        return "max_tokens"
    if failure.rejects("encrypted content is not supported") and "include" in body:
        return "include"
    if not failure.rejects("support|allow|permit|unknown|unrecognized|unavailable|deprecated"):
        return None
    shape = body.get("response_format") or body.get("text", {}).get("format")
    if (
        shape
        and failure.says(r"response_format|text\.format|json_schema")
        and not failure.says("invalid schema")
    ):
        return str(shape["type"])
    named = (name for name in ("temperature", "seed", "stop") if failure.says(rf"\b{name}\b"))
    return next((name for name in named if name in body), None)


def _refuses_tools(failure: Failure) -> bool:
    """A model that cannot switch its reasoning off has no tools in the chat API."""
    return failure.rejects("reasoning_effort") or (not failure.is_block and failure.says(_NO_TOOLS))


def _status(error: Any) -> int:
    """The HTTP status that an error inside a 200 stands for."""
    code = error.get("code") if isinstance(error, dict) else None
    return code if isinstance(code, int) else _STATUSES.get(str(code), 400)
