"""Sayso keeps an LLM agent to what its user asked, and proves how well it does so."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sayso.core import Decision as Decision
    from sayso.core import Evidence as Evidence
    from sayso.core import Identity as Identity
    from sayso.core import InputError as InputError
    from sayso.core import PolicyError as PolicyError
    from sayso.core import SaysoError as SaysoError
    from sayso.guards.answer.record import Answer as Answer
    from sayso.guards.guard import Guard as Guard
    from sayso.guards.policy import Policy as Policy
    from sayso.guards.policy import ToolPolicy as ToolPolicy

__version__ = "0.1.0"

# Names load on first use, so that importing the package costs nothing.
_HOMES = {
    "Answer": "sayso.guards.answer.record",
    "Decision": "sayso.core",
    "Evidence": "sayso.core",
    "Guard": "sayso.guards.guard",
    "Identity": "sayso.core",
    "InputError": "sayso.core",
    "Policy": "sayso.guards.policy",
    "PolicyError": "sayso.core",
    "SaysoError": "sayso.core",
    "ToolPolicy": "sayso.guards.policy",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sayso' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
