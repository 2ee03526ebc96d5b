"""TRECVID's files: qrels, runs, master shot references and collaborative annotations."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO
from xml.etree import ElementTree

from shotrank.errors import ShotrankError
from shotrank.formats.lines import as_cell, read_lines

MAX_COLLECTION_BYTES = 64 * 2**20

Run = Mapping[str, Sequence[tuple[str, float]]]
"""By topic, shot ids with their scores, best first."""

_SHOT_ID = re.compile(r"shot(\d{1,9})_(\d{1,9})")


class Annotation(NamedTuple):
    concept: str
    shot_id: str
    positive: bool


def shot_id(video_id: str, number: int) -> str:
    """The name of a video's shot; the first is number 1."""
    return f"shot{video_id}_{number}"


def split_shot_id(name: str) -> tuple[int, int]:
    """The video's id and the shot's number."""
    if not (match := _SHOT_ID.fullmatch(name)):
        raise ShotrankError(f"{name[:40]!r} is not a TRECVID shot id, such as shot93_28.")
    return int(match[1]), int(match[2])


def read_qrels(path: Path) -> dict[str, dict[str, tuple[str, int]]]:
    """By topic and shot id, the stratum and the judgement. Four columns mean a single stratum."""
    qrels: dict[str, dict[str, tuple[str, int]]] = {}
    stratified = None
    for line in read_lines(path):
        if stratified is None:
            stratified = len(line.cells) != 4
        if stratified:
            topic, _, shot, stratum, text = line.columns(
                "topic", "0", "shot", "stratum", "judgement"
            )
        else:
            (topic, _, shot, text), stratum = line.columns("topic", "0", "shot", "judgement"), "1"
        judgement = stratum, line.integer(text, "judgement")
        if qrels.setdefault(topic, {}).setdefault(shot, judgement) != judgement:
            raise line.fault(f"{shot} is already judged otherwise for topic {topic}; keep one")
    if not qrels:
        raise ShotrankError(f"{path} holds no judgements.")
    return qrels


def read_run(path: Path) -> dict[str, dict[str, float]]:
    """By topic and shot id, the score. A repeated shot keeps its last."""
    run: dict[str, dict[str, float]] = {}
    for line in read_lines(path):
        topic, _, shot, _, text, _ = line.columns("topic", "0", "shot", "rank", "score", "run name")
        try:
            score = float(text)
        except ValueError:
            score = math.nan
        if math.isnan(score):
            raise line.fault(f"the score is {text[:40]!r}; write a number, such as 0.5")
        run.setdefault(topic, {})[shot] = score
    if not run:
        raise ShotrankError(f"{path} holds no results.")
    return run


def read_topics(path: Path) -> dict[str, str]:
    """The concept of each topic, from lines of a topic's number and then a name."""
    topics = {}
    for line in read_lines(path):
        topic, *words = line.cells
        if not words or topic in topics:
            raise line.fault("write a new topic's number, then its concept")
        topics[topic] = " ".join(words)
    if not topics:
        raise ShotrankError(f"{path} lists no topics.")
    return topics


def read_master_shots(path: Path) -> list[tuple[int, int]]:
    """The first and last frame of each shot of an .msb file, from 0 and inclusive."""
    shots: list[tuple[int, int]] = []
    for line in read_lines(path, "latin-1"):
        if line.number <= 2 and not line.cells[0].isdecimal():
            continue
        first, last = (line.integer(text, "frame") for text in line.columns("first", "last frame"))
        expected = shots[-1][1] + 1 if shots else 0
        if first != expected:
            raise line.fault(f"the shot starts at frame {first}, but the next frame is {expected}")
        if last < first:
            raise line.fault(f"the shot ends at frame {last}, before it starts")
        shots.append((first, last))
    if not shots:
        raise ShotrankError(f"{path} lists no shots.")
    return shots


def read_collection(path: Path) -> dict[str, str]:
    """The id of each video of a collection.xml, by file name."""
    try:
        if path.stat().st_size > MAX_COLLECTION_BYTES:
            raise ShotrankError(f"{path} is over {MAX_COLLECTION_BYTES >> 20} MiB. Split it.")
        root = ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError, LookupError, ValueError) as error:
        raise ShotrankError(f"Cannot read {path}: {error}.") from error
    ids: dict[str, str] = {}
    for number, video in enumerate(root.iter("VideoFile"), start=1):
        name, video_id = video.findtext("filename", "").strip(), video.findtext("id", "").strip()
        if not name or not _SHOT_ID.fullmatch(shot_id(video_id, 1)):
            raise ShotrankError(f"{path}: VideoFile {number} needs a filename and a numeric id.")
        ids[name] = video_id
    if not ids:
        raise ShotrankError(f"{path} has no VideoFile elements. Give TRECVID's collection.xml.")
    return ids


def read_annotations(path: Path) -> Iterator[Annotation]:
    """The judged shots of an .ann file. One positive keyframe makes its shot positive."""
    verdicts: dict[tuple[str, str], bool] = {}
    for line in read_lines(path):
        _, _, concept, _, keyframe, verdict = line.columns(
            "system", "group", "concept", "video", "keyframe", "P, N or S"
        )
        if verdict.upper() not in ("P", "N", "S"):
            raise line.fault(f"the judgement is {verdict[:40]!r}; write P, N or S")
        if not (match := _SHOT_ID.match(keyframe.rpartition("/")[2])):
            raise line.fault(f"the keyframe is {keyframe[:40]!r}; write one like shot93_28_RKF")
        if verdict.upper() != "S":
            key = concept, match[0]
            verdicts[key] = verdicts.get(key, False) or verdict.upper() == "P"
    return (Annotation(*key, positive) for key, positive in verdicts.items())


def write_run(run: Run, name: str, out: TextIO) -> None:
    """Write what trec_eval and sample_eval.pl read."""
    for topic, shots in run.items():
        for rank, (shot, score) in enumerate(shots, start=1):
            out.write(f"{as_cell(topic)} 0 {as_cell(shot)} {rank} {score:.9f} {as_cell(name)}\n")


def write_sin_xml(run: Run, attributes: Mapping[str, str], out: TextIO) -> None:
    """Write a semantic indexing submission. The run's `attributes` differ from year to year."""
    root = ElementTree.Element("videoFeatureExtractionResults")
    result = ElementTree.SubElement(root, "videoFeatureExtractionRunResult", dict(attributes))
    for topic, shots in run.items():
        feature = ElementTree.SubElement(result, "videoFeatureExtractionFeatureResult", fNum=topic)
        for rank, (shot, _) in enumerate(shots, start=1):
            ElementTree.SubElement(feature, "item", seqNum=str(rank), shotId=shot)
    ElementTree.indent(root)
    out.write(ElementTree.tostring(root, encoding="unicode") + "\n")
