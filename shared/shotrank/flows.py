"""Every kind of job, declared once: its stages, and the payload that they share.

A flow's fields are its payload, stored as JSON in the jobs table. Jobs outlive upgrades, so a new
field needs a default, and renaming a field, a kind or a stage needs a migration.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import (
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    NotRequired,
    Self,
    TypedDict,
    dataclass_transform,
)

from shotrank.media.shots import Header
from shotrank.words.cues import Cue, Kind, Word


class Stage(NamedTuple):
    """The function `name` of `shotrank.<module>`, which is imported only where it runs."""

    name: str
    module: str
    title: str = "Preparing"


FLOWS: dict[str, type[Flow]] = {}
"""By kind."""

STAGES: dict[str, Stage] = {}
"""By name. Flows may share a stage."""


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
@dataclass(frozen=True)
class Flow:
    job_kind: ClassVar[str]
    stages: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls, kind: str, stages: Sequence[Stage]) -> None:
        dataclass(frozen=True, kw_only=True)(cls)
        cls.job_kind, cls.stages = kind, tuple(stage.name for stage in stages)
        FLOWS[kind] = cls
        STAGES.update({stage.name: stage for stage in stages})

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        names = (each.name for each in fields(cls))
        return cls(**{name: stored[name] for name in names if stored.get(name) is not None})

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


class VideoRow(TypedDict):
    """What is known of a video once it has been opened."""

    id: str
    width: int
    height: int
    rate_numerator: int | None
    rate_denominator: int | None
    start_timecode: str | None
    first_frames: Sequence[int] | None
    views_version: int
    windows_version: NotRequired[int]
    damage: NotRequired[str | None]
    tagged_at: NotRequired[str | None]
    header: NotRequired[Header | None]


_SEGMENT = Stage("segment", "ingest.files", "Finding shots")
_DESCRIBE = Stage("describe", "ingest.files", "Describing shots")
_SCORE = Stage("score", "ingest.files", "Scoring shots")
_PROMOTION = (
    Stage("rescore", "training.promotion"),
    Stage("promote", "training.promotion", "Switching rankings"),
)


class ListSource(
    Flow, kind="listing", stages=[Stage("list_source", "ingest.messages", "Listing files")]
):
    """What another program sent. It is blanked when done, since it may hold a password."""

    location: str = ""
    external_id: str | None = None
    meta: Mapping[str, str] = field(default_factory=dict)


class Ingest(Flow, kind="ingest", stages=[_SEGMENT, _DESCRIBE, _SCORE]):
    """The job of one source.

    Attributes:
        again: Cut the video even if it is stored. On the training queue, this is a reindex.
        first_frames: Cut here, as a master shot reference says.
        keeps_shots: Cut it where its stored shots start, and only divide them into windows.
        seal: What vouches for the content that `segment` read.
        tries: How often it has begun, on a file that changed under its parts.
        words: Those that whoever queued it wants made, besides any that the workers' settings do.
        sidecars: The mark of its subtitle files, if there are subtitles beside it or within it.
    """

    again: bool = False
    first_frames: Sequence[int] | None = None
    keeps_shots: bool = False
    video: VideoRow | None = None
    seal: str | None = None
    in_parts: bool = False
    tries: int = 1
    words: Sequence[Kind] = ()
    sidecars: str | None = None


class Part(
    Flow, kind="part", stages=[Stage("segment_part", "ingest.files", "Finding shots"), _DESCRIBE]
):
    """The shots that start in one time range of a long video."""

    source_id: int
    start_s: float
    end_s: float | None = None
    damage: str | None = None


class Refill(
    Flow,
    kind="refill",
    stages=[
        Stage("make_evidence", "ingest.refilling", "Renewing evidence"),
        Stage("adopt_evidence", "ingest.refilling", "Scoring shots"),
    ],
):
    """Renew some `arrays` of the shots in a video's batches. Its first stage finds out which."""

    video_id: str = ""
    batch_ids: Sequence[int] = ()
    arrays: Sequence[str] = ()


_TRANSCRIBE = (
    Stage("share_words", "transcribing.stages", "Transcribing"),
    Stage("store_words", "transcribing.stages", "Storing words"),
)


class Words(
    Flow,
    kind="subtitle",
    stages=[Stage("read_subtitles", "transcribing.subtitles", "Reading subtitles")],
):
    """Make one kind of a video's cues, which is the job's kind.

    Attributes:
        follows: Keep up with a live video until it ends.
    """

    video_id: str
    follows: bool = False


class Speech(Words, kind="speech", stages=_TRANSCRIBE):
    pass


class Screen(Words, kind="screen", stages=_TRANSCRIBE):
    pass


WORD_FLOWS: dict[Kind, type[Words]] = {"subtitle": Words, "speech": Speech, "screen": Screen}


class WordsPart(
    Flow, kind="words", stages=[Stage("transcribe_part", "transcribing.stages", "Transcribing")]
):
    """One time range of a long video. It ends with the cues that it found."""

    video_id: str
    kind: Kind
    start_s: float
    end_s: float
    cues: Sequence[Cue] = ()

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        cues = [
            Cue(**it | {"words": tuple(map(Word._make, it["words"]))})
            for it in stored.get("cues", ())
        ]
        return super().of({**stored, "cues": cues})


class Provenance(TypedDict):
    """The columns of a model's row that say how it came about."""

    method: dict[str, Any]
    labels_digest: str
    selected_digest: str | None
    selected_shots: int | None


class Census(TypedDict):
    """How many windows a collection has of each kind of footage, and its newest batch."""

    windows: dict[str, int]
    last_batch: int


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What the later stages of a training need to know of one concept.

    Attributes:
        examples: The blob in which they are frozen.
        few: Whether it has only a text to go by or, in a job that 0.1.0 planned, few labels.
        refits: The model whose detectors it keeps.
        footage: What its background was drawn from. None in a job that 0.1.0 planned.
        renews: Whether that has outgrown the active model's.
    """

    concept_id: int
    concept: str
    examples: str
    features: Sequence[str]
    few: bool
    row: Provenance
    text: str | None = None
    refits: int | None = None
    footage: Census | None = None
    renews: bool = False


class Train(
    Flow,
    kind="train",
    stages=[
        Stage("plan", "training.planning", "Reading labels"),
        Stage("prepare", "training.planning"),
        Stage("measure", "training.fitting"),
        Stage("fit", "training.fitting"),
        *_PROMOTION,
    ],
):
    """Train some concepts, or all.

    Attributes:
        mode: "manual" trains each of them, "retrain" those whose labels or footage changed,
            and "reselect" also those whose labels changed since their detectors were selected.
        options: Changes to each concept's method.
        features: An experiment's, which wants them computed but stores no model.
        vocabularies: The id of each, by name.
        paid: The dear features that new shots get whatever it selects.
    """

    mode: Literal["manual", "retrain", "reselect"] = "manual"
    concept_ids: Sequence[int] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    force: bool = False
    new_vocabularies: bool = False
    features: Sequence[str] = ()
    plans: Sequence[Plan] = ()
    skipped: Mapping[str, str] = field(default_factory=dict)
    vocabularies: Mapping[str, str] = field(default_factory=dict)
    paid: Sequence[str] = ()
    rescored: Sequence[int] = ()

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        return super().of({**stored, "plans": [Plan(**it) for it in stored.get("plans", ())]})


class Promote(Flow, kind="promote", stages=_PROMOTION):
    """Make active a model that a user chose."""

    concept_ids: Sequence[int] = ()
    model_id: int | None = None
    rollback: bool = False
    rescored: Sequence[int] = ()


class LearnVocabulary(
    Flow,
    kind="vocabulary",
    stages=[
        Stage("learn_vocabulary", "training.vocabularies", "Preparing vocabularies and networks")
    ],
):
    """`shots` has the concepts that each shot of the sample is labelled with."""

    name: str
    shots: Mapping[str, Sequence[str]] = field(default_factory=dict)


class FillFeatures(
    Flow,
    kind="features",
    stages=[Stage("backfill_features", "training.planning", "Describing examples")],
):
    keys: Sequence[str] = ()
    places: Sequence[tuple[int, int]] = ()


@dataclass(frozen=True, kw_only=True)
class Order(Plan):
    """A plan, with what its job needs from the training.

    Attributes:
        mean_size: How many detectors the concepts' best subsets have, on average.
    """

    vocabularies: Mapping[str, str]
    paid: Sequence[str] = ()
    force: bool = False
    mean_size: int | None = None


class SizeConcept(
    Order,
    Flow,
    kind="size",
    stages=[Stage("measure_concept", "training.fitting", "Sizing selections")],
):
    size: int = 0


class FitConcept(
    Order,
    Flow,
    kind="concept",
    stages=[Stage("fit_concept", "training.fitting", "Training concepts")],
):
    """It ends with a model, or with the reason why the concept was skipped."""

    model_id: int | None = None
    skipped: str | None = None


class FillScores(
    Flow,
    kind="scores",
    stages=[Stage("backfill_scores", "training.promotion", "Scoring stored shots")],
):
    model_ids: Sequence[int] = ()
    batch_ids: Sequence[int] = ()


class Index(
    Flow,
    kind="index",
    stages=[
        *(Stage(name, "search.indexing") for name in ("plan_index", "fill_index", "retire_index")),
        Stage("seal_shards", "search.sharding", "Indexing shots"),
    ],
):
    """Make every shot searchable, by embeddings, by the default features or by sound."""

    kind: Literal["neural", "default", "sound"]
    space: str = ""


class FillSketches(
    Flow,
    kind="sketches",
    stages=[Stage("backfill_sketches", "search.indexing", "Making shots searchable")],
):
    space: str
    keys: Sequence[str] = ()
    batch_ids: Sequence[int] = ()


class WriteExport(
    Flow, kind="export", stages=[Stage("write_export", "exporting.stages", "Exporting")]
):
    """Its shots, which may be thousands, are in its row of `exports`."""

    format: str
    handles_s: float = 0


class Expire(Flow, kind="expire", stages=[Stage("expire", "upkeep.expiring", "Expiring footage")]):
    pass


class Cleanup(
    Flow,
    kind="cleanup",
    stages=[
        Stage("cleanup", "upkeep.cleanup", "Cleaning up"),
        Stage("renew_shards", "search.sharding", "Indexing shots"),
    ],
):
    take_over: bool = False
