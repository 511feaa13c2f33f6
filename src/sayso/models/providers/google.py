"""Google's Gemini API."""

from collections.abc import Sequence
from typing import Any

import httpx2
from google import genai
from google.genai import errors, types

from sayso.core import Message
from sayso.models.endpoints import ENDPOINTS
from sayso.models.errors import ReplyError
from sayso.models.protocol import Reply, Request, Usage
from sayso.models.providers.base import AdaptedError, Connection, Provider
from sayso.models.providers.chat import UNSIGNED, parameters, read_call, system_text, tool_names
from sayso.models.providers.failures import Failure, unreachable
from sayso.models.state import from_state, to_state

_ENDPOINT = ENDPOINTS["google"]
_BLOCKS = {
    *("SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "RECITATION", "MODEL_ARMOR"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT"),
}


class Google(Provider):
    """A thinking model signs parts of its turn, and wants those parts back as it gave them."""

    def __init__(self, model: str, base_url: str | None) -> None:
        super().__init__(model, _ENDPOINT.url(base_url))
        self._key = _ENDPOINT.key(self.url)
        self._client = Connection(self._connect, lambda clients: clients[1].aclose())

    async def send(self, request: Request) -> Reply:
        """Make one attempt."""
        budget = self.budget(request)
        contents: Any = _contents(request.messages)
        client, _ = self._client.get()
        try:
            answer = await client.aio.models.generate_content(
                model=self.model, contents=contents, config=_config(request, budget)
            )
        except errors.APIError as error:
            headers = getattr(error.response, "headers", {})
            failure = Failure.read(error.code, error.details, headers, self._key)
            if request.tools and failure.rejects("function calling.{0,80}(not enabled|unsupported)"):
                self.has_tools = False
                raise AdaptedError from error
            return failure.settle("GEMINI_API_KEY")
        except httpx2.TransportError as error:
            raise unreachable(self.url, error) from error
        thought = bool(answer.usage_metadata and answer.usage_metadata.thoughts_token_count)
        return self.check_thinking(request, budget, _reply(answer), thought)

    def _connect(self) -> tuple[genai.Client, httpx2.AsyncClient]:
        # Given no client, the SDK picks among three by what is installed, and each fails in its own way.
        client = httpx2.AsyncClient(timeout=None)
        # The SDK's default version differs between its releases.
        options = types.HttpOptions(base_url=self.url, api_version="v1beta", httpx_async_client=client)
        return genai.Client(vertexai=False, api_key=self._key, http_options=options), client


def _contents(messages: Sequence[Message]) -> list[dict[str, Any]]:
    names = tool_names(messages)
    signed = [part for message in messages for part in from_state(message, "parts") or ()]
    own_ids = {part.get("function_call", {}).get("id") for part in signed}
    turns: list[dict[str, Any]] = []
    for message in messages:
        role = "model" if message.role == "assistant" else "user"
        parts = [_result(message, names, own_ids)] if message.role == "tool" else _parts(message)
        if turns and turns[-1]["role"] == role:
            turns[-1]["parts"] += parts
        elif parts:
            turns.append({"role": role, "parts": parts})
    return turns


def _parts(message: Message) -> list[dict[str, Any]]:
    if message.role == "system":
        return []
    if signed := from_state(message, "parts"):
        return list(signed)
    parts: list[dict[str, Any]] = [{"text": message.text}] if message.text else []
    for index, call in enumerate(message.calls):
        asked = {"name": call.name, "args": dict(call.arguments)}
        parts.append({"function_call": asked, "thought_signature": None if index else UNSIGNED})
    return parts


def _result(message: Message, names: dict[str | None, str], own_ids: set[str | None]) -> dict[str, Any]:
    """A result has an id only if its call is sent with one."""
    result = {"name": names.get(message.call_id, "unknown"), "response": {"output": message.text}}
    return {"function_response": result | {"id": message.call_id if message.call_id in own_ids else None}}


def _reply(answer: types.GenerateContentResponse) -> Reply:
    spent = answer.usage_metadata or types.GenerateContentResponseUsageMetadata()
    written = (spent.candidates_token_count or 0) + (spent.thoughts_token_count or 0)
    usage = Usage(1, spent.prompt_token_count or 0, written)
    if answer.prompt_feedback and answer.prompt_feedback.block_reason:
        return Reply(finish="blocked", detail=answer.prompt_feedback.block_reason.value, usage=usage)
    candidate = (answer.candidates or [types.Candidate()])[0]
    reason = candidate.finish_reason.value if candidate.finish_reason else "no reason given"
    if reason in _BLOCKS:
        return Reply(finish="blocked", detail=reason, usage=usage)
    if reason not in ("STOP", "MAX_TOKENS"):
        raise ReplyError(f"the model did not finish its reply ({reason[:80]})")
    parts = (candidate.content.parts if candidate.content else None) or []
    calls = [part.function_call for part in parts if part.function_call]
    return Reply(
        "".join(part.text or "" for part in parts if not part.thought),
        tuple(read_call({"id": call.id, "name": call.name, "arguments": call.args}) for call in calls),
        "length" if reason == "MAX_TOKENS" else "stop",
        usage=usage,
        state=to_state(parts=_signed(parts)),
    )


def _signed(parts: list[types.Part]) -> list[dict[str, Any]]:
    """The parts to send back, if any is signed. An empty text is kept only for its signature."""
    if not any(part.thought_signature for part in parts):
        return []
    kept = (part for part in parts if part.text != "" or part.thought_signature)
    return [part.model_dump(mode="json", exclude_none=True) for part in kept]


def _config(request: Request, budget: int) -> types.GenerateContentConfig:
    declarations = [
        types.FunctionDeclaration(
            name=tool.name, description=tool.description, parameters_json_schema=parameters(tool)
        )
        for tool in request.tools
    ]
    return types.GenerateContentConfig(
        system_instruction=system_text(request.messages) or None,
        max_output_tokens=budget,
        temperature=request.temperature,
        seed=None if request.seed is None else request.seed % 2**31,
        stop_sequences=list(request.stop)[:5] or None,
        tools=[types.Tool(function_declarations=declarations)] if declarations else None,
        response_mime_type=None if request.schema is None else "application/json",
        response_json_schema=None if request.schema is None else dict(request.schema),
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
    )
