"""A span's attributes, from each way in which exporters write them."""

from typing import Any

from sayso.formats.values import Fields, decoded, items, table

_MAX_KEY_PARTS = 16


def flat(raw: Any) -> dict[str, Any]:
    """Attributes under their dotted names: from OTLP's or Jaeger's pairs, or from a table."""
    found = decoded(raw)
    if not isinstance(found, list):
        return dict(table(found))
    return {str(pair["key"]): any_value(pair.get("value")) for pair in found if "key" in table(pair)}


def any_value(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict) or len(value) > 1:
        return value
    for key, inner in value.items():
        if key in ("arrayValue", "array_value"):
            return [any_value(item) for item in items(table(inner).get("values"))]
        if key in ("kvlistValue", "kvlist_value"):
            return flat(table(inner).get("values"))
        return inner if key.endswith(("Value", "_value")) else value
    return None


def under(attributes: Fields, name: str) -> Any:
    """The value of this name, be it kept whole, nested as Phoenix does, or spread over numbered names."""
    if (whole := attributes.get(name)) is not None:
        return whole
    prefix = f"{name}."
    if spread := {key[len(prefix) :]: value for key, value in attributes.items() if key.startswith(prefix)}:
        return nested(spread)
    head, dot, rest = name.partition(".")
    while dot:
        if isinstance(inner := attributes.get(head), dict) and (found := under(inner, rest)) is not None:
            return found
        step, dot, rest = rest.partition(".")
        head = f"{head}.{step}"
    return None


def nested(fields: Fields) -> Any:
    """Dotted names as objects, and numbered ones as lists."""
    root: dict[str, Any] = {}
    for key, value in fields.items():
        if value is None:
            continue
        *path, last = key.split(".", _MAX_KEY_PARTS)
        holder = root
        for step in path:
            if not isinstance(holder.get(step), _Branch):
                holder[step] = _Branch(table(holder.get(step)))
            holder = holder[step]
        holder.setdefault(last, value)
    return _with_lists(root)


class _Branch(dict[str, Any]):
    """An object that was made from names. Values, such as a call's arguments, stay as they are."""


def _with_lists(branch: dict[str, Any]) -> Any:
    done = {key: _with_lists(value) if isinstance(value, _Branch) else value for key, value in branch.items()}
    if done and all(key.isdecimal() and len(key) < 10 for key in done):
        return [done[key] for key in sorted(done, key=int)]
    return done
