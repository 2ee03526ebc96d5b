"""On-screen text: what is found and when, and its CPU time beside RapidOCR on a frame a second.

Usage: python -m benchmarks.screen [tune|test]

The reader was tuned on `tune`, whose captions and footage are not those of `test`, and on the
news report, which both have. Its captions below are model-labelled. Its thresholds were also
adjusted once after a miss on `test`.
"""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.measure import DATA, print_table
from shotrank import Collection
from shotrank.media.writing import write_video
from shotrank.transcribing import ocr
from shotrank.transcribing.captions import letters, likeness
from shotrank.transcribing.screen import read_screen
from shotrank.words.cues import Cue
from tests.transcribing.burning import Caption, burn

FOOTAGE = {
    "tune": ["edited/cityCC0.mpg", "edited/bikes.mp4"],
    "test": ["edited/big_buck_bunny_1080p.mp4"],
}
WORDS = (
    "harbour minister granite festival orchard railway verdict blizzard museum lantern voyage "
    "council pigeon thunder bakery frontier meadow bridge election quarry season winter market "
    "captain island journey kitchen library mountain number ocean palace question river signal"
)
NEWS = {
    "二月二號剛過90大壽的": 1.5,
    "法國前總統季斯卡帶頭呼籲": 4.5,
    "英國人要留在歐盟": 6.9,
    "因為曾主持起草": 10,
    "季斯卡被譽為是歐盟憲法之父": 14,
    "我不贊成": 17.7,
    "雖然英國有權利決定": 21.5,
    "但這會傷害歐洲還有英國": 26,
    "邱吉爾說過": 30.7,
    "免於最終的厄運": 37.7,
    "必須對歐洲大家庭有信心": 41.5,
    "為了留住英國不脫歐": 44.6,
    "美民主黨南卡州初選": 11,
    "反對更新三叉戟潛射核彈": 17.7,
    "馬其頓拒絕入境": 25,
    "東京馬拉松開跑": 33,
    "歐盟劣勢無退路": 36,
}
"""The middle of a second in which each shows."""


def script(split: str) -> list[Caption]:
    """Subtitles that follow each other closely, under names, titles and small print."""
    rng = np.random.default_rng(list(FOOTAGE).index(split))
    captions = []
    for gaps_s, n_words, looks in [
        ([0, 0, 0.4, 1], 5, [(0.05, 0.5, 0.9, "outlined")]),
        ([2, 3], 2, [(0.04, 0.25, 0.7, "boxed"), (0.11, 0.5, 0.4, "outlined")]),
        ([2, 4], 3, [(0.024, 0.8, 0.08, "outlined"), (0.045, 0.3, 0.15, "plain")]),
    ]:
        start_s = rng.uniform(0, 2)
        while (end_s := start_s + rng.uniform(1.2, 3.5)) < (17 if split == "tune" else 29):
            text = " ".join(rng.choice(WORDS.split(), n_words, replace=False)).capitalize()
            captions.append(Caption(start_s, end_s, text, *looks[len(captions) % len(looks)]))
            start_s = end_s + rng.choice(gaps_s)
    return captions


def render(split: str, path: Path) -> None:
    frames = chain.from_iterable(av.open(DATA / name).decode(video=0) for name in FOOTAGE[split])
    images = (cv2.resize(frame.to_ndarray(format="rgb24"), (1920, 1080)) for frame in frames)
    captions = script(split)
    write_video(path, (burn(image, captions, at / 24) for at, image in enumerate(images)), 24)


def peer(path: Path) -> tuple[list[Cue], float]:
    """RapidOCR's defaults on one thread. Its time leaves decoding out, which ours does not."""
    from rapidocr import RapidOCR

    engine = RapidOCR(
        params={"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"}
    )
    engine(np.zeros((64, 64, 3), np.uint8))
    cues, cpu_s = [], 0.0
    with av.open(path) as container:
        rate = round(float(container.streams.video[0].average_rate))
        for frame in islice(container.decode(video=0), rate // 2, None, rate):
            image, start = frame.to_ndarray(format="bgr24"), time.process_time()
            cues += [Cue(frame.time, frame.time, text) for text in engine(image).txts or ()]
            cpu_s += time.process_time() - start
    return cues, cpu_s


def ours(path: Path) -> tuple[list[Cue], float]:
    with path.open("rb") as file:
        read_screen(ocr.load(), file, 0, 0.1)
        start = time.process_time()
        return read_screen(ocr.load(), file), time.process_time() - start


def rows_of(caption: Caption, cues: Sequence[Cue]) -> list[Cue]:
    """Those that hold it exactly, while it shows."""
    during = [it for it in cues if it.start_s <= caption.end_s and it.end_s >= caption.start_s]
    return [it for it in during if letters(caption.text) in letters(it.text)]


def compare(name: str, path: Path, captions: list[Caption]) -> Iterator[list[object]]:
    (theirs, their_s), (own, own_s) = peer(path), ours(path)
    yield [f"{name}: CPU s", own_s, their_s]
    found = (sum(bool(rows_of(it, cues)) for it in captions) for cues in (own, theirs))
    yield [f"Of {len(captions)} captions, read without a slip", *found]
    yield ["Of those, in one row", sum(len(rows_of(it, own)) == 1 for it in captions), ""]
    errors_s = [
        max(abs(row.start_s - it.start_s), abs(row.end_s - it.end_s))
        for it in captions
        if it.text not in NEWS
        for row in rows_of(it, own)
    ]
    if errors_s:
        yield ["Worst error of a start or an end, s", max(errors_s), ""]
    times = Counter(letters(it.text) for it in theirs)
    steady = [text for text, count in times.items() if count > 1 and len(text) > 3]
    also = sum(any(s in letters(it.text) or likeness(s, it.text) for it in own) for s in steady)
    yield ["Lines that RapidOCR reads twice, found but for slips", also, len(steady)]
    yield ["Rows", len(own), len(theirs)]


def search(scratch: Path, truth: dict[Path, list[Caption]]) -> Iterator[list[object]]:
    with Collection(scratch / "home", concurrency=0) as collection:
        collection.ingest(truth)
        collection.transcribe(only="screen")
        for path, captions in truth.items():
            right = 0
            for it in captions:
                for first in collection.search(it.text, 1, in_="screen"):
                    is_then = first.peak_start_s <= it.end_s and first.peak_end_s >= it.start_s
                    right += is_then and Path(first.source).name == path.name
            yield [f"{path.name}: first in `search`, at their time", right, ""]


def main(split: str = "test") -> None:
    with tempfile.TemporaryDirectory() as folder:
        render(split, burnt := Path(folder, "1080p.mp4"))
        news = [Caption(time_s - 0.5, time_s + 0.5, text) for text, time_s in NEWS.items()]
        truth = {burnt: script(split), DATA / "cuts/news.mp4": news}
        rows = (row for path in truth for row in compare(path.name, path, truth[path]))
        print_table(["", "shotrank", "RapidOCR"], chain(rows, search(Path(folder), truth)))


if __name__ == "__main__":
    main(*sys.argv[1:])
