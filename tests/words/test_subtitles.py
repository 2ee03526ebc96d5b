"""Subtitles beside a file and within it."""

import pytest
import srt
import webvtt
from hypothesis import given
from hypothesis import strategies as st

from shotrank import ShotrankError
from shotrank.evidence.subtitles import subtitles_of
from shotrank.formats.subtitles import MAX_BYTES, read_subtitles, write_subtitles
from shotrank.sources.arrivals import FolderArrivals
from shotrank.sources.listing import survey
from shotrank.sources.sidecars import mark_of, pair, sidecars_of
from shotrank.words.cues import Cue, Word
from shotrank_workers.watch import Feeder
from tests.words.films import subtitled

CLEAN = (
    "1\n00:00:01,500 --> 00:00:02,000\nLe café\nfermé\n\n2\n00:01:03,000 --> 00:01:04,250\n1984\n"
)
CUES = [Cue(1.5, 2, "Le café\nfermé"), Cue(63, 64.25, "1984")]
VTT = """WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

first
00:01.500 --> 00:02.000 align:start position:10%
<v Anne Marie><c.loud>Le</c> caf&eacute;</v>
ferm&#233;

NOTE not said

2
01:03.000 --> 01:04.250
1984
"""
ROLLING = """WEBVTT

00:00:00.000 --> 00:00:02.000 align:start
\x20
good<00:00:01.000><c> morning</c>

00:00:02.000 --> 00:00:02.010
good morning
\x20

00:00:02.010 --> 00:00:04.000
good morning
to<00:00:03.000><c> you</c>
"""


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(it) for it in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        *(CLEAN.replace("\n", it).encode() for it in ("\r\n", "\r", "\r\r\n", "\n\n")),
        CLEAN.replace("\n\n", "\n").encode(),
        CLEAN.replace(",", ".").replace("00:0", "0:").encode(),
        CLEAN.replace(",", ":").replace(" --> ", "-->").encode(),
        CLEAN.replace("01,500", "01,5").replace("02,000", "02  X1:10 X2:20").encode(),
        CLEAN.replace("Le café", r'{\an8}<font color="#fff"><I>Le</I></font>  café').encode(),
        VTT.encode("utf-8-sig"),
    ],
    ids=lambda _: "",
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(data):
    found = read_subtitles(data)

    assert (found.cues, found.faults) == (CUES, [])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("今天天氣很好我們去公園", "big5"),
        ("今日は東京に行きます", "cp932"),
        ("Привет всем", "cp1251"),
    ],
)
def test_old_code_pages_are_recognised(text, encoding):
    [cue] = read_subtitles(f"1\n00:00:01,000 --> 00:00:02,000\n{text}".encode(encoding)).cues

    assert cue.text == text


def test_rolling_captions_say_each_word_once_and_at_its_time():
    first, second = read_subtitles(ROLLING.encode()).cues

    assert first.text == "good morning"
    assert second == Cue(2.01, 4, "to you", (Word(2.01, 3, "to"), Word(3, 4, " you")))


def test_what_is_broken_is_named_and_the_rest_is_read(tmp_path):
    (tmp_path / "a.mp4").touch()
    (tmp_path / "a.en.srt").write_text(CLEAN.replace("01,500", "xx,500"))
    (tmp_path / "a.fr.srt").write_text("<html>Not found</html>")
    (tmp_path / "a.de.srt").write_bytes(bytes(range(256)))

    found = subtitles_of(sidecars_of(str(tmp_path / "a.mp4")), None)

    assert [(cue.track, cue.text) for cue in found.cues] == [("en", "1984")]
    assert "a.de.srt: it is n" in found.faults[0]
    assert "a.en.srt: line 2: cannot read the times" in found.faults[1]
    assert "a.fr.srt: it is neither SRT nor WebVTT" in found.faults[2]
    with pytest.raises(ShotrankError, match="16 MiB"):
        read_subtitles(bytes(MAX_BYTES + 1))


def test_a_sidecar_belongs_to_the_video_with_the_longest_name_that_fits():
    videos = ["Talk.MP4", "talk.two.mkv", "talk.jpg", "talk.nfo", "other.mp4"]
    sidecars = ["TALK.SRT", "Talk.pt-BR.forced.vtt", "talk.mp4.srt", "talk.two.srt", "talk.2.srt"]

    assert pair(videos + sidecars) == {
        "Talk.MP4": [(sidecars[0], ""), (sidecars[1], "pt-BR.forced"), (sidecars[2], "")],
        "talk.two.mkv": [("talk.two.srt", "")],
    }


def test_sidecars_are_not_left_out_and_their_changes_show(tiny, tmp_path):
    path = str(tiny("in/a.mp4"))
    marks = [mark_of(sidecars_of(path))]
    for name, text in ("a.srt", CLEAN), ("a.srt", CLEAN * 2), ("a.en.vtt", VTT), ("b.srt", CLEAN):
        (tmp_path / "in" / name).write_text(text)
        marks.append(mark_of(sidecars_of(path)))

    listing = survey(tmp_path / "in")

    assert (marks[0], len(set(marks)), marks[-1]) == ("", 4, marks[-2])
    assert list(listing.found) == [path]
    assert listing.left_out == {str(tmp_path / "in/b.srt"): "subtitles with no video of that name"}


def test_ingesting_again_follows_a_sidecar_that_changes_and_goes(open_collection, tiny):
    collection, path = open_collection(concurrency=0), tiny("in/a.mp4")
    for text, cues in (CLEAN.partition("\n\n")[0], CUES[:1]), (CLEAN, CUES):
        path.with_suffix(".srt").write_text(text)
        collection.ingest(path.parent)
        assert collection.transcript(path).cues == cues

    path.with_suffix(".srt").unlink()
    collection.ingest(path.parent)

    assert collection.transcript(path).cues == []
    assert not collection.ingest(path.parent).job_ids


def test_a_transcript_is_not_written_over_a_video(worded, film, tiny):
    path = tiny("a.mp4")
    content = path.read_bytes()

    with pytest.raises(ShotrankError, match=r"a\.mp4' is the name of a video"):
        worded.transcript(film).export(path)

    assert path.read_bytes() == content


def test_a_watcher_takes_up_subtitles_that_come_after_their_video(open_collection, tiny, caplog):
    collection, path = open_collection(concurrency=0), tiny("in/a.mp4")
    feed = Feeder(collection, FolderArrivals(str(path.parent), settle_s=0))
    caplog.set_level("INFO")
    for arrive in lambda: None, lambda: path.with_suffix(".srt").write_text(CLEAN):
        arrive()
        feed()
        collection.jobs.wait([job.id for job in collection.jobs.list()])

    assert collection.transcript(path).cues == CUES
    assert "left out" not in caplog.text


@pytest.mark.parametrize(
    ("name", "codec", "text", "offset_s"),
    [
        ("a.mp4", "mov_text", "Oui, café\n{fermé}", 0),
        ("a.mkv", "subrip", "<i>Oui</i>, café\n{fermé}", 7),
        ("a.mkv", "ass", r"{\p1}m 0 0 l 1 1{\p0}{\b1}Oui, café\N\{fermé\}", 0),
        ("a.mkv", "webvtt", "<v Anne>Oui, café\n{fermé}", 0),
    ],
)
def test_streams_are_read_on_the_clock_of_the_picture(tmp_path, name, codec, text, offset_s):
    path = subtitled(tmp_path / name, codec, [(0.5, 1.5, text), (2, 3, "deux")], offset_s)

    with path.open("rb") as file:
        found = subtitles_of([], file)

    assert found.cues == [
        Cue(0.5, 1.5, "Oui, café\n{fermé}", (), "fra"),
        Cue(2, 3, "deux", (), "fra"),
    ]


@given(st.lists(st.text("ab1<>&-\n é中", min_size=1).filter(str.strip), max_size=4))
def test_independent_readers_find_every_cue_that_was_written(texts):
    cues = [Cue(3599.9996 * at, 3600 * at + 1.5, text) for at, text in enumerate(texts)]
    vtt = write_subtitles(cues, "vtt")

    ends_s = [it.end.total_seconds() for it in srt.parse(write_subtitles(cues, "srt"))]

    assert ends_s == [cue.end_s for cue in cues]
    assert [it.end_in_seconds + 0.5 for it in webvtt.from_string(vtt)] == ends_s
    assert [it.text.split() for it in read_subtitles(vtt.encode()).cues] == list(
        map(str.split, texts)
    )
