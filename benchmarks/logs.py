"""Peak memory and time to read a span export, at several sizes.

    python benchmarks/logs.py                  # 10, 30 and 100 MB
    python benchmarks/logs.py 1000 --check     # 1 GB, and judge the calls too

The export has OpenTelemetry's GenAI spans. Many conversations run at once, and each request repeats its
history. Every size is read by a process of its own, as JSON Lines and as one document.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CALLS = 4
AT_ONCE = 500
READ = """import sys
from sayso.formats import read_traces
print(sum(len(message.calls) for trace in read_traces(sys.argv[1]) for message in trace.messages), "calls")"""


def spans_of(number):
    """The spans of one conversation: each request to the model, and each tool that ran."""
    orders = [f"H-{number}-{step}" for step in range(CALLS)]
    history = [{"role": "user", "parts": [{"type": "text", "content": f"Find orders {', '.join(orders)}."}]}]
    for step, order in enumerate([*orders, None]):
        call_id = f"call_{number}_{step}"
        call = {"type": "tool_call", "id": call_id, "name": "find_order", "arguments": {"order_id": order}}
        reply = {"role": "assistant", "parts": [call if order else {"type": "text", "content": "All sent."}]}
        messages = {
            "gen_ai.input.messages": json.dumps(history),
            "gen_ai.output.messages": json.dumps([reply]),
        }
        yield span(number, 2 * step, "chat", messages)
        if order:
            yield span(number, 2 * step + 1, "execute_tool", {"gen_ai.tool.call.id": call_id})
            found = f"Order {order} left the warehouse on Monday, and is with the courier. " * 6
            result = {"type": "tool_call_response", "id": call_id, "response": found}
            history += [reply, {"role": "tool", "parts": [result]}]


def span(number, step, operation, attributes):
    attributes |= {"gen_ai.operation.name": operation, "user.id": f"user-{number % 997}"}
    return {
        "traceId": f"{number + 1:032x}",
        "spanId": f"{number * 100 + step + 1:016x}",
        "name": operation,
        "startTimeUnixNano": str((1_772_366_400 + number + step) * 10**9),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }


def write(path, size, is_one_document):
    """Writes about `size` bytes, and gives the number of calls in them."""
    opening, closing = '{"resourceSpans":[{"resource":{},"scopeSpans":[{"spans":[', "]}]}]}\n"
    draw, count = random.Random(0), 0
    with path.open("w", encoding="utf-8") as file:
        file.write(opening * is_one_document)
        while file.tell() < size:
            spans = [json.dumps(one) for number in range(count, count + AT_ONCE) for one in spans_of(number)]
            draw.shuffle(spans)
            if is_one_document:
                file.write("," * bool(count) + ",".join(spans))
            else:
                file.writelines(
                    opening + ",".join(spans[at : at + 100]) + closing for at in range(0, len(spans), 100)
                )
            count += AT_ONCE
        file.write(closing * is_one_document)
    return count * CALLS


def measure(command):
    """The first word of its last line, its seconds, and its peak memory in MB."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return int(printed.splitlines()[-1].split()[0].replace(",", "")), time.perf_counter() - started, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sizes", nargs="*", type=int, default=[10, 30, 100], metavar="MB")
    parser.add_argument("--check", action="store_true", help="run `sayso check`, and not only the reader")
    options = parser.parse_args()
    print("| Layout | MB | Calls | Seconds | MB a second | Peak memory, MB |\n" + "| --- " * 6 + "|")
    for size in options.sizes:
        for layout, is_one_document in (("JSON Lines", False), ("one document", True)):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "spans.json")
                written, megabytes = write(path, size * 10**6, is_one_document), path.stat().st_size / 1e6
                command = ["-m", "sayso", "check"] if options.check else ["-c", READ]
                calls, seconds, peak = measure([*command, str(path)])
            if calls != written:
                raise SystemExit(f"{written:,} calls were written, and {calls:,} were read")
            figures = f"{megabytes:,.0f} | {calls:,} | {seconds:.1f} | {megabytes / seconds:.1f} | {peak:.0f}"
            print(f"| {layout} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
