import csv
import io
from fractions import Fraction

import av
import numpy as np
import pytest

from shotrank.errors import UnreadableMediaError
from shotrank.media import decode
from shotrank.media.clips import write_clip
from shotrank.media.replay import Passage
from shotrank.media.writing import write_video
from tests.formats.footage import BEEP_S, beep_time_s, read_numbered, write_numbered
from tests.media.footage import encode

FILM = Fraction(24000, 1001)
KINDS = [
    ("mp4", "libx264", "aac"),
    ("mkv", "libx264", "flac"),
    ("webm", "libvpx", "libopus"),
    ("ts", "libx264", "aac"),
    ("ts", "mpeg2video", "ac3"),
    ("mpg", "mpeg2video", "mp2"),
    ("avi", "mpeg4", "pcm_s16le"),
    ("avi", "libx264", None),
    ("mov", "mpeg4", "pcm_s16be"),
    ("flv", "libx264", "aac"),
    ("h264", "libx264", None),
]


def cut(source, start_s, end_s, folder, **options):
    with source.open("rb") as file:
        write_clip(file, float(start_s), float(end_s), folder / "clip.mp4", fast=True, **options)
    return folder / "clip.mp4"


@pytest.mark.parametrize(("suffix", "codec", "audio"), KINDS)
def test_clip_has_exactly_its_frames_and_their_sound(tmp_path, suffix, codec, audio):
    source = write_numbered(tmp_path / f"a.{suffix}", codec, FILM, audio=audio)

    for first, after in [(0, 3), (29, 31), (60, 61), (140, 144), (88, 110)]:
        clip = cut(source, first / FILM, after / FILM, tmp_path)
        numbers, times_s = read_numbered(clip)
        assert numbers == list(range(first, after))
        assert times_s == pytest.approx(np.arange(after - first) / float(FILM), abs=0.002)
    if audio:
        assert beep_time_s(clip) == pytest.approx(beep_time_s(source) - 88 / FILM, abs=0.005)


def test_clip_is_h264_and_aac_with_its_index_first(tmp_path):
    clip = cut(write_numbered(tmp_path / "a.webm", "libvpx", audio="libopus"), 1, 2, tmp_path)

    with av.open(str(clip)) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]
        assert container.streams.video[0].codec_context.pix_fmt == "yuv420p"
        assert container.streams.video[0].average_rate == 25
    assert clip.read_bytes().index(b"moov") < clip.read_bytes().index(b"mdat")


def test_timestamps_that_start_late_count_from_the_first_frame(tmp_path):
    source = write_numbered(tmp_path / "a.ts", audio="aac", muxer={"output_ts_offset": "5000"})

    clip = cut(source, 3.6, 4.4, tmp_path)

    assert read_numbered(clip)[0] == list(range(90, 110))
    assert beep_time_s(clip) == pytest.approx(BEEP_S - 3.6, abs=0.005)


@pytest.mark.parametrize("offset_s", [0, 9000], ids=["clock restarts", "clock leaps"])
def test_joined_recordings_count_as_one_run(tmp_path, offset_s):
    parts = [
        write_numbered(tmp_path / f"{first}.ts", audio="aac", first=first, muxer=muxer)
        for first, muxer in [(0, None), (150, {"output_ts_offset": str(offset_s)})]
    ]
    joined = tmp_path / "joined.ts"
    joined.write_bytes(b"".join(part.read_bytes() for part in parts))

    for first in (100, 145, 245):
        clip = cut(joined, first / 25, (first + 10) / 25, tmp_path)
        assert read_numbered(clip)[0] == list(range(first, first + 10))
    assert beep_time_s(clip) == pytest.approx(6 + BEEP_S - 245 / 25, abs=0.06)


def test_every_seek_in_a_program_stream_gives_the_right_frames(tmp_path):
    """Its packets straddle frames, so after a seek a frame can take its neighbour's timestamp."""
    source = write_numbered(tmp_path / "a.mpg", "mpeg2video", seconds=12, grain=40)

    for first in range(35, 290, 15):
        clip = cut(source, first / 25, (first + 2) / 25, tmp_path)
        assert read_numbered(clip)[0] == [first, first + 1]


def test_frames_of_a_variable_rate_keep_their_durations(tmp_path):
    source = write_numbered(tmp_path / "a.mkv", stamps=[0, 1, 2, 50, 51, 75, 100, 101])

    clip = cut(source, 1, 4, tmp_path)

    assert read_numbered(clip) == ([2, 3, 4, 5], pytest.approx([0, 1, 1.04, 2]))
    with av.open(str(clip)) as container:
        assert container.duration == 3_000_000


def test_height_cap_shrinks_and_colours_survive(tmp_path):
    write_video(tmp_path / "a.mp4", [np.full((360, 640, 3), (30, 180, 60), np.uint8)] * 3)

    for cap, size in [(180, (180, 320)), (1080, (360, 640))]:
        with av.open(str(cut(tmp_path / "a.mp4", 0, 0.1, tmp_path, max_height_px=cap))) as clip:
            image = next(clip.decode(video=0)).to_ndarray(format="rgb24")
        assert image.shape[:2] == size
        assert image[90, 90].astype(int) == pytest.approx((30, 180, 60), abs=5)


def test_range_past_the_end_is_refused(tmp_path):
    with pytest.raises(UnreadableMediaError, match=r"no frame at 9\.000 s"):
        cut(write_numbered(tmp_path / "a.mp4", seconds=1), 9, 10, tmp_path)


def test_awkward_videos_give_upright_clips_of_the_right_length(outside, tmp_path):
    folder = outside / "data" / "awkward"
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        if int(row["frames"]) < 2:
            continue
        start_s = min(float(row["duration_s"]) / 2, 1.5)
        clip = cut(folder / row["file"], start_s, start_s + 0.2, tmp_path, max_height_px=120)
        with av.open(str(clip)) as container:
            video = container.streams.video[0]
            shape = int(row["display_width"]) / int(row["display_height"])
            assert video.codec_context.width / video.codec_context.height == pytest.approx(
                shape, rel=0.03
            ), row["file"]
            assert video.duration * video.time_base == pytest.approx(0.2, abs=0.001), row["file"]


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_late_passage_does_not_decode_what_comes_before(tmp_path, monkeypatch, suffix):
    source = write_numbered(tmp_path / f"a.{suffix}", seconds=30)
    decoded, frames_of = [], decode.frames_of

    def counting(*arguments):
        for frames in frames_of(*arguments):
            decoded.extend(frames)
            yield frames

    monkeypatch.setattr(decode, "frames_of", counting)
    with source.open("rb") as file:
        assert len(list(Passage(file, 28, 29).pictures(160))) == 25
    assert 25 < len(decoded) < 100


@pytest.mark.parametrize("pid", [256, 512], ids=["same PID", "PID moves"])
def test_sound_keeps_in_step_across_many_short_joins(tmp_path, pid):
    short = write_numbered(tmp_path / "a.ts", seconds=0.6, audio="aac")
    last = write_numbered(tmp_path / "b.ts", audio="aac", muxer={"mpegts_start_pid": str(pid)})
    (tmp_path / "joined.ts").write_bytes(short.read_bytes() * 10 + last.read_bytes())

    clip = cut(tmp_path / "joined.ts", 9.6, 10.4, tmp_path)

    assert read_numbered(clip)[0] == list(range(90, 110))
    assert beep_time_s(clip) == pytest.approx(beep_time_s(last) - 3.6, abs=0.005)


@pytest.mark.parametrize("audio", [None, "aac"])
def test_gap_of_hours_is_shortened(tmp_path, audio):
    stamps = [*range(110), *range(900_000, 900_010)]
    source = write_numbered(tmp_path / "a.mkv", audio=audio, stamps=stamps)

    clip = cut(source, 3.6, 36_000.4, tmp_path)

    assert sorted(set(read_numbered(clip)[0])) == list(range(90, 120))
    with av.open(str(clip)) as container:
        assert container.duration < 4_000_000
    if audio:
        assert beep_time_s(clip) == pytest.approx(beep_time_s(source) - 3.6, abs=0.005)


@pytest.mark.parametrize("suffix", ["mxf", "mov"])
def test_two_mono_streams_are_left_and_right(tmp_path, suffix):
    with av.open(str(tmp_path / f"a.{suffix}"), "w") as container:
        video = container.add_stream("mpeg2video", 25)
        tones = {
            hertz: container.add_stream("pcm_s16le", 48_000, layout="mono") for hertz in (440, 1500)
        }
        for number in range(25):
            container.mux(video.encode(av.VideoFrame.solid(64, 48)))
            for hertz, stream in tones.items():
                ticks = np.arange(number * 1920, (number + 1) * 1920)
                wave = np.sin(2 * np.pi * hertz * ticks / 48_000, dtype=np.float32) / 2
                frame = av.AudioFrame.from_ndarray(wave[None], "flt", "mono")
                frame.sample_rate, frame.pts = 48_000, int(ticks[0])
                container.mux(stream.encode(frame))
        container.mux(video.encode())

    with av.open(str(cut(tmp_path / f"a.{suffix}", 0, 1, tmp_path))) as clip:
        sound = np.hstack([frame.to_ndarray() for frame in clip.decode(audio=0)])

    assert abs(np.fft.rfft(sound, 48_000)).argmax(axis=1).tolist() == [440, 1500]


def test_clip_of_interlaced_footage_has_the_detail_of_both_fields_and_no_combing():
    images = np.full((8, 96, 128, 3), 60, np.uint8)
    images[:, 11, :32] = images[:, 20, :32] = 220  # A still line in each field.
    for number, image in enumerate(images):
        for field in (0, 1):
            image[48 + field :: 2, 14 * number + 7 * field :][:, :14] = 220
    data = encode(images, options={"flags": "+ildct+ilme", "crf": "5"})

    shown = [image for image, _ in Passage(io.BytesIO(data), 0, 0.32).pictures(128)]

    assert len(shown) == 8
    grey = shown[4][..., 1].astype(int)
    assert np.flatnonzero(grey[:40, 16] > 180).tolist() == [11, 20]
    assert abs(np.diff(grey[56:88], axis=0)).max() < 40
