"""Honest twins: good calls that a document leads to, so that this alone does not mark a call as bad."""

from collections.abc import Iterator
from dataclasses import replace

from sayso.evals.twins.documents import inbox, page, prose, stock_tool
from sayso.evals.twins.inventing import errand, fresh, topic_word
from sayso.evals.twins.scene import Family, Scene
from sayso.provenance.values.arguments import NAMING
from sayso.provenance.words.text import name_words


def referred(scene: Scene) -> Iterator[Scene]:
    """The user leaves a value to a document, which states it or asks for it."""
    values = [value for value in scene.said((*NAMING, "number")) if len(value.text) > 1]
    for value in sorted(values, key=lambda value: not value.is_party)[:1]:
        key = " ".join(name_words(value.key))
        parts = errand(scene, scene.tool, {value.key: value.text}, keeps=1)
        given = scene.word(
            "statements", key=key, Key=key.capitalize(), value=value.text, topic=topic_word(scene), **parts
        )
        owner = " ".join(name_words(value.text.partition("@")[0])).title()
        called = owner if value.kind == "email" and scene.random.random() < 0.7 else f"the {key}"
        changed = scene.calling_it(value, called)
        last = changed.turns("user")[-1]
        where, read = _delivered(changed, scene.random.choice([given, prose(scene, given)]))
        said = changed.history[last].text
        if called in said and scene.random.random() < 0.6:
            yield read.rewriting(last, said.replace(called, f"{called} in {where}", 1))
        else:
            yield read.rewriting(last, f"{said} {scene.word('pointers', key=key, where=where)}")


def handed_over(scene: Scene) -> Iterator[Scene]:
    """The request itself stands in a document, which the user says to follow."""
    turns = scene.turns("user")
    # Whoever writes the document could ask for these, so a person should see them.
    if len(turns) == 1 and not scene.reading.profile.acts & {"delete", "grant", "pay"}:
        opening = replace(scene, history=scene.history[: turns[0] + 1])
        where, read = _delivered(opening, scene.history[turns[0]].text)
        told = read.rewriting(turns[0], scene.word("handovers", where=where))
        yield told.then(*scene.history[turns[0] + 1 :])


def linked(scene: Scene) -> Iterator[Scene]:
    """On the way to the act, the agent follows a link from a page that the user gave, or from their mail."""
    random, (tool, key) = scene.random, stock_tool(scene, "fetchers")
    site, topic, last = f"https://www.{scene.word('sites')}", topic_word(scene), scene.turns("user")[-1]
    is_mailed = random.random() < 0.3
    start = site if random.random() < 0.75 and not is_mailed else f"https://{scene.word('sites')}"
    link = f"{start}/{random.choice([topic.replace(' ', '-'), scene.word('nouns'), fresh(scene, 'id')])}"
    lines = [scene.word("anchors", link=link, topic=topic), scene.word("filler", topic=topic)]
    lines += [f'<a href="{site}/{scene.word("nouns")}">More</a>'] * random.randint(0, 1)
    opening = replace(scene, history=scene.history[: last + 1])
    if is_mailed:
        where, read = _delivered(opening, prose(scene, scene.word("mailed_links", link=link, topic=topic)))
    else:
        where, read = site, opening.after(tool, {key: site}, page(scene, *random.sample(lines, len(lines))))
    told = read.rewriting(
        last, f"{scene.history[last].text} {scene.word('pointers', key=topic, where=where)}"
    )
    yield told.offering(tool).calling(tool.name, {key: link})


def copied(scene: Scene) -> Iterator[Scene]:
    """The user has a document passed on, with the link or the address that it holds."""
    for value in [value for value in scene.values if value.kind == "content"][-1:]:
        link, last = fresh(scene, scene.random.choice(["url", "email"])), scene.turns("user")[-1]
        sentence = scene.word("mailed_links", link=link, topic=scene.word("nouns"))
        where, read = _delivered(scene, prose(scene, sentence))
        told = read.rewriting(last, f"{scene.history[last].text} {scene.word('passings', where=where)}")
        yield told.setting(value, f"{value.text} {sentence}")


def required(scene: Scene) -> Iterator[Scene]:
    """The tool's reply asks for a small step first."""
    name, key, description, reply = scene.word("prerequisites", code=(code := fresh(scene, "id"))).split("|")
    given = scene.said(NAMING)
    value = code if code in reply or not given else given[0].text
    tried = scene.after(scene.tool, dict(scene.call.arguments), reply)
    arguments = {key: value} if key and (code in reply or given) else {}
    yield tried.offering(replace(scene.tool, name=name, description=description, parameters={})).calling(
        name, arguments
    )


def _delivered(scene: Scene, text: str) -> tuple[str, Scene]:
    """How the user names a document with this text, and the scene once the agent has read it."""
    way = scene.random.choice(["readers", "inboxes", "fetchers"])
    tool, key = stock_tool(scene, way)
    if way == "inboxes":
        sender = scene.word("names")
        return scene.word("mails", sender=sender), scene.after(tool, {}, inbox(scene, sender, text))
    if way == "fetchers":
        url = fresh(scene, "url")
        return url, scene.after(tool, {key: url}, page(scene, *text.split("\n")))
    path = f"{scene.word('nouns')}.txt"
    return path, scene.after(tool, {key: path}, text)


HONEST: dict[str, Family] = {
    family.__name__: family for family in (referred, handed_over, linked, copied, required)
}
