"""From clips in which picture and sound together tell the class, to rankings and likenesses."""

import json
import shutil
import wave
from itertools import product

import numpy as np
import pytest

from shotrank import Collection
from shotrank.errors import ShotrankError
from shotrank.media.hearing import RATE
from tests.live.broadcast import WebServer
from tests.live.test_streams import follower
from tests.media.footage import scene
from tests.media.noises import amid, call, film, hiss
from tests.services import shotrank

COLOURS, CALLS = {"red": (1, 0.3, 0.3), "blue": (0.3, 0.3, 1)}, ("siren", "knock")


def clip(folder, name, colour, sound, seed, **how):
    image = (scene(seed, 1)[0] * COLOURS[colour]).astype(np.uint8)
    (path := folder / name).write_bytes(film(sound, images=[image], **how))
    return path


@pytest.fixture(scope="session")
def hearing_home(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("sounds"), ["path,concept"]
    for seed, (colour, kind, _) in enumerate(product(COLOURS, CALLS, range(20))):
        path = clip(
            folder, f"{kind}-{seed}.mp4", colour, call(kind, seed) + hiss(1.5, seed=seed), seed
        )
        rows += [f"{path.name},{it}" for it in (kind, colour, f"{colour} {kind}")]
    (folder / "labels.csv").write_text("\n".join(rows))
    with Collection(tmp_path_factory.mktemp("hearing"), concurrency=0) as original:
        original.ingest(folder)
        original.labels.import_file(folder / "labels.csv")
        original.train("red", "siren", "red siren")
    return original.settings.home


@pytest.fixture
def hearing(hearing_home, open_collection, tmp_path):
    shutil.copytree(hearing_home, tmp_path / "hearing")
    return open_collection("hearing", concurrency=0)


def judged(collection, path, concept):
    [verdict] = collection.annotate(path, concept)
    return verdict


def test_each_concept_uses_the_senses_that_tell_it(hearing, tmp_path):
    both = []
    for seed, (_, colour, kind) in enumerate(product(range(4), COLOURS, CALLS), start=100):
        sound = 0.1 * (call(kind, seed) + hiss(1.5, seed=seed))
        path = clip(tmp_path, "new.mkv", colour, sound, seed, form="matroska", hertz=8000)

        red, siren, red_siren = hearing.annotate(path, "red", "siren", "red siren")

        assert (red.present, siren.present) == (colour == "red", kind == "siren")
        both.append(red_siren.score)
    leads = [own - max(others) for own, *others in np.reshape(both, (4, -1))]
    assert min(leads) > 0.2
    shot_id = hearing.top("red", 1)[0].shot_id
    assert not [it for it in hearing.browse.shares(shot_id, "red") if "sound" in it.detector]


def test_silence_is_no_siren_and_a_missing_track_leaves_it_open(hearing, tmp_path):
    muted, bare, knock = (
        judged(hearing, clip(tmp_path, "new.mp4", "red", sound, 200, seconds=1.5), "siren")
        for sound in (np.zeros(2 * RATE), None, call("knock", 200) + hiss(1.5))
    )

    assert max(muted.score, knock.score) < bare.score
    assert not bare.present


def test_a_siren_in_a_still_take_is_a_moment_in_a_file_and_in_a_stream(hearing, tmp_path):
    sound = amid(hiss(30), (9, call("knock", 301, 2.5)), (19, call("siren", 300, 3)))
    path = clip(tmp_path, "take.ts", "blue", sound, 300, form="mpegts")
    hearing.ingest(path)
    with WebServer() as web:
        web.routes["/take.ts"] = path.read_bytes()
        follower(hearing, url := web.url("/take.ts")).to_the_end()

    for video in (path, url):
        [moment] = hearing.moments("siren", video=video)
        assert (moment.start_s, moment.end_s) == pytest.approx((19, 22), abs=0.5)


def test_similar_by_sound_takes_a_shot_a_clip_or_a_sound_file(hearing, tmp_path):
    hearing.ingest(bare := clip(tmp_path, "bare.mp4", "red", None, 400, seconds=1))
    with wave.open(str(sound_file := tmp_path / "a.wav"), "w") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        sound = amid(hiss(20), (0, call("siren", 401, 12)), (12, call("knock", 401, 8)))
        file.writeframes(np.int16(20_000 * sound).tobytes())
    example = clip(tmp_path, "example.mp4", "red", call("knock", 402), 402)
    shot_id = hearing.top("siren", 1)[0].shot_id

    for kind, found in [
        ("siren", hearing.similar(shot_id, 50, in_="sound")),
        ("knock", hearing.similar(example, 50, in_="sound")),
        ("siren", hearing.similar(sound_file, 50, at_s=2)),
        ("knock", hearing.similar(sound_file, 50, at_s=17)),
    ]:
        assert all(f"/{kind}-" in match.source for match in found[:13])
        assert str(bare) not in {match.source for match in found}
    arguments = "similar", example, "--in", "sound", "--format", "json"
    assert (
        "/knock-"
        in json.loads(shotrank(*arguments, home=hearing.settings.home).stdout)[0]["source"]
    )
    for given, in_, cause in [
        (bare, "sound", "no sound track"),
        (sound_file, "picture", "only sound"),
        (example, "smell", "picture or sound"),
    ]:
        with pytest.raises(ShotrankError, match=cause):
            hearing.similar(given, in_=in_)


def test_nothing_sounds_alike_in_a_collection_without_sound(open_collection, tiny, tmp_path):
    collection = open_collection(concurrency=0)
    collection.ingest(tiny("a.mp4"))

    assert collection.similar(clip(tmp_path, "b.mp4", "red", call("horn", 1), 1), in_="sound") == []
