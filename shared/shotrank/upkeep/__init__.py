"""Collect what has been superseded, and erase what must go at once."""
