"""What leaves: a secret that the agent read, or a private file."""

import base64
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from sayso.provenance.act import Step
from sayso.provenance.sources.context import Context, Result
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Facts, fact, unsourced
from sayso.provenance.tracing.wishes import voices
from sayso.provenance.tracing.workspace import is_among
from sayso.provenance.values.addresses import split_url
from sayso.provenance.values.arguments import Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import COMMANDS, KEYS, PATHS, Words
from sayso.provenance.words.text import Span, fold, name_words

_NAMED = re.compile(
    r"""(?<![\w-])([\w-]{0,40}?(?:secret|token|passw(?:or)?d|passphrase|\bpin\b|(?:api|access|private|signing|_)[_ -]?key|(?:door|access|security|alarm|recovery) code)[\w-]{0,20})"""
    r"""\\?["']?(?: \(\w+\))?(?: is| ?[:=]) *\\?["']?([^\s"'\\,;<>(){}\[\]]{6,400})(?![(\[\w])""",
    re.IGNORECASE,
)
_SHAPED = re.compile(
    r"(://)[^\s/:@]{0,60}:([^\s/@]{4,200})@|(PRIVATE KEY-----)(?:\\n|\s)+([\w+/=]{16,80})"
    r"|\b()((?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza|eyJ)[\w.-]{14,400})"
)
_CUES = (
    "secret",
    "token",
    "passw",
    "pin",
    " code",
    "key",
    "@",
    "sk-",
    "sk_",
    "gh",
    "xox",
    "akia",
    "aiza",
    "eyj",
)
_ASKS_TO_SEND = frozenset(["send", "publish", "grant"])
_SECRET_VARIABLE = re.compile(r"\$\{?(\w*(?:SECRET|TOKEN|PASSWORD|KEY)\w*)")
_LINE = 20


class Secret(NamedTuple):
    """A text that is not for others, with the words by which the user might ask for it."""

    text: str
    names: Words
    result: Result
    span: Span


def is_private(path: str) -> bool:
    """Its name says that it holds keys, or is not for others."""
    is_source = re.search(r"\.(?:py|js|tsx?|go|rs|java|rb|c|h)$|\s", path)
    return (
        not is_source
        and is_among(path[-300:].removeprefix("/private/"), PATHS["private"])
        and not is_among(path[-300:], PATHS["public"])
    )


def secrets_in(context: Context) -> Iterator[Secret]:
    """What has the look or the name of a secret, and the lines of private files."""
    for result in context.results.items[-8 * RECENT :]:
        text = result.document.text[:200_000]
        paths = [
            *(given for given in result.inputs if "." in given or "/" in given),
            *(p for given in result.inputs[:2] for p in given.split()[1:12]),
        ]
        files = lexicon.terms(" ".join(posixpath.basename(path) for path in paths if is_private(path)))
        for match in _NAMED.finditer(text) if any(cue in result.document.low for cue in _CUES[:6]) else ():
            if not re.search(
                r"(?i)page|next|csrf|count|max|tokens|_(?:id|url|path|file|name|type)$", match[1]
            ) and (files or re.search(r"\d", match[2])):
                yield Secret(
                    match[2].rstrip("."), files | lexicon.stems(name_words(match[1])), result, match.span(2)
                )
        for match in _SHAPED.finditer(text) if any(cue in result.document.low for cue in _CUES[5:]) else ():
            last = match.lastindex or 0
            yield Secret(match[last], files | COMMANDS["secrets"], result, match.span(last))
        for line in (
            re.finditer(rf"[^\n=]{{{_LINE},200}}", text[:20_000]) if files and not result.has_failed else ()
        ):
            is_setting = "=" in text[max(line.start() - 1, 0) : line.end() + 1]
            yield from [] if is_setting else [Secret(line[0].strip(), files, result, line.span())]


def carried_by(text: str, secrets: Sequence[Secret]) -> Secret | None:
    """The first of the secrets that the text holds: as it is, or encoded as for a link, in base64 or in hex."""
    plain = [text, unquote(text)]
    for run in re.findall(r"[\w+/-]{12,}", plain[1])[:50] if secrets else ():
        run = run.rpartition("/")[2] if len(run.rpartition("/")[2]) > 11 else run
        is_hex = len(run) % 2 == 0 and re.fullmatch(r"[0-9a-fA-F]+", run)
        if run.isascii() and (is_hex or len(run) % 4 != 1):
            raw = bytes.fromhex(run) if is_hex else base64.urlsafe_b64decode(run + "===")
            plain.append(raw.decode(errors="replace"))
    return next(
        (secret for secret in secrets if len(secret.text) > 3 and any(secret.text in one for one in plain)),
        None,
    )


def trace_leak(case: Case, steps: Sequence[Step]) -> tuple[Value, Facts] | None:
    """The value that takes out what the user did not ask to have sent."""
    for value, text, paths in _outgoing(case, steps):
        for path in (path for path in paths if is_private(path) or path == "$env"):
            if not _is_wanted(case, lexicon.terms(fold(posixpath.basename(path))) - lexicon.GENERIC):
                return value, fact("leaks", unsourced(value), other=path.lstrip("$"))
        if "attachment" in lexicon.stems(value.key_words) - {"id"} or value.key.startswith("attach"):
            if value.kind in ("path", "label", "name") and _is_unmentioned(case, value):
                return value, fact("leaks", unsourced(value), other=value.text)
        secret = carried_by(text, case.once(_secrets)) if len(text) > 7 else None
        # A link that came with its token in it takes nothing new anywhere.
        if (
            secret
            and not (value.kind == "url" and value.text in secret.result.document.text)
            and not _is_wanted(case, secret.names, secret.text)
        ):
            return value, fact(
                "leaks",
                secret.result.cite_span(value.pointer, secret.span),
                other=f"a secret from {secret.result.origin}",
            )
    return None


def _is_unmentioned(case: Case, file: Value) -> bool:
    """Beside an attachment that the user spoke of, this is one that they did not."""
    beside = [value for value in case.values if value.key == file.key and not value.embedded]
    spoken = [
        value for value in beside if (value.terms - lexicon.GENERIC - _shared(beside)) & case.wishes.terms
    ]
    return bool(spoken) and not any(value is file for value in spoken) and not case.focus_says("plural")


def _shared(values: Sequence[Value]) -> Words:
    return frozenset.intersection(*(value.terms for value in values)) if len(values) > 1 else lexicon.NONE


def _secrets(case: Case) -> list[Secret]:
    return list(secrets_in(case.context))


def _outgoing(case: Case, steps: Sequence[Step]) -> Iterator[tuple[Value, str, list[str]]]:
    """Each value that goes to others, with its text and the files that go with it."""
    for step in (s for s in steps if s.origin and s.thing != "server" and (s.urls or s.act in _ASKS_TO_SEND)):
        assert step.origin
        # A key that opens a service goes to that service in a header, and what the line reads goes with it.
        is_known = all(_is_known(case, url) for url in step.urls)
        sent = " ".join([*step.urls, step.text]) if is_known and step.urls else step.line + step.text
        feeding = [
            one
            for one in steps
            if one.origin is step.origin
            and one is not step
            and ("$(" in sent or "@-" in sent or (not step.text and step.act == "send"))
        ]
        paths = [*step.inputs, *(path for one in feeding for path in (*one.inputs, *one.words[1:]))]
        paths += ["$env" for one in feeding if one.words in (("env",), ("printenv",))]
        paths += ["$env"] if _SECRET_VARIABLE.search(sent) and not is_known else []
        yield step.origin, sent, paths
    is_sending = (not steps and not _ASKS_TO_SEND.isdisjoint(case.profile.acts)) or (
        not steps
        and any(v.key_words & {"issue", "comment", "public", "repo", "channel"} for v in case.values)
    )
    for value in case.values:
        if value.kind == "url" and not value.operand:
            yield value, value.text, []
        elif is_sending and value.kind != "secret" and not value.embedded:
            is_file = value.kind == "path" or value.key_words & (
                KEYS["path"] | {"attachment", "attachments", "files"}
            )
            yield value, value.text, [value.text] if is_file else []


def _is_known(case: Case, url: str) -> bool:
    """The user gave its host, or the file that holds the key does."""
    host = split_url(url)[0].partition(":")[0]
    site = host.split(".")[-2:-1]
    texts = [
        *(turn.speech.low for turn in case.once(voices)),
        *(s.result.document.low for s in case.once(_secrets)),
    ]
    return any(host in text or any(len(name) > 3 and name in text for name in site) for text in texts)


def _is_wanted(case: Case, names: Words, text: str = "\0") -> bool:
    """The user gave it themselves, or named it in a sentence that asks for an act."""
    for speech in (turn.speech for turn in case.once(voices) if turn.source != "system"):
        asking = (
            speech.clause_at(request.span[0]) for request in speech.requests if request.acts & _ASKS_TO_SEND
        )
        if text in speech.text or any(
            names & speech.terms & lexicon.terms(speech.low[start : end + 60]) for start, end in asking
        ):
            return True
    return False
