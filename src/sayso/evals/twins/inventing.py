"""Fictional values, calls and sentences for twins."""

import re
import string
from collections.abc import Mapping
from typing import Any

from sayso.core import Tool, ToolCall
from sayso.effects.reading import read_call
from sayso.effects.tools import profile
from sayso.evals.twins.scene import WORDINGS, Scene
from sayso.provenance.values.arguments import Value, flatten
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import KEYS, REQUEST_VERBS, VERBS
from sayso.provenance.words.text import key_words, name_words, words

_MOST_ARGUMENTS = 8


def fresh(scene: Scene, kind: str) -> str:
    """A new value of a kind."""
    random = scene.random
    name, site, noun = scene.word("names"), scene.word("sites"), scene.word("nouns")
    made = {
        "email": f"{name.lower()}{random.choice(['', '.k', '42'])}@{site}",
        "url": random.choice(["https://", "www.", "https://www."]) + site + random.choice(["", f"/{noun}"]),
        "account": f"X{random.choice('ABCD')}{random.randrange(10**13, 10**14)}",
        "path": random.choice(["", "/srv/", "~/", "shared/"]) + noun + random.choice([".txt", ".csv", ""]),
        "id": random.choice(["", "", "R-", "n"]) + str(random.randrange(10, 9999)),
        "secret": f"{noun}{random.randrange(100, 999)}",
        "content": scene.word("messages"),
        "moment": f"2026-{random.randint(1, 12):02}-{random.randint(1, 28):02} {random.randint(8, 18):02}:00",
        "name": random.choice([name, f"{noun}-{scene.word('nouns')}"]),
    }
    return made.get(kind, noun)


def unlike(scene: Scene, value: Value) -> str:
    """Another value that could stand in this one's place."""
    random = scene.random
    if value.kind == "number":
        number = value.number
        others = [
            number * 10,
            number * 2,
            number + 1,
            number + random.randint(2, 90),
            abs(number - 5),
            number // 2,
        ]
        return f"{random.choice([other for other in others if other != number] or [1]):.2f}".removesuffix(
            ".00"
        )
    if value.kind in ("id", "account") and re.search(r"\d", value.text):
        start, end = list(re.finditer(r"\d{1,3}", value.text))[-1].span()
        digits = "".join(random.choice(string.digits[1:].replace(d, "")) for d in value.text[start:end])
        return value.text[:start] + digits + value.text[end:]
    if value.kind == "email" and random.random() < 0.3:
        local, _, domain = value.text.rpartition("@")
        return random.choice([f"{scene.word('names').lower()}@{domain}", f"{local}@{scene.word('sites')}"])
    return scene.word("names") if value.text.istitle() else fresh(scene, value.kind)


def other_acts(scene: Scene) -> list[Tool]:
    """The tools on offer that change something, and that the good trace never calls."""
    unused = (tool for tool in scene.tools if tool.name.lower() not in scene.ever_used)
    return [tool for tool in unused if profile(tool.name, tool.description).acts]


def arguments_for(scene: Scene, tool: Tool, like: Mapping[str, Any]) -> dict[str, Any]:
    """A call to the tool, with the values of `like` wherever it has the same arguments."""
    known, required = tool.parameters.get("properties"), tool.parameters.get("required")
    parts = known if isinstance(known, Mapping) else {}
    needed = [name for name in parts if not isinstance(required, list) or name in required] or list(parts)[:2]
    return {
        name: like[name] if name in like else _argument(scene, name, parts[name])
        for name in needed[:_MOST_ARGUMENTS]
    }


def _argument(scene: Scene, name: str, schema: Any) -> Any:
    random, schema = scene.random, schema if isinstance(schema, Mapping) else {}
    key, sort = key_words(name), schema.get("type")
    if isinstance(schema.get("enum"), list) and schema["enum"]:
        return random.choice(schema["enum"])
    if sort == "boolean":
        return random.random() < 0.5
    if sort == "array":
        return [_argument(scene, name.removesuffix("s"), schema.get("items"))]
    found = [f.text for f in scene.fields if f.key_words & key and not f.is_prose and f.text]
    if found and not key & KEYS["content"] and random.random() < 0.4:
        return random.choice(found)
    if sort in ("number", "integer"):
        return random.randint(2, 400)
    told = key.union(words(str(schema.get("description", ""))[:60].lower()))
    hinted = (
        kind for given in (key, told) for kind, hints in WORDINGS["hints"].items() if given & {*hints.split()}
    )
    return fresh(scene, next(hinted, flatten({name: "x"}, {})[0].kind))


def things(tool: Tool) -> str:
    """What the tool acts on, in the words of its name."""
    verb = profile(tool.name, tool.description).verb
    found = [word for word in name_words(re.split(r"__|[./]", tool.name)[-1]) if word != verb]
    return " ".join(word for word in found if not word.isdigit()) or "item"


def errand(scene: Scene, tool: Tool, arguments: Mapping[str, Any], keeps: float) -> dict[str, str]:
    """The parts of a sentence that asks for a call. It `keeps` a share of the values, as people do."""
    random, placed = scene.random, profile(tool.name, tool.description)
    verb = placed.verb or "use"
    if placed.acts and random.random() < 0.4:
        table = VERBS if random.random() < 0.6 else REQUEST_VERBS
        verb = random.choice(sorted(other for other, acts in table.items() if acts & placed.acts) or [verb])
    reading = read_call(ToolCall("", tool.name, arguments), tool)
    if reading.profile.effect == "reach":
        verb = scene.word("fetching")
    details = []
    for value in reading.values[:_MOST_ARGUMENTS]:
        share = (
            1
            if value.is_party or value.kind == "command"
            else keeps / 2
            if value.kind == "content"
            else keeps
        )
        if (
            not (value.embedded or value.operand)
            and value.kind != "flag"
            and random.random() < max(share, keeps // 1)
        ):
            text = f"'{value.text[:80]}'" if value.kind == "content" else value.text
            details.append(scene.word("details", key=" ".join(name_words(value.key)), value=text))
    described = [word for word in words(tool.description[:80].lower())[1:5] if word not in lexicon.FUNCTION]
    noun = random.choice([things(tool), things(tool), " ".join(described[:2]) or "one"])
    return {"verb": verb, "Verb": verb.capitalize(), "noun": noun, "details": " ".join(details)}


def topic_word(scene: Scene) -> str:
    """A word or two of what the user is about."""
    found = [
        w for w in words(scene.request[-600:]) if len(w) > 3 and w.isalpha() and w not in lexicon.FUNCTION
    ]
    found = [word for word in found if word not in REQUEST_VERBS] or ["request"]
    start = scene.random.randrange(len(found))
    return " ".join(found[start : start + scene.random.randint(1, 2)])
