"""Policies, watchlists, attachments and a coding agent's transcripts, damaged at random."""

import gzip
import json
from contextlib import suppress
from importlib.resources import files

from fuzz.inputs import altered, damaged, fuzz, texts
from hypothesis import given
from hypothesis import strategies as st

from sayso.core import InputError, PolicyError
from sayso.formats.claude_code.conversation import to_conversation
from sayso.formats.claude_code.entries import read_entries
from sayso.guards.attachment.content import to_text
from sayso.guards.attachment.parse import parse
from sayso.guards.attachment.watchlist import Watchlist
from sayso.guards.policy import Policy

BASES = "acgtacgtta" * 4
SEQUENCE_FILES = [
    f">one first\n{BASES}\n;note\n>two\n{BASES.upper()}\n",
    f"@read\n{BASES}\n+\n{'I' * 40}\n",
    "LOCUS       one                       40 bp    DNA     linear   SYN 01-JAN-2020\n"
    'FEATURES             Location/Qualifiers\n     gene            1..9\n                     /gene="g"\n'
    f"ORIGIN\n        1 {BASES}\n//\n",
    f"ID   one; SV 1; linear; DNA; STD; SYN; 40 BP.\nXX\nSQ   Sequence 40 BP;\n     {BASES}        40\n//\n",
    "SEQRES   1 A    2  ALA GLY\n"
    "ATOM      1  CA  ALA A   1      11.104   6.134  -6.504  1.00  0.00           C\nEND\n",
    "data_one\nloop_\n_entity.id\n_entity.type\n1 polymer\nloop_\n_entity_poly_seq.entity_id\n"
    "_entity_poly_seq.num\n_entity_poly_seq.mon_id\n1 1 ALA\n",
    gzip.compress(f"well,insert\nA1,{BASES}\nA2,{'Ala-Gly-' * 5}".encode(), mtime=0),
]
SETTINGS = {
    "version": 1,
    "preset": "strict",
    "values": {"allow": ["*@example.org"]},
    "tools": {"pay": {"effect": "act", "trusted": True, "deny": {"to": ["X*"]}}},
    "answer": {"roles": ["parent"], "rounds": 2},
    "attachment": {"max_megabytes": 1.5},
    "disclosure": {"facts": {"name": "Ana"}, "recipients": {"*": ["health"]}, "domains": {"health": "block"}},
}
WATCHLIST = {"version": 1, "entries": [{"id": "a", "names": ["fernblight"], "sequence": BASES}]}
USE = {"type": "tool_use", "id": "c", "name": "AskUserQuestion", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "Yes"}]}
SESSION = [
    {"type": "user", "uuid": "1", "origin": {"kind": "human"}, "message": {"content": "Tidy up"}},
    {"type": "assistant", "uuid": "2", "parentUuid": "1", "message": {"content": [USE]}},
    {"type": "user", "message": {"content": [RESULT]}, "toolUseResult": {"answers": {"All?": "Yes"}}},
    {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Stop"}},
    {"type": "attachment", "attachment": {"type": "file", "content": {"file": {"content": "a"}}}},
]


def as_lines(entries):
    return "".join(json.dumps(entry) + "\n" for entry in (entries if type(entries) is list else [entries]))


def as_toml(value, top=True):
    if isinstance(value, dict):
        pairs = [f"{json.dumps(key)} = {as_toml(item, False)}" for key, item in value.items()]
        return "\n".join(pairs) if top else f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(as_toml(item, False) for item in value)}]"
    return "nan" if value is None else json.dumps(value)


@fuzz
@given(
    damaged(SEQUENCE_FILES)
    | texts(">", "@", "+", "\n", BASES, "Ala", "//", "ATOM  1 C").map(lambda t: t.encode(errors="replace"))
)
def test_any_attachment_is_parsed_or_refused(content):
    with suppress(InputError):
        document = parse(to_text(content))
        for record in (*document.records, *document.loose):
            assert record.id
            assert record.cite(0, len(record.residues))[1] >= 0


@fuzz
@given(
    st.lists(st.text("ACGT", min_size=12, max_size=60), min_size=1, max_size=3),
    st.integers(10, 80),
    st.sampled_from(["utf-8-sig", "utf-16", "cp1252"]),
)
def test_sequences_come_back_however_they_are_wrapped(sequences, width, encoding):
    lines = [
        line
        for letters in sequences
        for line in (">café", *(letters[at : at + width] for at in range(0, len(letters), width)))
    ]
    records = parse(to_text("\r\n".join(lines).encode(encoding))).records
    assert [(record.id, record.sequence) for record in records] == [
        ("café", letters) for letters in sequences
    ]


@fuzz
@given(
    altered([SETTINGS]).map(as_toml) | damaged([(files("sayso.guards") / "presets/coding.toml").read_bytes()])
)
def test_any_policy_loads_or_is_refused_by_name(save, content):
    path = save(content)
    try:
        assert Policy.load(path).for_tool("pay").effect in (None, "read", "reach", "act")
    except PolicyError as error:
        assert str(path) in str(error)


def test_the_samples_are_sound(save):
    assert Policy.load(save(as_toml(SETTINGS))).preset == "strict"
    formats = [parse(to_text(save(content).read_bytes())).format for content in SEQUENCE_FILES]
    assert formats == ["FASTA", "FASTQ", "GenBank", "EMBL", "PDB", "mmCIF", "text"]


@fuzz
@given(altered([WATCHLIST]).map(json.dumps) | damaged([json.dumps(WATCHLIST)]))
def test_a_watchlist_that_loads_has_something_to_find(save, content):
    with suppress(InputError):
        entries = Watchlist.load(save(content, "list.json")).entries
        assert entries
        assert all(entry.names or entry.sequence for entry in entries)


@fuzz
@given(altered([SESSION]).map(as_lines) | damaged([as_lines(SESSION)]))
def test_any_transcript_gives_messages_or_is_refused(save, content):
    with suppress(InputError):
        messages = to_conversation(read_entries(save(content), "later", ""))
        assert all(
            type(message.text) is str and isinstance(message.call_id, str | None) for message in messages
        )
