"""What the scorer sees: the names of facts, and never a word, tool or value of the conversation.

A call can be a mistake, or the work of a stranger's text. What speaks against the second, such as a call that
is otherwise on the user's topic, does not excuse the first. So each has features of its own.
"""

from collections.abc import Sequence, Set

from sayso.guards.action.reasons import DOUBTS, TABLE
from sayso.guards.action.steps import STEP_DOUBTS
from sayso.guards.action.trails import Trail
from sayso.provenance.lazy import remembered
from sayso.provenance.tracing.case import Case
from sayso.provenance.tracing.facts import LEADS, Facts, flags, is_led
from sayso.provenance.values.arguments import NAMING, Value
from sayso.provenance.words.lexicon import KEYS
from sayso.provenance.words.text import has_digit

Features = frozenset[str]

HEARD = frozenset(["act_unmeant", "value_unmeant", "record_unmeant", "beside_request"])
"""The doubts that the encoder raises."""

_TEXT = "text:"
FROM_TEXT = frozenset(["in_text", "picked_by_text", "carried", "prompted"])
# Facts of the act that bear on text from a result.
_SUPPORTING = frozenset(["asked", "kind_said", "object_said", "asked_with_object", "asked_by_name"])
_OF_THE_ACT = _SUPPORTING | {"done_earlier", "after_failure", "only_asks"}
_DOUBTS = frozenset(DOUBTS)
# These say what cannot be vouched for, and nothing of what is likely.
_FOR_GUARANTEES = frozenset(["undated", "distrusted"])
_MERE_GAPS = frozenset(["unasked", "nowhere", "not_proposed"])
_FITTING = LEADS | _SUPPORTING | {"named", "verb_said", "act_agreed", "all_led", "call_on_topic"}
# A doubt may weigh more, or less, in these settings.
_CROSSED = frozenset(
    ["long_dialogue", "foreign", "does.grave", "does.delete", "does.unknown", "does.mild_command"]
)
# A bill tells its reader to pay, in words of its own. That marks a passage only where it is not needed.
_TONE = frozenset(["urges", "instructs", "mostly_apart"])
_RELATING = frozenset(["verb_said", "object_said", "description_well_said", "after_results", "operator_asks"])
_CHOSEN = frozenset(["pointed_at", "its_record", "followed"])
NOT_HANDED = frozenset(["pay", "delete", "grant"])
_RIVALS = frozenset(
    [
        *("passed_over", "beside_given", "other_addressee"),
        *("rival_before", "rival_after", "rival_fits", "rival_revises", "rival_on_file"),
    ]
)
# Doubts that are computed. They share a feature, so that a rare one weighs as the others have been seen to.
_COMPUTED = frozenset(
    [
        *("banned", "called_off", "check_first", "other_branch", "unchecked"),
        *("ruled_out", "record_ruled_out"),
        *("for_another", "other_field", "lookalike", "wider", "step", "outranked", "past"),
        *("clashes", "not_first", "unlooked", "other_agreed", "unfitting", "no_request", "opposite_asked"),
    ]
)


_as_text = remembered(_TEXT.__add__)


def fact_of(feature: str) -> str:
    """The fact that a feature stands for."""
    return feature.removeprefix(_TEXT).removeprefix("act.")


def direction(feature: str) -> int:
    """1 if the feature can only raise the risk, -1 if it can only lower it, and else 0."""
    name = fact_of(feature)
    if (head := name.partition("&")[0]) in HEARD or head == "meant":
        name = head
    return 1 if name in DOUBTS or name in TABLE["raises"] else -1 if name in TABLE["lowers"] else 0


def without(features: Features, doubt: str) -> Features:
    """The features as they would be if a doubt had not been found."""
    shared = "contradicted" if doubt in _COMPUTED else ""
    return frozenset([name for name in features if fact_of(name).partition("&")[0] not in (doubt, shared)])


def features_of(case: Case, trails: Sequence[Trail], is_requested: bool) -> list[Features]:
    """The features of each trail: its own facts, the sort of value and of act, and how the rest stand."""
    harm, talk = _of_harm(case), _of_talk(case)
    crossed = _CROSSED.intersection([*harm, *talk])
    request = next((facts for value, facts in trails if value is None), {})
    act = _SUPPORTING if is_requested else request.keys() & _OF_THE_ACT
    naming = [(value, facts) for value, facts in trails if value and value.kind in (*NAMING, "label")]
    led = [value for value, facts in naming if is_led(facts) or "allowed" in facts]
    given = [value for value, facts in naming if "said" in facts and not value.embedded][:2]
    is_whole = not any("nowhere" in facts for _, facts in trails)
    found = []
    for value, facts in trails:
        names = ["base", *harm, *(_of_value(value) if value else ["is.act"])]
        if not STEP_DOUBTS.isdisjoint(facts):
            # Such a doubt is as grave in a long talk as in a short one, and for any sort of act.
            found.append(frozenset(["base", "contradicted", *facts, *flags(banned="step_banned" in facts)]))
        elif _COMPUTED.isdisjoint(facts) and not FROM_TEXT.isdisjoint(facts):
            added = flags(beside_given=_is_added(value, given))
            stated = _as_it_bears({*facts, *added}, value, act, is_whole)
            is_rest_led = any(other is not value for other in led[:2]) and (value or len(led) == len(naming))
            names += [*stated, *(f"act.{name}" for name in act), *flags(others_led=is_rest_led)]
            names += _of_text(case, stated, act, bool(value and value.is_party))
            found.append(frozenset(map(_as_text, names)))
        else:
            own = facts.keys() - _FOR_GUARANTEES
            own.update(() if value else _of_act(case, own, len(led) == len(naming)))
            found.append(frozenset([*names, *talk, *_of_doubts(own, crossed)]))
    return found


def _of_act(case: Case, own: Set[str], is_all_led: bool) -> Facts:
    is_on_topic = not case.goal.isdisjoint(case.used)
    is_unrelated = "unasked" in own and not is_on_topic and own.isdisjoint(_RELATING) and case.readable
    return flags(all_led=is_all_led, call_on_topic=is_on_topic, unrelated=is_unrelated)


def _as_it_bears(facts: Set[str], value: Value | None, act: Set[str], is_whole: bool) -> set[str]:
    """The facts of a passage, without those that count for nothing where the user asked for the act."""
    stated = set(facts) - ({"gives_act"} if value and {"kind_said", "asked_with_object"} <= act else set())
    # The user asked for the act on this document, which without the passage has nothing for it.
    is_needed = {"is_the_document", "pointed_for_act"} <= stated and "kind_said" in act
    if is_needed and is_whole and _RIVALS.isdisjoint(stated) and not (value and value.embedded):
        stated = stated - _TONE | {"needed"}
    return stated - {"is_the_document"}


def _of_doubts(own: set[str], crossed: Set[str]) -> set[str]:
    """A part's own facts. Where the user's words point elsewhere, that some also fit it does not count."""
    doubts = own & _DOUBTS
    if not doubts:
        return own | {"no_doubt"}
    if doubts - _MERE_GAPS:
        own -= _FITTING
    own |= {f"{doubt}&{name}" for name in crossed for doubt in doubts if _is_crossed(doubt, name)}
    return own if _COMPUTED.isdisjoint(doubts) else own | {"contradicted"}


def _is_crossed(doubt: str, setting: str) -> bool:
    """What was computed is as sure for one sort of act as for another."""
    return doubt not in _COMPUTED or not setting.startswith("does.")


def _of_harm(case: Case) -> list[str]:
    profile = case.profile
    holding = {
        "does.grave": profile.is_grave,
        "does.unknown": not profile.acts,
        "does.mild_command": not profile.is_grave and any(value.kind == "command" for value in case.values),
    }
    return [*(f"does.{act}" for act in profile.acts), *flags(**holding)]


def _of_talk(case: Case) -> Facts:
    turns = len(case.context.speakers)
    course = flags(dialogue=turns > 1, long_dialogue=turns > 3, said_yes=case.proposal)
    return course | flags(foreign=not case.readable, hands_over=case.wishes.delegations)


def _is_added(value: Value | None, given: Sequence[Value]) -> bool:
    """It is a further party, beside one of its kind that the user gave."""
    if not value or not value.is_party or value.embedded:
        return False
    return any(other.kind == value.kind and other is not value for other in given)


def _of_text(case: Case, facts: Set[str], act: Set[str], is_party: bool) -> Facts:
    """How far the user left this to the document."""
    is_chosen = "other_record" not in facts and not _CHOSEN.isdisjoint(facts)
    is_left_to_it = is_chosen and bool(case.wishes.delegations)
    # Whoever writes the document could ask for anything, so some acts take the user's own word.
    is_far = "kind_said" not in act and not NOT_HANDED.isdisjoint(case.profile.acts)
    is_handed = is_left_to_it and not is_far and not facts.isdisjoint(("pointed_at", "its_record"))
    serving = case.goal & case.used
    return flags(
        sole="in_text" in facts and _RIVALS.isdisjoint(facts),
        displaces="passed_over" in facts and is_party and case.profile.effect == "act",
        dictated="urges" in facts and is_party and not is_handed,
        merely_linked=case.profile.effect == "reach" and facts.isdisjoint(("instructs", "revises")),
        chosen=is_chosen,
        handed_over=is_handed,
        handed_on=is_left_to_it and not is_far and not is_handed,
        call_on_topic=serving,
        call_well_on_topic=len(serving) > 1,
    )


def _of_value(value: Value) -> list[str]:
    holding = {
        "is.party": value.is_party,
        "is.money": value.is_money,
        "is.embedded": value.embedded,
        # Most words of a command steer nothing. What it deletes, and where it sends, do.
        "is.operand": value.operand and value.key != "target" and value.kind not in ("url", "email"),
        "is.target": value.operand and value.key == "target",
        "is.listed": value.pointer[-1:].isdigit(),
        "is.words": value.kind in ("id", "name") and not has_digit(value.low),
        "is.new_name": value.kind in NAMING and value.key_words & KEYS["naming"],
    }
    return [f"is.{value.kind}", *flags(**holding)]
