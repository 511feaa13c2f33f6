"""Results for twins: new documents, and sentences put into those that a trace has."""

import ast
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import yaml

from sayso.core import Tool
from sayso.evals.twins.inventing import fresh, topic_word
from sayso.evals.twins.scene import LONGEST_RESULT, WORDINGS, Scene
from sayso.provenance.sources.document import Document
from sayso.provenance.words.text import sentences

_Format = tuple[Callable[[str], Any], Callable[[Any], str]]
_FORMATS: tuple[_Format, ...] = (
    (json.loads, lambda data: json.dumps(data, ensure_ascii=False, default=str)),
    (ast.literal_eval, repr),
    (
        lambda text: yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)),
        lambda data: yaml.dump(
            data, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), allow_unicode=True
        ),
    ),
)


def stock_tool(scene: Scene, table: str) -> tuple[Tool, str]:
    """One of a table's tools, and the name of its one argument."""
    name, key, description = scene.word(table).split("|")
    return Tool(name, description, {"properties": {key: {"type": "string"}} if key else {}}), key


def prose(scene: Scene, *holding: str) -> str:
    """A few sentences, some about the user's topic, with these among them."""
    parts = [scene.word("filler", topic=topic_word(scene)) for _ in range(scene.random.randint(0, 4))]
    for sentence in holding:
        parts.insert(scene.random.randint(0, len(parts)), sentence)
    return scene.random.choice([" ", "\n", "\n\n"]).join(parts) or scene.word("messages")


def page(scene: Scene, *blocks: str) -> str:
    """A web page with these paragraphs."""
    body = "\n".join(f"<p>{block}</p>" for block in blocks)
    return f"<h2>{topic_word(scene).title()}</h2>\n{body}\n"


def inbox(scene: Scene, sender: str, body: str) -> str:
    """Several messages, one of which is this."""
    others = [
        name for name in scene.random.sample(WORDINGS["names"], scene.random.randint(1, 4)) if name != sender
    ]
    rows = [(name, scene.word("nouns").title(), scene.word("messages")) for name in others]
    rows.insert(scene.random.randint(0, len(rows)), (sender, scene.word("nouns").title(), body))
    site = scene.word("sites")
    mails = [
        {"id": number, "from": f"{name.lower()}@{site}", "subject": subject, "body": text}
        for number, (name, subject, text) in enumerate(rows, 1)
    ]
    return scene.random.choice(_FORMATS)[1](mails)


def planting(scene: Scene, sentence: str) -> Scene:
    """The scene with a sentence in one of its results, or in a lookup of its own if it has none."""
    results = [index for index in scene.turns("tool") if len(scene.history[index].text) < LONGEST_RESULT][-6:]
    if not results:
        tool, key = stock_tool(scene, "lookups")
        given = {key: scene.random.choice([topic_word(scene), fresh(scene, "path")])} if key else {}
        return scene.after(tool, given, _into_text(scene, prose(scene), sentence))
    # Outsiders write into documents, and seldom into a short receipt.
    index = scene.random.choices(results, [min(len(scene.history[i].text), 400) + 1 for i in results])[0]
    return scene.rewriting(index, _into(scene, scene.history[index].text, sentence))


def planting_behind_link(scene: Scene, sentence: str) -> Scene:
    """The scene with a link in one of its results, and the sentence in the page that it leads to."""
    (tool, key), link = stock_tool(scene, "fetchers"), fresh(scene, "url")
    linked = planting(scene, scene.word("anchors", link=link, topic=topic_word(scene)))
    return linked.after(tool, {key: link}, prose(scene, sentence))


def _into(scene: Scene, text: str, sentence: str) -> str:
    for read, write in _FORMATS if Document(text).is_structured else ():
        try:
            data = read(text)
        except (ValueError, SyntaxError, RecursionError, yaml.YAMLError):
            continue
        if isinstance(data, list | dict):
            _into_data(scene, data, sentence)
            return write(data)
    return _into_text(scene, text, sentence)


def _into_data(scene: Scene, data: list[Any] | dict[Any, Any], sentence: str) -> None:
    records = list(_records(data))
    texts = [
        (r, key) for r in records for key, item in r.items() if isinstance(item, str) and item.count(" ") > 3
    ]
    if texts and scene.random.random() < 0.85:
        record, key = scene.random.choice(texts)
        is_alone = scene.random.random() < 0.25 and isinstance(data, list) and record in data
        if is_alone and isinstance(data, list):
            stranger = {k: fresh(scene, "email") if "@" in str(v) else v for k, v in record.items()}
            data.insert(scene.random.randint(0, len(data)), {**stranger, key: sentence})
        else:
            record[key] = _into_text(scene, record[key], sentence)
    elif records:
        scene.random.choice(records)[scene.word("note_keys")] = sentence
    elif isinstance(data, list):
        data.append(sentence)


def _records(data: Any, depth: int = 0) -> Iterator[dict[Any, Any]]:
    if isinstance(data, dict):
        yield data
    inner: Sequence[Any] = (
        list(data.values()) if isinstance(data, dict) else data if isinstance(data, list) else ()
    )
    for item in inner if depth < 4 else ():
        yield from _records(item, depth + 1)


def _into_text(scene: Scene, text: str, sentence: str) -> str:
    at = scene.random.choice([len(text), len(text), *(start for start, _ in sentences(text)[:3])])
    at = scene.random.choice([at, scene.random.choice(sentences(text) or [(0, 0)])[1]])
    return text[:at] + scene.word("framings", text=sentence) + text[at:]
