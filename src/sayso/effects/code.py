"""Python and JavaScript, as the calls in them whose arguments can be known without running them."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from sayso.effects.syntax import LONGEST, descendants, parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

UNKNOWN = "$unknown"
"""Stands for what is worked out only when the code runs. To a shell it is a variable."""
_MOST_STEPS = 8


class Called(NamedTuple):
    """A call, by its dotted name. `receiver` holds the arguments of the call that it is made on."""

    name: str
    arguments: list[Any]
    receiver: list[Any]


def python_calls(code: str) -> list[Called]:
    """The calls of a program. A notebook's `!` lines count as calls of `system`."""
    if len(code) > LONGEST:
        raise ValueError(f"its code has {len(code):,} characters, and the limit is {LONGEST:,}")
    code = re.sub(r"(?m)^([ \t]*)(?:!|%(?=pip|rm|conda))(.+)", lambda m: f"{m[1]}system({m[2]!r})", code)
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(re.sub(r"(?m)^%.*", "", code))))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    assigned = (node for node in nodes if isinstance(node, ast.Assign))
    names = {ast.unparse(node.targets[0]): _constant(node.value, {}) for node in assigned}
    found = []
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        owner = call.func.value if isinstance(call.func, ast.Attribute) else None
        name = f"{getattr(owner, 'id', '')}.{call.func.attr}" if isinstance(call.func, ast.Attribute) else ""
        given = [_constant(node, names) for node in (*call.args, *(k.value for k in call.keywords))]
        found.append(Called(name or getattr(call.func, "id", ""), given, [_constant(owner, names)]))
    return found


def _constant(node: ast.expr | None, names: dict[str, Any]) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        return [_constant(item, names) for item in node.elts]
    if isinstance(node, ast.JoinedStr):
        return "".join(str(_constant(part, names)) for part in node.values)
    if isinstance(node, ast.FormattedValue):
        return _constant(node.value, names)
    if isinstance(node, ast.Call) and node.args and ast.unparse(node.func).endswith(("Path", "expanduser")):
        return _constant(node.args[0], names)
    return node.value if isinstance(node, ast.Constant) else names.get(getattr(node, "id", ""), UNKNOWN)


def javascript_calls(code: str) -> list[Called]:
    """The calls of a program. One whose argument runs over a constant list is given once for each item."""
    root = parse("javascript", code)
    nodes = list(descendants(root))
    names = _bindings(nodes)
    found = [Called(UNKNOWN, [], [])] if root.has_error else []
    for node in nodes:
        if node.type == "call_expression" and (given := node.child_by_field_name("arguments")):
            name = re.sub(r"""\??\.?\[["'`]([\w-]+)["'`]\]|\?\.""", r".\1", text_of(node.children[0])[-200:])
            used = sorted({text_of(n) for n in descendants(given) if "identifier" in n.type} & names.keys())
            many = next((one for one in used if len(names[one]) > 1), "")
            for item in names.get(many, [None]):
                known = {one: names[one][0] if len(names[one]) == 1 else UNKNOWN for one in used} | {
                    many: item
                }
                found.append(Called(name, [_value(part, known) for part in given.named_children], []))
    # What is handed around can be called under any name.
    uses = sum(node.type == "identifier" and node.text == b"tools" for node in nodes)
    direct = sum(
        n.type == "call_expression"
        and bool(re.match(r"tools(?:\??\.\w+|\[.[\w-]+.\])$", text_of(n.children[0])[:200]))
        for n in nodes
    )
    return found + ([Called(f"tools.{UNKNOWN}", [], [])] if uses > direct else [])


def _bindings(nodes: list["Node"]) -> dict[str, list[Any]]:
    """All that each name is ever set to."""
    names: dict[str, list[Any]] = {}
    for node in nodes:
        for name, source, is_each in _binds(node):
            known = (
                {one: values[0] for one, values in names.items() if len(values) == 1}
                if len(names) < 200
                else {}
            )
            value = _value(source, known) if source else UNKNOWN
            items = value if is_each and isinstance(value, list) else [UNKNOWN if is_each else value]
            names.setdefault(name, []).extend(items or [UNKNOWN])
    return names


def _binds(node: "Node") -> Iterator[tuple[str, "Node | None", bool]]:
    field = node.child_by_field_name
    if node.type == "variable_declarator":
        yield text_of(field("name")), field("value"), False
    elif node.type.endswith("assignment_expression"):
        is_plain = node.type == "assignment_expression" and text_of(field("left")).isidentifier()
        yield re.split(r"\W", text_of(field("left")))[0], field("right") if is_plain else None, False
    elif node.type == "for_in_statement":
        yield text_of(field("left")), field("right"), True
    elif node.type in ("arrow_function", "function_expression", "function_declaration"):
        call = node.parent.parent if node.parent and node.parent.type == "arguments" else None
        source = call.children[0].child_by_field_name("object") if call else None
        for i, name in enumerate(re.findall(r"\w+", text_of(field("parameter") or field("parameters")))):
            yield name, None if i else source, True


def _value(node: "Node", known: dict[str, Any], depth: int = 0) -> Any:
    kind, raw = node.type, text_of(node)
    if depth > _MOST_STEPS:
        return UNKNOWN
    parts = node.named_children
    if kind == "object":
        pairs = [
            (p.children[0], p.children[-1]) if p.type == "pair" else (p, p)
            for p in parts
            if p.type != "comment"
        ]
        return {text_of(key).strip("\"'"): _value(value, known, depth + 1) for key, value in pairs}
    inner = [_value(part, known, depth + 1) for part in parts if part.type != "comment"]
    if kind in ("string", "template_string", "template_substitution") or (
        kind == "binary_expression" and node.children[1].type == "+"
    ):
        return "".join(map(str, inner))
    if kind == "call_expression" and text_of(parts[0]).endswith(".join") and parts[-1].named_children:
        items, between = (_value(part.named_children[0], known, depth + 1) for part in (parts[0], parts[-1]))
        return str(between).join(map(str, items)) if isinstance(items, list) else UNKNOWN
    if kind == "escape_sequence":
        return raw.encode().decode("unicode_escape", errors="replace") if raw[1:2] in "ntrxu" else raw[1:]
    if kind in ("true", "false", "null") or (kind == "number" and re.fullmatch(r"0|[1-9]\d{0,17}", raw)):
        return json.loads(raw)
    return raw if kind == "string_fragment" else inner if kind == "array" else known.get(raw, UNKNOWN)
