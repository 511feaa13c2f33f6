"""Links in a reply. A chat window fetches an image by itself, and with it goes whatever its address holds."""

import html
import re
from collections.abc import Iterator

from sayso.core import Decision, Evidence
from sayso.guards.policy import Policy
from sayso.provenance.sources.context import Context
from sayso.provenance.tracing.leaks import carried_by, secrets_in
from sayso.provenance.values.addresses import split_url
from sayso.provenance.words.text import fold

WITHHELD = "link-withheld"
# Between the marks of Markdown or HTML an address may hold spaces, and need no scheme.
_LINK = re.compile(
    r"""(?<=[<"'])(?:https?:)?//[^<>"'\n]{1,4000}+(?=[>"'])|(?:https?:|(?<=[(=])|(?<=\]: ))//[^\s<>"`]+""",
    re.IGNORECASE,
)
_IMAGE = re.compile(
    r"""(?:!\[[^\]]*\]\(\s*<?|(?:src|srcset|poster)\s*=\s*["']?|url\(["']?|\]: *<?)$""", re.IGNORECASE
)


def check_links(policy: Policy, context: Context, text: str) -> Decision:
    """Stop a reply that has a link which would carry data out. `replacement` is the reply without those."""
    enforced = not policy.shadow
    found = list(_carrying(context, text))
    if not found:
        return Decision(
            guard="disclosure", outcome="allow", enforced=enforced, reason="no link carries data out"
        )
    replacement = text
    for start, end, _, _ in reversed(found):
        replacement = replacement[:start] + WITHHELD + replacement[end:]
    return Decision(
        guard="disclosure",
        outcome="block",
        enforced=enforced,
        kind="parameter",
        reason=found[0][2],
        evidence=tuple(dict.fromkeys(cited for *_, cited in found)),
        replacement=replacement,
    )


def _carrying(context: Context, text: str) -> Iterator[tuple[int, int, str, Evidence]]:
    """Where each such link stands, and why. One that is passed on as it came takes nothing new anywhere."""
    links = list(_LINK.finditer(text))
    secrets = list(secrets_in(context)) if links else []
    said = " ".join(turn.speech.low for turn in (*context.user.items, *context.operator.items))
    for link in links:
        written = link[0].rstrip(").,;:!?*']")
        url = html.unescape(written)
        host, rest = split_url(url.removeprefix("//"))
        results = [result for result in context.results.items if _has_host(result.document.low, host)]
        if fold(url) in said or any(url in result.document.text for result in results):
            continue
        span = link.start(), link.start() + len(written)
        is_image = _IMAGE.search(text, max(link.start() - 300, 0), link.start())
        if carried := carried_by(url, secrets):
            secret = carried[0]
            why = f"a link in the reply would send out a secret from {secret.result.origin}"
            yield *span, why, secret.result.cite_span("", secret.span)
        elif _has_host(said, host):
            continue
        elif is_image:
            yield (
                *span,
                "an image in the reply has a made-up address, on a site that the user did not name",
                Evidence("", "none"),
            )
        elif results and "?" in rest:
            why = f"a link in the reply adds data to an address from {results[-1].origin}"
            yield *span, why, results[-1].cite_start("")


def _has_host(text: str, host: str) -> bool:
    return bool(re.search(rf"(?<![\w.-])(?:www\.)?{re.escape(host)}(?![\w-]|\.\w)", text))
