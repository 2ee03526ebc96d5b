"""Real streams on loopback, followed in the test's own process."""

import io
import subprocess
import threading
import zipfile
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from urllib.parse import urlsplit

import av
import numpy as np
import pytest
import sqlalchemy as sa

from shotrank.demo import FRAME_RATE
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.ingest import live, publishing
from shotrank.media import recording
from shotrank.media import streams as connections
from shotrank.store import streams
from shotrank.store.jobs import LeaseLostError
from shotrank.store.sources import Request
from tests.live.broadcast import (
    TONE_HZ,
    Camera,
    Programme,
    TcpServer,
    WebServer,
    number_of,
    paced,
    send_datagrams,
)
from tests.services import eventually, find_program, free_port


@pytest.fixture(autouse=True)
def _reconnect_at_once(monkeypatch):
    monkeypatch.setattr(live, "FIRST_BACKOFF_S", 0)


def follower(collection, url, owner="test", **options):
    with collection.store.write() as db:
        lease = streams.Lease(streams.register(db, Request(url)), owner)
        assert streams.claim(db, lease, lease_s=0)
    return live.Follower(collection.store, url, lease, threading.Event(), **options)


def rows(collection, query):
    with collection.store.read() as db:
        return db.execute(sa.text(query)).all()


def gaps(collection):
    return rows(collection, "SELECT * FROM stream_gaps ORDER BY ended_at IS NULL, started_at")


def first_frames(collection, url):
    return [shot.first_frame for shot in collection.videos.shots(url)]


def exported_frames(collection, tmp_path):
    """The numbers drawn in each live shot's clip, and the pitch of its sound, by first frame."""
    collection.export(["snow"], "clips", tmp_path / "clips.zip", n=100)
    found = {}
    with zipfile.ZipFile(tmp_path / "clips.zip") as archive:
        for ranked, name in zip(collection.top("snow", 100), archive.namelist(), strict=True):
            shot = collection.videos.shot(ranked.shot_id)
            if shot.started_at:
                with av.open(io.BytesIO(archive.read(name))) as clip:
                    images = [it.to_ndarray(format="rgb24") for it in clip.decode(video=0)]
                    clip.seek(0)
                    sound = np.hstack([it.to_ndarray()[0] for it in clip.decode(audio=0)])
                pitch_hz = np.abs(np.fft.rfft(sound, 48_000)).argmax()
                found[shot.first_frame] = [number_of(image) for image in images], pitch_hz
    return found


def whole_shots(programme):
    bounds = pairwise([*programme.first_frames, programme.frames])
    return {first: (list(range(first, stop)), TONE_HZ) for first, stop in bounds}


@pytest.fixture
def ranking(trained):
    """A trained collection without its own videos."""
    for video in trained.videos.list():
        trained.videos.remove(video.video_id)
    return trained


@pytest.mark.parametrize("kind", ["hls", "http", "tcp", "rtsp"])
def test_stream_is_cut_ranked_and_exported_to_the_frame(kind, programme, web, ranking, tmp_path):
    web.routes["/live"] = lambda: programme.pieces
    with TcpServer(lambda: programme.pieces) as tcp, Camera(programme) as camera:
        urls = {"hls": web.add_playlist(programme), "http": web.url("/live")}
        url = (urls | {"tcp": tcp.url, "rtsp": camera.url})[kind]
        follower(ranking, url).to_the_end()

    shots = ranking.videos.shots(url)
    assert [shot.first_frame for shot in shots] == programme.first_frames
    assert [shot.start_s * FRAME_RATE for shot in shots] == pytest.approx(programme.first_frames)
    assert all(abs(shot.started_at - datetime.now(UTC)) < timedelta(hours=1) for shot in shots)
    assert all(a.started_at <= b.started_at for a, b in pairwise(shots))
    assert exported_frames(ranking, tmp_path) == whole_shots(programme)


def test_reel_of_a_live_shot_has_exactly_its_frames(web, ranking, tmp_path):
    follower(ranking, web.add_playlist(Programme([0.7, 0.6]))).to_the_end()
    ranking.export(["snow"], "reel", tmp_path / "reel.mp4")

    with av.open(tmp_path / "reel.mp4") as reel:
        assert reel.streams.video[0].frames == 26


def test_datagrams_are_joined_at_the_next_keyframe(programme, collection):
    port = free_port()
    following = follower(collection, f"udp://127.0.0.1:{port}")
    thread = threading.Thread(target=following.forever)
    thread.start()
    while not rows(collection, "SELECT * FROM video_shots"):
        send_datagrams(paced(programme.pieces[7:], every_s=0.002), port)
    following.stop.set()
    thread.join()

    with collection.videos.open(collection.videos.shots(following.url)[0].shot_id) as (file, at_s):
        first = next(av.open(file).decode(video=0))
    assert (number_of(first.to_ndarray(format="rgb24")) % FRAME_RATE, at_s) == (0, 0)


def test_live_shot_scores_as_it_would_from_a_file(programme, web, ranking, tmp_path):
    (tmp_path / "same.ts").write_bytes(programme.data)
    ranking.ingest(tmp_path / "same.ts")
    follower(ranking, url := web.add_playlist(programme)).to_the_end()

    from_file, from_stream = (
        [[it.score for it in ranking.videos.scores(shot.shot_id)] for shot in shots]
        for shots in map(ranking.videos.shots, (tmp_path / "same.ts", url))
    )
    assert np.array(from_stream) == pytest.approx(np.array(from_file), abs=0.01)


@pytest.mark.parametrize(("codec", "keyframe_s"), [("libx264", 8), ("mpeg2video", 0.6)])
def test_segment_boundaries_are_not_cuts(codec, keyframe_s, web, ranking, tmp_path, monkeypatch):
    """One has a single keyframe. The other has open groups, whose frames lean on the last."""
    monkeypatch.setattr(recording, "SEGMENT_S", 0.35)
    programme = Programme([2.3, 1.9, 1.8], keyframe_s, codec=codec)
    web.routes["/live"] = lambda: programme.pieces
    follower(ranking, web.url("/live")).to_the_end()

    assert len(rows(ranking, "SELECT * FROM recordings")) > 8
    assert exported_frames(ranking, tmp_path) == whole_shots(programme)


@pytest.mark.parametrize("first_pts_s", [0, 5000, 2**33 / 90_000 - 3])
def test_time_runs_on_when_timestamps_restart_leap_or_wrap(first_pts_s, programme, web, collection):
    sequel = Programme([2, 2, 2], first_pts_s=first_pts_s)
    web.routes["/live"] = lambda: programme.pieces + sequel.pieces
    follower(collection, url := web.url("/live")).to_the_end()

    shots = collection.videos.shots(url)
    assert [shot.start_s for shot in shots[3:]] == pytest.approx([6.45, 8, 10, 12])
    with collection.videos.open(shots[-1].shot_id) as (file, at_s):
        frames = [number_of(it.to_ndarray(format="rgb24")) for it in av.open(file).decode(video=0)]
    assert frames[round((shots[-1].start_s - at_s) * FRAME_RATE) :] == list(range(80, 120))
    assert [gap.ended_at for gap in gaps(collection)] == [None]


def test_missing_segments_leave_a_gap_and_later_times_true(programme, web, collection):
    url = web.add_playlist(programme)
    del web.routes["/2.ts"], web.routes["/3.ts"]
    follower(collection, url).to_the_end()

    [gap] = gaps(collection)
    start, end = map(datetime.fromisoformat, (gap.started_at, gap.ended_at))
    assert (end - start).total_seconds() == pytest.approx(2)
    assert collection.videos.shots(url)[-1].start_s == pytest.approx(6.45)


def test_each_connection_is_a_video_with_the_gap_before_it(programme, web, any_collection):
    answers = iter([programme.pieces[:70], None, programme.pieces[:50]])
    following = follower(any_collection, web.url("/live"))
    web.routes["/live"] = lambda: next(answers, None) or (len(web.requests) > 3 and stop()) or None
    stop = following.stop.set
    following.forever()

    assert [video.status for video in any_collection.videos.list()] == ["done", "done"]
    closed, still_open = gaps(any_collection)
    assert "404" in closed.cause
    assert closed.started_at <= closed.ended_at
    assert still_open.ended_at is None


def test_live_playlist_is_followed_to_its_end_and_not_read_again(programme, web, collection):
    counts = iter([3, 5])
    url = web.add_playlist(programme, available=lambda: next(counts, 100))
    follower(collection, url).to_the_end()
    watcher = follower(collection, url)
    web.routes["/0.ts"] = lambda: (
        (web.requests.count("/0.ts") > 3 and watcher.stop.set()) or (programme.segments[0])
    )
    watcher.forever()

    assert len(collection.videos.list()) == 1
    assert first_frames(collection, url) == programme.first_frames
    assert gaps(collection) == []


def test_playlist_is_rejoined_without_repeating_or_losing_footage(programme, web, collection):
    counts = iter([3, None, 4, 5])
    url = web.add_playlist(programme, available=lambda: count)
    playlist = web.routes["/live.m3u8"]

    def away_once():
        nonlocal count
        count = next(counts, 100)
        return count and playlist()

    count, web.routes["/live.m3u8"] = 0, away_once
    follower(collection, url).to_the_end()

    assert sorted(video.duration_s for video in collection.videos.list()) == pytest.approx([3, 5])


def test_finished_playlist_read_again_is_the_same_video(programme, web, collection):
    url = web.add_playlist(programme)
    kept = {path: web.routes.pop(path) for path in ("/5.ts", "/6.ts", "/7.ts")}
    follower(collection, url).to_the_end()
    [short] = collection.videos.list()
    web.routes |= kept
    follower(collection, url).to_the_end()

    [whole] = collection.videos.list()
    assert "cut short" in short.error
    assert (whole.video_id, whole.error, whole.duration_s) == (short.video_id, None, 8)


def test_only_the_first_variant_of_a_playlist_is_downloaded(programme, web, collection):
    web.add_playlist(programme)
    web.routes |= {f"/other{path}": body for path, body in web.routes.items()}
    variants = (f"#EXT-X-STREAM-INF:BANDWIDTH=9\n{at}live.m3u8\n" for at in ("", "other/"))
    web.routes["/all.m3u8"] = ("#EXTM3U\n" + "".join(variants)).encode()
    follower(collection, web.url("/all.m3u8")).to_the_end()

    assert first_frames(collection, web.url("/all.m3u8")) == programme.first_frames
    assert "/other/7.ts" not in web.requests


def openssl(command, *arguments, data=None):
    line = [find_program("openssl"), *command.split(), *arguments]
    return subprocess.run(line, input=data, capture_output=True, check=True).stdout


def test_https_is_read_only_from_a_trusted_server(programme, collection, tmp_path, monkeypatch):
    pem = tmp_path / "server.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    pem.write_bytes(openssl(request, "-keyout", "-"))
    with WebServer(pem) as web:
        follower(collection, url := web.add_playlist(programme)).to_the_end()
        assert "certificate" in gaps(collection)[0].cause

        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        follower(collection, url).to_the_end()
    assert first_frames(collection, url) == programme.first_frames


def test_playlist_may_be_redirected_encrypted_and_in_byte_ranges(programme, web, collection):
    key, iv, (first, *others) = bytes(range(16)), "07" * 16, programme.segments
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", f'#EXT-X-KEY:METHOD=AES-128,URI="key",IV=0x{iv}']
    lines += ["#EXTINF:1,\nfirst", "#EXT-X-KEY:METHOD=NONE"]
    lines += [f"#EXTINF:1,\n#EXT-X-BYTERANGE:{len(data)}\nothers" for data in others]
    web.routes |= {
        "/watch": "/cdn/list",
        "/cdn/list": "\n".join([*lines, "#EXT-X-ENDLIST\n"]).encode(),
        "/cdn/key": key,
        "/cdn/first": openssl(f"aes-128-cbc -K {key.hex()} -iv {iv}", data=first),
        "/cdn/others": b"".join(others),
    }
    follower(collection, web.url("/watch")).to_the_end()

    assert first_frames(collection, web.url("/watch")) == programme.first_frames


@pytest.mark.parametrize("prefix", ["file://", "concat:", "crypto+file://", "subfile:"])
def test_playlist_cannot_open_local_files(prefix, programme, web, collection, tmp_path):
    (tmp_path / "private.ts").write_bytes(programme.data)
    entry = f"#EXTINF:8,\n{prefix}{tmp_path}/private.ts"
    web.routes["/a.m3u8"] = f"#EXTM3U\n#EXT-X-TARGETDURATION:8\n{entry}\n#EXT-X-ENDLIST\n".encode()
    follower(collection, web.url("/a.m3u8")).to_the_end()

    assert collection.videos.list() == []
    assert gaps(collection)[0].ended_at is None


def test_reading_goes_on_while_storage_is_away(programme, web, ranking):
    blobs, away = ranking.settings.home / "blobs", ranking.settings.home / "away"
    ranking.store.blobs.create()
    blobs.rename(away)

    def pieces():
        yield from programme.pieces
        eventually(lambda: len(pulses) > len(programme.pieces))
        threading.Timer(0.5, away.rename, [blobs]).start()

    web.routes["/live"], pulses = pieces, []
    follower(ranking, web.url("/live"), pulse=lambda: pulses.append(1)).to_the_end()

    assert first_frames(ranking, web.url("/live")) == programme.first_frames
    assert len(ranking.top("snow")) == len(programme.first_frames)


def test_buffer_holds_no_more_than_its_limit(programme, web, monkeypatch):
    monkeypatch.setattr(connections, "BUFFER_BYTES", 20_000)
    with connections.Connection(web.add_playlist(programme), threading.Event()) as connection:
        ahead_s = [
            connection.clock.end_s - packet.pts * packet.time_base
            for packet in connection.packets()
        ]
    assert len(ahead_s) > programme.frames
    assert max(ahead_s) < 2


def test_follower_that_lost_its_lease_adds_nothing(programme, web, any_collection):
    url = web.url("/live")
    web.routes["/live"] = lambda: follower(any_collection, url, "rival") and programme.pieces
    with pytest.raises(LeaseLostError):
        follower(any_collection, url).to_the_end()
    assert any_collection.videos.list() == []


def test_model_promoted_while_a_shot_is_scored_ranks_it(programme, web, trained, monkeypatch):
    def train_once(*arguments):
        monkeypatch.setattr(publishing, "score_batches", score_batches)
        trained.train("snow", force=True, selection="none")
        return score_batches(*arguments)

    score_batches = publishing.score_batches
    monkeypatch.setattr(publishing, "score_batches", train_once)
    follower(trained, url := web.add_playlist(programme)).to_the_end()

    ranked = [shot for shot in trained.top("snow", 100) if shot.source == url]
    assert [shot.model_version for shot in ranked] == [2] * len(programme.first_frames)


def test_expired_shot_stays_ranked_but_cannot_be_played(programme, web, ranking, open_collection):
    follower(ranking, web.add_playlist(programme)).to_the_end()
    segments = {blob for (blob,) in rows(ranking, "SELECT blob FROM recordings")}
    ranking.cleanup()
    assert segments <= set(ranking.store.blobs.names())

    streams.expire_recordings(open_collection("trained", recording_hours=0).store)

    assert segments.isdisjoint(ranking.store.blobs.names())
    with pytest.raises(NotFoundError, match="not recorded any more"):
        ranking.videos.open(ranking.top("snow")[0].shot_id).__enter__()


def test_removing_a_live_video_removes_its_recording(programme, web, ranking):
    follower(ranking, url := web.add_playlist(programme)).to_the_end()
    ranking.videos.remove(url)
    streams.expire_recordings(ranking.store)

    assert ranking.top("snow") == rows(ranking, "SELECT * FROM recordings") == []


def test_erasing_a_live_video_leaves_no_recording_or_stream(programme, web, collection):
    follower(collection, url := web.add_playlist(programme)).to_the_end()
    with collection.store.write() as db:
        db.execute(sa.text("UPDATE streams SET due_at = 0"))

    collection.videos.remove(url, erase=True)

    assert list(collection.store.blobs.names()) == []
    for table in ("sources", "streams", "recordings", "gaps", "orphans"):
        assert rows(collection, f"SELECT * FROM {table}") == []


def test_playlists_that_are_shown_alike_are_two_videos(programme, web, collection):
    url = web.add_playlist(programme)
    path = urlsplit(url).path
    for key in ("cat", "dog"):
        web.routes[f"{path}?key={key}"] = web.routes[path]
        follower(collection, f"{url}?key={key}").to_the_end()

    assert collection.status().videos == 2


def test_reindex_and_status_leave_live_videos_alone(programme, web, collection):
    follower(collection, web.add_playlist(programme)).to_the_end()
    with collection.store.write() as db:
        db.execute(sa.text("UPDATE videos SET views_version = 0"))

    assert collection.reindex(everything=True).job_ids == []
    assert collection.status().outdated_videos == 0


def test_library_refers_streams_to_the_watcher(collection):
    with pytest.raises(ShotrankError, match="shotrank watch"):
        collection.ingest("rtsp://127.0.0.1/main")
