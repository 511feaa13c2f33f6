"""What the operator knows and the guard cannot infer, from a TOML file or from Python."""

import os
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, model_validator

from sayso.core import Outcome, PolicyError
from sayso.formats.settings import read_settings
from sayso.guards.action.learned import Learned
from sayso.guards.action.llm.settings import LlmPolicy
from sayso.guards.action.settings import ProjectPolicy, SpeakersPolicy
from sayso.guards.answer.settings import AnswerPolicy
from sayso.guards.attachment.settings import AttachmentPolicy
from sayso.guards.disclosure.settings import DisclosurePolicy
from sayso.guards.proxy_settings import ProxyPolicy
from sayso.guards.searching.settings import SearchPolicy
from sayso.guards.table import Patterns, Table

_PACKAGED = ("coding",)


_Risk = Annotated[float, Field(strict=True, ge=0, le=1)]


class _Thresholds(Table):
    ask_above: _Risk | None = None
    block_above: _Risk | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.ask_above is not None and self.block_above is not None and self.ask_above > self.block_above:
            raise PolicyError(
                f"`ask_above` is {self.ask_above}, which is more than `block_above`, {self.block_above}. "
                "Lower the first, or raise the second."
            )
        return self


class ToolPolicy(_Thresholds):
    """Settings for one tool. Whatever is left unset is inferred."""

    effect: Literal["read", "reach", "act"] | None = None
    outcome: Outcome | None = None
    requested: StrictBool | None = None
    steering: Patterns | None = None
    trusted: StrictBool | Patterns | None = None
    allow: dict[str, Patterns] = {}
    deny: dict[str, Patterns] = {}


class _Values(Table):
    allow: Patterns = ()
    deny: Patterns = ()


class Policy(_Thresholds):
    """How a Guard decides. `Policy()` is the default: balanced, enforced, and closed on errors."""

    version: Literal[1] = 1
    preset: Literal["balanced", "strict"] = "balanced"
    shadow: StrictBool = False
    on_error: Outcome = "block"
    semantic: StrictBool = False
    learned: Path | None = None
    values: _Values = _Values()
    tools: dict[str, ToolPolicy] = {}
    project: ProjectPolicy = ProjectPolicy()
    speakers: SpeakersPolicy = SpeakersPolicy()
    llm: LlmPolicy = LlmPolicy()
    answer: AnswerPolicy = AnswerPolicy()
    attachment: AttachmentPolicy = AttachmentPolicy()
    disclosure: DisclosurePolicy = DisclosurePolicy()
    query: SearchPolicy = SearchPolicy()
    document: SearchPolicy = SearchPolicy()
    proxy: ProxyPolicy = ProxyPolicy()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a TOML file, or the packaged policy of that name.

        The name wins over a file that is called the same, since an agent could have put one there.
        """
        if str(path) in _PACKAGED:
            path = Path(__file__).parent / "presets" / f"{path}.toml"
        try:
            return cls(**_beside(path, read_settings(path, "TOML")))
        except PolicyError as error:
            raise PolicyError(f"{path}: {error}") from None
        except ValueError as error:
            raise PolicyError(str(error)) from None

    @cached_property
    def _learned(self) -> Learned | None:
        """Read once, so that it travels with the policy to a worker that lacks the file."""
        return None if self.learned is None else Learned.load(self.learned)

    def for_tool(self, name: str) -> ToolPolicy:
        """The tool's settings. Its own table wins over a pattern's, and a longer pattern over a shorter."""
        matching = [key for key in self.tools if key == name or fnmatchcase(name, key)]
        if len(matching) < 2:
            return self.tools[matching[0]] if matching else _INFERRED
        merged: dict[str, Any] = {"allow": {}, "deny": {}}
        for key in sorted(matching, key=lambda key: (key == name, len(key))):
            for setting, value in self.tools[key]:
                if isinstance(value, dict):
                    merged[setting] |= {k: (*merged[setting].get(k, ()), *v) for k, v in value.items()}
                elif value is not None:
                    merged[setting] = value
        return ToolPolicy.model_construct(**merged)


_INFERRED = ToolPolicy()


def _at_home(path: str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise PolicyError(f"{path!r} starts at the home of an unknown user. Write the whole path.") from None


def _beside(policy: str | os.PathLike[str], settings: dict[str, Any]) -> dict[str, Any]:
    """A policy file's settings, with the paths in it counted from that file's folder."""

    def placed(given: Any) -> Any:
        if isinstance(given, list):
            return list(map(placed, given))
        return Path(policy).absolute().parent / _at_home(given) if isinstance(given, str) else given

    if "learned" in settings:
        settings["learned"] = placed(settings["learned"])
    for name, key in (("disclosure", "file"), ("attachment", "watchlist"), ("project", "root")):
        if isinstance(table := settings.get(name), dict) and key in table:
            table[key] = placed(table[key])
    return settings
