"""Typed values in text: addresses, numbers, dates and times."""
