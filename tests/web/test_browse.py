import random

import numpy as np
import pytest
from scipy.special import expit, logit

from shotrank.evidence.scoring import load_model
from shotrank.formats.labels import Label, LabelFile
from shotrank.learning.fusion import FUSIONS, Opinions
from shotrank.store import concepts
from shotrank.training.judgements import Judgements
from tests.footage import CONCEPTS, make_clip


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    return [str(make_clip(folder / f"{seed}.mp4", *CONCEPTS, seed=seed)) for seed in (50, 51, 52)]


def test_verdicts_are_those_that_training_takes(any_collection, films):
    collection, rng = any_collection, random.Random(0)
    collection.ingest(films)
    shot_ids = [shot.shot_id for shot in collection.browse.shots()]
    spans = [(None, None), (None, None), (0.0, 1.6), (2.1, 2.2), (1.4, None)]

    def random_label(exhaustive):
        concept = rng.choice(["a", "b", "c", "d", None])
        positive = bool(concept) and (exhaustive or rng.random() < 0.5)
        return Label(rng.choice(films), concept, positive, *rng.choice(spans))

    for _ in range(15):
        exhaustive = rng.random() < 0.5
        file = LabelFile([random_label(exhaustive) for _ in range(2)], exhaustive)
        collection.labels.import_labels(file, replace=rng.random() < 0.5)
        with collection.store.read() as db:
            judgements, every = Judgements(db), concepts.every(db)
        for concept in every:
            examples = judgements.examples(concept.id)
            own = examples[~examples.borrowed]
            expected = dict(zip(own.shot_ids.tolist(), own.positive.tolist(), strict=True))
            assert collection.browse.verdicts(concept.name, shot_ids) == expected


def test_pages_of_shots_tile_the_collection(any_collection, films):
    for film in films:
        any_collection.ingest(film)
    browse = any_collection.browse

    assert browse.shots("mixed", 4) + browse.shots("mixed", 9, offset=4) == browse.shots()
    newest = [shot.shot_id for shot in any_collection.videos.shots(films[-1])]
    assert [shot.shot_id for shot in browse.shots("recent", 3)] == newest
    assert browse.timeline(films[0]).tracks == []
    assert {"keyframe", "ch", "cv"} <= set(browse.views(browse.shots()[0].shot_id))


def test_detectors_shares_and_scores_make_up_the_shots_score(trained):
    shot = trained.top("snow", 1, offset=8)[0]
    with trained.store.read() as db:
        model = load_model(trained.store, concepts.find(db, "snow").active_model_id)

    shares = trained.browse.shares(shot.shot_id, "snow")

    scores, weights = np.array([[(each.score, each.share) for each in shares]]).transpose(2, 0, 1)
    fused = FUSIONS[model.fusion].fuse(Opinions(scores, scores > 0.5, weights, np.array([0])))
    assert weights.sum() == pytest.approx(1)
    slope, offset = (1, 0) if model.lines is None else model.lines[0]
    assert expit(logit(fused.item()) * slope + offset) == pytest.approx(shot.score, abs=1e-5)


def test_each_track_of_a_timeline_peaks_at_its_concepts_shot(trained, films):
    trained.ingest(films[0])

    timeline = trained.browse.timeline(films[0])

    peaks = {track.concept: np.argmax(track.scores) for track in timeline.tracks}
    assert peaks == {concept: at for at, concept in enumerate(CONCEPTS)}
    assert trained.browse.timeline(films[0], n_concepts=2).tracks == timeline.tracks[:2]
