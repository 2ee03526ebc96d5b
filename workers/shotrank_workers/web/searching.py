"""A request waits for no index. These start the job that a search lacks, and give its id."""

from collections.abc import Sequence

from shotrank import Collection
from shotrank.words.cues import Channel


def prepare_text(
    collection: Collection, in_: Sequence[Channel] | None, is_refined: bool
) -> int | None:
    """Words need no preparing, unless liked or unliked shots are to reorder them by pictures."""
    is_seen = "picture" in collection.searches(in_)
    return collection.prepare_search(for_text=is_seen) if is_seen or is_refined else None


def prepare_example(collection: Collection, shot_id: str, in_: str | None) -> int | None:
    """Refuses all but a stored shot, since the collection would take other text for a path."""
    collection.videos.shot(shot_id)
    return collection.prepare_search(for_text=False, for_sound=in_ == "sound")
