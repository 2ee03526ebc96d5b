"""The formats that rankings are exported in. A format's libraries load when it is first used."""

import pkgutil
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from shotrank.errors import ShotrankError
from shotrank.formats.excerpts import Excerpt


class Export(NamedTuple):
    suffix: str
    media_type: str
    function: str
    """In this package, as `module:name`."""

    def writer(self, excerpts: Sequence[Excerpt], path: Path) -> None:
        write = pkgutil.resolve_name(f"shotrank.formats.{self.function}")
        with replacing(path) as draft:
            write(excerpts, draft)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which replaces the file only once it is whole."""
    try:
        # A link, a pipe or a device, such as /dev/stdout, is written through and not replaced.
        is_special = path.is_symlink() or (path.exists() and not path.is_file())
        beside = None if is_special else path.parent
        with tempfile.TemporaryDirectory(prefix=".export-", dir=beside) as scratch:
            yield (draft := Path(scratch, path.name))
            if is_special:
                with draft.open("rb") as whole, path.open("wb") as out:
                    shutil.copyfileobj(whole, out)
            else:
                draft.replace(path)
    except OSError as error:
        raise ShotrankError(f"cannot write {path}: {error.strerror or error}") from error


EXPORTS = {
    "csv": Export(".csv", "text/csv", "records:write_csv_file"),
    "json": Export(".json", "application/json", "records:write_json"),
    "parquet": Export(".parquet", "application/vnd.apache.parquet", "records:write_parquet"),
    "vtt": Export(".vtt", "text/vtt", "captions:write_vtt"),
    "edl": Export(".edl", "text/plain", "timelines:write_edl"),
    "otio": Export(".otio", "application/json", "otio:write_otio"),
    "sheet": Export(".jpg", "image/jpeg", "sheet:write_sheet"),
    "clips": Export(".zip", "application/zip", "footage:write_clips"),
    "reel": Export(".mp4", "video/mp4", "footage:write_reel"),
    "vtt-zip": Export(".vtt.zip", "application/zip", "captions:write_vtt_zip"),
}
