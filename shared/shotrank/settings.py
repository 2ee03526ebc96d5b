"""Settings, from the environment or `$SHOTRANK_HOME/shotrank.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from shotrank.errors import ShotrankError


class Settings(BaseSettings):
    """Each field is documented in docs/settings.md."""

    model_config = SettingsConfigDict(env_prefix="SHOTRANK_", env_ignore_empty=True, frozen=True)

    home: Path = Path("shotrank-data")
    database_url: str | None = Field(default=None, repr=False)
    storage_url: str | None = Field(default=None, repr=False)
    broker_url: str | None = Field(default=None, repr=False)

    concurrency: NonNegativeInt | None = None
    lease_s: PositiveFloat = 20
    stall_s: PositiveFloat = 120
    stage_hours: PositiveFloat = 12
    part_s: PositiveFloat = 300
    source_tries: PositiveInt = 6

    settle_s: PositiveFloat = 5
    recording_hours: NonNegativeFloat = 24
    alert_timeout_s: PositiveFloat = 15

    detectors: str = "default"
    text_model: str = "google/siglip-base-patch16-224"
    image_model: str = "facebook/dinov2-small"
    video_model: str = "auto"
    transcribe: bool | Literal["speech", "screen"] = False
    speech_model: str = "openai/whisper-base"
    speech_language: str | None = None
    retrain_cron: str = "*/15 * * * *"
    reselect_cron: str = "0 3 * * 0"
    cleanup_cron: str = "30 4 * * *"
    retention_days: NonNegativeFloat = 7
    keep_days: PositiveFloat | None = None
    expire_cron: str = "@hourly"

    token: str | None = Field(default=None, repr=False)
    ingest_folders: Annotated[tuple[str, ...], NoDecode] = ()
    ingest_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    alert_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    upload_folder: Path | None = None
    upload_limit_mb: PositiveInt = 20 * 1024
    clip_cache_mb: PositiveInt = 1024

    @field_validator("ingest_folders", "ingest_hosts", "alert_hosts", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        listed = map(str.strip, value.split(",")) if isinstance(value, str) else None
        return value if listed is None else tuple(filter(None, listed))

    @field_validator("database_url", "storage_url")
    @classmethod
    def _make_absolute(cls, url: str | None, about: ValidationInfo) -> str | None:
        """Worker processes must find the same files after the caller has changed its folder."""
        prefix = "sqlite:///" if about.field_name == "database_url" else ""
        path = url.removeprefix(prefix) if url and url.startswith(prefix) else None
        return f"{prefix}{Path(path).absolute()}" if path and ":" not in path else url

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
    def transcribed(self) -> tuple[Literal["speech", "screen"], ...]:
        """The kinds of words that ingest has made, besides subtitles."""
        if isinstance(self.transcribe, str):
            return (self.transcribe,)
        return ("speech", "screen") if self.transcribe else ()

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
