"""Facts about one call: each value's possible sources and rivals, and what was said of the act itself."""
