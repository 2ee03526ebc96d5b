"""Speech: word errors, phrases found, words made up, and CPU time beside faster-whisper's defaults.

Usage: python -m benchmarks.speech [words|sounds|cost]...

The decoder's options were chosen on the first three readers, and checked on `train` of `sounds`.
"""

import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, print_table
from shotrank import Collection
from shotrank.media.hearing import RATE
from shotrank.settings import Settings
from shotrank.transcribing import speech, whisper

MODEL = Settings().speech_model
N_TUNED = 3


def words_in(text: str) -> list[str]:
    """Only case and punctuation are forgiven: "7" for "seven" is an error."""
    return re.findall(r"[a-z0-9']+", text.lower().replace("\u2019", "'"))


def edits(truth: Sequence[str], found: Sequence[str]) -> int:
    row = list(range(len(found) + 1))
    for at, word in enumerate(truth, 1):
        above, row = row, [at]
        for column, other in enumerate(found):
            row.append(min(above[column + 1] + 1, row[-1] + 1, above[column] + (word != other)))
    return row[-1]


def utterances() -> dict[Path, list[tuple[float, float, list[str]]]]:
    found = defaultdict(list)
    with (DATA / "speech/transcripts.csv").open() as file:
        for row in csv.DictReader(file):
            own = float(row["start"]), float(row["end"]), row["text"].split()
            found[DATA / "speech" / row["path"]].append(own)
    return found


def sound_of(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        return speech.sound_of(file, 0, 3600, lambda: None)


def words(scratch: Path) -> Iterator[list[object]]:
    """Only utterances have true times, so phrases are taken from their starts and their ends."""
    truth, counts = utterances(), []
    with Collection(scratch / "home", concurrency=0) as collection:
        collection.ingest(truth)
        collection.transcribe(only="speech")
        for path, own in truth.items():
            said = [word for *_, text in own for word in text]
            heard = words_in(" ".join(cue.text for cue in collection.transcript(path).cues))
            counts.append((edits(said, heard), len(said)))
        for name, some in {"all readers": counts, "those not tuned on": counts[N_TUNED:]}.items():
            n_errors, n_words = np.sum(some, axis=0)
            yield [f"Word errors, % of {n_words:,}: {name}", float(100 * n_errors / n_words)]

        at_edges, inside = [], []
        for path, own in truth.items():
            for start_s, end_s, text in own:
                for first in sorted({*range(0, len(text) - 4, 5), max(len(text) - 5, 0)}):
                    hits = collection.search(" ".join(text[first : first + 5]), 1, in_="speech")
                    hit = next((it for it in hits if it.source == str(path)), None)
                    from_s, to_s = (hit.peak_start_s, hit.peak_end_s) if hit else (-9, -9)
                    inside.append(start_s - 1 <= from_s <= to_s <= end_s + 1)
                    if first == 0:
                        at_edges.append(abs(from_s - start_s) <= 1)
                    elif first == len(text) - 5:
                        at_edges.append(abs(to_s - end_s) <= 1)
    yield [f"Of {len(inside)} five-word phrases, % first in their utterance", percent(inside)]
    yield [f"Of the {len(at_edges)} that begin or end one, % to within 1 s", percent(at_edges)]


def percent(outcomes: Sequence[bool]) -> float:
    return float(100 * np.mean(outcomes))


def sounds(scratch: Path, split: str = "test") -> Iterator[list[object]]:
    with (DATA / "sounds/labels.csv").open() as file:
        paths = [
            DATA / "sounds" / it["path"] for it in csv.DictReader(file) if it["split"] == split
        ]
    n_spoken = sum(bool(speech.hear(sound_of(path), 0, MODEL)) for path in paths)
    yield [f"Of {len(paths)} `{split}` clips of `sounds`, those that get words", n_spoken]


def half_speech() -> np.ndarray:
    """Utterances of readers that were not tuned on, each followed by as much of other sounds."""
    others = iter(sorted((DATA / "sounds").glob("*.mp4"))[::3])
    pieces = []
    for path, own in list(utterances().items())[N_TUNED : N_TUNED + 3]:
        sound = sound_of(path)
        for start_s, end_s, _ in own:
            pieces.append(said := sound[round(start_s * RATE) : round(end_s * RATE)])
            noises = [sound_of(next(others)) for _ in range(len(said) // (4 * RATE) + 1)]
            pieces.append(0.5 * np.concatenate(noises)[: len(said)])
    return np.concatenate(pieces)


def cost(scratch: Path) -> Iterator[list[object]]:
    """Each in a process of its own, so that neither has the other's settings."""
    np.save(path := scratch / "half.npy", sound := half_speech())
    times_s = {}
    for who in ("shotrank", "faster-whisper"):
        command = [sys.executable, "-m", "benchmarks.speech", "time", who, str(path)]
        times_s[who] = float(subprocess.check_output(command))
        yield [f"CPU s on {len(sound) / RATE:.0f} s that are half speech: {who}", times_s[who]]
    yield ["Their ratio", times_s["shotrank"] / times_s["faster-whisper"]]


def cpu_s(who: str, path: str) -> float:
    """Loading is left out. The peer has the same 8-bit model, and is not asked for word times."""
    sound = np.load(path)
    if who == "shotrank":
        whisper.load(MODEL)
        start = time.process_time()
        speech.hear(sound, 0, MODEL)
    else:
        del os.environ[whisper.ALLOCATOR_CACHE]
        from faster_whisper import WhisperModel

        model = WhisperModel(str(whisper.converted(MODEL)), cpu_threads=1)
        start = time.process_time()
        list(model.transcribe(sound)[0])
    return time.process_time() - start


def main(*names: str) -> None:
    if names[:1] == ("time",):
        print(cpu_s(*names[1:]))
        return
    parts = [it for it in (words, sounds, cost) if it.__name__ in names or not names]
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Measure", "Result"], (row for part in parts for row in part(Path(folder))))


if __name__ == "__main__":
    main(*sys.argv[1:])
