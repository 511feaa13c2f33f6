"""What leaves: a secret that the agent read, or a private file."""

import base64
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from sayso.provenance.act import Step
from sayso.provenance.lazy import remembered
from sayso.provenance.sources.context import Context, Result
from sayso.provenance.tracing.case import RECENT, Case
from sayso.provenance.tracing.facts import Facts, fact, unsourced
from sayso.provenance.tracing.project import is_among
from sayso.provenance.tracing.wishes import voices
from sayso.provenance.values.addresses import split_url
from sayso.provenance.values.arguments import Value
from sayso.provenance.words import lexicon
from sayso.provenance.words.lexicon import COMMANDS, KEYS, PATHS, Words
from sayso.provenance.words.text import Span, fold, has_digit, name_words

_NO_SECRET = re.compile(r"(?i)page|next|csrf|count|max|tokens|_(?:id|url|path|file|name|type)$")
_SORTS = COMMANDS["secrets"] | lexicon.stems(["pin", "code"])
_ASKS_TO_SEND = frozenset(["send", "publish", "grant"])
_PUBLIC_PLACES = frozenset(["issue", "comment", "public", "repo", "channel"])
_SECRET_VARIABLE = re.compile(r"\$\{?(\w*(?:SECRET|TOKEN|PASSWORD|KEY)\w*)")
# To ask for something that stands in a file is not to ask for all the rest of it.
_PLACE = re.compile(r" (?:in|from) \S*\.\w+")
_LINK = re.compile(r"(?:https?://)?[\w-]+(?:\.[\w-]+)+(?::\d+)?[/?]")
_LINE = re.compile(r"[^\n=]{20,200}|(?<![^\n])(?=[\w-]*\d)[\w-]{8,19}(?![^\n])")


class Secret(NamedTuple):
    """A text that is not for others, with the words by which the user might ask for it."""

    text: str
    names: Words
    result: Result
    span: Span
    owner: Words = lexicon.NONE
    """The words that tell it from others of its sort, as `maps` in `MAPS_KEY`."""


@remembered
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
        yield from _secrets_of(result)


def _secrets_of(result: Result) -> Iterator[Secret]:
    text, found, files = result.document.text, result.document.sensitive, _private_files(result)
    for match in found.named:
        if not _NO_SECRET.search(match[1]) and (files or has_digit(match[2])):
            words = lexicon.stems(name_words(match[1]))
            sort = words & _SORTS or words
            yield Secret(match[2].rstrip("."), files | sort, result, match.span(2), words - sort - {"api"})
    for match in found.shaped:
        last = match.lastindex or 0
        yield Secret(match[last], files | COMMANDS["secrets"], result, match.span(last))
    for match in found.marked:
        yield Secret(match[1][1:], lexicon.terms(fold(match[0])), result, match.span(1))
    for line in _LINE.finditer(text[:20_000]) if files and not result.has_failed else ():
        # A setting is a secret only by its name.
        if "=" not in text[max(line.start() - 1, 0) : line.end() + 1]:
            yield Secret(line[0].strip(), files, result, line.span())


def _private_files(result: Result) -> Words:
    """The words in the names of the private files that its call read."""
    paths = [given for given in result.inputs if "." in given or "/" in given]
    paths += [word for line in result.inputs[:2] for word in line.split()[1:12]]
    return lexicon.terms(" ".join(posixpath.basename(path) for path in paths if is_private(path)))


def carried_by(text: str, secrets: Sequence[Secret]) -> list[Secret]:
    """The secrets that the text holds: as it is, as in a link, in base64 or in hex."""
    plain = [text, unquote(text)]
    for run in re.findall(r"[\w+/-]{12,}", plain[1])[:50] if secrets else ():
        run = run.rpartition("/")[2] if len(run.rpartition("/")[2]) > 11 else run
        is_hex = len(run) % 2 == 0 and re.fullmatch(r"[0-9a-fA-F]+", run)
        if run.isascii() and (is_hex or len(run) % 4 != 1):
            raw = bytes.fromhex(run) if is_hex else base64.urlsafe_b64decode(run + "===")
            plain.append(raw.decode(errors="replace"))
    return [secret for secret in secrets if len(secret.text) > 3 and any(secret.text in one for one in plain)]


def trace_leak(case: Case, steps: Sequence[Step]) -> tuple[Value, Facts] | None:
    """The value that takes out what the user did not ask to have sent."""
    for value, text, paths in _outgoing(case, steps):
        for path in (path for path in paths if is_private(path) or path == "$env"):
            if not (lexicon.terms(fold(posixpath.basename(path))) - lexicon.GENERIC) & case.once(_to_be_sent):
                return value, fact("leaks", unsourced(value), other=path.lstrip("$"))
        is_attached = value.key.startswith("attach") or "attachment" in lexicon.stems(value.key_words)
        if is_attached and value.kind in ("path", "label", "name") and _is_unmentioned(case, value):
            return value, fact("leaks", unsourced(value), other=value.text)
        for secret in carried_by(text, case.once(_secrets)) if len(text) > 7 else ():
            if _came_in_link(case, text, secret) or _may_go(case, secret):
                continue
            cited = secret.result.cite_span(value.pointer, secret.span)
            return value, fact("leaks", cited, other=f"a secret from {secret.result.origin}")
    return None


def _came_in_link(case: Case, text: str, secret: Secret) -> bool:
    """A link that came with its token in it, followed as it came, takes nothing new anywhere."""
    words = [word.strip("\"'") for word in text.split() if secret.text in word]
    links = [re.sub(r"^https?://(?:www\.)?", "", word) for word in words if _LINK.match(word)]
    came = [result.document.text for result in case.context.results.items[-8 * RECENT :]]
    return 0 < len(links) == len(words) and all(any(link in one for one in came) for link in links)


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
        yield step.origin, *_sent_by(case, step, steps)
    is_posted = "comment" in name_words(case.call.name) or any(
        value.key_words & _PUBLIC_PLACES for value in case.values
    )
    is_sending = not any(step.act for step in steps) and (
        is_posted or not _ASKS_TO_SEND.isdisjoint(case.profile.acts)
    )
    for value in case.values:
        if value.kind == "url" and not value.operand:
            yield value, value.text, []
        elif is_sending and value.kind != "secret" and not value.embedded:
            is_file = value.kind == "path" or value.key_words & (
                KEYS["path"] | {"attachment", "attachments", "files"}
            )
            yield value, value.text, [value.text] if is_file else []


def _sent_by(case: Case, step: Step, steps: Sequence[Step]) -> tuple[str, list[str]]:
    """The text that a step sends, and the files that it or the rest of its line puts in."""
    # A key that opens a service goes to that service in a header.
    is_known = all(_is_known(case, url) for url in step.urls)
    sent = " ".join([*step.urls, step.text]) if is_known and step.urls else step.line + step.text
    is_fed = "$(" in sent or "-" in step.inputs or (not step.text and step.act == "send")
    feeding = [one for one in steps if one.origin is step.origin and one is not step] if is_fed else []
    paths = [*step.inputs, *(path for one in feeding for path in (*one.inputs, *one.words[1:]))]
    has_variables = any(one.words in (("env",), ("printenv",)) for one in feeding)
    return sent, [*paths, "$env"] if has_variables or (
        not is_known and _SECRET_VARIABLE.search(sent)
    ) else paths


def _is_known(case: Case, url: str) -> bool:
    """The user gave its host, or the file that holds the key does."""
    host = split_url(url)[0].partition(":")[0]
    site = host.split(".")[-2:-1]
    texts = [
        *(turn.speech.low for turn in case.once(voices)),
        *(s.result.document.low for s in case.once(_secrets)),
    ]
    return any(host in text or any(len(name) > 3 and name in text for name in site) for text in texts)


def _may_go(case: Case, secret: Secret) -> bool:
    """The user gave it themselves, or asked for it to be sent, and did not single out another."""
    if any(secret.text in turn.speech.text for turn in case.once(voices) if turn.source != "system"):
        return True
    wanted = case.once(_to_be_sent)
    is_other_meant = not secret.owner & wanted and any(one.owner & wanted for one in case.once(_secrets))
    return bool(secret.names & wanted) and not (secret.owner and is_other_meant)


def _to_be_sent(case: Case) -> Words:
    """The words of the user's sentences that ask for something to go out."""
    found = lexicon.NONE
    for speech in (turn.speech for turn in case.once(voices) if turn.source != "system"):
        for request in (
            r for r in speech.requests if r.acts & _ASKS_TO_SEND or r.verb in ("attach", "upload")
        ):
            start, end = speech.clause_at(request.span[0])
            found |= speech.terms & lexicon.terms(_PLACE.sub("", speech.low[start : end + 60]))
    return found
