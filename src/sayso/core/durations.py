"""The units of an age or a window, such as 12h."""

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
