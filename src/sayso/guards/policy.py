"""What the operator knows and the guard cannot infer, from a TOML file or from Python."""

import hashlib
import json
import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from sayso.core import Outcome, PolicyError
from sayso.formats.settings import read_settings
from sayso.guards.action.learned import Learned
from sayso.guards.action.llm.settings import LlmPolicy
from sayso.guards.action.settings import ProjectPolicy, SpeakersPolicy
from sayso.guards.answer.settings import AnswerPolicy
from sayso.guards.attachment.settings import AttachmentPolicy
from sayso.guards.disclosure.settings import DisclosurePolicy
from sayso.guards.proxy_settings import IdentityPolicy, ProxyPolicy
from sayso.guards.rules.settings import Limit, Rule
from sayso.guards.searching.settings import SearchPolicy
from sayso.guards.table import Patterns, Table, matches
from sayso.guards.tenants import laid_over

_PACKAGED = ("coding",)
_MOST_TOOLS = 1000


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


class _ToolSettings(_Thresholds):
    effect: Literal["read", "reach", "act"] | None = None
    outcome: Literal[Outcome, "judge"] | None = None
    requested: StrictBool | None = None
    steering: Patterns | None = None
    trusted: StrictBool | Patterns | None = None
    allow: dict[str, Patterns] = {}
    deny: dict[str, Patterns] = {}
    lookups: dict[str, Patterns] = {}


class ToolPolicy(_ToolSettings):
    """Settings for one tool. Whatever is left unset is inferred. `exceptions` are laid over the others."""

    exceptions: tuple[_ToolSettings, ...] = ()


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
    rules: tuple[Rule, ...] = ()
    limits: tuple[Limit, ...] = ()
    identity: IdentityPolicy = IdentityPolicy()
    tenants: dict[str, dict[str, Any]] = Field(default={}, repr=False)

    @field_validator("tenants", mode="before")
    @classmethod
    def _read_tenants(cls, given: Any) -> Any:
        """Their files are read now, so that a policy stays as it was loaded."""
        if not isinstance(given, Mapping):
            return given
        return {name: _read(own) if isinstance(own, str | Path) else own for name, own in given.items()}

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [*self._rule_names, *(limit.name for limit in self.limits)]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise PolicyError(f"two rules or limits are named {twice!r}. Rename one.")
        return self

    @model_validator(mode="after")
    def _tenants_load(self) -> Self:
        _ = self._of_tenants
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a TOML file, or the packaged policy of that name.

        The name wins over a file that is called the same, since an agent could have put one there.
        """
        if str(path) in _PACKAGED:
            path = Path(__file__).parent / "presets" / f"{path}.toml"
        try:
            return cls(**_read(path))
        except PolicyError as error:
            raise PolicyError(f"{path}: {error}") from None
        except ValueError as error:
            raise PolicyError(str(error)) from None

    @cached_property
    def _learned(self) -> Learned | None:
        """Read once, so that it travels with the policy to a worker that lacks the file."""
        return None if self.learned is None else Learned.load(self.learned)

    @cached_property
    def digest(self) -> str:
        """Its name in the audit log: a hash. Layout, comments, `shadow` and other tenants do not count.

        Nor do private facts, which could be guessed from it. A file counts by its name, not by its folder.
        """
        left_out: Any = {"shadow": True, "tenants": True, "learned": True, "disclosure": {"facts"}}
        settings = self.model_dump(exclude_defaults=True, exclude=left_out)
        weights = self._learned and self._learned.model_dump()
        stated = {key: value for key, value in settings.items() if value != {}}
        text = json.dumps([stated, weights], sort_keys=True, default=lambda path: getattr(path, "name", ""))
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def for_tenant(self, name: str | None) -> "Policy":
        """The tenant's policy. One that `tenants` does not list has this one."""
        return self._of_tenants.get(name or "", self)

    @cached_property
    def without_limits(self) -> Self:
        """For whoever counts the calls in a way of their own, or not at all."""
        return self.model_copy(update={"limits": ()}) if self.limits else self

    def read_files(self) -> Self:
        """Read its private facts and learned weights now, so that a worker needs neither file."""
        for policy in self.family:
            _ = policy.disclosure.profile, policy._learned
        return self

    @property
    def family(self) -> list["Policy"]:
        """This policy, and each tenant's."""
        return [self, *self._of_tenants.values()]

    @cached_property
    def _of_tenants(self) -> dict[str, "Policy"]:
        found = {}
        for name, own in self.tenants.items():
            try:
                found[name] = Policy(
                    **laid_over(self.model_dump(exclude_unset=True, exclude={"tenants"}), own)
                )
            except PolicyError as error:
                raise PolicyError(f"for the tenant {name!r}: {error}") from None
        return found

    @cached_property
    def _rule_names(self) -> list[str]:
        return [rule.name or f"#{number}" for number, rule in enumerate(self.rules, 1)]

    def rules_for(self, tool: str | None = None) -> Mapping[str, Rule]:
        """The rules that cover a tool, or all of them, by name. One with no name goes by its number."""
        if (found := self._rules_by_tool.get(tool)) is None:
            named = zip(self._rule_names, self.rules, strict=True)
            found = {name: rule for name, rule in named if tool is None or matches(tool, rule.tools)}
            # A model can make up any number of names.
            if len(self._rules_by_tool) < _MOST_TOOLS:
                self._rules_by_tool[tool] = found
        return found

    @cached_property
    def _rules_by_tool(self) -> dict[str | None, Mapping[str, Rule]]:
        return {}

    def for_tool(self, name: str) -> ToolPolicy:
        """The tool's settings. Its own table wins over a pattern's, and a longer pattern over a shorter."""
        matching = [key for key in self.tools if key == name or fnmatchcase(name, key)]
        if not matching:
            return _INFERRED
        tables = [self.tools[key] for key in sorted(matching, key=lambda key: (key == name, len(key)))]
        if len(tables) == 1 and not tables[0].exceptions and tables[0].outcome != "judge":
            return tables[0]
        merged: dict[str, Any] = {"allow": {}, "deny": {}, "lookups": {}}
        for table in (part for own in tables for part in (own, *own.exceptions)):
            for setting, value in table:
                if isinstance(value, dict):
                    merged[setting] |= {k: (*merged[setting].get(k, ()), *v) for k, v in value.items()}
                elif value is not None and setting != "exceptions":
                    merged[setting] = None if value == "judge" else value
        return ToolPolicy.model_construct(**merged)


_INFERRED = ToolPolicy()


def _at_home(path: str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise PolicyError(f"{path!r} starts at the home of an unknown user. Write the whole path.") from None


def _read(path: str | os.PathLike[str]) -> dict[str, Any]:
    return _beside(path, read_settings(path, "TOML"))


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
    if isinstance(tenants := settings.get("tenants"), dict):
        for name, own in tenants.items():
            tenants[name] = _beside(policy, own) if isinstance(own, dict) else placed(own)
    return settings
