"""Turn what a user names into the sources to queue, for a collection that knows some of them."""

import os
from collections.abc import Iterable, Mapping

from shotrank.errors import ShotrankError
from shotrank.formats.fields import Meta, record_of
from shotrank.sources.listing import Fence, Listing, survey
from shotrank.sources.names import Source, locate
from shotrank.store.sources import Request, check_id, unchanged
from shotrank.store.store import Store


def requests_for(
    store: Store,
    sources: Iterable[Source],
    id: str | None = None,
    fence: Fence = lambda _: None,
    meta: Meta | None = None,
) -> tuple[list[Request], dict[str, str]]:
    """The requests for some files, folders and URLs, and why anything in them is left out."""
    check_id(id)
    meta = record_of(meta).fields or None
    own, whole = own_folders(store), Listing()
    for source in sources:
        listing = survey(source, lambda path: fence(path) or own(path), lambda it: known(store, it))
        listing.check(source)
        whole.found |= listing.found
        whole.left_out |= listing.left_out
        whole.subtitled |= listing.subtitled
    if id and len(whole.found) != 1:
        raise ShotrankError(f"An id names one video, but there are {len(whole.found)} here.")
    requests = [
        Request(location, id, etag=etag, is_subtitled=location in whole.subtitled, meta=meta)
        for location, etag in whole.found.items()
    ]
    return requests, {name: why for name, why in whole.left_out.items() if name not in whole.found}


def known(store: Store, etags: Mapping[str, str | None]) -> set[str]:
    with store.read() as db:
        return unchanged(db, etags)


def own_folders(store: Store) -> Fence:
    """Keeps a search out of the places where the collection keeps its own files."""
    settings = store.settings
    blobs = locate(settings.storage_url or settings.home / "blobs")
    places = settings.home, blobs, store.upload_folder, store.clip_folder
    real = {os.path.realpath(str(place)) for place in places}
    return lambda path: "the collection's own folder" if os.path.realpath(path) in real else None
