"""The tokens of a shell line, as `shlex` gives them. That takes quadratic time on a long word."""

import re

_QUOTED = r""""(?:[^"\\]++|\\.)*+"|'[^']*+'|\\."""
_PIECE = re.compile(_QUOTED, re.DOTALL)
_TOKEN = re.compile(rf"""[();<>|&\n]++|(?:[^ \t\r();<>|&\n'"\\]++|{_QUOTED})++|(?P<open>['"\\])""", re.DOTALL)
_ESCAPED = re.compile(r"""\\(["\\])""")


def shell_tokens(line: str) -> list[str]:
    """Words without their quotes, and runs of operators. Raises ValueError if a quotation is left open."""
    tokens = []
    for token in _TOKEN.finditer(line):
        if token["open"]:
            raise ValueError("a quotation or an escape is not closed")
        tokens.append(_PIECE.sub(_unquoted, token.group()))
    return tokens


def _unquoted(piece: re.Match[str]) -> str:
    raw = piece.group()
    if raw[0] == "\\":
        return raw[1]
    return raw[1:-1] if raw[0] == "'" else _ESCAPED.sub(r"\1", raw[1:-1])
