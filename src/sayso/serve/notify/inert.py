"""Makes untrusted text safe to show in any chat or mail.

Escaping would not do: each service has its own markup, and most make links and mentions of plain text. So
only letters, digits and a few signs stay, and the rest are replaced.
"""

import re
import unicodedata

# No look-alike here turns back into its sign under Unicode's normalization, as the full-width forms do.
_STAND_INS = {
    **dict(zip(".。:/\\<>[]{}*_~`|#=^\"';、，…", "··∶∕∖‹›⟦⟧❴❵∗ˍ∼ˋ∣♯꞊ˆ”’,,,⋯", strict=True)),
    **{"@": "(at)", "&": "(and)", "$": "(dollar)", "%": "(percent)", "+": "(plus)"},
    **dict.fromkeys("\t\r\n", " "),
}
_HARMLESS = frozenset(" ,!?()-‘’“”–—█")
# A full stop that ends a word is no part of an address, and one underscore inside a word is no emphasis.
_SUSPECT = re.compile(r"(?!\.(?: |\Z)|(?<=[a-zA-Z0-9])_[a-zA-Z0-9])[^a-zA-Z0-9]")
# Unicode counts these as letters or marks.
_INVISIBLE = re.compile("FILLER|SELECTOR|JOINER|INHERENT")


def inert(text: str) -> str:
    """One line that reads like the text, and that no service takes for markup, a link or a mention."""
    return _SUSPECT.sub(lambda found: _shown(found[0]), text)


def _shown(char: str) -> str:
    if char in _HARMLESS or _is_writing(char):
        return char
    return _STAND_INS.get(char) or f"(U{ord(char):04X})"


def _is_writing(char: str) -> bool:
    return (
        not char.isascii()
        and unicodedata.category(char).startswith(("L", "N", "Mn", "Mc", "Sc"))
        and unicodedata.is_normalized("NFKC", char)
        and not _INVISIBLE.search(unicodedata.name(char, ""))
    )
