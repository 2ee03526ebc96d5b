"""The formats that shots are exported in. A format's libraries load when it is first used."""

import pkgutil
import re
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
    needs_sound: bool = False
    """It states each video's channels."""
    is_slow: bool = False
    """It reads pictures, so whoever asks over HTTP leaves it to a worker."""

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
        raise ShotrankError(f"Cannot write {path}: {error.strerror or error}.") from error


EXPORTS = {
    "csv": Export(".csv", "text/csv", "records:write_csv_file"),
    "json": Export(".json", "application/json", "records:write_json"),
    "parquet": Export(".parquet", "application/vnd.apache.parquet", "records:write_parquet"),
    "vtt": Export(".vtt", "text/vtt", "captions:write_vtt"),
    "edl": Export(".edl", "text/plain", "edl:write_edl", needs_sound=True),
    "xml": Export(".xml", "application/xml", "xmeml:write_xml", needs_sound=True),
    "otio": Export(".otio", "application/json", "otio:write_otio", needs_sound=True),
    "sheet": Export(".jpg", "image/jpeg", "sheet:write_sheet", is_slow=True),
    "clips": Export(".zip", "application/zip", "footage:write_clips", is_slow=True),
    "reel": Export(".mp4", "video/mp4", "footage:write_reel", is_slow=True),
    "vtt-zip": Export(".vtt.zip", "application/zip", "captions:write_vtt_zip"),
}


def check_format(name: str) -> str:
    if name not in EXPORTS:
        raise ShotrankError(f"Unknown format {name!r}. Choose from: {', '.join(EXPORTS)}.")
    return name


def format_of(path: Path) -> str:
    name = re.sub(r"\.(png|jpeg)$", ".jpg", path.name.lower())
    fitting = [format for format, kind in EXPORTS.items() if name.endswith(kind.suffix)]
    if not fitting:
        raise ShotrankError(f"Cannot tell the format from {path.name!r}. Give --format.")
    return max(fitting, key=lambda format: len(EXPORTS[format].suffix))
