"""The HTTP API. Each route is one or two calls on the collection."""
