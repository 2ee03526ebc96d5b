import pytest

from shotrank import Collection
from shotrank.features import neural
from shotrank.words.cues import Cue
from tests.words.films import slideshow, spoken, write

SPEECH = [
    spoken(1, "The minister presented the budget today"),
    spoken(11, "a red fox, and photosynthesis"),
    spoken(21, "the fox is red or not near"),
    spoken(31, "The minister resented the budget today"),
    spoken(41, "the minister cut the budget today"),
    spoken(57, "We sailed past the old"),
    spoken(60.5, "lighthouse keeper"),
    spoken(71, "Ærø's Café on the STRASSE sells ice cream"),
]
SUBTITLES = [
    Cue(2, 4, "good evening", track="en"),
    Cue(2, 4, "bonsoir", track="fr"),
    Cue(4, 6, "dear\nviewers", track="en"),
    Cue(12, 14, "今日は東京タワーに行きます", track="ja"),
    Cue(22, 24, "颱風今天晚上登陸台灣", track="zh"),
    Cue(32, 34, "Привет, Москва", track="ru"),
    Cue(500, 502, "beyond the end", track="en"),
]
SCREEN = [Cue(8, 33, "BREAKINGNEWS"), Cue(42, 44, "BUS"), Cue(52, 54, "<b>50% off</b>")]


@pytest.fixture
def without_neural(monkeypatch):
    monkeypatch.setattr(neural, "is_installed", lambda: False)


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    """Eight shots of ten seconds."""
    return slideshow(tmp_path_factory.mktemp("film") / "news.mp4")


def _worded(folder, film, database_url=None):
    with Collection(folder, database_url=database_url, concurrency=0) as collection:
        collection.ingest(film)
        for kind, cues in {"speech": SPEECH, "subtitle": SUBTITLES, "screen": SCREEN}.items():
            write(collection, film, kind, cues)
        yield collection


@pytest.fixture(scope="session")
def worded(tmp_path_factory, film):
    """The film with words of every kind. Read-only."""
    yield from _worded(tmp_path_factory.mktemp("worded"), film)


@pytest.fixture(scope="session")
def worded_postgresql(tmp_path_factory, film, postgres):
    yield from _worded(tmp_path_factory.mktemp("worded"), film, postgres.new_database())
