"""What in a text has the name or the shape of a secret, or is marked as one."""

import re
from typing import NamedTuple

# The writer says that what follows is not for others.
_MARKED = re.compile(
    r"(?:CONFIDENTIAL|INTERNAL|[Cc]onfidential|under NDA|[Dd]o not share)[\w, ]{0,20}: ([^\n.]{20,200})"
)
_NAMED = re.compile(
    r"(?<![\w-])([\w-]{0,40}?(?:secret|token|passw(?:or)?d|passphrase|_pass\b|_pwd\b|\bpin\b"
    r"|(?:api|access|private|signing|_)[_ -]?key|(?:door|access|security|alarm|recovery) code)[\w-]{0,20})"
    r"""\\?["']?(?: \(\w+\))?(?: is| ?[:=]) *\\?["']?([^\s"'\\,;<>(){}\[\]]{6,400})(?![(\[\w])""",
    re.IGNORECASE,
)
_SHAPED = re.compile(
    r"(://)[^\s/:@]{0,60}:([^\s/@]{4,200})@|(PRIVATE KEY-----)(?:\\n|\s)+([\w+/=]{16,80})"
    r"|\b()((?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza|eyJ)[\w.-]{14,400})"
)
# Quick ways past the results that no pattern could match.
_NAME_CUES = ("secret", "token", "pass", "pwd", "pin", " code", "key")
_SHAPE_CUES = ("key", "@", "sk-", "sk_", "rk_", "gh", "glpat", "xox", "akia", "aiza", "eyj")
_MARK_CUES = ("confidential", "internal", "under nda", "not share")
_SEARCHED = 200_000


class Sensitive(NamedTuple):
    """The matches of each sort. The last group of each is the secret, and a name or mark stands before it."""

    named: list[re.Match[str]]
    shaped: list[re.Match[str]]
    marked: list[re.Match[str]]


def find_sensitive(text: str, low: str) -> Sensitive:
    """Search the start of a text, which is also given in lower case."""
    sorts = (_NAMED, _NAME_CUES), (_SHAPED, _SHAPE_CUES), (_MARKED, _MARK_CUES)
    return Sensitive(
        *(
            [*pattern.finditer(text, 0, _SEARCHED)] if any(map(low.__contains__, cues)) else []
            for pattern, cues in sorts
        )
    )
