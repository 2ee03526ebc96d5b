"""Limits that the command line's help states, which must not wait for heavy imports."""

MOST_MATCHES = 10_000
