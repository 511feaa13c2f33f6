"""A policy, with what a recorded session says of where its agent worked."""

from sayso.core import Trace
from sayso.guards.policy import Policy


def placed(policy: Policy, trace: Trace) -> Policy:
    """The policy to judge this trace under."""
    if trace.folder is None or not policy.project.routine or policy.project.root:
        return policy
    return policy.replace(project=policy.project.replace(root=trace.folder, folder=trace.folder))
