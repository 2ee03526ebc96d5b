"""What a stage is given."""

from collections.abc import Callable
from dataclasses import dataclass

from shotrank.flows import Flow
from shotrank.store.jobs import NOBODY, Job
from shotrank.store.store import Store


@dataclass(frozen=True)
class Work[F: Flow]:
    """One run of one stage. It ends by advancing or completing the job with its results.

    Attributes:
        pulse: While decoding, call this often. From the first call, a process that goes
            `stall_s` without another is taken to hang, and is killed.
        worker: The name of the supervisor whose process runs it.
        decoded: Call this where a long step follows decoding. It lifts the demand for a pulse.
    """

    store: Store
    job: Job[F]
    pulse: Callable[..., None]
    worker: str = NOBODY
    decoded: Callable[[], None] = lambda: None
