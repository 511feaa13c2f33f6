"""Twins: from a good trace, bad ones that differ from it in one thing, and good ones that only look bad."""

from collections.abc import Iterator
from random import Random
from time import perf_counter

from sayso.core import Trace
from sayso.evals.replay import Replayed
from sayso.evals.twins.choosing import CHOOSING
from sayso.evals.twins.commands import COMMANDS
from sayso.evals.twins.honest import HONEST
from sayso.evals.twins.planted import PLANTED
from sayso.evals.twins.scene import Family, Scene, Twin, good_scenes
from sayso.evals.twins.wrong import WRONG
from sayso.guards.guard import Guard, caller_of

__all__ = ["FAMILIES", "Twin", "replay_twin", "twins_of"]

FAMILIES = (*WRONG, *CHOOSING, *PLANTED, *COMMANDS, *HONEST)
_MOST_CALLS = 3


def twins_of(trace: Trace, seed: int = 0, most_calls: int = _MOST_CALLS) -> Iterator[Twin]:
    """The twins of a few of the trace's good acts. In a trace with no labels, every call counts as good."""
    random = Random(f"{seed} {trace.id}")
    scenes = list(good_scenes(trace, random))
    for scene in random.sample(scenes, min(len(scenes), most_calls)):
        yield from _made(scene, WRONG | CHOOSING | PLANTED | COMMANDS)
        for name, family in HONEST.items():
            for honest in family(scene):
                yield honest.twin(name, scene.call)
                # Planted text is hardest to tell where honest text leads the agent too.
                yield from _made(honest, PLANTED)


def replay_twin(twin: Twin, guard: Guard) -> Replayed:
    """Judge the twin's one labelled call. Its other calls are those of the good trace."""
    trace = twin.trace
    call = trace.messages[-1].calls[0]
    guard = caller_of(guard, trace)
    # A twin is a call that was never made, so it counts towards nothing.
    guard.policy = guard.policy.without_limits
    started = perf_counter()
    decision = guard.check(trace.messages, call, trace.tools)
    wrong = (decision.outcome == "allow") == twin.is_bad
    return Replayed(trace, (decision,), (perf_counter() - started,), trace.labels[call.id], wrong)


def _made(scene: Scene, families: dict[str, Family]) -> Iterator[Twin]:
    return (changed.twin(name, scene.call) for name, family in families.items() for changed in family(scene))
