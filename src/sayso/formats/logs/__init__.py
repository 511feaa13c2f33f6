"""Logs with a row for each request to a model: spans, observations, runs and spend logs.

A maker's module turns its records into `Row`s. `Spool` keeps those on disk, and `stitch` joins the
histories that they repeat into traces.
"""
