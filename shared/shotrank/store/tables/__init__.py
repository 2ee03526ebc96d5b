"""The private tables. The public views over them are declared by the migrations."""

# ruff: noqa: F403

from sqlalchemy import Table

from shotrank.store.tables.base import metadata as metadata
from shotrank.store.tables.of_footage import *
from shotrank.store.tables.of_jobs import *
from shotrank.store.tables.of_labels import *
from shotrank.store.tables.of_models import *
from shotrank.store.tables.of_sessions import *


def with_blobs() -> list[Table]:
    """The tables whose rows keep blobs alive."""
    return [table for table in metadata.sorted_tables if "blob" in table.c]
