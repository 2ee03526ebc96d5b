import csv
import json
from xml.etree import ElementTree

import pytest
from PIL import Image
from typer.testing import CliRunner

from shotrank.demo import FRAME_RATE, render_shot
from shotrank.errors import ShotrankError
from shotrank.research.collection_study import choose_study
from shotrank_workers.cli import app
from tests.footage import CONCEPTS, make_clip


def shotrank(collection, *arguments, exit_code=0):
    settings = {"SHOTRANK_HOME": str(collection.settings.home), "SHOTRANK_CONCURRENCY": "1"}
    result = CliRunner().invoke(
        app, list(map(str, arguments)), env=settings, catch_exceptions=False
    )
    assert result.exit_code == exit_code, result.output
    return result


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def exported_labels(collection):
    rows = csv.DictReader(shotrank(collection, "labels", "export").stdout.splitlines())
    return {(row["path"].rpartition("/")[2], row["concept"], row["start"]): row for row in rows}


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for concept in CONCEPTS:
        Image.fromarray(next(render_shot(concept, 77))).save(folder / f"im-{concept}.png")
    return folder


def test_an_experiment_measures_what_train_gives_and_changes_no_model(trained, tmp_path):
    before = trained.models.list(), trained.top("snow")
    methods = "--method", "default", "--method", "default:none:arithmetic"

    result = shotrank(trained, "experiment", *methods, "--motion", "BOUNCE", "-o", tmp_path / "out")

    assert (trained.models.list(), trained.top("snow")) == before
    assert "default:none:arithmetic" in result.stdout
    assert "MAP, motion" in (tmp_path / "out/report.html").read_text()
    rows = csv.DictReader((tmp_path / "out/concepts.csv").read_text().splitlines())
    found = {row["concept"]: row for row in rows if row["method"] == "default"}
    for own in trained.evaluate():
        assert float(found[own.concept]["value"]) == pytest.approx(own.ap)


def test_the_papers_names_mean_the_papers_methods():
    a13, g25, custom = choose_study("video", ["a13", "G25", "A13:genetic"], True).methods

    assert (a13.recipe.selection, len(a13.features)) == ("none", 13)
    assert g25.mean_keep
    assert "ch-sift-dense-paper-hard" in g25.features
    assert custom.recipe.selection == "genetic"
    with pytest.raises(ShotrankError, match="Unknown selection 'best'"):
        choose_study("video", ["A13:best"])


def test_xinfap_prints_the_mean_and_each_topic(collection, tmp_path):
    qrels = write(tmp_path / "qrels", "1 0 a 1 1\n1 0 b 1 0\n2 0 a 1 0\n")
    run = write(tmp_path / "run", "1 0 a 1 2 ours\n2 0 a 1 2 ours\n")

    result = shotrank(collection, "xinfap", qrels, run, "--format", "json")

    assert json.loads(result.stdout) == {"mean": 0.5, "topics": {"1": 1.0, "2": 0.0}}


def test_annotating_gives_the_scores_of_ingest_and_stores_nothing(trained, photos, tmp_path):
    video = make_clip(tmp_path / "new.mp4", "snow", "bounce", seed=90)
    broken = write(tmp_path / "broken.mp4", "not a video")

    result = shotrank(trained, "annotate", broken, video, photos, "--format", "json", exit_code=1)

    verdicts = json.loads(result.stdout)
    assert "broken.mp4" in result.stderr
    assert len(verdicts) == (2 + 3) * len(CONCEPTS)
    assert (verdicts[0]["concept"], verdicts[0]["present"]) == ("snow", True)
    assert trained.status().videos == 27
    trained.ingest(video)
    stored = [
        own for shot in trained.videos.shots(video) for own in trained.videos.scores(shot.shot_id)
    ]
    scores = [own["score"] for own in verdicts[:6]]
    assert scores == pytest.approx([own.score for own in stored], abs=1e-9)


def test_annotating_needs_a_model(collection, photos):
    with pytest.raises(ShotrankError, match="shotrank train"):
        shotrank(collection, "annotate", photos)


def test_a_trecvid_collection_goes_from_master_shots_to_a_scored_run(trained, tmp_path):
    video = make_clip(tmp_path / "videos/a._-o-_.b.mp4", "bounce", "snow", seed=91)
    second = int(FRAME_RATE)
    frames = f"0 0\n1 {second - 1}\n{second} {2 * second - 1}\n"
    write(tmp_path / "msb/a._-o-_.b.msb", f"Begin and end\nby someone\n{frames}")
    entry = f"<VideoFile><id>007</id><filename>{video.name}</filename></VideoFile>"
    listing = write(tmp_path / "collection.xml", f"<VideoFileList>{entry}</VideoFileList>")
    topics = write(tmp_path / "topics", "1003 Snow\n")
    judged = "1003 0 shot007_3 1 1\n1003 0 shot007_2 1 0\n1003 0 shot007_1 1 -1\n1003 0 shot8_1 1 0"
    qrels = write(tmp_path / "qrels", judged)
    ann = write(tmp_path / "bounce.ann", "LIG lig bounce a TRECVID_7/shot7_1_RKF P\n")
    ingest = "trecvid", "ingest", video.parent, "--collection", listing, "--shots", tmp_path / "msb"

    shotrank(trained, *ingest, "--no-wait")
    trained.jobs.wait([job.id for job in trained.jobs.list()])
    assert [shot.first_frame for shot in trained.videos.shots("007")] == [0, 1, second]
    assert "up to date" in shotrank(trained, *ingest).stderr

    imported = shotrank(trained, "trecvid", "labels", ann, qrels, "--topics", topics)
    assert "also judges 1 shots" in imported.stderr
    labels = [row for key, row in exported_labels(trained).items() if key[0] == video.name]
    assert [(row["concept"], row["label"], row["split"]) for row in labels] == [
        ("bounce", "positive", "train"),
        ("snow", "positive", "test"),
        ("snow", "negative", "test"),
    ]

    options = "trecvid", "run", "--topics", topics, "--collection", listing
    run = write(tmp_path / "run", shotrank(trained, *options).stdout)
    assert run.read_text().startswith("1003 0 shot007_3 1 ")
    assert (
        json.loads(shotrank(trained, "xinfap", qrels, run, "--format", "json").stdout)["mean"] == 1
    )
    xml = shotrank(trained, *options, "--format", "xml", "--depth", 2, "--attribute", "class=M")
    [result] = ElementTree.fromstring(xml.stdout)
    assert result.attrib == {"sysId": "shotrank", "class": "M"}
    assert [len(feature) for feature in result] == [2]


def test_trecvid_labels_need_master_shots(trained, tmp_path):
    with pytest.raises(ShotrankError, match="trecvid ingest"):
        shotrank(trained, "trecvid", "labels", write(tmp_path / "qrels", "1 0 shot1_1 1 1"))


@pytest.mark.parametrize(
    ("files", "negatives"),
    [
        ({"cold": "im-snow", "wet": "im-snow\nim-sailboat"}, 3),
        ({"im-snow": "cold\nwet", "im-sailboat": "wet", "im-bounce": ""}, 3),
        ({"cold": "im-snow 1 1 0\nim-bounce 0 0 1", "wet": "im-snow 1 1 1\nim-sailboat 1 0 1"}, 1),
    ],
    ids=["clean", "by image", "raw"],
)
def test_imageclef_ground_truth_becomes_labels(collection, photos, tmp_path, files, negatives):
    for name, text in files.items():
        write(tmp_path / f"truth/{name}.txt", text)

    shotrank(collection, "imageclef", "labels", tmp_path / "truth", "--images", photos)

    labels = exported_labels(collection)
    positives = {key[:2] for key, row in labels.items() if row["label"] == "positive"}
    assert positives == {
        ("im-snow.png", "cold"),
        ("im-snow.png", "wet"),
        ("im-sailboat.png", "wet"),
    }
    collection.ingest(photos)
    assert sum(concept.negatives for concept in collection.concepts.list()) == negatives


def test_an_imageclef_run_follows_the_order_of_the_concept_list(trained, photos, tmp_path):
    names = write(tmp_path / "concepts.txt", "snow\nbounce\n")
    photo = photos / "im-snow.png"
    verdicts = json.loads(shotrank(trained, "annotate", photo, "--format", "json").stdout)
    scores = {own["concept"]: own["score"] for own in verdicts}

    [line] = shotrank(trained, "imageclef", "run", photo, "--concepts", names).stdout.splitlines()

    image, snow, _, bounce, _ = line.split()
    assert image == "im-snow"
    assert [float(snow), float(bounce)] == pytest.approx(
        [scores["snow"], scores["bounce"]], abs=1e-9
    )
