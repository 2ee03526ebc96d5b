"""What people and their files have said of footage."""

import sqlalchemy as sa

from shotrank.store.tables import labels


def erase(db: sa.Connection, video_id: str) -> None:
    """Forget all that was said of a video."""
    db.execute(sa.delete(labels).where(labels.c.video_id == video_id))
