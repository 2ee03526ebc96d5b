"""Open the collection once for each migration, and die as that migration is about to be noted."""

import itertools
import multiprocessing
import os
import signal

import sqlalchemy as sa
from alembic.config import Config
from alembic.script import ScriptDirectory

from shotrank import Collection


def die_in(migration):
    noted = itertools.count()

    @sa.event.listens_for(sa.Engine, "before_cursor_execute")
    def _(connection, cursor, statement, *rest):
        if statement.startswith("UPDATE alembic_version") and next(noted) == migration:
            os.kill(os.getpid(), signal.SIGKILL)

    Collection()


if __name__ == "__main__":
    config = Config()
    config.set_main_option("script_location", "shotrank_migrations:")
    since_the_release = ScriptDirectory.from_config(config).iterate_revisions("head", "0001")
    for migration, _ in enumerate(since_the_release):
        process = multiprocessing.get_context("fork").Process(target=die_in, args=(migration,))
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
