"""Pretrained models, from a hub or a folder, and what each machine makes of them once."""

import hashlib
import shutil
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from shotrank.errors import ShotrankError, SourceUnavailableError

_LONGEST_TIMEOUT_S = 24 * 3600
_BARS_LOCK = threading.RLock()
"""Progress bars would make a semaphore, of which Python warns when their process is ended."""


def located(model: str) -> str:
    """A hub name, or a folder, which is made absolute."""
    folder = Path(model).expanduser()
    return str(folder.absolute()) if folder.is_dir() else model


def fetch(model: str, revision: str | None, files: Sequence[str], settings: str) -> Path:
    """The folder of a model that is `located`.

    Args:
        files: Patterns of those to download.
        settings: The names of those that choose the model, for a message.
    """
    from huggingface_hub import constants, errors, snapshot_download
    from tqdm import tqdm

    tqdm.set_lock(_BARS_LOCK)
    if Path(model).is_absolute():
        if not Path(model).is_dir():
            raise ShotrankError(f"There is no folder {model}.")
        return Path(model)
    # A timeout of years, as is set for slow mirrors, overflows in the hub's client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT_S)
    try:
        return Path(snapshot_download(model, revision=revision, allow_patterns=list(files)))
    except errors.GatedRepoError as error:
        raise ShotrankError(
            f"{model} is gated. Accept its terms on the hub, and set HF_TOKEN to a token of that "
            "account."
        ) from error
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise ShotrankError(
            f"{model!r} is neither a folder nor a model on the hub. A private one needs HF_TOKEN."
        ) from error
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        raise SourceUnavailableError(
            f"Cannot download {model}. Without a network, name a folder in {settings}. {error}"
        ) from error


def digest(folder: Path, files: Sequence[str]) -> str:
    total = hashlib.sha256()
    for path in sorted(path for pattern in files for path in folder.glob(pattern)):
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:24]


def cached(home: Path, path: Path, write: Callable[[Path], None]) -> Path:
    """Have `write` fill a folder, whose files then go beside `path`, unless that exists."""
    if not path.exists():
        with FileLock(home / "lock"):
            if not path.exists():
                shutil.rmtree(scratch := home / "unfinished", ignore_errors=True)
                scratch.mkdir()
                write(scratch)
                path.parent.mkdir(exist_ok=True)
                # It comes last, since it vouches for the rest, as any NAME does for NAME.data.
                files = sorted(scratch.iterdir(), reverse=True)
                for written in sorted(files, key=lambda it: it.name == path.name):
                    written.replace(path.parent / written.name)
    return path
