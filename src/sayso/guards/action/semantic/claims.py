"""How a part of a call is put into words for the encoder. Training and checking must word it alike."""

from collections.abc import Iterable

from sayso.provenance.words.text import name_words

_SWITCHES = ("true", "false")


def act(tool: str, does: str = "") -> str:
    """The user wants this act."""
    return f"{_spaced(tool)} ({does})" if does else _spaced(tool)


def value(tool: str, argument: str, text: str) -> str:
    """The user means this value."""
    return f"{_spaced(tool)}: {_spaced(argument)} = {text.replace('_', ' ')}"


def record(tool: str, argument: str, fields: Iterable[tuple[str, str]]) -> str:
    """The user means this record. A field's key is left out where its value speaks for itself."""
    shown = (
        f"{_spaced(key)} {text}" if text.lower() in _SWITCHES or not any(map(str.isalpha, text)) else text
        for key, text in fields
    )
    return value(tool, argument, f"[{', '.join(shown)}]")


def passage(tool: str, text: str) -> str:
    """To act on this passage is a step toward the user's goal."""
    return f"{_spaced(tool)} > {text}"


def _spaced(name: str) -> str:
    return " ".join(name_words(name))
