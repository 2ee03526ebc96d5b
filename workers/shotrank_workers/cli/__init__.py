"""The command line. Each command imports what it needs, so that the others start quickly."""

import atexit
import gc
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from shotrank.credentials import redact
from shotrank.errors import ShotrankError
from shotrank_workers.cli import (
    alerts,
    bins,
    campaigns,
    common,
    demo,
    discovery,
    exports,
    footage,
    labels,
    manage,
    metadata,
    moments,
    rankings,
    research,
    serve,
    services,
    tokens,
    training,
    transcribe,
    watch,
)


class Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        common.command.set(tuple(args))
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=Commands,
    help="Rank the shots of your videos by concept, in SQL.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (
    demo,
    training,
    footage,
    transcribe,
    labels,
    metadata,
    rankings,
    moments,
    discovery,
    bins,
    exports,
    manage,
    alerts,
    research,
    campaigns,
    watch,
    services,
    serve,
    tokens,
):
    app.add_typer(module.app)


def main() -> None:
    gc.set_threshold(100_000)  # Collecting during imports finds nothing, at a tenth of their time.
    atexit.register(gc.freeze)  # Nor need the modules be searched for cycles on the way out.
    try:
        app(prog_name="shotrank")
    except (ShotrankError, OSError) as error:
        sys.exit(f"Error: {redact(str(error))}")
    except Exception as error:
        from shotrank.store.database import OUTAGES, explain

        if not isinstance(error, OUTAGES):
            raise
        sys.exit(f"Error: {redact(explain(error))}")
