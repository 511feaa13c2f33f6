"""A policy, with what a recorded session says of where its agent worked."""

from pathlib import Path

from sayso.core import ToolCall, Trace
from sayso.guards.policy import Policy

# As for the hook: a coding agent's host names its tags so, and its users do not.
_HOSTS_TAGS = "*[-_]*"


def placed(policy: Policy, trace: Trace) -> Policy:
    """The policy to judge this trace under.

    Unless the policy has a `root`, the project is where the session began. It need not exist any more:
    a path that is gone is compared as it is written.
    """
    if trace.folder is None or not policy.project.routine:
        return policy
    root = trace.folder if _is_local(trace.folder) else None
    return policy.replace(
        project=policy.project.replace(root=policy.project.root or root, folder=root),
        speakers=policy.speakers.replace(wrappers=[*policy.speakers.wrappers, _HOSTS_TAGS]),
    )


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
