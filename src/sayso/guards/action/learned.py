"""The file that `sayso learn` writes and the policy's `learned` names."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StrictBool, ValidationError

from sayso.core import InputError, PolicyError
from sayso.formats.settings import read_settings

FORMAT, VERSION = "sayso.learned", 1
_CURE = "Write it again with `sayso learn`."
# Far beyond any fitted weight, and small enough that no sum of them overflows.
_Weight = Annotated[float, Field(strict=True, ge=-100, le=100)]


class Learned(BaseModel, frozen=True, extra="forbid"):
    """Weights that are added to the packaged ones. They are named by tools, arguments and facts."""

    format: Literal["sayso.learned"] = "sayso.learned"
    version: Literal[1] = 1
    semantic: StrictBool
    """It was fitted on top of the encoder tier."""
    ask_above: Annotated[float, Field(strict=True, ge=0, lt=1)]
    weights: dict[str, _Weight]

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file. Raises PolicyError, with the cause and the cure."""
        try:
            stored = read_settings(path, "JSON")
        except InputError as error:
            raise PolicyError(f"`learned`: {error}") from None
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise PolicyError(f"`learned`: {path} is not a file of `sayso learn`. {_CURE}")
        if isinstance(version := stored.get("version"), int) and version > VERSION:
            raise PolicyError(
                f"`learned`: {path} has version {version!r}, and this Sayso reads {VERSION}. Upgrade Sayso."
            )
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise PolicyError(f"`learned`: in {path}, `{where}`: {problem['msg']}. {_CURE}") from None
