"""The verbs of a `Collection`, by the noun that they act on."""
