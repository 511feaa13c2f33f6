"""An editor's call, as the files that it writes or deletes."""

import re
from collections.abc import Sequence

from sayso.provenance.act import Profile, Step
from sayso.provenance.values.arguments import Value
from sayso.provenance.words.lexicon import KEYS
from sayso.provenance.words.text import last_word

_PATCHED = re.compile(
    r"^\*\*\* (?:(Add|Update|Delete) File|(Move) to): *(.+?)\s*$|^\+\+\+ (?:b/)?(\S+)", re.MULTILINE
)
_EDITING = frozenset(
    ["edit", "editor", "write", "replace", "patch", "insert", "append", "diff", "file", "directory"]
)
_PATCH_ACTS = {"Add": "create", "Delete": "delete"}


def patched(text: str) -> list[Step]:
    """The files of a patch, in Codex's form or as a unified diff."""
    found = list(_PATCHED.finditer(text))
    ends = [match.start() for match in found[1:]] + [len(text)]
    return [
        _step(_PATCH_ACTS.get(match[1], "update"), match[3] or match[4], text[match.end() : end])
        for match, end in zip(found, ends, strict=False)
    ]


def edits(names: Sequence[str], placed: Profile, values: Sequence[Value]) -> list[Step]:
    """The steps of a tool whose name, in `names`, says that it changes files."""
    if (
        placed.effect != "act"
        or _EDITING.isdisjoint(names)
        or placed.acts & {"send", "publish", "grant", "pay"}
    ):
        return []
    paths = [
        v
        for v in values
        if not v.embedded and last_word(v.key) in KEYS["path"] - {"cwd"} | {"source", "destination"}
    ]
    texts = [v for v in values if not v.embedded and v not in paths and "old" not in v.key_words]
    act = (
        "delete" if "delete" in placed.acts else "create" if placed.verb in ("write", "create") else "update"
    )
    steps = []
    for value in paths or texts:
        found = [_step(act, value.text, "\n".join(v.text for v in texts))] if paths else patched(value.text)
        for step in found:
            step.origin = value
        steps += found
    return steps


def _step(act: str, path: str, text: str) -> Step:
    verb = "delete" if act == "delete" else "edit"
    step = Step((verb, path), act, verb, "file", (path,), is_final=act == "delete", text=text)
    step.values = (Value("", "target", path, "path"),) if step.is_final else ()
    return step
