"""Scripted judges for the three stages. Import it as `guards.llm.judges`."""

from conformance.cases import call
from guards.talk import assert_exact, messages

from sayso import Guard
from sayso.testing import ScriptedModel

YES = {"tool": "requested", "parameter": "supported", "interpretation": "clear"}
PROVENANCE = {"llm": {"mode": "provenance"}}


def stage_of(request):
    properties = request.schema["properties"]
    if "v1" in properties:
        return "parameter"
    if "reason" not in properties:
        return "first_pass"
    return "tool" if "requested" in properties["verdict"]["enum"] else "interpretation"


def stages(model):
    return [stage_of(request) for request in model.requests]


def answer(verdict, *sources):
    return {"reason": "so", "sources": [{"message": m, "quote": q} for m, q in sources], "verdict": verdict}


def agreeing(*sources, **instead):
    """A model that says yes to everything and quotes `sources`, but for the stages given `instead`."""

    def reply(request):
        stage = stage_of(request)
        given = instead.get(stage) or answer(YES.get(stage, "plain"), *sources)
        return dict.fromkeys(request.schema["properties"], given) if stage == "parameter" else given

    return ScriptedModel(otherwise=reply)


def decide(model, history, name, /, policy=None, tools=None, **arguments):
    """The decision, whose quotes must be exact."""
    history = messages(*history)
    decision = Guard(policy, model).check(history, call("next", name, **arguments), tools)
    assert_exact(decision, history)
    return decision
