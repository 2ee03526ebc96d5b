"""Settings, from the environment or `$SHOTRANK_HOME/shotrank.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from shotrank.errors import ShotrankError


class Settings(BaseSettings):
    """Each field is documented in docs/settings.md."""

    model_config = SettingsConfigDict(env_prefix="SHOTRANK_", env_ignore_empty=True, frozen=True)

    home: Path = Path("shotrank-data")
    database_url: str | None = Field(default=None, repr=False)
    storage_url: str | None = Field(default=None, repr=False)
    broker_url: str | None = Field(default=None, repr=False)

    concurrency: PositiveInt | None = None
    lease_s: PositiveFloat = 20
    stall_s: PositiveFloat = 120
    part_s: PositiveFloat = 300
    source_tries: PositiveInt = 6

    detectors: str = "default"
    retrain_cron: str = "*/15 * * * *"
    reselect_cron: str = "0 3 * * 0"
    cleanup_cron: str = "30 4 * * *"
    retention_days: NonNegativeFloat = 7

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Read the settings. Overrides beat the environment, which beats the file."""
        given = {name: value for name, value in overrides.items() if value is not None}
        values = EnvSettingsSource(cls)() | given
        home = Path(values.get("home", cls.model_fields["home"].default)).expanduser().absolute()
        file = home / "shotrank.toml"
        try:
            saved = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
            values["home"] = home
            return cls(**saved | values)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise ShotrankError(f"{file} is not valid TOML: {error}") from None
        except ValidationError as error:
            # Pydantic's own message quotes the values, which may hold passwords.
            faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
            raise ShotrankError(f"Bad setting in the environment or {file}. {faults}") from None

    @property
    def processes(self) -> int:
        """How many jobs one machine runs at once: by default, one for each usable core."""
        if self.concurrency:
            return self.concurrency
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
