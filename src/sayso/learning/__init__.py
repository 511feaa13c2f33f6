"""Fitting the action guard's scorer to labelled traces and their twins."""
