"""Text files of whitespace-separated columns, as the benchmarks publish them."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shotrank.errors import ShotrankError

MAX_LINES = 20_000_000
MAX_LINE_LENGTH = 10_000
MAX_CHARACTERS = 2**30


@dataclass(slots=True)
class Line:
    path: Path
    number: int
    cells: list[str]

    def fault(self, cause: str) -> ShotrankError:
        return ShotrankError(f"{self.path}, line {self.number}: {cause}.")

    def columns(self, *names: str) -> list[str]:
        if len(self.cells) != len(names):
            raise self.fault(f"found {len(self.cells)} columns; write {', '.join(names)}")
        return self.cells

    def integer(self, text: str, name: str) -> int:
        try:
            return int(text)
        except ValueError:
            raise self.fault(f"the {name} is {text[:40]!r}; write a whole number") from None


def read_lines(path: Path, encoding: str = "utf-8-sig") -> Iterator[Line]:
    """Each line that is neither blank nor a # comment. A name that ends in .gz is unpacked."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    number = n_characters = 0
    try:
        with opener(path, "rt", encoding=encoding) as file:
            while text := file.readline(MAX_LINE_LENGTH + 1):
                number, n_characters = number + 1, n_characters + len(text)
                line = Line(path, number, text.split())
                if len(text) > MAX_LINE_LENGTH:
                    raise line.fault(f"longer than {MAX_LINE_LENGTH:,} characters")
                if number > MAX_LINES or n_characters > MAX_CHARACTERS:
                    raise line.fault(f"more than {MAX_LINES:,} lines or 1 GiB; split the file")
                if line.cells and not line.cells[0].startswith("#"):
                    yield line
    except UnicodeDecodeError as error:
        raise ShotrankError(
            f"{path} is not UTF-8 text. Save it as that, with .gz in its name if it is packed."
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise ShotrankError(f"Cannot read {path}: {cause}.") from error


def as_cell(text: str) -> str:
    """A name as one column."""
    return "_".join(text.split())
