"""Someone who follows a page of the manual in a shell, for its test and for its pictures."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.services import environment, eventually, find_program, free_port, shotrank

DOCS = Path(__file__).parents[2] / "docs"

_STEP = re.compile(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
_NUMBER = r"\d+(?:\.\d+)?"


def run_demo(clone):
    """Make a folder what the README's first command leaves of a clone. Returns what it prints."""
    (clone / ".venv").symlink_to(sys.prefix)
    (clone / "docs").symlink_to(DOCS)
    return shotrank("demo", home=clone / "shotrank-demo", concurrency=1).stdout


def local_servers(postgres, redis):
    """The options of a `Reader` whose own PostgreSQL and Redis these are."""
    variables = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": "shotrank"}
    programs = Path(find_program("createdb")).parent
    variables["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
    return {"variables": variables, "ports": {"6379": redis.port}}


class Reader:
    """Types each `sh` block into one shell, and waits for the `text` block that may follow it.

    Only the ports on loopback are changed, to free ones, and the machine has one core. Each line
    of a `text` block must be printed, with any numbers and spacing, and anything for an
    ellipsis.
    """

    def __init__(self, page, clone, variables=(), ports=()):
        text = (DOCS / page).read_text()
        ports = {it: free_port() for it in re.findall(r"127\.0\.0\.1:(\d+)", text)} | dict(ports)
        text = re.sub(rf"\b({'|'.join(ports)})\b", lambda found: str(ports[found[0]]), text)
        self._steps, self._log = _STEP.findall(text), clone / f"{page}.log"
        with self._log.open("w") as log:
            self._shell = subprocess.Popen(
                ["bash", "-e", "-o", "pipefail"],
                cwd=clone,
                env=environment(concurrency=1) | dict(variables),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        try:
            while self._steps and not error:
                self._take_step()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self._shell.pid, signal.SIGTERM)
            self._shell.communicate()

    def through(self, words):
        """Go on to the end of the next block that has these words. Returns what that printed."""
        while words not in self._steps[0][0]:
            self._take_step()
        return self._take_step()

    def _take_step(self):
        commands, shown = self._steps.pop(0)
        start, end = len(self._log.read_text()), f"[{len(self._steps)} blocks to go]\n"
        wanted = [re.escape(end), *map(_pattern, shown.splitlines())]
        # A command must not read the rest of its block as its input.
        print(f"{{\n{commands}}} < /dev/null; echo {end}", file=self._shell.stdin, flush=True)

        def printed():
            assert self._shell.poll() is None, "The shell ended."
            output = self._log.read_text()[start:]
            return all(re.search(line, output) for line in wanted) and output

        try:
            return eventually(printed, timeout_s=300).replace(end, "")
        except (AssertionError, TimeoutError) as error:
            error.add_note(f"{commands}\nshould print\n{shown}\nThe log:\n{self._log.read_text()}")
            raise


def _pattern(line):
    wild = {"…": ".*", " ": " +"}
    parts = re.findall(rf"{_NUMBER}|.", " ".join(line.split()))
    return "".join(_NUMBER if it[0].isdigit() else wild.get(it, re.escape(it)) for it in parts)
