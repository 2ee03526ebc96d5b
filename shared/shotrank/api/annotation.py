"""Annotating in a child process, for a server that must outlast a decoder's crash or hang."""

import json
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from shotrank.credentials import redact
from shotrank.errors import ShotrankError, StorageUnavailableError
from shotrank.ingest.annotate import Annotator, Verdict
from shotrank.jobs.process import Vitals
from shotrank.settings import Settings
from shotrank.store.database import OUTAGES
from shotrank.store.store import Store

__all__ = ["Verdict", "read_answer", "write_answer"]


def write_answer(
    vitals: Vitals, settings: Settings, location: str, name: str, concepts: Sequence[str], out: Path
) -> None:
    """For `Process.call`. It follows no redirect, since only the first host was checked."""
    answer: object
    outages: tuple[type[Exception], ...] = StorageUnavailableError, *OUTAGES
    try:
        with closing(Store(settings)) as store:
            annotator = Annotator(store, concepts)
            vitals.pulse()
            takes = annotator.annotate(
                location, name, follow_redirects=False, on_progress=vitals.pulse
            )
            answer = [vars(verdict) for take in takes for verdict in take]
    except outages:
        answer = None
    except ShotrankError as error:
        answer = redact(str(error))
    vitals.rest()
    out.write_text(json.dumps(answer))


def read_answer(out: Path) -> list[Verdict]:
    """Raises the cause if the source could not be read."""
    answer = json.loads(out.read_text())
    if answer is None:
        raise StorageUnavailableError("The database or the storage is away. Try again shortly.")
    if isinstance(answer, str):
        raise ShotrankError(answer)
    return [Verdict(**fields) for fields in answer]
