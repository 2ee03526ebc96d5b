from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from shotrank import ShotrankError
from shotrank.settings import Settings
from shotrank_workers.beat import is_due, read_schedule, start_due


def at(day, hour, minute):
    return datetime(2027, 1, day, hour, minute, 20, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("cron", "ran_at", "now", "due"),
    [
        ("*/15 * * * *", at(4, 10, 0), at(4, 10, 14), False),
        ("*/15 * * * *", at(4, 10, 0), at(4, 10, 15), True),
        ("*/15 * * * *", at(4, 10, 15), at(4, 10, 15), False),
        ("0 3 * * 0", at(3, 3, 0), at(9, 3, 0), False),
        ("0 3 * * 0", at(3, 3, 0), at(12, 9, 0), True),  # Sunday was missed.
        ("0 3 * * 7", at(4, 3, 0), at(10, 3, 0), True),
        ("0 3 1 * 0", at(4, 3, 0), at(10, 3, 0), True),  # Either kind of day will do.
        ("0 3 5 * 0", at(4, 3, 0), at(5, 3, 0), True),
        ("0 3 5 * 0", at(5, 3, 0), at(9, 3, 0), False),
        ("0 3 * * 0", at(31, 3, 0), at(4, 9, 0), True),  # The clock was put back.
    ],
)
def test_a_task_is_due_once_its_minute_has_begun(cron, ran_at, now, due):
    assert is_due(cron, ran_at, now) == due


@pytest.mark.parametrize("cron", ["daily", "61 * * * *", "0 0 31 2 *", "* * * * * *"])
def test_a_bad_cron_setting_is_named(cron):
    with pytest.raises(ShotrankError, match="retrain_cron"):
        read_schedule(Settings(retrain_cron=cron))


def test_several_beats_start_a_task_once(any_collection):
    schedule = read_schedule(any_collection.settings)

    with ThreadPoolExecutor(4) as beats:
        started = list(beats.map(lambda _: start_due(any_collection.store, schedule), range(4)))

    assert sorted(name for names in started for name in names) == ["cleanup", "reselect"]
    any_collection.jobs.wait([job.id for job in any_collection.jobs.list()])
    assert start_due(any_collection.store, schedule) == ["retrain"]
