"""The web app: an HTTP API over a collection, and the pages that use it."""
