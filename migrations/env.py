"""Alembic's entry point. `Database` calls it inside a transaction that holds the lock."""

from alembic import context

from shotrank.store import verdicts
from shotrank.store.tables import metadata

db = context.config.attributes["connection"]
context.configure(connection=db, target_metadata=metadata)
context.run_migrations()
verdicts.refresh_all(db)  # Derived rows follow the rules of the version that reads them.
