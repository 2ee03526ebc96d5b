"""The released shotrank as a peer: its own code, from git history, on today's libraries."""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

RELEASE = "cf37b3f"
HOME = Path(tempfile.gettempdir(), f"shotrank-release-{RELEASE}-{sys.implementation.cache_tag}")
_PACKAGES = {
    "shotrank_workers": "workers/shotrank_workers",
    "shotrank_migrations": "migrations",
    "shotrank": "shared/shotrank",
}


def python():
    """The interpreter of an environment that has the release, which is made on first use."""
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(HOME)}))
    if not (packages / "shotrank").exists():
        venv.create(HOME, clear=True, symlinks=True)
        archive, checkout = HOME / "release.tar", Path(__file__).parents[1]
        subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=checkout, check=True)
        shutil.unpack_archive(archive, HOME / "source")
        for name, folder in _PACKAGES.items():
            (packages / name).symlink_to(HOME / "source" / folder)
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return HOME / "bin" / "python"


def printed_by(program, *arguments):
    """Run a program, which may import the release's own benchmarks, and read its line of JSON."""
    command = [python(), "-c", program, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, cwd=HOME / "source"))
