"""Tells people that a call waits or was blocked. Start at `Notifier`."""

from sayso.core.extras import needs_extra
from sayso.serve.notify.settings import NotifySettings

with needs_extra("serve", "The proxy"):
    from sayso.serve.notify.notifier import Notifier

__all__ = ["Notifier", "NotifySettings"]
