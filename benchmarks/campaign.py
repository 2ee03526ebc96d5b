"""The full fault campaign: 500 videos and two trainings under 90 faults, with alerts.

Usage: python -m benchmarks.campaign [SEED]
"""

import sys
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.measure import print_table
from tests.campaign import Footage, disturbed, undisturbed


def main(seed: int = 0) -> None:
    threadpool_limits(1)
    with tempfile.TemporaryDirectory() as scratch:
        footage = Footage(Path(scratch, "footage"), n_videos=500)
        expected = undisturbed(footage, Path(scratch, "calm"))
        outcome = disturbed(footage, Path(scratch, "fleet"), n_faults=90, seed=seed)
    found, faults, owed, told, posts = outcome
    print_table(["Fault", "Times"], sorted(faults.items()))
    print_table(
        ["View", "Rows", "Equal to the undisturbed run"],
        ((view, len(rows), rows == expected[view]) for view, rows in found.items()),
    )
    print_table(
        ["Alerts owed", "Lost", "Not owed, or under a second id", "Posts"],
        [(owed.total(), (owed - told).total(), (told - owed).total(), posts)],
    )
    sys.exit(found != expected or told != owed)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
