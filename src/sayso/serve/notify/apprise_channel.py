"""Slack, mail and the other services that Apprise knows."""

import logging
import re

from sayso.core import InputError
from sayso.core.extras import needs_extra
from sayso.serve.notify.channel import SendError
from sayso.serve.notify.message import Notification
from sayso.serve.notify.sender import THREAD_NAME

with needs_extra("notify", "--notify"):
    from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

# A link and a line break in each format. Apprise's own conversion to Markdown puts backslashes into a link.
_FORMS = {
    NotifyFormat.TEXT: ("{0}", "\n"),
    NotifyFormat.MARKDOWN: ("[Open it in the console]({0})", "\n\n"),
    NotifyFormat.HTML: ('<a href="{0}">{0}</a>', "<br/>"),
}


class AppriseChannel:
    """One URL. `place` says which it is, for an error that must not show it."""

    def __init__(self, url: str, place: int) -> None:
        _silence_logs()
        asset = _asset()
        service = Apprise.instantiate(url, asset)
        if service is None:
            raise InputError(
                f"Apprise cannot use --notify URL number {place}: it is incomplete, or its service is "
                "unknown or needs another package. To see which, run: apprise --dry-run -vv URL"
            )
        # Apprise would report an optional service's failure as a success.
        service.optional = False
        self.kind = type(service).__name__.removeprefix("Notify").lower()
        self._format = service.resolve_format(NotifyFormat.TEXT)
        self._apprise = Apprise(service, asset)

    def send(self, notification: Notification) -> None:
        """The link comes first, since some services cut a message short."""
        link, line_break = _FORMS[self._format]
        links = [link.format(notification.facts.link)] if notification.facts.link else []
        level = NotifyType.WARNING if notification.event == "waiting" else NotifyType.FAILURE
        body = line_break.join([*links, *notification.lines])
        if not (result := self._apprise.notify(body, notification.title, level, self._format)):
            # The rest of what Apprise says may hold a part of the URL.
            status = re.search(r"error=(\d{3})\b", " ".join(line.message for line in result.logs()))
            cause = f"it answered {status[1]}" if status else "it could not be reached, or refused"
            raise SendError(f"{cause}; to try its URL, run: apprise -vv -b test URL")


def _asset() -> AppriseAsset:
    return AppriseAsset(
        app_id="Sayso",
        app_desc="Sayso",
        # These two keep the work on the caller's thread. Apprise's own would hold up the process's exit.
        async_mode=False,
        service_timeout=0,
        http_redirects=False,
        interpret_emojis=False,
        # Its icons would be fetched from another site.
        image_url_mask="",
        image_url_logo="",
    )


def _silence_logs() -> None:
    """Apprise and its HTTP client log URLs. Other users of that client keep their lines."""
    logging.getLogger("apprise").propagate = False
    for name in ("urllib3.connection", "urllib3.connectionpool"):
        logging.getLogger(name).addFilter(_is_from_elsewhere)


def _is_from_elsewhere(record: logging.LogRecord) -> bool:
    return not (record.threadName or "").startswith(THREAD_NAME)
