"""How the service runs. Each setting is read from the variable of its name in capitals, after `BITNEAR_`."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, ValidationError, create_model
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from bitnear import InvalidInput, Limits
from bitnear.options import given

Key = Annotated[str | None, Field(pattern=r"^[!-~]+$", repr=False)]  # what a header can carry


Origin = Annotated[str, Field(pattern=r"^https?://[a-z0-9.:\[\]_-]+$")]


def _origins(value: object) -> object:
    """A list with commas, spelled as browsers send them."""
    if not isinstance(value, str):
        return value
    return [
        re.sub(r"(^http:.*):80$|(^https:.*):443$", r"\1\2", each.strip().lower().rstrip("/"))
        for each in value.split(",")
    ]


class _FromEnvironment(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="BITNEAR_", env_ignore_empty=True, str_strip_whitespace=True, hide_input_in_errors=True
    )


def _limits() -> Limits:
    """The database's limits, each from a variable of its own."""
    variables: dict[str, Any] = {limit.name: (PositiveInt, limit.default) for limit in fields(Limits)}
    return Limits(**dict(create_model("Limits", __base__=_FromEnvironment, **variables)()))


class Configuration(_FromEnvironment):
    data: Path = Path("data")
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65_535)] = 8000
    demo: bool = False
    read_only: bool = False
    access_log: bool = False
    ray_address: str | None = None
    api_key: Key = None
    read_key: Key = None
    allowed_origins: Annotated[list[Origin], NoDecode, BeforeValidator(_origins)] = []
    """The sites whose pages may call from a browser."""

    max_body_bytes: PositiveInt = 256 * 2**20
    """A JSON or NumPy body."""
    max_body_memory: PositiveInt = 352 * 2**20
    """What all large bodies together may take once they are parsed."""
    max_work_memory: PositiveInt = 256 * 2**20
    """What all large searches, jobs, exports and imports together may take."""
    max_upload_bytes: PositiveInt = 64 * 2**30
    """A file to import or restore, as sent and again once unpacked."""
    max_queue: PositiveInt = 1024
    """Requests of one kind that run or wait for one collection."""
    keep_alive_seconds: PositiveInt = 650
    """Longer than common proxies keep an idle connection, so that they close first."""
    shutdown_seconds: NonNegativeInt = 25
    """How long requests in flight may take once the service is told to stop."""
    limits: Limits = Field(default_factory=_limits)

    @classmethod
    def load(cls, **options: Any) -> Configuration:
        """From the environment, but for the options that are not None."""
        try:
            return cls(**given(options))
        except ValidationError as error:
            first = error.errors()[0]
            raise InvalidInput(f"BITNEAR_{str(first['loc'][0]).upper()}: {first['msg']}") from None
