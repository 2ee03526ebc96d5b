"""The private tables. The public views over them are declared by the migrations."""

from sqlalchemy import Table

from shotrank.store.tables.base import metadata
from shotrank.store.tables.of_footage import (
    batches,
    catalogue_keys,
    collection,
    feature_packs,
    former_shots,
    gaps,
    inherited_packs,
    orphans,
    recordings,
    shots,
    sketches,
    sources,
    streams,
    tombstones,
    videos,
)
from shotrank.store.tables.of_jobs import jobs, schedules, workers
from shotrank.store.tables.of_labels import concepts, labels
from shotrank.store.tables.of_models import models, rankings, scores, vocabularies
from shotrank.store.tables.of_sessions import sessions

__all__ = [
    "batches",
    "catalogue_keys",
    "collection",
    "concepts",
    "feature_packs",
    "former_shots",
    "gaps",
    "inherited_packs",
    "jobs",
    "labels",
    "metadata",
    "models",
    "orphans",
    "rankings",
    "recordings",
    "schedules",
    "scores",
    "sessions",
    "shots",
    "sketches",
    "sources",
    "streams",
    "tombstones",
    "videos",
    "vocabularies",
    "with_blobs",
    "workers",
]


def with_blobs() -> list[Table]:
    """The tables whose rows keep blobs alive."""
    return [table for table in metadata.sorted_tables if "blob" in table.c]
