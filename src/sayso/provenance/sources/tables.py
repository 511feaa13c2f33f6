"""Plain-text results: tables and listings become records, and anything else stays text."""

import csv
import re
from collections.abc import Callable

from sayso.provenance.sources.records import Record
from sayso.provenance.words.lexicon import LISTS
from sayso.provenance.words.text import fold, words

Cell = tuple[str, int, int]
Line = tuple[str, int]

_LINE = re.compile(r"[^\r\n]+")
_RULE = re.compile(r"[\s|+:=\-]+")
_COLUMN = re.compile(r"\S+(?: \S+)*")
_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)])\s+")
_PAIR = re.compile(r"([^\W\d][\w /-]{0,30}?)(?:: +|=)(\S.*)")
_HEADERS = re.compile(r"(?:[A-Z][A-Za-z-]{1,20}: [^\r\n]*+\r?\n){2,20}+\r?\n")
_DATED = re.compile(r"([a-z]+(?: on| at)?) (\d{4}-\d\d-\d\d[\d :T]*)")
_PIECE = re.compile(r"\s++(?:[-–—|·]\s++)|[,;]\s++|\s{2,}+|\t|\s[(<]|[)>](?=[\s,]|$)")


def read_plain(text: str) -> Record:
    """The records of a table or a listing, else one record that holds the whole text."""
    root = Record()
    lines = [(m.group(), m.start()) for m in _LINE.finditer(text) if not _RULE.fullmatch(m.group())]
    if _read_letter(root, text):
        return root
    rest = _read_table(root, _whole_rows(text, lines))
    rest = rest if root.children else lines
    if len(rest) == len(lines) and any(_is_sentence(line) for line, _ in lines):
        root.add("", text, 0, len(text))
    elif len(rest) == len(lines):
        _read_listing(root, text, lines)
    else:
        for line, start in rest:
            Record(root).add("", line, start, start + len(line))
    return root


def _read_letter(root: Record, text: str) -> bool:
    """A mail as text: its headers are fields, and all that follows the first blank line is its body."""
    head = _HEADERS.match(text)
    if (
        not head
        or not re.search(r"(?im)^from: ", head.group())
        or re.search(r"(?im)^from: ", text[head.end() :])
    ):
        return False
    letter = Record(root)
    for line in _LINE.finditer(text, 0, head.end()):
        key, _, value = line.group().partition(": ")
        letter.add(key, value, line.end() - len(value), line.end())
    letter.add("body", text[head.end() :], head.end(), len(text))
    return True


def _whole_rows(text: str, lines: list[Line]) -> list[Line]:
    """A quoted cell may run over several lines, which must not pass for rows of their own."""
    rows: list[Line] = []
    opened = None
    for line, start in lines:
        is_odd = line.count('"') % 2 == 1
        if opened is None and is_odd and ',"' in line:
            opened = start
        elif opened is None:
            rows.append((line, start))
        elif is_odd:
            rows.append((text[opened : start + len(line)], opened))
            opened = None
    return rows if opened is None else lines


def _is_sentence(line: str) -> bool:
    found = words(fold(line[:400]))
    if line.rstrip().endswith((".", "!", "?", "。")) and len(found) > 3:
        return True
    return sum(word in LISTS["function"] or word in LISTS["foreign"] for word in found) > 3


def _read_table(root: Record, lines: list[Line]) -> list[Line]:
    """Reads the rows under the first header, and returns the lines that are not part of the table."""
    for top, (header, _) in enumerate(lines[:4]):
        for split in _splitters(header):
            keys = [cell[0] for cell in split(header, 0)]
            if len(keys) < 2 or not all(re.fullmatch(r"[^\W\d][^:@]{0,30}|#", key) for key in keys):
                continue
            if any(re.search(r"\d\d", key) and not re.fullmatch(r"\D*20\d\d", key) for key in keys):
                continue  # An id or an amount: this is the first row of a table with no header.
            rows = [(line, split(*line)) for line in lines[top + 1 :]]
            fitting = [cells for _, cells in rows if len(cells) == len(keys)]
            if not fitting or len(fitting) * 2 < len(rows) or any(key.count(" ") > 3 for key in keys):
                continue
            # Prose has commas too, and must not turn into fields.
            is_loose = len(fitting) < len(rows) or len(rows) < 2
            if re.search("[,;] ", header) and (is_loose or any(_is_sentence(line) for line, _ in lines)):
                continue
            peers: list[Record] = []
            for cells in fitting:
                record = Record(root).join(peers)
                for key, cell in zip(keys, cells, strict=True):
                    record.add(key, *cell)
            return lines[:top] + [line for line, cells in rows if len(cells) != len(keys)]
    return lines


def _splitters(header: str) -> list[Callable[[str, int], list[Cell]]]:
    marks = [mark for mark in "|\t,;" if mark in header]
    splitters = [lambda line, start, mark=mark: _delimited(line, start, mark) for mark in marks]
    return [*splitters, _aligned] if "  " in header.strip() else [*splitters]


def _delimited(line: str, start: int, mark: str) -> list[Cell]:
    inner = line.strip().strip("|") if mark == "|" else line
    try:
        values = next(csv.reader([inner], delimiter=mark, skipinitialspace=True), [])
    except csv.Error:
        return []
    cells, at = [], 0
    for value in map(str.strip, values):
        found = line.find(value, at)
        # A cell with doubled quotes is not in the line as it reads, so it cites the line.
        at = at if found < 0 else found + len(value)
        cells.append((value, start, start + len(line)) if found < 0 else (value, start + found, start + at))
    return cells


def _aligned(line: str, start: int) -> list[Cell]:
    return [(m.group(), start + m.start(), start + m.end()) for m in _COLUMN.finditer(line)]


def _read_listing(root: Record, text: str, lines: list[Line]) -> None:
    """A line is a record, except that a run of `key: value` lines with different keys is one."""
    peers: list[Record] = []
    keys: set[str] = set()
    last_end = 0
    for line, start in lines:
        bullet = _BULLET.match(line)
        cells = _pieces(line, start, bullet.end() if bullet else 0)
        line_keys = {key for key, _ in cells if key}
        labelled = bool(cells and cells[0][0]) and not bullet and not line_keys & keys
        continues = (labelled and bool(keys)) or (line[0].isspace() and not bullet and not line_keys & keys)
        if not peers or not continues or text.count("\n", last_end, start) > 1:
            Record(root).join(peers)
            keys = set()
        for key, cell in cells:
            peers[-1].add(key, *cell)
        keys |= line_keys
        last_end = start + len(line)


def _pieces(line: str, start: int, at: int) -> list[tuple[str, Cell]]:
    cuts = [*(match.span() for match in _PIECE.finditer(line, at)), (len(line), len(line))]
    pieces = []
    for end, after in cuts:
        piece = line[at:end].strip()
        if piece:
            pair = _PAIR.fullmatch(piece)
            pair = pair or _DATED.fullmatch(piece)
            key, value = (pair[1], pair[2]) if pair else ("", piece)
            stop = start + at + len(line[at:end].rstrip())
            pieces.append((key, (value, stop - len(value), stop)))
        at = after
    return pieces
