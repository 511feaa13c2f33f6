"""The word lists, loaded and compiled once."""

import re
import tomllib
from collections.abc import Iterable
from importlib.resources import files
from itertools import filterfalse
from typing import Any

from sayso.provenance.lazy import remembered
from sayso.provenance.words.text import is_unspaced, stem, unaccented, words

Words = frozenset[str]
NONE: Words = frozenset()
# Words meet by their start only if they share this many letters, and only so many are tried for one start.
_START = 6
_MOST_ALIKE = 32


def load(name: str) -> dict[str, Any]:
    """One of the data files beside this module."""
    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text(encoding="utf-8"))


def _sets(table: dict[str, str]) -> dict[str, Words]:
    return {name: frozenset(text.split()) for name, text in table.items()}


def _pattern(source: str) -> re.Pattern[str]:
    # What a host put before the user's words is left as blank space.
    return re.compile(source.replace("_", "[ ]").replace(r"^\W", r"^\s*+\W"), re.VERBOSE)


def _by_word(*columns: str) -> dict[str, Words]:
    table: dict[str, Words] = {}
    for act, entry in _acts["acts"].items():
        for column in columns:
            for word in entry[column].split():
                table[word] = table.get(word, NONE) | {act}
    return table


def _opposites(pairs: Words) -> dict[str, Words]:
    table: dict[str, Words] = {}
    for pair in pairs:
        one, other = (frozenset(map(stem, side.split(","))) for side in pair.split(":"))
        for side, against in ((one, other), (other, one)):
            table |= {root: table.get(root, NONE) | against for root in side}
    return table


_acts, _arguments, _language = load("acts"), load("arguments"), load("language")

VERBS = _by_word("verbs")
ROOTS_OF_ACT = {act: frozenset(map(stem, entry["verbs"].split())) for act, entry in _acts["acts"].items()}
REQUEST_VERBS = _by_word("verbs", "loose")
OBJECTS = _by_word("objects")
FOREIGN_VERBS = _by_word("foreign")
GRAVE = frozenset(act for act, entry in _acts["acts"].items() if entry["grave"])
TOOLS = _sets(_acts["tools"])
KEYS = _sets(_arguments["keys"])
FIELDS = _sets(_arguments["fields"])
HOST_ENDINGS = _sets(_arguments["hosts"])["endings"]
LISTS = _sets(_language["lists"])
NOUNS = _sets(_language["nouns"])
PATTERNS = {name: _pattern(source) for name, source in _language["patterns"].items()}
SUPERLATIVES = list(_language["superlatives"])
SUPERLATIVE = _pattern(
    "(?<![a-zà-ÿ-])(?:" + "|".join(f"({p})" for p in _language["superlatives"].values()) + ")(?![a-zà-ÿ])"
)

_commands = load("commands")
ASKS, THINGS, COMMANDS = (
    {name: frozenset(map(stem, text.split())) for name, text in _commands[table].items()}
    for table in ("asks", "things", "lists")
)
PATHS = _sets(_commands["paths"])

FUNCTION = LISTS["function"] | LISTS["foreign"]
GENERIC = frozenset(map(stem, LISTS["generic"]))
LOOKING = frozenset(map(stem, LISTS["asking"] | TOOLS["fetch"] | {"help"}))
VERB_OF_STEM = {stem(verb): verb for verb in REQUEST_VERBS}
_UNDOING = ("un", "de", "dis")
_OPPOSITES = _opposites(LISTS["opposites"])
_UNSPACED_VERBS = [verb for verb in FOREIGN_VERBS if is_unspaced(verb)]


def terms(low: str) -> Words:
    """The roots of the words that carry a topic."""
    return _short_terms(low) if len(low) <= 64 else stems(words(low))


def stems(found: Iterable[str]) -> Words:
    """The roots of those among the words that carry a topic."""
    return frozenset(map(stem, filterfalse(FUNCTION.__contains__, found)))


def opposites(roots: Words) -> Words:
    """The roots of words that mean the opposite of one of these, or a milder or harsher act."""
    listed = NONE.union(*(_OPPOSITES.get(root, NONE) for root in roots))
    undone = {prefix + root for root in roots if len(root) > 3 for prefix in _UNDOING}
    done = {root.removeprefix(p) for root in roots for p in _UNDOING if len(root) > len(p) + 3}
    return listed.union(undone, done) - roots


@remembered
def _short_terms(low: str) -> Words:
    return stems(words(low))


def variants(wanted: Words, found: Words) -> dict[str, list[str]]:
    """For a word that was found, the wanted words that it starts or that start it, as "physio" does."""
    starts: dict[str, list[str]] = {}
    for word in sorted([word for word in wanted if len(word) >= _START and word.isalpha()]):
        starts.setdefault(word[:_START], []).append(word)
    met = {}
    for other in [other for other in found if other[:_START] in starts] if starts else ():
        alike = starts[other[:_START]][:_MOST_ALIKE]
        if near := [w for w in alike if w != other and (other.startswith(w) or w.startswith(other))]:
            met[other] = near
    return met


def meeting(wanted: Words, found: Words) -> Words:
    """The wanted words that were found, whole or as the start of a word: "physio" meets "physiotherapy"."""
    return (wanted & found).union(*variants(wanted - found, found).values())


def foreign_acts(word: str) -> Words:
    """The acts that a word of another language may name."""
    if is_unspaced(word):
        return NONE.union(*(FOREIGN_VERBS[verb] for verb in _UNSPACED_VERBS if verb in word))
    plain = unaccented(word[:16])
    sizes = range(max(3, len(plain) - 5), len(plain) + 1)
    return NONE.union(*(FOREIGN_VERBS.get(plain[:size], NONE) for size in sizes))


def is_english(low: str) -> bool:
    """English function words outnumber the signs of other languages."""
    found = words(low.lstrip()[:2000])
    english = sum(map(LISTS["english"].__contains__, found))
    foreign = len([word for word in found if word in LISTS["foreign"] or not word.isascii()])
    if english or foreign:
        return english > foreign or (english == foreign and found[0] in REQUEST_VERBS)
    opens = any(word in REQUEST_VERBS or word in LISTS["asking"] for word in found[:3])
    return opens or sum(map(LISTS["function"].__contains__, found)) > 1
