"""Rank the shots of a video collection by concept."""
