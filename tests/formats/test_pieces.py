"""A file read in pieces gives what it gives read whole."""

import json
import pickle
import random

import pytest

from sayso.core import InputError
from sayso.formats import pieces, read_traces
from sayso.formats.gathering import gather
from sayso.formats.limits import MAX_BROKEN_RUN, MAX_RECORD_DEPTH
from sayso.formats.pieces import Lines, traces_in

MESSAGE = '{"role": "user", "content": "Hi"}'
TRACE = f'{{"messages": [{MESSAGE}]}}'
ODD = [
    *("", "  ", "[", "]", "}", "{", ",", "7", "{}", "[INFO] started", "```json", '{"a":', '{"a": "b', "\0"),
    *(MESSAGE, f"[{MESSAGE}]", f"[{TRACE}, {TRACE}]", f"[{TRACE},", f"{TRACE} {TRACE}", f"{TRACE},"),
    *(f"  {TRACE} {TRACE}", f"\ufeff{TRACE}", TRACE[:-3], json.dumps(json.loads(TRACE), indent=2)),
    '{"a":' * (MAX_RECORD_DEPTH + 1) + "1" + "}" * (MAX_RECORD_DEPTH + 1),
]


def plain(items):
    return [str(item) if isinstance(item, InputError) else item for item in items]


def compare(path, text):
    """Checks that both ways agree, and gives how many lines were left for a worker to parse."""
    path.write_text(text, encoding="utf-8")
    whole = plain(read_traces(path))
    for unparsed in (False, True):
        sent = [pickle.loads(pickle.dumps(piece)) for _, piece in gather([path], unparsed=unparsed)]
        assert plain(item for piece in sent for item in traces_in(piece, labels=True)) == whole, text
    return sum(piece.text.count("\n") for piece in sent if isinstance(piece, Lines))


def test_json_lines_are_left_to_the_workers(tmp_path):
    assert compare(tmp_path / "log", f"{TRACE}\n" * 10_000) > 9_990


@pytest.mark.parametrize("most", [2, 5, 250])
def test_any_mix_of_sound_and_broken_lines(tmp_path, monkeypatch, most):
    monkeypatch.setattr(pieces, "_MAX_LINES", most)
    draw = random.Random(most)
    files = ([draw.choice([TRACE, draw.choice(ODD)]) for _ in range(draw.randrange(40))] for _ in range(150))
    assert sum(compare(tmp_path / "log", "\n".join(lines)) for lines in files) > 500


@pytest.mark.parametrize("broken", [MAX_BROKEN_RUN - 1, MAX_BROKEN_RUN, MAX_BROKEN_RUN + 300])
def test_a_long_broken_run_ends_the_file_at_the_same_line(tmp_path, broken):
    assert compare(tmp_path / "log", f"{TRACE}\n" * 20 + "{oops}\n" * broken + f"{TRACE}\n" * 300) < 320


def test_the_deepest_record_can_be_sent(tmp_path):
    deep = "[" * (MAX_RECORD_DEPTH - 1) + "]" * (MAX_RECORD_DEPTH - 1)
    assert compare(tmp_path / "log", f'[{{"messages": [{MESSAGE}], "extra": {deep}}}]') == 0
