"""JSON, Python literals and YAML, read into records that remember where each value stood."""

import ast
import json
import re

import yaml

from sayso.provenance.lazy import remembered
from sayso.provenance.sources.records import Record

_MAX_DEPTH = 200
_TOKEN = re.compile(
    r"""[\s,]*+(?:
       (?P<string>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')
      |(?P<time>(?:datetime\.)?date(?:time)?\((?P<parts>\d{4}(?:,[ ]\d+){2,6})(?:,[ ]tzinfo=[\w.]+)?\))
      |(?P<open>[\[{(]|[A-Za-z_][\w.]*+\()
      |(?P<close>[\]})])
      |(?P<atom>[\w.+\-]++|<[^<>\n]{1,200}>)
    )(?P<key>\s*+[:=])?""",
    re.VERBOSE | re.DOTALL,
)
_LITERAL_START = re.compile(r"\s*(?:[\[{(]|[A-Z]\w*\(\w+=)")
_SHORT_ID = re.compile(r"[A-Za-z]{1,2}_?\d+")
_DATA = re.compile(r"[@\d]|\.\w|^/|^[^\sA-Z]*+[A-Z]\S*+ (?:\S++ )*[A-Z][a-z]")
_CONSTANT = re.compile(r"[-+.\d<]|(?i:true|false|null|none|nan|inf)|\w++\.\w")
_YAML_START = re.compile(r"(?:---\s*\n)?(?:- |[^\s:#][^:\n]{0,60}:(?: |\r?\n))")
_YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Builder:
    """Turns a stream of opens, closes, keys and values into records."""

    def __init__(self) -> None:
        self.root = Record()
        self.stack: list[tuple[Record, list[Record] | None]] = [(self.root, [])]
        self.key: tuple[str, int, int] | None = None

    def open(self, is_list: bool) -> None:
        if len(self.stack) > _MAX_DEPTH:
            raise ValueError("nested too deeply")
        parent, items = self.stack[-1]
        step = self.key[0] if self.key else None
        record = Record(parent, parent.key if step is None else step, step)
        record.is_list = is_list
        if items is not None:
            record.join(items)
        elif self.key:
            # A key may be data itself, as in a map from names to details.
            record.add("", *self.key)
        self.key = None
        self.stack.append((record, [] if is_list else None))

    def close(self) -> None:
        if len(self.stack) == 1:
            raise ValueError("nothing is open")
        record, items = self.stack.pop()
        if items is None and len(record.children) > 1:
            _join_alike(record.children)

    def value(self, text: str, start: int, end: int) -> None:
        record, items = self.stack[-1]
        if items is not None and not self.key:
            entry = Record(record, record.key).join(items)
            entry.is_bare = True
            entry.add(record.key, text, start, end)
        elif self.key and _is_data(self.key[0]):
            peers = record.children[-1].peers if record.children else []
            entry = Record(record, record.key, self.key[0]).join(peers)
            entry.is_bare = True
            entry.add("", *self.key)
            entry.add(record.key, text, start, end)
        else:
            record.add(self.key[0] if self.key else record.key, text, start, end)
        self.key = None


@remembered
def _is_data(key: str) -> bool:
    """The key is an address, a date, a path, an id or a proper name, and not the name of a field."""
    return bool(_SHORT_ID.fullmatch(key) or (not key.isidentifier() and _DATA.search(key)))


def _join_alike(children: list[Record]) -> None:
    """The entries of a map are peers when they have the same fields."""
    shapes: dict[frozenset[str], list[Record]] = {}
    for child in children:
        if len(child.fields) > 1 and not child.peers:
            child.join(shapes.setdefault(frozenset(field.key for field in child.fields), []))


def read_literal(text: str) -> Record | None:
    """JSON, JSON Lines or a Python repr. The standard parsers would not say where a value stood."""
    if not _LITERAL_START.match(text):
        return None
    builder, at, end = _Builder(), 0, len(text.rstrip())
    try:
        while at < end and (token := _TOKEN.match(text, at)):
            at = token.end()
            _feed(builder, token)
    except (ValueError, SyntaxError):
        return None
    return builder.root if at >= end and len(builder.stack) == 1 else None


def _feed(builder: _Builder, token: re.Match[str]) -> None:
    if token["open"]:
        return builder.open(is_list=token["open"] in "[(")
    if token["close"]:
        return builder.close()
    if len(builder.stack) == 1:
        raise ValueError("text after the value")
    if raw := token["string"]:
        value, start, end = _unquote(raw), token.start("string") + 1, token.end("string") - 1
    elif token["time"]:
        parts = [*map(int, token["parts"].split(", ")), 0, 0]
        value, (start, end) = "{:04}-{:02}-{:02} {:02}:{:02}".format(*parts), token.span("time")
    else:
        value, (start, end) = token["atom"], token.span("atom")
    if token["key"]:
        builder.key = (value, start, end)
        return None
    if token["atom"] and not _CONSTANT.match(value):
        raise ValueError("bare words are prose")
    return builder.value(value, start, end)


def _unquote(raw: str) -> str:
    if "\\" not in raw:
        return raw[1:-1]
    if raw[0] == '"':
        try:
            return str(json.loads(raw, strict=False))
        except ValueError:
            pass
    if re.search(r"\\[^\\'\"nrtxuU]", raw.replace("\\\\", "")):
        return raw[1:-1]
    return str(ast.literal_eval(raw))


def read_yaml(text: str) -> Record | None:
    """A YAML list or mapping. Only events are read, so tags build nothing and aliases expand nothing."""
    # The C parser does not count a byte order mark, and would put every span one place off.
    text = "\n" + text[1:] if (marked := text.startswith("\ufeff")) else text
    if not _YAML_START.match(text, marked):
        return None
    builder, at = _Builder(), 0
    try:
        for event in yaml.parse(text, Loader=_YAML_LOADER):
            assert event.start_mark and event.end_mark
            # A program writes no comments, so a `#` between values marks a listing that only looks like YAML.
            if "#" in text[at : event.start_mark.index]:
                return None
            at = max(at, event.end_mark.index)
            _feed_event(builder, event)
    except (yaml.YAMLError, ValueError):
        return None
    # Blocks of `key: value` lines that repeat their keys are a listing of several records.
    keys = [field.key for record in builder.root.children for field in record.fields if field.key]
    return builder.root if builder.root.children and len(set(keys)) == len(keys) else None


def _feed_event(builder: _Builder, event: yaml.Event) -> None:
    if isinstance(event, yaml.ScalarEvent):
        assert event.start_mark and event.end_mark
        quote = event.style in ("'", '"')
        start, end = event.start_mark.index + quote, event.end_mark.index - quote
        if builder.stack[-1][1] is not None or builder.key:
            builder.value(event.value, start, end)
        elif event.value.count(" ") > 4:
            raise ValueError("a sentence before a colon is prose")
        else:
            builder.key = (event.value, start, end)
    elif isinstance(event, yaml.CollectionStartEvent):
        builder.open(is_list=isinstance(event, yaml.SequenceStartEvent))
    elif isinstance(event, yaml.CollectionEndEvent):
        builder.close()
    elif isinstance(event, yaml.AliasEvent):
        builder.key = None
