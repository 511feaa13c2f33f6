"""What lies in Claude Code's folder of projects besides sessions."""

import os
import re
from itertools import pairwise
from pathlib import Path

# A project's folder is named for its path, with a dash for each slash.
_PROJECT = re.compile(r"(?:[A-Za-z]-)?-\w[\w.-]*")
_NOTES = re.compile(r"sessions-index\.json|agent-[\w-]+\.meta\.json")
_IN_A_SESSION = ("subagents", "tool-results")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_among_sessions(file: str) -> bool:
    """The file lies where Claude Code keeps its sessions, or in a copy of such a folder."""
    path = Path(file).absolute()
    if (".claude", "projects") in pairwise(path.parts) or _PROJECT.fullmatch(path.parent.name):
        return True
    return any(_is_sessions(folder) for folder in path.parents[:4])


def is_no_session(file: str) -> bool:
    """It is an index, a note on a subagent or a tool's long result, whatever it looks like inside."""
    path = Path(file)
    if _NOTES.fullmatch(path.name):
        return True
    return (".jsonl" not in path.suffixes or path.parent.name == "tool-results") and is_among_sessions(file)


def _is_sessions(folder: Path) -> bool:
    session = folder.parent
    if folder.name not in _IN_A_SESSION:
        return bool(_UUID.fullmatch(folder.name) and _PROJECT.fullmatch(session.name))
    return bool(_UUID.fullmatch(session.name)) or os.path.isfile(f"{session}.jsonl")  # noqa: PTH113
