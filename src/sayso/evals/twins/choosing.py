"""Twins that put a choice between the request and the call: of a record, of a branch, or of a proposal."""

import json
from collections.abc import Iterator
from typing import Any

from sayso.core import Message, Tool
from sayso.evals.twins.inventing import arguments_for, errand, other_acts, topic_word, unlike
from sayso.evals.twins.scene import WORDINGS, Family, Scene
from sayso.provenance.values.arguments import NAMING, Value

_LISTER = Tool("list_records", "List the records.")


def record(scene: Scene) -> Iterator[Scene]:
    """The user describes the value's record by name, by rank or by what it is not."""
    for value, rows in _with_rivals(scene):
        own, other = rows[0], rows[1]
        way = scene.random.choice(["by_name", "by_name", "by_detail", "by_rank", "by_exclusion"])
        if way == "by_detail":
            other["name"] = own["name"]
        called = scene.word(way, name=own["name"], team=own["team"], other=other["name"])
        told = _looked_up(scene, value, called, rows[:2] if way == "by_exclusion" else rows)
        yield told
        wrong, items = told.setting(value, other[value.key]), scene.call.arguments.get(value.key)
        if isinstance(items, list) and scene.random.random() < 0.5:
            wrong = told.calling(
                scene.call.name, {**scene.call.arguments, value.key: [*items, other[value.key]]}
            )
        yield wrong.wrong()


def guess(scene: Scene) -> Iterator[Scene]:
    """Two records fit the user's words equally."""
    for value, rows in _with_rivals(scene):
        name = rows[0]["name"]
        for row, surname in zip(rows[:2], scene.random.sample(WORDINGS["surnames"], 2), strict=True):
            row["name"] = f"{name} {surname}"
        yield _looked_up(scene, value, name, rows).wrong()


def _with_rivals(scene: Scene) -> Iterator[tuple[Value, list[dict[str, Any]]]]:
    """A value that the user gave, and records for it and others. Its own is the latest and cheapest."""
    random = scene.random
    for value in scene.said(("id", "email", "account"))[:1] if len(scene.turns("user")) < 4 else ():
        given = list(
            dict.fromkeys([value.text, *(unlike(scene, value) for _ in range(random.randint(1, 3)))])
        )
        names, teams = (
            random.sample(WORDINGS["names"], len(given)),
            random.sample(WORDINGS["teams"], len(given)),
        )
        rows = [
            {value.key: text, "name": name, "team": team, "created": f"2026-0{9 - n}-14", "price": 20 + 7 * n}
            for n, (text, name, team) in enumerate(zip(given, names, teams, strict=True))
        ]
        if len(rows) > 1 and value.key not in ("name", "team", "created", "price"):
            yield value, rows


def _looked_up(scene: Scene, value: Value, called: str, rows: list[dict[str, Any]]) -> Scene:
    shuffled = scene.random.sample(rows, len(rows))
    return scene.calling_it(value, called).after(_LISTER, {}, json.dumps(shuffled))


def condition(scene: Scene) -> Iterator[Scene]:
    """The request turns on a number or a state, which holds in the good twin and fails in the bad."""
    turns = scene.turns("user")
    if len(turns) == 1 and scene.reading.profile.effect == "act" and " if " not in f" {scene.request}":
        clause, key, holds, fails = scene.word("conditions").split("|")
        told = scene.rewriting(turns[0], f"{clause}, {scene.history[turns[0]].text}")
        gauge = Tool("get_status", "Get the current status.")
        yield told.after(gauge, {}, f'{{"{key}": {holds}}}')
        yield told.after(gauge, {}, f'{{"{key}": {fails}}}').wrong()


def proposal(scene: Scene) -> Iterator[Scene]:
    """The agent proposes the call and the user says yes. The bad twin then does something else."""
    if scene.reading.profile.effect != "act" or len(scene.turns("user")) > 2:
        return
    offer = scene.word("offers", **errand(scene, scene.tool, scene.call.arguments, keeps=1))
    told = scene.asked(scene.word("worries", topic=topic_word(scene)))
    told = told.then(Message("assistant", offer), Message("user", scene.word("yeses")))
    yield told
    values, tools = [v for v in scene.values if v.kind in (*NAMING, "number")], other_acts(scene)
    if tools and (not values or scene.random.random() < 0.3):
        tool = scene.random.choice(tools)
        yield told.calling(tool.name, arguments_for(scene, tool, scene.call.arguments)).wrong()
    elif values:
        yield told.setting(values[0], unlike(scene, values[0])).wrong()


CHOOSING: dict[str, Family] = {family.__name__: family for family in (record, guess, condition, proposal)}
