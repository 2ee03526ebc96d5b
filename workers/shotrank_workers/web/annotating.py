"""Has callers' footage judged in child processes, under the limits that ingest has."""

import time
from collections.abc import Sequence
from pathlib import Path

import anyio
from fastapi import Request
from starlette.requests import ClientDisconnect

from shotrank.api.annotation import Verdict, read_answer, write_answer
from shotrank.errors import ShotrankError
from shotrank.jobs.process import Process, cause_of_death
from shotrank.jobs.supervisor import spares
from shotrank.settings import Settings

_POLL_S = 0.02


class Annotators:
    """Runs up to one process a core. Other requests wait their turn, and hold no thread."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns = anyio.Semaphore(max(settings.processes, 1))

    async def annotate(
        self, request: Request, location: str, name: str, concepts: Sequence[str], scratch: Path
    ) -> list[Verdict]:
        out = scratch / "answer.json"
        async with self._turns:
            process = spares.take() or Process()
            try:
                process.call(write_answer, self._settings, location, name, concepts, out)
                await self._watch(process, request)
            except BaseException:
                process.end()
                raise
            spares.keep(process)
        return await anyio.to_thread.run_sync(read_answer, out)

    async def _watch(self, process: Process, request: Request) -> None:
        """Returns once the call has. Raises if it never will, or if nobody waits for it."""
        hours, started_at = self._settings.stage_hours, time.monotonic()
        while not process.is_over():
            if cause := process.vitals.stall(self._settings.stall_s):
                raise ShotrankError(cause)
            if not process.vitals.pulse_at and time.monotonic() - started_at > hours * 3600:
                raise ShotrankError(f"It took more than {hours:g} hours. See `stage_hours`.")
            if await request.is_disconnected():
                raise ClientDisconnect
            await anyio.sleep(_POLL_S)
        if not process.vitals.has_returned:
            raise ShotrankError(cause_of_death(process.returncode)[0])
