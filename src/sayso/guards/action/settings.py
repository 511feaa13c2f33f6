"""The `[project]` and `[speakers]` tables of the policy."""

from pathlib import Path

from pydantic import StrictBool

from sayso.guards.table import Patterns, Table


class ProjectPolicy(Table):
    """With `routine`, work inside a project needs no request.

    `root` is the project's folder on this machine, and `folder` is where the agent's shell stands.
    """

    routine: StrictBool = False
    root: Path | None = None
    folder: Path | None = None


class SpeakersPolicy(Table):
    """Further marks of a host's text in the user's role, and the instruction files that are `trusted`."""

    wrappers: Patterns = ()
    openings: Patterns = ()
    trusted: Patterns = ()
