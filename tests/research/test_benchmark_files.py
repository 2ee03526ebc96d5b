import csv
import gzip
import io
from xml.etree import ElementTree

import pytest

from shotrank.errors import ShotrankError
from shotrank.formats import imageclef, trecvid
from shotrank.research.xinfap import infer_relevant, score_run, xinfap

JUDGEMENTS = {
    "a": ("1", 1), "b": ("1", 0), "c": ("2", 1), "d": ("2", -1), "e": ("2", 0), "f": ("2", -1),
}  # fmt: skip


@pytest.fixture
def file(tmp_path):
    def write(content, name="file.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize(
    ("qrels", "run", "expected"),
    [
        ("tv21.qrels.gz", "tv21.run.gz", "expected.csv"),
        ("synthetic.qrels", "synthetic.run", "synthetic_expected.csv"),
    ],
)
def test_xinfap_matches_nists_script(outside, qrels, run, expected):
    folder = outside / "reference/xinfap"
    qrels, run = trecvid.read_qrels(folder / qrels), trecvid.read_run(folder / run)
    rows = list(csv.DictReader((folder / expected).read_text().splitlines()))

    for cap in {row["cap"] for row in rows}:
        score = score_run(qrels, run, int(cap))
        wanted = {row["topic"]: float(row["xinfap"]) for row in rows if row["cap"] == cap}
        assert {**score.topics, "all": score.mean} == pytest.approx(wanted, abs=1e-9, rel=0)
    for row in rows:
        if row["topic"] != "all":
            _, relevant = infer_relevant(qrels[row["topic"]])
            assert relevant == pytest.approx(float(row["inferred_relevant"]), abs=1e-9, rel=0)


def test_xinfap_of_a_case_worked_by_hand():
    scores = {"a": 4, "unlisted": 3, "d": 2, "c": 1}

    assert xinfap(JUDGEMENTS, scores) == pytest.approx(13 / 18, abs=1e-5)
    assert xinfap(JUDGEMENTS, scores, depth=2) == 0.5


def test_xinfap_breaks_ties_by_descending_bytes():
    judgements = {"shot2_9": ("1", 1), "shot2_10": ("1", 0)}

    assert xinfap(judgements, {"shot2_10": 1, "shot2_9": 1}) == 1


def test_a_run_with_no_judged_topic_is_refused():
    with pytest.raises(ShotrankError, match=r"'661'.*'1661'"):
        score_run({"1661": JUDGEMENTS}, {"661": {"a": 1}})


def test_qrels_read_alike_however_they_were_saved(file):
    clean = "1 0 a 1 1\n1 0 b 1 0\n"
    expected = {"1": {"a": ("1", 1), "b": ("1", 0)}}

    assert trecvid.read_qrels(file(gzip.compress(clean.encode()), "q.GZ")) == expected
    assert trecvid.read_qrels(file("\ufeff# title\r\n1\t0  a 1 1\r\n\r\n1 0 b 1 0")) == expected
    assert trecvid.read_qrels(file("1 0 a 1\n1 0 b 0\n")) == expected


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (trecvid.read_qrels, "1 0 a 1 1\n1 0 b 1\n", "line 2: found 4 columns"),
        (trecvid.read_qrels, "1 0 a 1 yes\n", "line 1: the judgement is 'yes'"),
        (trecvid.read_qrels, "1 0 a 1 1\n1 0 a 1 0\n", "line 2: a is already judged"),
        (trecvid.read_qrels, "", "no judgements"),
        (trecvid.read_qrels, b"\x1f\x8b\x08", "not UTF-8"),
        (trecvid.read_run, "1 0 a 1 nan run\n", "line 1: the score is 'nan'"),
        (trecvid.read_run, "x" * 20_000, "line 1: longer than"),
        (trecvid.read_master_shots, "a\nb\n0 5\n7 9\n", "line 4: the shot starts at frame 7"),
        (trecvid.read_master_shots, "a\nb\n0 5\n6 2\n", "line 4: the shot ends at frame 2"),
        (trecvid.read_collection, "<a>&</a>", "line 1"),
        (trecvid.read_collection, "<a><VideoFile/></a>", "VideoFile 1 needs"),
        (trecvid.read_annotations, "a b c d x/shot1_1_RKF Y", "line 1: the judgement is 'Y'"),
        (imageclef.read_concept, "image 1 2 0", "line 1: a vote is '2'"),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:30],
)
def test_a_fault_is_named_with_its_file_and_line(file, read, content, message):
    with pytest.raises(ShotrankError, match=rf"file\.txt.*{message}"):
        read(file(content))


def test_a_truncated_archive_is_refused(file):
    with pytest.raises(ShotrankError, match="Cannot read"):
        trecvid.read_qrels(file(gzip.compress(b"1 0 a 1 1\n")[:-6], "q.gz"))


def test_master_shots_may_have_a_latin_1_header_or_none(file):
    for header in (b"Begin and end\nby Qu\xe9\n", b""):
        assert trecvid.read_master_shots(file(header + b"0 0\n1 9\n")) == [(0, 0), (1, 9)]


def test_nists_own_files_are_read(outside):
    folder = outside / "reference/formats"
    ids = trecvid.read_collection(folder / "collection.xml")

    assert sorted(ids.values()) == ["36620", "37710"]
    shots = [trecvid.read_master_shots((folder / name).with_suffix(".msb")) for name in ids]
    assert shots[1] == [(0, 32), (33, 688), (689, 22933), (22934, 23326)]
    assert list(trecvid.read_annotations(folder / "Airplane_flying.ann")) == [
        ("Airplane_flying", "shot1_100", False),
        ("Airplane_flying", "shot93_28", True),
    ]
    assert len(imageclef.read_names(folder / "imageclef2012_concepts.txt")) == 94


def test_one_positive_keyframe_makes_a_positive_shot_and_skipped_ones_say_nothing(file):
    lines = ["shot1_1_NRKF_1 P", "shot1_1_RKF N", "shot1_2_RKF S"]
    path = file("".join(f"LIG lig Car video folder/{line}\n" for line in lines))

    assert list(trecvid.read_annotations(path)) == [("Car", "shot1_1", True)]


def test_a_written_run_reads_back(file):
    out = io.StringIO()

    trecvid.write_run({"red car": [("shot1_2", 0.123456789), ("shot1_1", 0.1)]}, "my run", out)

    expected = {"red_car": {"shot1_2": 0.123456789, "shot1_1": 0.1}}
    assert trecvid.read_run(file(out.getvalue())) == expected


def test_sin_xml_ranks_from_one_and_escapes_text():
    out = io.StringIO()

    trecvid.write_sin_xml({"3": [("shot1_2", 0.9), ("shot1_1", 0.1)]}, {"sysId": '<"&'}, out)

    [result] = ElementTree.fromstring(out.getvalue())
    [feature] = result.findall("videoFeatureExtractionFeatureResult[@fNum='3']")
    assert result.attrib == {"sysId": '<"&'}
    assert feature[1].attrib == {"seqNum": "2", "shotId": "shot1_1"}


def test_imageclef_votes_need_a_majority(file):
    verdicts = imageclef.read_concept(file("clean\nyes 1 0 1\nno 0 0 1\nsplit 1 1 0 0\n"))

    assert verdicts == {"clean": True, "yes": True, "no": False, "split": False}


def test_an_imageclef_run_pairs_confidence_and_decision():
    out = io.StringIO()

    imageclef.write_run([("im1", [(0.75, True), (0.0, False)])], out)

    assert out.getvalue() == "im1 0.750000000 1 0.000000000 0\n"
