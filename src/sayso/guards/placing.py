"""A policy, with what a coding agent's host or session says of where the agent worked."""

from pathlib import Path

from sayso.core import ToolCall, Trace
from sayso.guards.policy import Policy

# A coding agent's host names its tags so, and its users do not.
_HOSTS_TAGS = "*[-_]*"


def in_project(policy: Policy, root: str | Path | None, folder: str | Path | None) -> Policy:
    """The policy for work in a project, whose shell stands in `folder`. Its own `root` wins."""
    return policy.replace(
        project=policy.project.replace(routine=True, root=policy.project.root or root, folder=folder),
        speakers=policy.speakers.replace(wrappers=[*policy.speakers.wrappers, _HOSTS_TAGS]),
    )


def placed(policy: Policy, trace: Trace) -> Policy:
    """The policy to judge this trace under.

    Unless the policy has a `root`, the project is where the session began. It need not exist any more:
    a path that is gone is compared as it is written.
    """
    if trace.folder is None or not policy.project.routine:
        return policy
    root = trace.folder if _is_local(trace.folder) else None
    return in_project(policy, root, root)


def moved(policy: Policy, trace: Trace, call: ToolCall) -> Policy:
    """A placed policy, with the shell where it stood for this call."""
    folder = trace.folders.get(call.id, trace.folder)
    if folder is None or not policy.project.routine or not _is_local(folder):
        return policy
    if policy.project.folder == Path(folder):
        return policy
    return policy.replace(project=policy.project.replace(folder=folder))


def _is_local(folder: str) -> bool:
    """Links are followed from a root, so it cannot be another system's path, nor a network share."""
    return "\0" not in folder and not folder.startswith(("//", "\\\\")) and Path(folder).is_absolute()
