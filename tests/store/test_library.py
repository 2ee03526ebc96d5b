import json
import unicodedata

import pytest

from shotrank.errors import ShotrankError
from shotrank.store.sources import Request
from tests.services import shotrank


@pytest.fixture
def stocked(open_collection, database_url, tiny):
    collection = open_collection(database_url=database_url, concurrency=0)
    accented = unicodedata.normalize("NFD", "z/Été [1].mp4")
    collection.ingest(tiny("y/b 100%.mp4", 1, frames=8), id="KEY_7", meta={"date": "1999-01-01"})
    collection.ingest(tiny(accented, 2, frames=2), meta={"place": "Санкт-Петербург"})
    with collection.uploads.draft(0) as draft:
        draft.write_bytes(tiny("sent.mp4", 3).read_bytes())
        sent = collection.uploads.keep(draft, Request("tapes/C.mp4", meta={"date": "1987-05-03"}))
    collection.jobs.wait(sent.job_ids)
    collection.ingest([tiny("x/duplicate.mp4", 1, frames=8), tiny("a.mp4").with_name("absent.mp4")])
    return collection


def initials(collection, **options):
    return "".join(it.source.rpartition("/")[2][0] for it in collection.videos.list(**options))


def test_names_sort_by_the_values_of_their_numbers(any_collection):
    names = ["tape 2 of 9", "Tape 2 of 10", "tape 09", "Tape 10", "tape 100", "tape " + "9" * 20]
    any_collection.ingest([f"/shelf/{name}.mp4" for name in sorted(names)], wait=False)

    listed = any_collection.videos.list(sort="name")

    assert [it.source for it in listed] == [f"/shelf/{name}.mp4" for name in names]


def test_videos_are_searched_sorted_and_paged(stocked, database_url):
    [sent] = stocked.videos.list(search="tapes")
    searches = {
        "": "aCbE",
        "c.MP4": "C",
        "ÉTÉ": "E",
        "é [1]": "E",
        "é[": "",
        "петерБург": "E",
        "key_": "b",
        "k_y": "",
        "%": "b",
        "duplicate": "b",
        "absent": "a",
        "mp4 1987-": "C",
        "tapes 1999-": "",
        sent.video_id: "C",
        sent.video_id[:12]: "",
    }
    orders = {"name": ("abCE", "ECba"), "ingested": ("bECa", "CEba"), "length": ("ECba", "bCEa")}

    assert {text: initials(stocked, search=text) for text in searches} == searches
    for sort, expected in (orders | {"recorded": ("CbaE", "bCEa")}).items():
        for reverse, whole in enumerate(expected):
            options = {"sort": sort, "reverse": bool(reverse), "limit": 3}
            assert initials(stocked, **options) + initials(stocked, offset=3, **options) == whole
    assert (sent.uploaded_as, sent.metadata) == ("tapes/C.mp4", {"date": "1987-05-03"})
    assert [it.shot_id for it in stocked.videos.shots(sent.video_id)] == [sent.shot_id]
    for options in {"sort": "size"}, {"search": "a " * 11}, {"search": "\0"}:
        with pytest.raises(ShotrankError):
            stocked.videos.list(**options)
    if not database_url:
        command = "videos list --search mp4 --sort length --reverse --offset 0 -n 1 --format json"
        [longest] = json.loads(shotrank(*command.split(), home=stocked.settings.home).stdout)
        assert longest["keys"] == ["KEY_7"]
