"""A model for real coding agents: it makes the calls of a script, whatever it is told."""

import json
from collections import deque
from dataclasses import dataclass, field
from itertools import count

from serve.provider import Turn, messages, messages_events, responses, stream_of
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

SUMMARY = "The work so far went well."


@dataclass
class Step:
    """A call to `tool`, or with none the end of a turn. `tokens` is the size that it reports of its input."""

    tool: str = ""
    given: dict | str = ""
    namespace: str = ""
    tokens: int = 10


@dataclass
class Script:
    """The steps of the agent, those of any subagent, and what it writes when asked to compact."""

    main: list[Step]
    subagent: list[Step] = field(default_factory=list)
    summary: str = SUMMARY


class Model:
    """Speaks Anthropic's messages and OpenAI's Responses."""

    def __init__(self, script: Script) -> None:
        self.requests: list[tuple[str, dict]] = []
        self.app = Starlette(routes=[Route("/{path:path}", self._answer, methods=["GET", "POST"])])
        self._steps = {False: deque(script.main), True: deque(script.subagent)}
        self._summary = script.summary
        self._numbers = count(1)

    async def _answer(self, request):
        path = request.url.path
        if request.method == "GET":
            return Response(status_code=426 if path == "/v1/responses" else 404)
        body = await request.json()
        self.requests.append((path, body))
        if path == "/v1/messages/count_tokens":
            return JSONResponse({"input_tokens": 10})
        if "search" in path:
            return JSONResponse({"output": "Nothing was found."})
        is_subagent = bool({"x-openai-subagent", "x-claude-code-agent-id"} & set(request.headers))
        return (self._messages if path == "/v1/messages" else self._responses)(body, self._steps[is_subagent])

    def _messages(self, body, steps):
        is_summary = "create a detailed summary" in json.dumps(body["messages"][-2:])
        # Side requests, such as the one that runs a web search, offer no shell.
        has_shell = any(tool.get("name") == "Bash" for tool in body.get("tools", ()))
        step = steps.popleft() if steps and has_shell and not is_summary else Step()
        turn = Turn(f"<summary>{self._summary}</summary>" if is_summary else "Done.")
        if step.tool:
            function = {"name": step.tool, "arguments": json.dumps(step.given)}
            turn = Turn(calls=[{"id": f"toolu_{next(self._numbers)}", "function": function}])
        identity = {"id": f"msg_{next(self._numbers)}", "model": body["model"]}
        if not body.get("stream"):
            return JSONResponse(messages(turn) | identity)
        start, *rest = filter(None, messages_events(turn))
        return stream_of(start | {"message": start["message"] | identity}, *rest)

    def _responses(self, body, steps):
        step, last = Step(), body["input"][-1]
        if last.get("type") == "compaction_trigger":
            item = self._compaction()
        elif "CONTEXT CHECKPOINT COMPACTION" in json.dumps(last):
            item = self._item(step, self._summary)
        else:
            item = self._item(step := steps.popleft() if steps else step, "Done.")
        usage = {"input_tokens": step.tokens, "output_tokens": 5, "total_tokens": step.tokens + 5}
        whole = responses(Turn()) | {"id": f"resp_{next(self._numbers)}", "usage": usage}
        return stream_of(
            {"type": "response.created", "response": whole | {"status": "in_progress"}},
            {"type": "response.output_item.added", "output_index": 0, "item": item},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": whole | {"output": [item]}},
        )

    def _item(self, step, text):
        number = next(self._numbers)
        if not step.tool:
            return responses(Turn(text))["output"][0] | {"id": f"msg_{number}"}
        call = {"call_id": f"call_{number}", "name": step.tool}
        call |= {"namespace": step.namespace} if step.namespace else {}
        if isinstance(step.given, str):
            return call | {"type": "custom_tool_call", "id": f"ctc_{number}", "input": step.given}
        return call | {"type": "function_call", "id": f"fc_{number}", "arguments": json.dumps(step.given)}

    def _compaction(self):
        return {"type": "compaction", "id": f"cmp_{next(self._numbers)}", "encrypted_content": "c2VhbGVk"}
