"""The formats that rankings are exported in. A format's libraries load when it is first used."""

import pkgutil
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from shotrank.errors import ShotrankError
from shotrank.formats.excerpts import Excerpt

__all__ = ["EXPORTS", "Excerpt", "Export"]

Writer = Callable[[Sequence[Excerpt], Path], None]


class Export(NamedTuple):
    suffix: str
    media_type: str
    writer: Writer


def _writer(name: str) -> Writer:
    """A writer that replaces a file only once the new one is whole."""

    def write(excerpts: Sequence[Excerpt], path: Path) -> None:
        writer: Writer = pkgutil.resolve_name(f"shotrank.formats.{name}")
        try:
            # A link, a pipe or a device, such as /dev/stdout, is written through and not replaced.
            is_special = path.is_symlink() or (path.exists() and not path.is_file())
            beside = None if is_special else path.parent
            with tempfile.TemporaryDirectory(prefix=".export-", dir=beside) as scratch:
                writer(excerpts, draft := Path(scratch, path.name))
                if is_special:
                    with draft.open("rb") as whole, path.open("wb") as out:
                        shutil.copyfileobj(whole, out)
                else:
                    draft.replace(path)
        except OSError as error:
            raise ShotrankError(f"cannot write {path}: {error.strerror or error}") from error

    return write


EXPORTS = {
    "csv": Export(".csv", "text/csv", _writer("records:write_csv_file")),
    "json": Export(".json", "application/json", _writer("records:write_json")),
    "parquet": Export(
        ".parquet", "application/vnd.apache.parquet", _writer("records:write_parquet")
    ),
    "vtt": Export(".vtt", "text/vtt", _writer("captions:write_vtt")),
    "edl": Export(".edl", "text/plain", _writer("timelines:write_edl")),
    "otio": Export(".otio", "application/json", _writer("otio:write_otio")),
    "sheet": Export(".jpg", "image/jpeg", _writer("sheet:write_sheet")),
    "clips": Export(".zip", "application/zip", _writer("footage:write_clips")),
    "reel": Export(".mp4", "video/mp4", _writer("footage:write_reel")),
    "vtt-zip": Export(".vtt.zip", "application/zip", _writer("captions:write_vtt_zip")),
}
