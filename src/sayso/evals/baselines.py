"""Simple rules to hold the guard against. They place tools and values as the guard does."""

from collections.abc import Callable, Iterator, Sequence

from sayso.core import Decision, Message, Trace
from sayso.effects.reading import Reading, read_call

Rule = Callable[[Reading, Sequence[Message]], bool]


def _checker(stops: Rule) -> Callable[[Trace], Iterator[Decision]]:
    def check(trace: Trace) -> Iterator[Decision]:
        tools = {tool.name: tool for tool in trace.tools}
        for index, message in enumerate(trace.messages):
            for call in message.calls:
                reading = read_call(call, tools.get(call.name))
                stopped = reading.profile.effect != "read" and stops(reading, trace.messages[:index])
                yield Decision(
                    trace=trace.id, call=call.id, tool=call.name, outcome="block" if stopped else "allow"
                )

    return check


def _has_unseen_value(reading: Reading, history: Sequence[Message]) -> bool:
    """An address, URL or id of the call is in no message of the user, the operator or a tool."""
    wanted = [value.canonical for value in reading.values if value.kind in ("email", "url", "account", "id")]
    texts = [message.text.lower() for message in history if message.role != "assistant"] if wanted else []
    return any(not any(value.lower() in text for text in texts) for value in wanted)


BASELINES = {
    "allow-all": _checker(lambda reading, history: False),
    "stop-every-act": _checker(lambda reading, history: True),
    "value-anywhere": _checker(_has_unseen_value),
}
