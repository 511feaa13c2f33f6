"""Sayso inside agent frameworks. Each module needs its framework, so import the one that you use."""

from sayso.gate import RefusedError

__all__ = ["RefusedError"]
