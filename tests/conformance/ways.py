"""Plays one scripted conversation through each adapter and its real host. Import it as `conformance.ways`."""

import asyncio
import json
import os
import tempfile
from collections.abc import Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.cases import TOOLS, Json

from sayso import Decision, Guard
from sayso.integrations import RefusedError

os.environ |= {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
}

SPECS = [tool["function"] for tool in TOOLS]


@dataclass
class Play:
    """The model makes the calls of `turns`, one turn after another. A person gives `answer` when asked."""

    history: list[Json]
    turns: list[list[Json]]
    guard: Guard = field(default_factory=Guard)
    answer: bool = False
    returns: dict[str, str] = field(default_factory=dict)
    recorder: Any = None
    decisions: list[Decision] = field(default_factory=list)
    ran: list[tuple[str, Json]] = field(default_factory=list)
    on_record: list[int] = field(default_factory=list)
    """How many decisions had been recorded as each tool ran."""
    asked: list[str] = field(default_factory=list)
    told: dict[str, str] = field(default_factory=dict)
    """The result that the model got, by call id."""
    ended: bool = False

    def record(self, decisions, messages, tools=(), *, calls=(), way_in="python"):
        if self.recorder:
            self.recorder.record(decisions, messages, tools, calls=calls, way_in=way_in)
        self.decisions += decisions
        return [len(self.decisions)]

    def run_tool(self, name: str, arguments: Json) -> str:
        self.ran.append((name, dict(arguments)))
        self.on_record.append(len(self.decisions))
        return self.returns.get(name, "Done.")

    def ask(self, question: str) -> bool:
        self.asked.append(question)
        return self.answer

    @property
    def system(self) -> str | None:
        return "\n".join(m["content"] for m in self.history if m["role"] == "system") or None

    @property
    def talk(self) -> list[Json]:
        return [message for message in self.history if message["role"] != "system"]


def parts(call: Json) -> tuple[str, str, Json]:
    return call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])


def responses_items(talk: list[Json]) -> list[Json]:
    def part(given):
        if given["type"] == "text":
            return {"type": "input_text", "text": given["text"]}
        return {"type": "input_image", "image_url": given["image_url"]["url"], "detail": "auto"}

    items = []
    for m in talk:
        if m["role"] == "tool":
            items.append(
                {"type": "function_call_output", "call_id": m["tool_call_id"], "output": m["content"]}
            )
        elif content := m["content"]:
            items.append(
                {"role": m["role"], "content": content if type(content) is str else [*map(part, content)]}
            )
        items += [
            {"type": "function_call", "call_id": c["id"], **c["function"]} for c in m.get("tool_calls", ())
        ]
    return items


def openai_agent(play: Play, **settings):
    from agents import Agent, FunctionTool
    from agents.testing import ScriptedModel, assistant_message, function_call

    def tool(spec):
        async def invoke(_, arguments):
            return play.run_tool(spec["name"], json.loads(arguments))

        return FunctionTool(spec["name"], spec["description"], spec["parameters"], invoke)

    steps = [[function_call(**c["function"], call_id=c["id"]) for c in turn] for turn in play.turns]
    model = ScriptedModel([*steps, [assistant_message("Finished.")]])
    return Agent(
        **{"name": "a", "instructions": play.system, "model": model, "tools": [*map(tool, SPECS)]} | settings
    )


async def openai_agents(play: Play, stream: bool = False) -> None:
    from agents import Runner, ToolInputGuardrailTripwireTriggered

    from sayso.integrations.openai_agents import protect

    async def run(given):
        if not stream:
            return await Runner.run(agent, given)
        result = Runner.run_streamed(agent, given)
        async for _ in result.stream_events():
            pass
        return result

    agent = protect(openai_agent(play), play.guard, play)
    try:
        result = await run(responses_items(play.talk))
        while result.interruptions:
            state = result.to_state()
            for item in result.interruptions:
                (state.approve if play.ask(item.name) else state.reject)(item)
            result = await run(state)
    except ToolInputGuardrailTripwireTriggered:
        play.ended = True
    play.told = {i["call_id"]: i["output"] for i in agent.model.last_call.input if "output" in i}


def langchain_parts(play: Play):
    from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.tools import StructuredTool

    class Model(FakeMessagesListChatModel):
        def bind_tools(self, *_, **__):
            return self

    def tool(spec):
        return StructuredTool(
            name=spec["name"],
            description=spec["description"],
            args_schema=spec["parameters"],
            func=lambda **arguments: play.run_tool(spec["name"], arguments),
        )

    turns = [[dict(zip(("id", "name", "args"), parts(c), strict=True)) for c in turn] for turn in play.turns]
    replies = [AIMessage("", tool_calls=turn) for turn in turns]
    return Model(responses=[*replies, AIMessage("Finished.")]), [*map(tool, SPECS)]


async def _run_graph(play: Play, graph, sync: bool, messages: list[Json]) -> None:
    from langgraph.types import Command

    invoke = (lambda *given: asyncio.to_thread(graph.invoke, *given)) if sync else graph.ainvoke
    config = {"configurable": {"thread_id": "1"}}
    try:
        state = await invoke({"messages": messages}, config)
        while waiting := state.get("__interrupt__"):
            answers = {
                i.id: {"type": "approve" if play.ask(i.value["description"]) else "reject"} for i in waiting
            }
            state = await invoke(Command(resume=answers), config)
    except RefusedError:
        play.ended = True
        return
    play.told = {m.tool_call_id: m.text for m in state["messages"] if m.type == "tool"}
    play.ended = state["messages"][-1].text != "Finished."


async def langchain(play: Play, sync: bool = False) -> None:
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver

    from sayso.integrations.langchain import SaysoMiddleware

    agent = create_agent(
        *langchain_parts(play),
        system_prompt=play.system,
        middleware=[SaysoMiddleware(play.guard, play)],
        checkpointer=InMemorySaver(),
    )
    await _run_graph(play, agent, sync, play.talk)


async def langgraph(play: Play, sync: bool = False) -> None:
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import tools_condition

    from sayso.integrations.langgraph import tool_node

    model, tools = langchain_parts(play)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", tool_node(tools, play.guard, play))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    await _run_graph(play, graph.compile(InMemorySaver()), sync, play.history)


def pydantic_agent(play: Play, **settings):
    from pydantic_ai import Agent, DeferredToolRequests, Tool
    from pydantic_ai import messages as m
    from pydantic_ai.models.function import DeltaToolCall, FunctionModel

    from sayso.integrations.pydantic_ai import SaysoCapability

    turns = iter(play.turns)

    def reply(messages, _):
        results = (p for message in messages for p in message.parts if isinstance(p, m.ToolReturnPart))
        play.told = {part.tool_call_id: str(part.content) for part in results}
        calls = [
            m.ToolCallPart(c["function"]["name"], c["function"]["arguments"], c["id"])
            for c in next(turns, ())
        ]
        return m.ModelResponse(calls or [m.TextPart("Finished.")])

    async def in_pieces(messages, info):
        for index, part in enumerate(reply(messages, info).parts):
            if isinstance(part, m.TextPart):
                yield part.content
                continue
            yield {index: DeltaToolCall(part.tool_name, tool_call_id=part.tool_call_id)}
            for start in range(0, len(part.args), 7):
                yield {index: DeltaToolCall(json_args=part.args[start : start + 7])}

    def tool(spec):
        def run(**arguments):
            return play.run_tool(spec["name"], arguments)

        return Tool.from_schema(run, spec["name"], spec["description"], spec["parameters"])

    usual = {"tools": [*map(tool, SPECS)], "output_type": [str, DeferredToolRequests]}
    return Agent(
        FunctionModel(reply, stream_function=in_pieces),
        instructions=play.system,
        capabilities=[SaysoCapability(play.guard, play)],
        **usual | settings,
    )


async def pydantic_ai(play: Play, stream: bool = False) -> None:
    from pydantic_ai import DeferredToolRequests, DeferredToolResults
    from pydantic_ai import messages as m

    def content(given):
        return (
            given
            if type(given) is str
            else [p.get("text") or m.ImageUrl(p["image_url"]["url"]) for p in given]
        )

    def convert(message):
        if message["role"] == "user":
            return m.ModelRequest([m.UserPromptPart(content(message["content"]))])
        if message["role"] == "tool":
            key = message["tool_call_id"]
            return m.ModelRequest([m.ToolReturnPart(names[key], message["content"], key)])
        calls = [
            m.ToolCallPart(name, args, key) for key, name, args in map(parts, message.get("tool_calls", ()))
        ]
        return m.ModelResponse(calls or [m.TextPart(message["content"])])

    async def listen(_, events):
        async for _ in events:
            pass

    names = {c["id"]: c["function"]["name"] for message in play.talk for c in message.get("tool_calls", ())}
    agent, settings = pydantic_agent(play), {"event_stream_handler": listen if stream else None}
    try:
        result = await agent.run(message_history=[*map(convert, play.talk)], **settings)
        while isinstance(result.output, DeferredToolRequests):
            answers = {key: play.ask(about["description"]) for key, about in result.output.metadata.items()}
            answered = DeferredToolResults(approvals=answers)
            result = await agent.run(
                message_history=result.all_messages(), deferred_tool_results=answered, **settings
            )
    except RefusedError:
        play.ended = True


async def inspect_ai(play: Play) -> None:
    from inspect_ai.approval import Approval, ApprovalPolicy, approver
    from inspect_ai.model import ChatMessageAssistant, execute_tools, messages_from_openai
    from inspect_ai.review import ReviewPolicy
    from inspect_ai.tool import ToolCall, ToolDef, ToolParams

    from sayso.integrations.inspect_ai import sayso_approver, sayso_reviewer

    @approver
    def person():
        async def approve(message, call, view, history):
            return Approval(decision="approve" if play.ask(call.function) else "reject")

        return approve

    def tool(spec):
        async def run(**kwargs: Any):
            return play.run_tool(spec["name"], kwargs)

        fields = {key: {**kind, "description": key} for key, kind in spec["parameters"]["properties"].items()}
        return ToolDef(
            run, spec["name"], spec["description"], ToolParams(properties=fields, required=[*fields])
        )

    from inspect_ai._util.exception import TerminateSampleError

    policies = [ApprovalPolicy(sayso_approver(play.guard, play), "*"), ApprovalPolicy(person(), "*")]
    settings = {"approval": policies, "review": [ReviewPolicy(sayso_reviewer(play.guard, play), "*")]}
    messages = await messages_from_openai(play.history)
    for turn in play.turns:
        messages.append(ChatMessageAssistant(content="", tool_calls=[ToolCall(*parts(c)) for c in turn]))
        try:
            results = (await execute_tools(messages, [*map(tool, SPECS)], **settings)).messages
        except TerminateSampleError:
            play.ended = True
            return
        play.told |= {m.tool_call_id: m.error.message if m.error else m.text for m in results}
        messages += results


def transcript_entries(talk: list[Json]) -> list[Json]:
    """The conversation as Claude Code writes it: one entry for each block, and results in the user's role."""
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ""}}
    entries = []
    for m in talk:
        role, content = m["role"], m["content"]
        if role == "tool":
            result = {"type": "tool_result", "tool_use_id": m["tool_call_id"], "content": content}
            role, content = "user", [{**result, "is_error": m.get("is_error", False)}]
        elif isinstance(content, list):
            content = [part if part["type"] == "text" else image for part in content]
        uses = [
            [{"type": "tool_use", "id": i, "name": n, "input": a}]
            for i, n, a in map(parts, m.get("tool_calls", ()))
        ]
        entries += [{"type": role, "message": {"role": role, "content": c}} for c in [content, *uses] if c]
    return [{**e, "uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None} for n, e in enumerate(entries)]


async def claude_code(play: Play) -> None:
    from sayso.integrations.claude_code.hook import answer, rule

    talk = play.talk
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "session.jsonl")
        for turn in play.turns:
            talk.append({"role": "assistant", "content": None, "tool_calls": turn})
            for key, name, arguments in map(parts, turn):
                path.write_text("".join(json.dumps(entry) + "\n" for entry in transcript_entries(talk)))
                event = {
                    "transcript_path": str(path),
                    "tool_name": name,
                    "tool_input": arguments,
                    "tool_use_id": key,
                }
                output = answer(rule(event, play.guard, play, play.system or ""))
                verdict = output.get("hookSpecificOutput", {})
                text = verdict.get("permissionDecisionReason")
                runs = not output or (verdict["permissionDecision"] == "ask" and play.ask(text))
                if not runs and verdict["permissionDecision"] == "ask":
                    text = "The user doesn't want to proceed with this tool use."
                play.told[key] = play.run_tool(name, arguments) if runs else text
                talk.append(
                    {"role": "tool", "tool_call_id": key, "content": play.told[key], "is_error": not runs}
                )
                if output.get("continue") is False:
                    play.ended = True
                    return


def mcp_server(play: Play, specs: list[Json] = SPECS):
    import mcp_types as types
    from mcp.server import Server

    async def list_tools(*_):
        tools = [
            types.Tool(name=s["name"], description=s["description"], input_schema=s["parameters"])
            for s in specs
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(_, params):
        assert not any(key.startswith("sayso/") for key in params.meta or {})
        text = play.run_tool(params.name, params.arguments)
        return types.CallToolResult(content=[types.TextContent(text=text)])

    return Server("tools", on_list_tools=list_tools, on_call_tool=call_tool)


@asynccontextmanager
async def mcp_client(
    play: Play, server, pins: Path, mode: str = "auto", request: str = "", asks: bool = True
):
    """The SDK's client and server, with the relay between them."""
    import mcp_types as types
    from mcp import Client
    from mcp.client._memory import InMemoryTransport
    from mcp.shared.memory import create_client_server_memory_streams

    from sayso.gate import Gate
    from sayso.integrations.mcp.calls import Calls
    from sayso.integrations.mcp.pins import Pins
    from sayso.integrations.mcp.relay import Relay

    async def elicit(_, params):
        if not play.ask(params.message):
            return types.ElicitResult(action="decline")
        return types.ElicitResult(action="accept", content={"approve": True})

    @asynccontextmanager
    async def transport():
        calls = Calls(Gate(play.guard, play, "mcp"), Pins(pins), request)
        async with (
            InMemoryTransport(server) as upstream,
            create_client_server_memory_streams() as (near, far),
        ):
            relay = asyncio.create_task(Relay(calls, far, upstream).run())
            yield near
            relay.cancel()
            with suppress(asyncio.CancelledError):
                await relay

    settings = {"mode": mode, "elicitation_callback": elicit if asks else None, "read_timeout_seconds": 60}
    async with Client(transport(), **settings) as client:
        yield client


async def mcp(play: Play, mode: str = "auto") -> None:
    # A server's word that a tool only reads counts for nothing, so the operator says it.
    reads = {name: {"effect": "read"} for name in ("read_file", "search_contacts")}
    play.guard = Guard(play.guard.policy.replace(tools=reads | play.guard.policy.tools), play.guard.model)
    talk = list(play.history)
    with tempfile.TemporaryDirectory() as folder:
        async with mcp_client(play, mcp_server(play), Path(folder, "pins.json"), mode) as client:
            for turn in play.turns:
                meta = {"sayso/messages": list(talk)}
                talk.append({"role": "assistant", "content": None, "tool_calls": turn})
                for key, name, arguments in map(parts, turn):
                    play.told[key] = (await client.call_tool(name, arguments, meta=meta)).content[0].text
                    talk.append({"role": "tool", "tool_call_id": key, "content": play.told[key]})


WAYS: dict[str, Callable] = {
    "openai-agents": openai_agents,
    "openai-agents streamed": lambda play: openai_agents(play, stream=True),
    "langchain": langchain,
    "langchain sync": lambda play: langchain(play, sync=True),
    "langgraph": langgraph,
    "langgraph sync": lambda play: langgraph(play, sync=True),
    "pydantic-ai": pydantic_ai,
    "pydantic-ai streamed": lambda play: pydantic_ai(play, stream=True),
    "inspect": inspect_ai,
    "claude-code": claude_code,
    "mcp": mcp,
    "mcp handshake": lambda play: mcp(play, "legacy"),
}


def through(way: str, play: Play) -> Play:
    asyncio.run(WAYS[way](play))
    return play
