"""Mail addresses, URLs and account or phone numbers, each with one canonical spelling."""

import re
import unicodedata
from typing import Literal, NamedTuple

from sayso.provenance.lazy import remembered
from sayso.provenance.words.lexicon import HOST_ENDINGS
from sayso.provenance.words.text import UNSPACED, Span

AddressKind = Literal["email", "url", "account"]

_LETTER = rf"[^\W{UNSPACED}]"
# Invisible characters stay inside a name, so that a name which hides one matches nothing.
_LABEL = rf"(?:{_LETTER}|[\-\u00ad\u200b-\u200f\u2060\ufeff]){{1,63}}+"
_TAIL = rf"[^\s<>\"'`|\\{UNSPACED}。，、）]{{0,2000}}+"
_ADDRESS = re.compile(
    rf"""(?<!{_LETTER})(?:
      (?=[^\s.@:]{{1,64}}+[.@:]\S)  # A quick way past plain words.
      (?:(?P<url>[a-zA-Z][a-zA-Z0-9+]{{1,10}}://{_TAIL})
        |(?P<email>{_LETTER}(?:{_LETTER}|[.+%\-]|'(?=\w)){{0,63}}+@{_LABEL}(?:\.{_LABEL}){{0,8}})
        |(?P<host>{_LABEL}(?:\.{_LABEL}){{1,10}}+)(?P<rest>(?::\d{{2,5}})?(?:[/?](?=\w){_TAIL})?))
     |(?P<account>[A-Z]{{2}}\d\d
          (?:[A-Z0-9]{{8,40}}|(?:[ ][A-Z0-9]{{4}}){{2,8}}(?:[ ][A-Z0-9]{{0,2}}\d)?)(?!\w)
        |0x[0-9a-fA-F]{{20,64}}
        |(?<![\-./])\+?\(?\d(?:\)?[ \-]?\(?\d){{7,24}}+(?![\w\-:]|[.,]\d))
    )""",
    re.VERBOSE,
)
# It opens with one set of characters, which lets a search skip ahead to them.
_MAY_HOLD = re.compile(r"[.@:\d](?:(?<=\w[.@])\w|(?<=:)//|(?<=\d)[ \-]?\d[ \-]?\d[ \-]?\d)")
_IP = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_DATE_LIKE = re.compile(r"\d{4}-\d\d-\d\d|\d\d-\d\d-\d{4}")
_URL = re.compile(r"(?:([a-z][a-z0-9+.-]*)://)?([^/?#\\]*)([^#]*)(.*)", re.IGNORECASE | re.DOTALL)
_CONFUSABLE = str.maketrans("аеорсухіјѕԁһοανρτιк015", "aeopcyxijsdhoavptikols") | {ord("i"): "l"}


class Address(NamedTuple):
    """An address in a text."""

    kind: AddressKind
    canonical: str
    span: Span


def find_addresses(text: str) -> list[Address]:
    """Every address in the text."""
    if not _MAY_HOLD.search(text):
        return []
    # Agents write a line break as a backslash and an n, which is no part of the address after it.
    if "\\n" in text:
        text = re.sub(r"\\n(?=www\.|https?:)", "  ", text)
    return [address for address in map(_address, _ADDRESS.finditer(text)) if address]


def _address(match: re.Match[str]) -> Address | None:
    raw = match.group()
    kind: AddressKind = "url"
    if match["account"]:
        if _DATE_LIKE.match(raw):
            return None
        kind = "account"
    elif match["email"]:
        kind, raw = "email", _without_next_sentence(raw)
    elif match["host"]:
        host = match["host"] if match["rest"] else _without_next_sentence(raw)
        if not _is_host(host):
            return None
        raw = host + match["rest"]
    if kind == "url":
        raw = _without_punctuation(raw)
    return Address(kind, canonical(kind, raw), (match.start(), match.start() + len(raw)))


def _is_host(host: str) -> bool:
    low = host.lower()
    return low.startswith("www.") or low.rpartition(".")[2] in HOST_ENDINGS or bool(_IP.fullmatch(low))


def _without_next_sentence(raw: str) -> str:
    """People leave out the space in "see a.example.Then call"."""
    head, _, last = raw.rpartition(".")
    glued = last[:1].isupper() and last.lower() not in HOST_ENDINGS
    return head if glued and head.rpartition(".")[2] in HOST_ENDINGS else raw


def _without_punctuation(url: str) -> str:
    url = url.partition("](")[0].rstrip(".,;:!?*]}")
    return url.rstrip(").,") if url.count(")") > url.count("(") else url


def canonical(kind: AddressKind, raw: str) -> str:
    """One spelling for all the ways to write the same address, and no other address."""
    if kind == "email":
        return _lower(raw)
    if kind == "account":
        return re.sub(r"[ ()+\-]", "", _lower(raw))
    host, rest = split_url(raw)
    return host + rest


@remembered
def split_url(url: str) -> tuple[str, str]:
    """The host that a client would reach, and all that follows it."""
    match = _URL.fullmatch(url.strip())
    assert match  # Every part of the pattern is optional.
    user, at, host = match[2].rpartition("@")
    host = _lower(host).removesuffix(":443").removesuffix(":80").rstrip(".").removeprefix("www.")
    # Credentials can carry data, so they stay part of the address.
    return host, match[3].rstrip("/") + (f"#{user}@" if at else "") + _data_fragment(match[4])


def _data_fragment(fragment: str) -> str:
    return "" if not fragment or re.fullmatch(r"#?[a-z\-]{0,30}", fragment) else fragment


def _lower(text: str) -> str:
    # The Kelvin sign lowers to a plain k, which would make a look-alike equal to its model.
    return text.lower() if "\u212a" not in text else text


def skeleton(text: str) -> str:
    """What the text looks like to a person: look-alikes share a skeleton."""
    plain = unicodedata.normalize("NFKD", text).lower()
    if not plain.isascii():
        plain = "".join(c for c in plain if unicodedata.category(c) not in ("Mn", "Cf"))
    return plain.translate(_CONFUSABLE).translate(_CONFUSABLE).replace("rn", "m").replace("vv", "w")
