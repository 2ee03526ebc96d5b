"""Alembic's entry point. `Database` calls it inside a transaction that holds the lock."""

from alembic import context

from shotrank.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
