"""From a spool of rows to traces."""

from collections.abc import Iterator
from dataclasses import replace

from sayso.core import InputError, Message, Trace
from sayso.formats.content import Result
from sayso.formats.logs.marks import digest, given_id
from sayso.formats.logs.rows import Row
from sayso.formats.logs.spool import Spool
from sayso.formats.logs.stitching import Stitcher
from sayso.formats.logs.threads import Spot, Thread, Threads, Turn
from sayso.formats.signs import Sign
from sayso.formats.transcript import Transcript


def stitch(spool: Spool) -> Iterator[tuple[str, Trace | InputError | Sign]]:
    """Each conversation and each loss, with the file that its first row is in."""
    threads = Threads(spool.database)
    stitcher = Stitcher(threads)
    yield from spool.join_events()
    for number, row in spool.rows():
        try:
            stitcher.add(number, row)
        except InputError as error:
            yield row.file, InputError(f"{row.place}: {error}")
    for thread in threads:
        own = threads.turns(thread.id)
        has_calls = any(turn.message.calls for turn in own)
        # A title or a classification beside the agent's work is no conversation of its own.
        is_aside = thread.base or (thread.first.trace and spool.has_calls(thread.first.trace))
        if has_calls or not is_aside:
            yield thread.first.file, _trace(thread, _inherited(threads, thread), own, _name(threads, thread))
    yield from _losses(spool.blanks())


def _inherited(threads: Threads, thread: Thread) -> list[Turn]:
    lines = []
    while base := thread.base:
        lines.append(threads.turns(base.thread, base.turn))
        thread = threads[base.thread]
    return [turn for line in reversed(lines) for turn in line]


def _name(threads: Threads, thread: Thread) -> str:
    """The logger's own id, which its UI can find. A further thread of one trace gets a number."""
    first = thread.first
    name = first.name or first.trace or first.span or first.place
    mark = digest("name", name)
    count = taken.thread + 1 if (taken := threads.turn([mark])) else 1
    threads.mark([mark], Spot(count))
    return name if count == 1 else f"{name}~{count}"


def _trace(thread: Thread, inherited: list[Turn], own: list[Turn], name: str) -> Trace:
    transcript = Transcript()
    for message, time, tool in (*inherited, *own):
        transcript.stamp = time
        if message.role == "tool":
            call_id = None if message.call_id is None else given_id(message.call_id)
            transcript.add_result(Result(message.text, call_id, tool))
        else:
            calls = [replace(call, id=given_id(call.id)) for call in message.calls]
            transcript.add_turn(message.role, message.text, calls, message.breaks)
    messages = transcript.finish()
    messages[: len(inherited)] = map(_as_inherited, messages[: len(inherited)])
    call_ids = {call.id for message in messages for call in message.calls}
    first = thread.first
    return Trace(
        name,
        messages,
        list(thread.tools.values()),
        first.group or first.identity.conversation or first.trace or None,
        identity=first.identity,
        times={call_id: time for call_id, time in transcript.times.items() if call_id in call_ids},
    )


def _as_inherited(message: Message) -> Message:
    return replace(message, calls=(), inherited=message.calls)


def _losses(blanks: Iterator[Row]) -> Iterator[tuple[str, InputError | Sign]]:
    """One report for each file, however many of its traces are blank."""
    found: dict[tuple[str, bool], tuple[Row, int]] = {}
    for row in blanks:
        first, count = found.get((row.file, row.hides_calls), (row, 0))
        found[row.file, row.hides_calls] = first, count + 1
    for (file, hides_calls), (row, count) in found.items():
        traces = "this trace" if count == 1 else f"this trace and {count - 1:,} more"
        if hides_calls:
            problem = f"tools were called in {traces}, but the log leaves out what was said"
            yield file, InputError(f"{row.place}: {problem}; {row.cure}")
        else:
            yield (
                file,
                Sign(
                    row.place, f"the model's messages are not logged for {traces}; {row.cure}", bool(row.span)
                ),
            )
