"""Limits that the command line's help states, which must not wait for heavy imports."""

MOST_MATCHES = 10_000
"""Of a search by text or example, and of any answer that is folded."""

MOST_LISTED = 1_000_000
"""Of a ranking, or of browsing."""
