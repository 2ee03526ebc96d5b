"""Child processes that do risky work, and show their supervisor that they are getting on.

They are not `multiprocessing`'s, which import the caller's main module again: a script without
a guard would run once more in each, and a notebook has no such module.
"""

import ctypes
import logging
import mmap
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

from shotrank.flows import STAGES, Flow
from shotrank.store import jobs

log = logging.getLogger(__name__)

Outcome = Literal["done", "failed"]

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
_PROGRAM = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "  # The supervisor decides.
    f"from {__name__} import take_calls; take_calls()"
)
_ByStage = ctypes.c_double * len(STAGES)


class Vitals(ctypes.Structure):
    """What a process tells its supervisor, in shared memory with no lock that a kill could jam."""

    idle_since: float
    started_at: float
    pulse_at: float

    _fields_ = (
        ("idle_since", ctypes.c_double),  # Zero while it starts up or has a job.
        ("started_at", ctypes.c_double),  # Zero unless it has a job.
        ("stirred_at", ctypes.c_double),  # When its job last used the processor.
        ("pulse_at", ctypes.c_double),  # Zero unless it is decoding.
        ("attempts", ctypes.c_int64),
        ("has_returned", ctypes.c_bool),
        ("seconds", _ByStage),
        ("done", _ByStage),
        ("failed", _ByStage),
    )

    def started(self, job: jobs.Job[Flow]) -> None:
        self.idle_since, self.attempts = 0, job.attempts
        self.stirred_at = self.started_at = time.monotonic()

    def stirred(self) -> None:
        self.stirred_at = time.monotonic()

    def pulse(self, seconds: float = 0) -> None:
        self.pulse_at = time.monotonic()

    def decoded(self) -> None:
        self.stirred()
        self.pulse_at = 0

    def ended(self, job: jobs.Job[Flow], outcome: Outcome, seconds: float) -> None:
        self.rest()
        stage = list(STAGES).index(job.stage)
        self.seconds[stage] += seconds
        getattr(self, outcome)[stage] += 1

    def rest(self) -> None:
        self.pulse_at, self.started_at, self.idle_since = 0, 0, time.monotonic()

    def stall(self, stall_s: float) -> str | None:
        """The cause, if decoding has stopped making progress."""
        pulse_at = self.pulse_at
        if pulse_at and time.monotonic() - pulse_at > stall_s:
            return f"Decoding made no progress for {stall_s:g} s."
        return None


class Process(subprocess.Popen[bytes]):
    """A Python that uses one core, makes the calls that it is sent, and dies with its parent."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile(buffering=0) as shared:
            shared.write(bytes(ctypes.sizeof(Vitals)))
            self.vitals = Vitals.from_buffer(mmap.mmap(shared.fileno(), 0))
            super().__init__(
                [sys.executable, "-P", "-c", _PROGRAM, str(shared.fileno()), str(os.getpid())],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[shared.fileno()],
                env=_environment() | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        """Start `function(vitals, *arguments)`, in this process's folder and environment."""
        assert self.stdin
        self.vitals.has_returned, self.vitals.idle_since = False, 0
        with suppress(BrokenPipeError):  # Its supervisor will find it dead.
            pickle.dump((os.getcwd(), _environment(), function, arguments), self.stdin)  # noqa: PTH109

    def is_over(self) -> bool:
        """Whether the call has returned, or the process has died."""
        return self.vitals.has_returned or self.poll() is not None

    def join(self, deadline: float) -> None:
        while not self.is_over() and time.monotonic() < deadline:
            time.sleep(0.005)

    def end(self) -> None:
        with self:
            self.kill()


def cause_of_death(code: int) -> tuple[str, int]:
    """What an exit status means, and how many such deaths a job may meet."""
    if code == -signal.SIGKILL:
        return "Its worker was killed, perhaps for lack of memory.", jobs.TRIES_AFTER_A_LOST_WORKER
    how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    return f"Its worker crashed: {how}.", jobs.TRIES_AFTER_A_CRASH


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and Ctrl-C set."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # Not set directly: the handler may interrupt a `wait` that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


@contextmanager
def outlasting(*outages: type[Exception]) -> Iterator[None]:
    """Log that a service is away and go on, for a loop that will try again."""
    try:
        yield
    except outages as error:
        log.warning("service unavailable", extra={"cause": getattr(error, "orig", error)})
        threading.Event().wait(1)


def take_calls() -> None:
    """The child's main function."""
    shared, parent = map(int, sys.argv[1:])
    vitals = Vitals.from_buffer(mmap.mmap(shared, 0))
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    while True:
        try:
            folder, environment, function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        function(vitals, *arguments)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        vitals.has_returned = True


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


def _environment() -> dict[str, str]:
    quiet = {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}  # They would break the log's lines.
    return {**os.environ, **dict.fromkeys(_THREAD_LIMITS, "1"), **quiet}
