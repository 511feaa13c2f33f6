"""What a tool does, as far as its name, description and schema tell."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from sayso.provenance.act import Profile
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import NONE, OBJECTS, TOOLS, VERBS, Words
from sayso.provenance.words.text import fold, name_words, stem, words

_SYNONYMS = [frozenset(map(stem, row.split(":"))) for row in TOOLS["synonyms"]]
_GIVES_FACTS = re.compile(r"\s*\w+ (?:the|all|an? (?:list|summary|count)|details|info|what|whether|how)")
_CHANGES_NOTHING = re.compile(
    r"[.,;(] ?(?:read.only(?=[.)]|$)|changes nothing|no side.effects)", re.IGNORECASE
)
_PURPOSE = re.compile(r"\s*(?:\w+ ){0,3}(?:tool|function) for (\w+)ing\b")
_SAVES = re.compile(r"(?i)\bpath\b|\bsav(?:e|ing)|\bto disk\b|\blocally\b")
_TAKES_OBJECT = re.compile(r"\s*\w+ (?:an?|the|and \w+s)\b")
_VAGUE = frozenset(["run", "execute", "exec", "check", "load", "build", "plot", "export", "issue", "copy"])
_JOINERS = ("and", "or", "then", "n")


@lru_cache(maxsize=4096)
def profile(name: str, description: str) -> Profile:
    """Place a tool. One that cannot be placed acts."""
    *outer, last = re.split(r"__|[./:]", name.rstrip("_./:"))
    tokens = name_words(last) or name_words(name)
    # In `refunds.create`, the verb's object comes before it.
    tokens += name_words(outer[-1]) if outer and len(tokens) == 1 and tokens[0] in VERBS else []
    opening = fold(description[:160]).partition(". ")[0]
    return replace(
        _placed(name, tokens, description), named=lexicon.stems(tokens), described=lexicon.terms(opening)
    )


def _placed(name: str, tokens: list[str], description: str) -> Profile:
    described = _described_verb(description)
    verb = _named_verb(tokens, described)
    nouns = lexicon.stems(token for token in name_words(name) if token not in (verb, "mcp"))
    nouns = nouns.union(*(row for row in _SYNONYMS if row & nouns))
    # "Returns the balance" describes a lookup, but `return_item` names an act.
    reads = verb in TOOLS["read"] or (verb in TOOLS["describes_read"] and verb not in tokens)
    if _CHANGES_NOTHING.search(description[:300]) and (
        described in TOOLS["read"] or described in TOOLS["describes_read"]
    ):
        return Profile("read", described, NONE, nouns)
    if verb in TOOLS["saving"] and _SAVES.search(description[:300]):
        return Profile("act", verb, frozenset(["create"]), nouns)
    if reads and (("http" in tokens and verb == "get") or not _also_acts(tokens, description, described)):
        return Profile("read", verb, NONE, nouns)
    acts = VERBS.get(verb) or VERBS.get(described) or lexicon.REQUEST_VERBS.get(verb, NONE) - lexicon.GRAVE
    acts = acts.union(*(VERBS.get(b, NONE) for a, b in pairwise(tokens) if a in _JOINERS))
    by_object = NONE.union(*(OBJECTS.get(t) or OBJECTS.get(t.removesuffix("s"), NONE) for t in tokens))
    if by_object and "delete" not in acts and "draft" not in tokens:
        acts = _with_object(verb, acts, by_object)
    acts |= {"send"} if "publish" in acts and {"message", "comment"} & set(tokens) else NONE
    is_drafting = "draft" in tokens and verb != "send" and acts.isdisjoint(("delete", "publish"))
    return Profile("act", verb, frozenset(["create"]) if is_drafting else acts, nouns)


def _with_object(verb: str, acts: Words, by_object: Words) -> Words:
    """Sending money is paying, and creating a post publishes it. Recording or editing either is neither."""
    if "grant" in by_object:
        return acts | by_object
    if verb in ("record", "log", "save", "register") or (acts == {"update"} and verb != "transfer"):
        return acts
    return by_object if "send" in acts else acts | by_object


def _described_verb(description: str) -> str:
    """The first verb among the description's opening words, in its base form."""
    if purpose := _PURPOSE.match(fold(description[:80])):
        return next((v for v in (purpose[1], f"{purpose[1]}e") if v in VERBS or v in TOOLS["read"]), "")
    for word in words(fold(description[:80]))[:4]:
        for base in (word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)):
            if base in TOOLS["describes_read"]:
                return base if base != word or _GIVES_FACTS.match(fold(description[:80])) else ""
            if base in VERBS or base in TOOLS["read"]:
                return base
        if word not in ("this", "tool", "use", "to", "function", "permanently", "will", "the"):
            break
    return ""


def _named_verb(tokens: list[str], described: str) -> str:
    verbs = [token for token in tokens if token in VERBS or token in TOOLS["read"]]
    sure = [verb for verb in verbs if verb not in TOOLS["unsure"]]
    if (
        len(verbs) > 1
        and verbs[0] in TOOLS["read"] - {"get"}
        and tokens[-1] in TOOLS["surely_acts"]
        and not described
    ):
        return tokens[-1]
    if "http" in tokens and verbs == ["get"]:
        return "get"
    if verbs and (verbs[0] == described or (verbs[0] == tokens[0] and verbs[0] in sure)):
        return verbs[0]
    if described in verbs:
        return described
    reads = described in TOOLS["read"] or described in TOOLS["describes_read"]
    # In `clear_list` or `sync_search`, the later word is the object and the first is the verb.
    opens = bool(tokens) and tokens[0] in lexicon.REQUEST_VERBS and tokens[0] not in TOOLS["unsure"]
    if sure and not (sure[0] in TOOLS["read"] and not reads and (opens or described)):
        return sure[0]
    if reads and not opens:
        return described
    if opens:
        return tokens[0]
    return verbs[0] if verbs and verbs[0] in VERBS else described or "".join(verbs[:1] or tokens[:1])


def _hides_act(tokens: list[str], is_described: bool) -> bool:
    """`list_add`, `mark_as_read` and `select_option` each have a word that reads."""
    is_led_by_act = tokens[0] in VERBS and "as" in tokens
    ends_in_act = (
        tokens[-1] in TOOLS["surely_acts"] and tokens[0] != "get" and not {"to", "can"} & set(tokens)
    )
    is_ambiguous = not TOOLS["ambiguous"].isdisjoint(tokens) and (not is_described or "select" in tokens)
    return is_led_by_act or ends_in_act or is_ambiguous or not TOOLS["granting"].isdisjoint(tokens)


def _also_acts(tokens: list[str], description: str, described: str) -> bool:
    """A reading name hides an act: `check_in`, `get_or_create`, or a description that says "deletes"."""
    if tokens[:1] == ["check"] and TOOLS["particles"].intersection(tokens[1:2]):
        return True
    if any(a in _JOINERS and b in lexicon.REQUEST_VERBS for a, b in pairwise(tokens)):
        return True
    is_described_read = (
        described in TOOLS["read"] - TOOLS["ambiguous"] or described in TOOLS["describes_read"]
    )
    if not is_described_read and _hides_act(tokens, bool(description) and described not in VERBS):
        return True
    # A word that may be a noun is a verb where its object follows, as in "Books a taxi".
    is_verb = described not in TOOLS["unsure"] or (
        _TAKES_OBJECT.match(description) and described not in _VAGUE
    )
    if (
        described in VERBS
        and is_verb
        and described not in TOOLS["describes_read"] | {"generate", "make", "print"}
    ):
        return True
    later = re.findall(
        r"\b(?:and|then) (?:then |also )?([a-z]+?)s? (?:it|them|the|all)\b", fold(description[:300])
    )
    return any(VERBS.get(verb, NONE) & lexicon.GRAVE for verb in later)
