"""Any mix of filters against plain SQL over the public views."""

from datetime import UTC, date, datetime, timedelta
from itertools import count
from unittest.mock import patch

import numpy as np
import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from shotrank import Collection, Query, ShotrankError
from shotrank.search import sharding
from shotrank.search.nearest import Index
from shotrank.search.periods import period
from shotrank.store import narrowing, words_search
from tests.query import archive
from tests.query.archive import CONCEPTS, EPOCH, FOLDERS, METADATA
from tests.sql import query

_DATE = """COALESCE(shot.started_at, (
    SELECT MIN(COALESCE(recorded_at, ingested_at)) FROM video_status WHERE video_id = shot.video_id
))"""
_PRESENT = """shot.shot_id IN (
    SELECT shot_id FROM shot_scores JOIN concept_models USING (concept)
    WHERE concept = {} AND active AND score >= threshold
)"""


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def filled(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None
    with Collection(tmp_path_factory.mktemp("archive"), database_url=url) as collection:
        archive.build(collection.store)
        with collection.store.write() as db:
            db.exec_driver_sql("ANALYZE")
        yield collection


def some(values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=3, unique=True)


times = st.integers(0, 19).map(lambda at: EPOCH + timedelta(hours=6 * at))
mixes = st.fixed_dictionaries(
    {},
    optional={
        "video": some([*FOLDERS, "K-3", "K-9", "rtsp://camera/4"]),
        "since": times,
        "until": times.map(lambda it: it + timedelta(days=5)),
        "longer": st.integers(0, 4),
        "shorter": st.integers(3, 9),
        "meta": st.fixed_dictionaries({}, optional={k: some(v) for k, v in METADATA.items()}),
        "with_": some(CONCEPTS[:2]),
        "without": some(CONCEPTS[::-1]),
    },
)


def passing(collection, filters):
    """The ids of the shots that pass, by the views alone."""
    values, names = [], (f"p{at}" for at in count())

    def bound(value):
        kind = sa.DateTime(timezone=True) if isinstance(value, datetime) else None
        values.append(sa.bindparam(next(names), value, kind))
        return f":{values[-1].key}"

    def videos(view, conditions):
        return f"shot.video_id IN (SELECT video_id FROM {view} WHERE {' OR '.join(conditions)})"

    def named(name):
        in_folder = f"substr(source, 1, {len(name) + 1}) = {bound(name + '/')}"
        return f"{bound(name)} IN (source, external_id) OR {in_folder}"

    def having(key, own):
        return videos(
            "video_metadata", [f"key = {bound(key)} AND value = {bound(it)}" for it in own]
        )

    as_sql = {
        "video": lambda it: [videos("video_sources", map(named, it))],
        "since": lambda it: [f"{_DATE} >= {bound(it)}"],
        "until": lambda it: [f"{_DATE} <= {bound(it)}"],
        "longer": lambda it: [f"end_s - start_s > {it}"],
        "shorter": lambda it: [f"end_s - start_s < {it}"],
        "meta": lambda it: [having(*pair) for pair in it.items()],
        "with_": lambda it: [_PRESENT.format(bound(name)) for name in it],
        "without": lambda it: ["NOT " + _PRESENT.format(bound(name)) for name in it],
    }
    conditions = ["TRUE", *(sql for name, it in filters.items() for sql in as_sql[name](it))]
    text = sa.text(f"SELECT shot_id FROM video_shots shot WHERE {' AND '.join(conditions)}")
    with collection.store.read() as db:
        return set(db.scalars(text.bindparams(*values)))


def in_pages(collection, asked, size):
    found = []
    while page := collection.find(asked, size, after=found[-1].cursor if found else None):
        found += page
    assert [it.rank for it in found] == list(range(1, len(found) + 1))
    return found


def first_of_each_video(shot_ids):
    firsts = {}
    for shot_id in shot_ids:
        firsts.setdefault(shot_id.partition("_")[0], shot_id)
    return list(firsts.values())


@settings(max_examples=25)
@given(filters=mixes, one_per_video=st.booleans(), pages=st.integers(1, 4), few=st.booleans())
def test_a_filtered_ranking_equals_plain_sql(filled, filters, one_per_video, pages, few):
    scores = dict(query(filled, "SELECT shot_id, score FROM shot_scores WHERE concept = 'goal'"))
    expected = sorted(passing(filled, filters), key=lambda it: (-scores[it], it))
    expected = first_of_each_video(expected) if one_per_video else expected

    asked = Query(concept="goal", one_per_video=one_per_video, **filters)
    with patch.object(narrowing, "FEW", narrowing.FEW if few else 2):
        found = in_pages(filled, asked, len(expected) // pages + 1)

    assert [(it.shot_id, it.score) for it in found] == [(it, scores[it]) for it in expected]


@pytest.fixture(scope="module")
def unfiltered(filled):
    terms = [{"order": "mixed"}, {"order": "recent"}, {"text": "harbour", "in_": "speech"}]
    return [(term, filled.find(Query(**term), 10_000)) for term in terms]


@settings(max_examples=25)
@given(filters=mixes, one_per_video=st.booleans(), pages=st.integers(1, 3), at=st.integers(0, 2))
def test_filters_only_take_from_browsing_and_words(
    filled, unfiltered, filters, one_per_video, pages, at
):
    (term, every), allowed = unfiltered[at], passing(filled, filters)
    scores = {it.shot_id: it.score for it in every if it.shot_id in allowed}
    expected = first_of_each_video(scores) if one_per_video else list(scores)

    asked = Query(**term, one_per_video=one_per_video, **filters)
    found = in_pages(filled, asked, len(expected) // pages + 1)

    assert [(it.shot_id, it.score) for it in found] == [(it, scores[it]) for it in expected]
    assert "text" in term or scores.keys() == allowed


@pytest.mark.parametrize("most_listed", [1, 10_000])
@pytest.mark.parametrize(
    "filters", [{}, {"meta": {"reel": "7"}, "without": "rain"}, {"with_": "goal"}, {"longer": 4}]
)
def test_common_words_are_found_as_rare_ones_are(filled, monkeypatch, most_listed, filters):
    expected = filled.search("harbour", 1000, in_="speech", **filters)
    monkeypatch.setattr(words_search, "TRIED_AT_ONCE", 7)
    monkeypatch.setattr(words_search, "_VIDEOS_AT_ONCE", 5)
    monkeypatch.setattr(words_search, "MOST_LISTED", most_listed)

    assert filled.search("harbour", 1000, in_="speech", **filters) == expected != []


@pytest.fixture(scope="module")
def index(filled):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sharding, "LONGEST_TAIL", 100)
        patch.setattr(sharding, "FULL_SHARD", 1000)
        sharding.tend(filled.store, archive.SPACE.id)
    index = Index(filled.store, archive.SPACE)
    assert index.update()
    return index


@settings(max_examples=25)
@given(filters=mixes, n=st.sampled_from([1, 5, 200]))
def test_filters_only_take_from_the_nearest_pictures(filled, index, filters, n):
    example = {"made-up": np.arange(8, dtype=np.int8)[None]}
    with filled.store.read() as db:
        everything, chosen = Query().selection(db), Query(**filters).selection(db)
    every, allowed = index.most_like(example, everything, 10_000), passing(filled, filters)

    found = index.most_like(example, chosen, n)

    assert found == [it for it in every if it.window.shot_id in allowed][:n]


def test_a_ranking_goes_on_past_the_stored_one(filled):
    stored = query(filled, "SELECT * FROM ranked_shots WHERE concept = 'goal' ORDER BY rank")

    found = filled.top("goal", 10_000)

    assert len(found) == filled.status().shots > 2200
    assert [tuple(vars(it).values())[:11] for it in found[:2000]] == stored
    assert filled.top("goal", 5, offset=2198) == found[2198:2203]
    assert filled.top("goal", 5, after=found[2197].cursor) == found[2198:2203]


def test_words_to_avoid_take_out_what_a_search_for_them_finds(filled):
    foggy = {it.shot_id for it in filled.search("fog", 1000, in_="speech") if it.present}
    harbours = [it.shot_id for it in filled.search("harbour", 1000, in_="speech")]
    goals = [it.shot_id for it in filled.top("goal", 600)]

    found = filled.search("harbour", 1000, in_="speech", avoid="fog")

    assert [it.shot_id for it in found] == [it for it in harbours if it not in foggy] != harbours
    kept = [it for it in goals if it not in foggy][:500]
    assert [it.shot_id for it in filled.top("goal", 500, avoid=["fog"])] == kept != goals[:500]


def test_a_mistyped_key_is_answered_with_those_in_use(filled):
    assert filled.top("goal", meta={"SERIES": "no such value"}) == []
    with pytest.raises(ShotrankError, match=r"key 'seires'. The keys in use are: series, \w"):
        filled.top("goal", meta={"seires": "News"})


def test_results_have_keys_and_metadata(filled):
    [shot] = filled.top("goal", 1, video="K-3")
    pairs = query(
        filled, "SELECT key, value FROM video_metadata WHERE video_id = :id", id=shot.video_id
    )

    assert (shot.keys, shot.metadata) == (["K-3"], dict(pairs))
    assert shot.recorded_at == filled.videos.get("K-3").recorded_at is not None
    assert filled.top("goal", meta={"SERIES": "L'ÉTÉ"}) == filled.top(
        "goal", meta={"series": "l'été"}
    )
    assert filled.top("goal", video="1987") == filled.top("goal", video="/tapes/1987/")


@pytest.mark.parametrize("text", [None, "harbour"])
def test_a_cursor_outlasts_its_shot(collection, text):
    archive.build(collection.store, n_videos=6, most_shots=18)
    asked = Query(text=text, in_="speech") if text else Query(concept="goal")
    before = collection.find(asked, 1000)
    last = before[len(before) // 2]
    collection.videos.remove(last.video_id)

    found = [it.shot_id for it in collection.find(asked, 1000, after=last.cursor)]

    rest = [it.shot_id for it in before[last.rank :] if it.video_id != last.video_id]
    tied = {it.shot_id for it in before if it.score == last.score} if text else set()
    assert found[len(found) - len(rest) :] == rest
    assert set(found) - set(rest) <= tied


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"video": "/nowhere"}, "No video has the id, source, catalogue key or folder"),
        ({"video": "a\0\udcff"}, "No video has"),
        ({"video": [str(it) for it in range(201)]}, "up to 200 values of 'video'"),
        ({"since": "03/05/2026"}, "Write the year first"),
        ({"since": "2027", "until": "2026"}, "No time is both"),
        ({"longer": float("nan")}, "not a length"),
        ({"with_": "hail"}, "no concept 'hail'"),
        ({"after": "1.99999999999999999999.a"}, "not a cursor"),
    ],
)
def test_a_bad_filter_is_named(filled, filters, cause):
    with pytest.raises(ShotrankError, match=cause):
        filled.top("goal", **filters)


@pytest.mark.parametrize(
    ("when", "start", "days"),
    [
        ("2024", (2024, 1, 1), 366),
        ("2026-12", (2026, 12, 1), 31),
        (" 2026/5/3 ", (2026, 5, 3), 1),
        ("20260503", (2026, 5, 3), 1),
        (date(2026, 5, 3), (2026, 5, 3), 1),
        ("2026-05-03 18:30", (2026, 5, 3, 18, 30), 0),
    ],
)
def test_a_date_is_all_of_its_local_day_month_or_year(when, start, days):
    first, after = period(when)

    assert (first, (after - first).days) == (datetime(*start).astimezone(), days)


def test_times_may_have_a_zone_or_be_ago():
    assert period("2026-05-03t18:30+02:00")[0] == datetime(2026, 5, 3, 16, 30, tzinfo=UTC)
    assert (period("1d")[0] - period("2W")[0]) / timedelta(days=1) == pytest.approx(13, abs=0.1)
