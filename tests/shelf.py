"""Videos that are rows only: `a` has shots a0, a1... of 100 seconds each."""

import sqlalchemy as sa

from shotrank.formats.labels import Label, LabelFile
from shotrank.store import batches, concepts, sources, tables, verdicts, videos
from shotrank.training.judgements import Judgements


class Shelf:
    def __init__(self, collection):
        self.collection = collection

    def add(self, name, n_shots=1, content=None, video_id=None):
        video_id = content or video_id or name
        with self.collection.store.write() as db:
            sources.register(db, [sources.Request(f"/nowhere/{name}")])
            own = tables.sources.c.key == sources.source_key(f"/nowhere/{name}")
            marking = sa.update(tables.sources).where(own).values(video_id=video_id)
            source_id = db.scalar(marking.returning(tables.sources.c.id))
            if content:
                return
            video = {"id": video_id, "source_id": source_id, "duration_s": 100 * n_shots}
            db.execute(sa.insert(tables.videos), dict(video, width=1, height=1, views_version=1))
            spans = [(1, 100 * at, 100 * at + 100) for at in range(n_shots)]
            batch = {"video_id": video_id, "spans": spans, "blob": "", "contents": {}}
            [staged] = batches.stage(db, [batch], None)
            rows = videos.shot_rows(video_id, staged.id, spans, 0)
            rows = [row | {"id": f"{name}{at}"} for at, row in enumerate(rows)]
            db.execute(sa.insert(tables.shots), rows)
            db.execute(sa.insert(tables.windows), list(videos.window_rows(rows, spans)))
            verdicts.refresh(db, [video_id])

    def label(self, *rows, exhaustive=False, **options):
        """Each row is a video's name and then the fields of a Label."""
        labels = [Label(f"/nowhere/{name}", *fields) for name, *fields in rows]
        return self.collection.labels.import_labels(LabelFile(labels, exhaustive), **options)

    def examples(self, concept):
        with self.collection.store.read() as db:
            return Judgements(db).examples(concepts.find(db, concept).id)

    def verdicts(self, concept):
        own = self.examples(concept)
        own = own[~own.borrowed]
        return dict(zip(own.shot_ids.tolist(), own.positive.tolist(), strict=True))
