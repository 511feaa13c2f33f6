"""LangSmith's runs."""

from collections.abc import Iterator
from typing import Any

from sayso.formats.logs.exchange import model_row, outer_row, tool_row
from sayso.formats.logs.rows import Row, text
from sayso.formats.stamps import identity_in, seconds
from sayso.formats.values import Fields, decoded, first_of, items, table

_CURE = (
    "export LangSmith's `llm` runs too, with `inputs` and `outputs`, and leave LANGSMITH_HIDE_INPUTS unset"
)


def is_record(fields: Fields) -> bool:
    """A run."""
    return "run_type" in fields and "messages" not in fields


def inner(fields: Fields) -> list[Any]:
    """The runs that were loaded with this one."""
    above = {"trace_id": _trace_id(fields), "parent_run_id": fields.get("id") or "root"}
    children = (child for child in items(fields.get("child_runs")) if isinstance(child, dict))
    return [child | {key: child.get(key) or value for key, value in above.items()} for child in children]


def rows(fields: Fields) -> Iterator[Row]:
    """The rows of one run. Its own `session_id` names the project, and no conversation."""
    extra = table(fields.get("extra"))
    metadata = table(extra.get("metadata") or first_of(fields, "metadata", "custom_metadata"))
    row = Row(
        kind="other",
        trace=_trace_id(fields),
        span=text(first_of(fields, "id", "run_id")),
        time=seconds(fields.get("start_time")),
        identity=identity_in(metadata),
        cure=_CURE,
    )
    given, returned, kind = fields.get("inputs"), fields.get("outputs"), text(fields["run_type"]).lower()
    if kind == "llm":
        yield model_row(row, given, returned, table(extra.get("invocation_params")).get("tools"))
    elif kind == "tool":
        yield tool_row(
            row, extra.get("tool_call_id"), fields.get("name"), _arguments(given), _output(returned)
        )
    elif fields.get("parent_run_id"):
        yield row
    else:
        yield outer_row(row, given, returned)
        yield Row(kind="blank", trace=row.trace, cure=_CURE)


def _trace_id(fields: Fields) -> str:
    return text(first_of(fields, "trace_id", "parent_run_id", "id"))


def _arguments(given: Any) -> Any:
    """Older versions keep a tool's arguments as one text."""
    fields = table(given)
    inside = decoded(fields.get("input")) if len(fields) == 1 else None
    return inside if isinstance(inside, dict) else given


def _output(returned: Any) -> Any:
    return table(returned).get("output", returned)
