"""The released shotrank as a peer: its own code, from git history, on today's libraries."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

RELEASE = "cf37b3f"
HOME = Path(tempfile.gettempdir(), f"shotrank-{RELEASE}-{sys.implementation.cache_tag}")


def python():
    """The interpreter of an environment that has the release, which is made on first use."""
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(HOME)}))
    if not (packages / "shotrank").exists():
        venv.create(HOME, clear=True, symlinks=True)
        with tempfile.TemporaryDirectory() as scratch:
            archive, source = Path(scratch, "release.tar"), Path(scratch, "source")
            checkout = Path(__file__).parents[1]
            subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=checkout, check=True)
            shutil.unpack_archive(archive, source)
            for name, folder in [
                ("shotrank_workers", "workers/shotrank_workers"),
                ("shotrank_migrations", "migrations"),
                ("shotrank", "shared/shotrank"),
            ]:
                shutil.move(source / folder, packages / name)
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return HOME / "bin" / "python"
