"""Sound comes as one channel on the video's clock, whatever holds it."""

import io

import av
import numpy as np
import pytest

from shotrank.media.hearing import RATE, listen
from tests.formats.footage import BEEP_S, beep_time_s, write_numbered
from tests.media.noises import film, tone


def heard(data, *range_s):
    """All the samples from time zero on."""
    chunks = list(listen(io.BytesIO(data), *range_s))
    samples = np.zeros(round(chunks[-1].start_s * RATE) + len(chunks[-1].samples), np.float32)
    for start_s, own in chunks:
        assert own.dtype == np.float32
        samples[round(start_s * RATE) :][: len(own)] = own
    return samples


def onsets_s(samples):
    loud = np.flatnonzero(abs(samples) > 0.15)
    return (loud[np.diff(loud, prepend=-RATE) > RATE / 4] / RATE).tolist()


@pytest.mark.parametrize(
    ("suffix", "codec", "audio"),
    [
        ("mp4", "libx264", "aac"),
        ("mkv", "libx264", "flac"),
        ("webm", "libvpx", "libopus"),
        ("ts", "mpeg2video", "ac3"),
        ("mpg", "mpeg2video", "mp2"),
        ("avi", "mpeg4", "pcm_s16le"),
    ],
)
def test_sound_is_where_a_player_puts_it(tmp_path, suffix, codec, audio):
    muxer = {"output_ts_offset": "5000"} if suffix in ("ts", "mkv") else None
    path = write_numbered(tmp_path / f"a.{suffix}", codec, 10, 5, audio, muxer=muxer)

    assert onsets_s(heard(path.read_bytes())) == pytest.approx([beep_time_s(path)], abs=0.003)


@pytest.mark.parametrize("muxer", [{}, {"output_ts_offset": "9000"}, {"mpegts_start_pid": "512"}])
def test_sound_keeps_in_step_across_joins(tmp_path, muxer):
    first, second = (
        write_numbered(tmp_path / "a.ts", rate=10, audio="aac", muxer=own).read_bytes()
        for own in ({}, muxer)
    )
    joined, expected_s = first + second + first, BEEP_S + np.array([0, 6, 12])

    assert onsets_s(heard(joined)) == pytest.approx(expected_s, abs=0.06)
    assert onsets_s(heard(joined, 15)) == pytest.approx(expected_s[2:], abs=0.06)


@pytest.mark.parametrize("form", ["mp4", "matroska", "mpegts"])
def test_a_range_is_a_slice_of_the_whole(form):
    data = film(tone(24, 440, 0.5) * (np.arange(24 * RATE) % (3 * RATE) > 2.5 * RATE), form=form)

    whole, part = heard(data), heard(data, 19.1, 22.3)

    assert len(part) == round(22.3 * RATE)
    assert onsets_s(part) == pytest.approx(onsets_s(whole)[6:7], abs=0.002)


def test_a_gap_of_hours_takes_no_memory(tmp_path):
    stamps = [*range(110), *range(900_000, 900_040)]
    path = write_numbered(tmp_path / "a.mkv", audio="flac", stamps=stamps)

    with path.open("rb") as file:
        starts_s = [chunk.start_s for chunk in listen(file)]

    assert len(starts_s) < 40
    assert starts_s[-1] == pytest.approx(36_001.5, abs=0.3)


def test_no_track_differs_from_silence():
    assert listen(io.BytesIO(film(None, seconds=1))) is None
    assert listen(io.BytesIO(film(None, seconds=1, form="mpegts"))) is None
    assert heard(film(np.zeros(RATE))).tolist() == [0] * RATE


def test_mono_tracks_are_mixed():
    tracks = [np.zeros(RATE), np.zeros(RATE), tone(1, 440, 0.4), tone(1, 1500, 0.4)]

    spectrum = abs(np.fft.rfft(heard(film(*tracks, form="mov", codec="pcm_s16le")), RATE))

    assert np.flatnonzero(spectrum > 100).tolist() == [440, 1500]


def test_every_awkward_video_has_as_much_sound_as_its_track(outside):
    for path in (outside / "awkward").glob("*.m[pko][4vg]"):
        with av.open(str(path)) as container, path.open("rb") as file:
            if container.streams.audio and container.streams.video:
                length_s = sum(it.samples / it.sample_rate for it in container.decode(audio=0))
                n_samples = sum(len(chunk.samples) for chunk in listen(file))
                assert n_samples / RATE == pytest.approx(length_s, abs=1), path.name
