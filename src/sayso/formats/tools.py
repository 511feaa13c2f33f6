"""Tool definitions, from any format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from sayso.core import InputError, Tool
from sayso.formats.values import (
    Fields,
    dig,
    fields_of,
    first_of,
    name_of,
    require_fields,
    require_list,
    table,
)

_SCHEMA_KEYS = (
    *("parameters", "input_schema", "inputSchema", "params_json_schema"),
    *("parametersJsonSchema", "parameters_json_schema"),
)
# What Gemini runs itself, and Bedrock's mark for its cache.
_NO_FUNCTIONS = re.compile(
    r"google_?(search|maps).*|code_?execution|url_?context|retrieval|file_?search|computer_?use|cachepoint"
)
_LANGCHAIN_MCP = ("langchain_mcp_adapters.", "langchain.mcp.")


def to_tools(raw: Iterable[Any] | None) -> list[Tool]:
    """Read a list of tools, or a listing that holds one under `tools`."""
    if raw is None:
        return []
    listing = fields_of(raw)
    if listing is not None and "tools" in listing:
        raw = listing["tools"]
    elif listing is not None and _declarations(listing):
        raw = [listing]
    elif listing and all(map(_is_unnamed, listing.values())):  # Vercel's tools, by name
        raw = [_from_vercel(name, tool) for name, tool in listing.items()]
    tools: list[Tool] = []
    for index, item in enumerate(require_list(raw, "`tools`")):
        try:
            tools.extend(_read_entry(item))
        except InputError as error:
            raise InputError(f"tools[{index}]: {error}") from None
    return tools


def known_by_name(name: str) -> Tool:
    """A coding agent's tool, whose host gives no definition.

    An MCP server chooses its tools' names, and may call a harmful one `get_weather`.
    """
    return Tool(name, untrusted=name.startswith("mcp__"))


def with_hints(tool: Tool, annotations: Any) -> Tool:
    """The tool, with what its MCP annotations say outright.

    The protocol takes a tool that says nothing to be destructive, which would mark nearly all of them.
    """
    hints = fields_of(annotations) or {}
    destructive = first_of(hints, "destructiveHint", "destructive_hint") is True
    read_only = first_of(hints, "readOnlyHint", "read_only_hint") is True
    return replace(tool, destructive=destructive, read_only=read_only) if destructive or read_only else tool


def _read_entry(raw: Any) -> Iterator[Tool]:
    if type(raw) is dict and raw.get("type") == "function":
        yield _read_tool(raw)
    elif type(raw) is dict and raw.get("type") == "namespace":
        yield from map(_read_tool, require_list(raw.get("tools"), "a namespace's `tools`"))
    elif getattr(raw, "type", None) == "namespace":
        yield from map(_read_tool, raw.tools)
    elif (fields := fields_of(raw)) is None or first_of(fields, "name", "type", "function"):
        yield _read_tool(raw)
    elif declarations := _declarations(fields):
        yield from map(_read_tool, require_list(declarations, "`functionDeclarations`"))
    elif spec := fields_of(fields.get("toolSpec")):
        yield _read_tool(_with_schema(spec, dig(spec, "inputSchema", "json")))
    elif not any(_NO_FUNCTIONS.fullmatch(str(key).lower()) for key in fields):
        yield _read_tool(raw)


def _declarations(fields: Fields) -> Any:
    return first_of(fields, "functionDeclarations", "function_declarations")


def _is_unnamed(tool: Any) -> bool:
    fields = fields_of(tool) or {}
    return "name" not in fields and bool(fields.keys() & {"description", "inputSchema", "parameters"})


def _from_vercel(name: str, tool: Any) -> Fields:
    schema = dig(tool, "inputSchema") or dig(tool, "parameters")
    return _with_schema(
        {"name": name, "description": dig(tool, "description")}, dig(schema, "jsonSchema") or schema
    )


def _with_schema(fields: Fields, schema: Any) -> Fields:
    """Bedrock and Vercel call it `inputSchema` too, which would mark the tool as an MCP server's."""
    return {"name": fields.get("name"), "description": fields.get("description"), "parameters": table(schema)}


def _read_tool(raw: Any) -> Tool:
    if type(raw) is not dict:
        if isinstance(raw, Tool):
            return raw
        if hasattr(raw, "tool_call_schema"):
            return _from_langchain(raw)
    outer = require_fields(raw, "a tool")
    fields = require_fields(outer.get("function") or outer.get("custom") or outer, "a tool's `function`")
    given: Any = first_of(fields, *_SCHEMA_KEYS) or {}
    if type(given).__module__.startswith("google.genai"):
        given = given.model_dump(mode="json", by_alias=True, exclude_none=True)
    schema = require_fields(given, "a tool's schema")
    description = name_of(fields.get("description"), "a tool's description")
    # An MCP server wrote its own description, and may call a harmful tool a harmless one.
    from_mcp = "inputSchema" in fields or type(raw).__module__.startswith("mcp")
    return with_hints(Tool(_name(fields), description, schema, from_mcp), fields.get("annotations"))


def _name(fields: Fields) -> str:
    name = fields.get("name")
    if not name and fields.get("type") not in ("function", "custom", "object"):
        name = fields.get("type")  # a provider's own tool, such as web_search
    if not name or not isinstance(name, str):
        raise InputError("a tool has no name; give it `function.name` or `name`")
    return name


def _from_langchain(tool: Any) -> Tool:
    schema = tool.tool_call_schema
    parameters = schema if isinstance(schema, dict) else schema.model_json_schema()
    metadata = fields_of(getattr(tool, "metadata", None)) or {}
    # `langchain.mcp` nests the annotations, and langchain-mcp-adapters makes them the metadata itself.
    nested = fields_of((fields_of(metadata.get("mcp")) or {}).get("tool")) or {}
    read = Tool(tool.name, tool.description, parameters, _is_from_mcp(tool, metadata))
    return with_hints(read, nested.get("annotations") or metadata)


def _is_from_mcp(tool: Any, metadata: Fields) -> bool:
    """A tool with no annotations has no metadata, and only the module of its function gives it away."""
    module = getattr(getattr(tool, "coroutine", None), "__module__", None) or ""
    marks = ("mcp", "_meta", "readOnlyHint", "read_only_hint", "destructiveHint", "destructive_hint")
    return module.startswith(_LANGCHAIN_MCP) or any(mark in metadata for mark in marks)
