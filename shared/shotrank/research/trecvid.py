"""A collection in TRECVID's terms.

A video that is ingested with its master shot reference has its TRECVID id as its catalogue key.
Its shots, in order, are then shot<id>_1, shot<id>_2 and so on.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from shotrank.errors import ShotrankError
from shotrank.formats import trecvid
from shotrank.formats.labels import Label, LabelFile, Split
from shotrank.formats.trecvid import Annotation, Run
from shotrank.sources.names import public_name, scheme, stamp
from shotrank.store import concepts, master_shots, public, versions
from shotrank.store.sources import Request, source_key
from shotrank.store.store import Store


class MasterShot(NamedTuple):
    name: str
    key: str
    """Its video's TRECVID id."""
    shot_id: str
    source: str
    start_s: float
    end_s: float


def master_requests(
    store: Store, locations: Iterable[str], collection_xml: Path, references: Path
) -> list[Request]:
    """Requests to cut videos as their .msb files say, but for those that already are."""
    listed = trecvid.read_collection(collection_xml)
    ids = {PurePosixPath(name).stem: video_id for name, video_id in listed.items()}
    with store.read() as db:
        rows = master_shots.references(db)
        done = {(key, name): (mark, cuts) for key, mark, name, cuts in rows}

    requests = []
    for location in locations:
        stem = PurePosixPath(
            unquote(urlsplit(location).path) if scheme(location) else location
        ).stem
        if stem not in ids:
            raise ShotrankError(f"{collection_xml} does not list {public_name(location)}.")
        cuts = [first for first, _ in trecvid.read_master_shots(references / f"{stem}.msb")]
        mark, then = done.get((source_key(location), ids[stem]), (None, None))
        if then != cuts or not (scheme(location) or mark == stamp(location)):
            requests.append(Request(location, ids[stem], cuts))
    return requests


def read_judgements(
    store: Store, path: Path, topics: Mapping[str, str] | None, split: Split | None
) -> tuple[LabelFile, int]:
    """Labels from an .ann file or qrels, and how many judged shots the collection lacks.

    Args:
        topics: The concept of each topic to import from qrels. None names them by number.
        split: By default annotations are for training, and qrels for testing.
    """
    annotations: Iterable[Annotation]
    if path.name.lower().removesuffix(".gz").endswith(".ann"):
        annotations, split = trecvid.read_annotations(path), split or "train"
    else:
        annotations, split = _judged_in_qrels(path, topics), split or "test"
    known = {trecvid.split_shot_id(shot.name): shot for shot in _master_shots(store)}
    labels, absent = [], set()
    for concept, name, positive in annotations:
        if shot := known.get(trecvid.split_shot_id(name)):
            span = shot.start_s, shot.end_s
            labels.append(Label(shot.source, concept, positive, *span, split=split))
        else:
            absent.add(name)
    if not labels:
        raise ShotrankError(
            f"{path} judges no shot of this collection. "
            "Check the topics, and ingest its videos with `shotrank trecvid ingest`."
        )
    return LabelFile(labels, exhaustive=False), len(absent)


def make_run(
    store: Store, topics: Mapping[str, str] | None, keys: Collection[str] | None, depth: int
) -> Run:
    """Each topic's best shots, among the videos with these TRECVID ids or among all.

    This reads every score, since training videos may fill a concept's stored ranking.
    """
    names = defaultdict(list)
    for shot in _master_shots(store):
        if keys is None or shot.key in keys:
            names[shot.shot_id].append(shot.name)
    if not names:
        raise ShotrankError("None of the videos is ingested. Run `shotrank trecvid ingest`.")

    run = {}
    with store.read() as db:
        topics = topics or {own.name: own.name for own in concepts.every(db) if own.active_model_id}
        for topic, name in topics.items():
            concept = concepts.find(db, name)
            versions.find_model(db, concept, None)  # Refuses a concept that is not trained.
            with public.scored_nearest(db, concept.name, 1) as rows:
                named = ((own, score) for shot_id, score in rows for own in names.get(shot_id, ()))
                run[topic] = list(islice(named, depth))
    if not run:
        raise ShotrankError("No concept has a model yet. Run `shotrank train`.")
    return run


def _judged_in_qrels(path: Path, topics: Mapping[str, str] | None) -> Iterator[Annotation]:
    for topic, judgements in trecvid.read_qrels(path).items():
        if concept := topic if topics is None else topics.get(topic):
            for name, (_, relevance) in judgements.items():
                if relevance >= 0:
                    yield Annotation(concept, name, relevance > 0)


def _master_shots(store: Store) -> Sequence[MasterShot]:
    found: dict[str, MasterShot] = {}
    with store.read() as db:
        for key, place, *rest in master_shots.numbered(db):
            if not key.isdecimal():
                continue
            shot = MasterShot(trecvid.shot_id(key, place), key, *rest)
            if (other := found.setdefault(shot.name, shot)).shot_id != shot.shot_id:
                raise ShotrankError(
                    f"{other.source} and {shot.source} both have the TRECVID id {key}. "
                    "Remove one with `shotrank videos remove`."
                )
    return list(found.values())
