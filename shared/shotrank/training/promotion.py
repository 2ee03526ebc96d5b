"""The last stages of training: rescore the stored shots beside the active model, then switch."""

from dataclasses import replace

from shotrank.errors import NotFoundError
from shotrank.evidence.batches import again_if_shots_go
from shotrank.evidence.losses import LOSS, Inventory
from shotrank.evidence.scoring import load_scorer, score_batches
from shotrank.features.catalogue import OUTDATED, encoder_of
from shotrank.flows import FillScores, Flow, Ingest, Promote, Train
from shotrank.jobs.work import Work
from shotrank.store import background, batches, jobs, rankings, versions, words_scores
from shotrank.store.database import chunks
from shotrank.store.store import Store
from shotrank.training import thresholds
from shotrank.training.holdout import tally_anew

SHARES = 64
"""A rescoring is divided into about so many jobs, each of no more or fewer batches than these."""
FEWEST_BATCHES, MOST_BATCHES = 64, 512


def rescore(work: Work[Train | Promote]) -> None:
    """Share out the batches that the job's nominees have not scored."""
    store, job = work.store, work.job
    if isinstance(job.payload, Promote):
        _renew_nomination(store, job, job.payload.model_id)
    with store.read() as db:
        model_ids = versions.nominees(db, job.id)
        batch_ids = versions.unscored_batches(db, model_ids)
    features = load_scorer(store, tuple(model_ids)).features if batch_ids else ()
    is_slow = any(encoder_of(key).is_dear for key in features)
    # A job's scores are stored in one transaction, so there are only so many.
    most = MOST_BATCHES // max(len(model_ids), 1)
    fewest, most = (1, FEWEST_BATCHES) if is_slow else (FEWEST_BATCHES, most)
    per_job = max(fewest, min(len(batch_ids) // SHARES + 1, most))
    children = [
        FillScores(model_ids=model_ids, batch_ids=some) for some in chunks(batch_ids, per_job)
    ]
    with store.write() as db:
        jobs.advance(db, job, replace(job.payload, rescored=model_ids), children)


@again_if_shots_go
def backfill_scores(work: Work[FillScores]) -> None:
    store, job = work.store, work.job
    with store.read() as db:
        # A nominee may have been replaced since, or its concept removed.
        model_ids = set(job.payload.model_ids) & set(versions.models_in_force(db))
        some = batches.spans(db, job.payload.batch_ids)
    rows = score_batches(store, some, tuple(sorted(model_ids)))
    with store.write("shared") as db:
        rankings.add_scores(db, rows)
        words_scores.apply(db, job.payload.batch_ids, model_ids)
        jobs.complete(db, job, FillScores())


@again_if_shots_go
def promote(work: Work[Train | Promote]) -> None:
    """Switch each concept in a transaction of its own, so that ingest waits only briefly."""
    store, job = work.store, work.job
    chosen = job.payload if isinstance(job.payload, Promote) else None
    with store.read() as db:
        footage = chosen and background.census(db)
    for model_id in job.payload.rescored:
        with store.write("exclusive") as db:
            jobs.renew(db, job, store.settings.lease_s)
            switched = versions.switch(
                db, model_id, job.id, rollback=bool(chosen and chosen.rollback)
            )
            model = versions.get_model(db, model_id)
            if switched and model and footage:  # The schedule is to keep to a user's choice.
                versions.restore_text(db, model_id)
                background.note_census(db, model.concept_id, footage)
            is_active = model and model.retired_at is None  # Perhaps since an earlier attempt.
            active = thresholds.follow(store, db, model.concept_id) if model and is_active else None
        if active and active.holdout_hits is None:
            tally_anew(store, active)
    with store.write() as db:
        for cause in (LOSS, OUTDATED) if job.payload.rescored else ():
            jobs.restart_failed(db, Ingest, cause)  # The model that they lacked may be replaced.
        jobs.complete(db, job)


def _renew_nomination(store: Store, job: jobs.Job[Flow], model_id: int | None) -> None:
    """Cancelling the job withdrew its nominee, and a retry is to do what was asked."""
    with store.read() as db:
        model = versions.get_model(db, model_id)
    if model is None:
        raise NotFoundError("The model that it was to promote is gone. See `shotrank models list`.")
    Inventory(store).check(model)
    with store.write("exclusive") as db:
        jobs.renew(db, job, store.settings.lease_s)
        if versions.get_model(db, model.id) and not versions.is_overruled(
            db, model.concept_id, job.id
        ):
            versions.nominate(db, model, job.id)
