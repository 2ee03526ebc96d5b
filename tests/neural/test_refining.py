from pathlib import Path

import pytest

from shotrank import Query, ShotrankError
from shotrank.words.cues import Cue
from tests.words.films import write


def kinds(found):
    return [Path(it.source).stem.partition("-")[0] for it in found]


def of_kind(collection, kind):
    shots = collection.browse.shots()
    return [it.shot_id for it, own in zip(shots, kinds(shots), strict=True) if own == kind]


def mean_rank(found, kind):
    ranks = [it.rank for it, own in zip(found, kinds(found), strict=True) if own == kind]
    return sum(ranks) / len(ranks)


@pytest.mark.parametrize("term", ["pictures", "words", "example"])
def test_a_search_moves_towards_what_is_liked(embedded, term):
    shots = embedded.browse.shots()
    for shot in shots if term == "words" else ():
        write(embedded, shot.video_id, "speech", [Cue(0, 1, "snow")])
    first, second, third = sorted(set(kinds(shots)))
    asked = {
        "pictures": {"text": "snow"},
        "words": {"text": "snow", "in_": "speech"},
        "example": {"example": of_kind(embedded, third)[0]},
    }[term]

    for liked, unliked in (first, second), (second, first):
        like, unlike = of_kind(embedded, liked)[:3], of_kind(embedded, unliked)[:3]
        query = Query(**asked, like=[f"{like[0]}@0.5", *like[1:]], unlike=unlike)
        found = embedded.find(query, 100)

        assert mean_rank(found, liked) < mean_rank(found, unliked)
        assert {it.shot_id for it in found} & {*like, *unlike} == set(like)
        assert embedded.find(query, 4, after=found[2].cursor) == found[3:7]


def test_what_is_avoided_is_what_a_search_finds_present(embedded, monkeypatch):
    scores = sorted(it.score for it in embedded.search("boat", 100))
    monkeypatch.setattr("shotrank.api.search.THRESHOLD", scores[len(scores) // 2])
    boats = {it.shot_id for it in embedded.search("boat", 100) if it.present}
    every = [it.shot_id for it in embedded.browse.shots()]

    found = [it.shot_id for it in embedded.browse.shots(avoid="boat")]

    assert found == [it for it in every if it not in boats]
    assert 0 < len(found) < len(every)


def test_only_a_search_is_refined_and_only_by_shots(embedded):
    with pytest.raises(ShotrankError, match="Only a search"):
        Query(concept="snow", like="a")
    with pytest.raises(ShotrankError, match="no shot 'a'"):
        embedded.search("snow", like="a")
    with pytest.raises(ShotrankError, match="ID@SECONDS"):
        embedded.search("snow", unlike="a@b")
