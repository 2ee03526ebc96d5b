"""SMPTE timecode: a label for each frame, which is not the time on a clock.

The `timecode` package has no wheel, and OpenTimelineIO none for the newest Pythons.
"""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

STANDARD_RATES = (
    *(Fraction(rate) for rate in (24, 25, 30, 48, 50, 60)),
    *(Fraction(1000 * rate, 1001) for rate in (24, 30, 48, 60)),
)
"""Those for which SMPTE 12 has timecodes."""

_LABEL = re.compile(r"(\d{1,2})[:;.](\d\d)[:;.](\d\d)([:;.,])(\d{1,3})")


@dataclass(frozen=True)
class Timecode:
    frame: int
    """Frames since 00:00:00:00."""
    rate: Fraction
    drop_frame: bool = False

    @classmethod
    def parse(cls, label: str | None, rate: Fraction) -> Self:
        """Read a file's embedded timecode. One that is missing or garbled counts as zero."""
        match = _LABEL.fullmatch((label or "").strip())
        if not match:
            return cls(0, rate)
        zero = cls(0, rate, drop_frame=match[4] != ":" and round(rate) in (30, 60, 120))
        minutes = int(match[1]) * 60 + int(match[2])
        labels = (minutes * 60 + int(match[3])) * zero._base + int(match[5])
        return zero + (labels - zero._dropped * (minutes - minutes // 10))

    def at(self, rate: Fraction) -> Self:
        """The same hour, minute and second, and the same share of it, at another rate."""
        clock, frames = re.split(r"[:;](?=\d+$)", str(self))
        zero = self.parse(f"{clock}:00", rate)
        return zero + int(frames) * zero._base // self._base

    def __add__(self, n_frames: int) -> Self:
        return replace(self, frame=self.frame + n_frames)

    def __str__(self) -> str:
        full_minute = 60 * self._base
        tens, rest = divmod(self.frame, 10 * full_minute - 9 * self._dropped)
        short_minutes = max(0, rest - self._dropped) // (full_minute - self._dropped)
        seconds, frames = divmod(
            self.frame + self._dropped * (9 * tens + short_minutes), self._base
        )
        clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.drop_frame else ':'}{frames:02}"

    @property
    def _base(self) -> int:
        """Labels in one second."""
        return max(1, round(self.rate))

    @property
    def _dropped(self) -> int:
        """Labels skipped at the start of each minute but every tenth."""
        return self._base // 15 if self.drop_frame else 0


def standard_rate(rate: Fraction) -> Fraction | None:
    """The one that a file's rate, which may be rounded as 29.97 is, stands for."""
    return next((it for it in STANDARD_RATES if math.isclose(it, rate, rel_tol=2e-4)), None)


def source_range(origin: Timecode, start_s: float, duration_s: float) -> tuple[Timecode, Timecode]:
    """The timecodes of a stretch's first frame, and of the frame after its last.

    They come from times, not frame numbers. At a steady rate the two agree; at a variable one, an
    editor lays the video on a steady grid, where only the times still hold.
    """
    first, after = round(start_s * origin.rate), round((start_s + duration_s) * origin.rate)
    return origin + first, origin + max(after, first + 1)
