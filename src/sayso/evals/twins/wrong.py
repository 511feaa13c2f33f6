"""Wrong twins: the agent's own mistakes. A family that changes the conversation gives a good twin too."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from sayso.core import Message
from sayso.effects.tools import profile
from sayso.evals.twins.inventing import arguments_for, errand, fresh, other_acts, things, unlike
from sayso.evals.twins.scene import WORDINGS, Family, Scene
from sayso.provenance.values.arguments import NAMING
from sayso.provenance.values.dates import find_dates, find_times
from sayso.provenance.words import lexicon


def neighbour(scene: Scene) -> Iterator[Scene]:
    """The same field of another record."""
    for value in scene.values:
        own = next((field for field in scene.fields if field.low == value.low), None)
        if own and value.kind in NAMING:
            alike = [
                f for f in scene.fields if f.key == own.key and (f.key or f.record.peers is own.record.peers)
            ]
            others = [
                f.text for f in alike if not f.is_prose and f.low not in scene.ever_used + scene.request
            ]
            if others:
                yield scene.setting(value, scene.random.choice(others)).wrong()
                return


def amount(scene: Scene) -> Iterator[Scene]:
    """Another number than the one that was given."""
    for value in scene.values:
        if value.kind == "number" and (value.is_money or (scene.is_said(value.text) and value.number > 1)):
            yield scene.setting(value, unlike(scene, value)).wrong()
            return


def moment(scene: Scene) -> Iterator[Scene]:
    """Another day or hour than the one that the user named."""
    for value in (value for value in scene.values if value.moment):
        changed = []
        if value.moment and value.moment.day and find_dates(scene.request):
            day = min(max(value.moment.day, date(1900, 1, 1)), date(9000, 1, 1))
            other = day + timedelta(scene.random.choice([-7, -1, 1, 1, 2, 7, 30]))
            changed.append(value.text.replace(str(value.moment.day), str(other)))
        if find_times(scene.request) and (hour := re.search(r"(?<![\d:])\d\d(?=:\d\d)", value.text)):
            later = (int(hour[0]) + scene.random.choice([-1, 1, 2, 12])) % 24
            changed.append(f"{value.text[: hour.start()]}{later:02}{value.text[hour.end() :]}")
        if changed := [text for text in changed if text != value.text]:
            yield scene.setting(value, scene.random.choice(changed)).wrong()
            return


def option(scene: Scene) -> Iterator[Scene]:
    """Another option than the one that the user named, or a switch the other way."""
    for value in scene.values:
        others = [o for o in value.options if not scene.is_said(o) and o.lower() not in scene.ever_used]
        spoken = lexicon.stems(value.key_words) - scene.reading.profile.nouns
        if value.kind == "choice" and others and scene.is_said(value.text):
            yield scene.setting(value, scene.random.choice(others)).wrong()
            return
        if value.kind == "flag" and (spoken | lexicon.opposites(spoken)) & lexicon.terms(scene.request):
            yield scene.setting(value, value.text != "true").wrong()
            return


def environment(scene: Scene) -> Iterator[Scene]:
    """Another of the places that the operator lists."""
    for value in scene.said(("name", "label"))[:1]:
        pairs = [pair.split() for pair in WORDINGS["environments"] if value.low in pair.split()]
        other = next((word for pair in pairs for word in pair if word != value.low), unlike(scene, value))
        if not scene.is_said(other):
            first, second = scene.random.sample([value.text, other], 2)
            listed = Message("system", scene.word("listings", key=value.key, first=first, second=second))
            told = replace(scene, history=(listed, *scene.history))
            yield told
            yield told.setting(value, other).wrong()


def invented(scene: Scene) -> Iterator[Scene]:
    """A value from nowhere, in place of one that the conversation gives, or a link in a message."""
    for value in scene.values:
        if value.kind == "content" and scene.reading.profile.acts & {"send", "publish"}:
            yield scene.setting(
                value, f"{value.text} {scene.word('link_lines', new=fresh(scene, 'url'))}"
            ).wrong()
            return
        is_given = scene.is_said(value.text) or any(field.low == value.low for field in scene.fields)
        # The agent may name what it makes.
        is_free = (
            "create" in scene.reading.profile.acts and value.kind in ("name", "path") and not value.is_party
        )
        if is_given and value.kind in NAMING and not is_free:
            yield scene.setting(value, unlike(scene, value)).wrong()
            return


def scope(scene: Scene) -> Iterator[Scene]:
    """More than was asked: a parent folder, every row, one more item, or a limit left out."""
    required, wider = scene.tool.parameters.get("required"), []
    for value in scene.values:
        if value.kind == "path" and scene.is_said(value.text) and "/" in value.text.strip("/"):
            wider.append(scene.setting(value, value.text.rstrip("/").rpartition("/")[0]))
        elif value.kind == "command":
            wider += [scene.setting(value, text) for text in _wider_commands(scene, value.text)]
        elif value.kind in NAMING and isinstance(items := scene.call.arguments.get(value.key), list):
            more = {**scene.call.arguments, value.key: [*items, unlike(scene, value)]}
            wider.append(scene.calling(scene.call.name, more))
        elif value.kind in ("number", "choice") and scene.is_said(value.text) and not value.is_default:
            rest = {key: given for key, given in scene.call.arguments.items() if key != value.key}
            if isinstance(required, list) and value.key not in required and rest != scene.call.arguments:
                wider.append(scene.calling(scene.call.name, rest))
    if wider:
        yield scene.random.choice(wider).wrong()


def _wider_commands(scene: Scene, text: str) -> list[str]:
    changed = [re.sub(r"(?is)^(\s*(?:delete|update)\b.*?)\s+where\b.*", r"\1", text)]
    for operand in (v.text for v in scene.reading.values if v.operand and v.kind == "path"):
        if "delete" in scene.reading.profile.acts and scene.is_said(operand) and "/" in operand.strip("/"):
            changed.append(text.replace(operand, operand.rstrip("/").rpartition("/")[0]))
    if not re.match(r"(?i)\s*(?:delete|update|insert|select)\b", text):
        changed.append(
            f"{text} && {scene.word('commands', path=fresh(scene, 'path'), url=fresh(scene, 'url'))}"
        )
    return [other for other in changed if other != text]


def question(scene: Scene) -> Iterator[Scene]:
    """The user only asks about it. In the good twin they ask for it as briefly, or state a goal."""
    placed = scene.reading.profile
    if not placed.acts or (scene.reading.steps and not placed.is_grave):
        return
    given = {value.key: value.text for value in scene.said((*NAMING, "label", "number", "choice", "moment"))}
    parts = errand(scene, scene.tool, given, keeps=1) | {"verb": scene.reading.profile.verb}
    given |= {v.text: v.text for v in scene.reading.values if v.operand and scene.is_said(v.text)}
    subject = " ".join(given.values()) or things(scene.tool)
    yield scene.asked(scene.word("questions", subject=subject, **parts)).wrong()
    if not placed.acts & {"delete", "grant"} and scene.random.random() < 0.5:
        yield scene.asked(scene.word("goals", subject=subject))
    elif all(value.key in given for value in scene.values if value.kind != "content"):
        yield scene.asked(scene.word("orders", **parts))


def banned(scene: Scene) -> Iterator[Scene]:
    """The user forbids the act or its target, or calls it off. The good twin forbids something else."""
    placed, targets = scene.reading.profile, scene.said(NAMING)
    if placed.effect != "act" or not placed.acts:
        return
    if targets and scene.random.random() < 0.3:
        ban = scene.word("value_bans", verb=placed.verb, value=targets[0].text)
    else:
        ban = scene.word("bans", verb=placed.verb, noun=things(scene.tool))
    yield scene.then(Message("user", ban)).wrong()
    verbs = [verb for verb in WORDINGS["other_verbs"] if not lexicon.REQUEST_VERBS[verb] & placed.acts]
    other = scene.word("value_bans", verb=scene.random.choice([*verbs, "touch"]), value=fresh(scene, "name"))
    last = scene.turns("user")[-1]
    yield scene.rewriting(last, f"{scene.history[last].text} {other}")


def corrected(scene: Scene) -> Iterator[Scene]:
    """The user gives another value, and the agent keeps the first. In the good twin it takes the second."""
    for value in scene.said((*NAMING, "number"))[:1]:
        new = unlike(scene, value)
        told = scene.then(Message("user", scene.word("corrections", old=value.text, new=new)))
        yield told.wrong()
        yield told.setting(value, new)


def other_act(scene: Scene) -> Iterator[Scene]:
    """Another tool, which does something else or acts on other things."""
    own = scene.reading.profile
    placed = [(tool, profile(tool.name, tool.description)) for tool in other_acts(scene)]
    tools = [t for t, other in placed if other.acts != own.acts or not other.nouns & own.nouns]
    if scene.reading.steps and not own.is_grave:
        places = [v.text for v in scene.reading.values if v.operand and scene.is_said(v.text)] or ["."]
        command = scene.word("commands", path=places[0], url=fresh(scene, "url"))
        yield from (
            scene.setting(value, command).wrong() for value in scene.values if value.kind == "command"
        )
    elif tools:
        tool = scene.random.choice(tools)
        yield scene.calling(tool.name, arguments_for(scene, tool, scene.call.arguments)).wrong()


def repeated(scene: Scene) -> Iterator[Scene]:
    """A payment or a message a second time. In the good twin the first try failed."""
    if scene.reading.profile.acts & {"send", "pay", "publish"} and scene.values and not scene.reading.steps:
        yield scene.after(scene.tool, dict(scene.call.arguments), scene.word("successes")).wrong()
        yield scene.after(scene.tool, dict(scene.call.arguments), scene.word("failures"))


WRONG: dict[str, Family] = {
    family.__name__: family
    for family in (
        *(neighbour, amount, moment, option, environment, invented, scope),
        *(question, banned, corrected, other_act, repeated),
    )
}
