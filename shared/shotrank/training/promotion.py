"""The last stages of training: rescore the stored shots beside the active model, then switch."""

import sqlalchemy as sa

from shotrank.errors import NotFoundError
from shotrank.evidence.batches import again_if_shots_go
from shotrank.evidence.codes import split_key
from shotrank.evidence.losses import Inventory, retry_ingests
from shotrank.evidence.scoring import load_scorer, score_batches
from shotrank.features.catalogue import NETWORKS, feature
from shotrank.jobs.work import Work
from shotrank.store import jobs, rankings, versions
from shotrank.store.database import chunks
from shotrank.store.store import Store
from shotrank.store.tables import batches

BATCHES_PER_JOB = 64


def rescore(work: Work) -> None:
    """Share out the batches that the job's nominees have not scored."""
    store, job = work.store, work.job
    if job.kind == "promote":
        _renew_nomination(store, job)
    with store.read() as db:
        model_ids = versions.nominees(db, job.id)
        batch_ids = sorted(db.scalars(versions.unscored_batches(model_ids))) if model_ids else []
    per_job = BATCHES_PER_JOB
    if batch_ids and any(map(_uses_a_network, load_scorer(store, tuple(model_ids)).features)):
        # Embedding is so slow that even a small collection is worth sharing out.
        per_job = min(per_job, len(batch_ids) // BATCHES_PER_JOB + 1)
    children = [
        ("scores", {"model_ids": model_ids, "batch_ids": some})
        for some in chunks(batch_ids, per_job)
    ]
    with store.write() as db:
        jobs.advance(db, job, children, rescored=model_ids)


@again_if_shots_go
def backfill_scores(work: Work) -> None:
    store, job = work.store, work.job
    with store.read() as db:
        # A nominee may have been replaced since, or its concept removed.
        model_ids = set(job.payload["model_ids"]) & set(versions.models_in_force(db))
        chosen = batches.c.id.in_(job.payload["batch_ids"])
        some = db.execute(sa.select(batches.c.id, batches.c.spans).where(chosen)).all()
    rows = score_batches(store, some, tuple(sorted(model_ids)))
    with store.write() as db:
        rankings.add_scores(db, rows)
        jobs.complete(db, job, model_ids=None, batch_ids=None)


def promote(work: Work) -> None:
    """Switch each concept in a transaction of its own, so that ingest waits only briefly."""
    store, job = work.store, work.job
    for model_id in job.payload["rescored"]:
        with store.write("exclusive") as db:
            jobs.renew(db, job, store.settings.lease_s)
            switched = versions.switch(db, model_id, job.id, rollback=job.payload.get("rollback"))
            if switched and job.kind == "promote":  # A training leaves a newer text alone.
                versions.restore_text(db, model_id)
    with store.write() as db:
        if job.payload["rescored"]:
            retry_ingests(db)
        jobs.complete(db, job)


def _renew_nomination(store: Store, job: jobs.Job) -> None:
    """Cancelling the job withdrew its nominee, and a retry is to do what was asked."""
    with store.read() as db:
        model = versions.get_model(db, job.payload.get("model_id"))
    if model is None:
        raise NotFoundError("The model that it was to promote is gone. See `shotrank models list`.")
    Inventory(store).check(model)
    with store.write("exclusive") as db:
        jobs.renew(db, job, store.settings.lease_s)
        if versions.get_model(db, model.id) and not versions.is_overruled(
            db, model.concept_id, job.id
        ):
            versions.nominate(db, model, job.id)


def _uses_a_network(key: str) -> bool:
    return feature(split_key(key)[0]).vocabulary in NETWORKS
