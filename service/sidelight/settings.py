"""The service's settings: environment variables, then a TOML file, then safe defaults."""

import json
import os
import tomllib
from enum import StrEnum
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    IPvAnyNetwork,
    PositiveInt,
    SecretStr,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from sidelight.errors import UnusableInputError

_PREFIX = "SIDELIGHT_"
_PATH_KEYS = {"data_dir", "tls_certificate", "tls_key", "tls_authority"}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _ae_title(title: str) -> str:
    title = title.strip()
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable()) or "\\" in title:
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return title


def _listed(value: Any) -> Any:
    """An environment variable gives a list as JSON or with commas."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [item.strip() for item in value.split(",") if item.strip()]


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Port = Annotated[int, Field(ge=0, le=65535)]
Seconds = Annotated[float, Field(ge=0, le=30 * 86400)]
Days = Annotated[float, Field(ge=0, le=36500)]
Networks = Annotated[tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_listed)]


class ObjectKind(StrEnum):
    COLON_CAD = "colon_cad"
    MEASUREMENTS = "measurements"
    KEY_IMAGE = "key_image"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class _Identified(_Section):
    """A section that may show a certificate of its own."""

    tls_certificate: Path | None = None
    tls_key: Path | None = None

    @model_validator(mode="after")
    def _certificate_has_key(self) -> Self:
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError("give tls_certificate and tls_key together")
        return self


class Caller(_Section):
    """An AE title that may call, from `addresses` or, where that is empty, from anywhere."""

    ae_title: AeTitle
    addresses: Networks = ()

    @model_validator(mode="before")
    @classmethod
    def _from_title(cls, value: Any) -> Any:
        return {"ae_title": value} if isinstance(value, str) else value


class DicomSettings(_Identified):
    ae_title: AeTitle = "SIDELIGHT"
    host: str = "127.0.0.1"
    port: Port = 11112
    allowed_callers: Annotated[tuple[Caller, ...], NoDecode, BeforeValidator(_listed)] = ()
    quiet_seconds: Seconds = 10
    second_position_seconds: Seconds = 600
    tls_authority: Path | None = None
    timeout_seconds: Annotated[Seconds, Field(gt=0)] = 60
    max_associations: PositiveInt = 64
    max_instance_mb: PositiveInt = 1024
    max_study_instances: PositiveInt = 20_000

    @model_validator(mode="after")
    def _keeps_strangers_out(self) -> Self:
        if not is_loopback(self.host) and not self.allowed_callers:
            raise ValueError(f"listening on {self.host!r}, beyond loopback, needs allowed_callers")
        if self.tls_authority and not self.tls_certificate:
            raise ValueError("tls_authority needs tls_certificate and tls_key")
        return self


class Destination(_Identified):
    """Where reports go: by C-STORE to `ae_title`, `host` and `port`, or by STOW-RS to `url`."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    ae_title: AeTitle | None = None
    host: str | None = None
    port: Port | None = None
    url: HttpUrl | None = None
    authorization: SecretStr | None = None
    objects: tuple[ObjectKind, ...] = tuple(ObjectKind)
    hold: bool = False
    tls: bool = False
    tls_authority: Path | None = None
    retry_days: Days = 7

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        by_dimse = (self.ae_title, self.host, self.port)
        if any(by_dimse) if self.url else not all(by_dimse):
            raise ValueError("give either ae_title, host and port, or url")
        if self.url and self.url.username:
            raise ValueError("put the password in authorization, not in url")
        encrypted = self.url.scheme == "https" if self.url else self.tls
        if not encrypted and (self.tls or self.tls_certificate or self.tls_authority):
            raise ValueError("TLS settings need tls = true, or an https url")
        return self


class WebSettings(_Identified):
    host: str = "127.0.0.1"
    port: Port = 8080
    trusted_proxies: Networks = ()
    proxy_user_header: str | None = None
    host_names: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed)] = ()
    session_idle_minutes: PositiveInt = 30
    session_max_hours: PositiveInt = 12
    max_upload_mb: PositiveInt = 8192
    requests_per_minute: PositiveInt = 6000
    threads: PositiveInt = 16

    @model_validator(mode="after")
    def _keeps_strangers_out(self) -> Self:
        if not (is_loopback(self.host) or self.tls_certificate or self.trusted_proxies):
            raise ValueError(
                f"listening on {self.host!r}, beyond loopback, needs tls_certificate and tls_key, "
                "or trusted_proxies"
            )
        if self.proxy_user_header and not self.trusted_proxies:
            raise ValueError("proxy_user_header needs trusted_proxies")
        return self


class StorageSettings(_Section):
    keep_images_days: Days = 30
    min_free_mb: Annotated[int, Field(ge=0)] = 1024


class WorkerSettings(_Section):
    analysis_seconds: Annotated[Seconds, Field(gt=0)] = 300
    analysis_memory_mb: PositiveInt = 8192
    tries: PositiveInt = 3
    dead_after_seconds: Annotated[Seconds, Field(ge=1)] = 30


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Path(
        "sidelight-data"
    )
    database_url: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    dicom: DicomSettings = DicomSettings()
    destinations: tuple[Destination, ...] = ()
    web: WebSettings = WebSettings()
    storage: StorageSettings = StorageSettings()
    worker: WorkerSettings = WorkerSettings()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = [destination.name for destination in self.destinations]
        if len(set(names)) < len(names):
            raise ValueError("two destinations have the same name")
        url = self.database_url
        if url and not url.get_secret_value().startswith(("postgresql", "postgres://")):
            raise ValueError("database_url must start with postgresql://; leave it out for SQLite")
        return self

    def to_plain(self) -> dict[str, Any]:
        """As JSON values, secrets included, for a child process."""
        plain = self.model_dump(mode="json", exclude={"destinations"})
        return plain | {"database_url": self.database_url and self.database_url.get_secret_value()}

    def destination(self, name: str) -> Destination:
        for destination in self.destinations:
            if destination.name == name:
                return destination
        raise UnusableInputError(
            "unknown_destination", f"The settings have no destination named {name!r}."
        )


def load_settings(config: Path | None = None) -> Settings:
    """Read the settings. Relative paths in the file start from the file's own folder."""
    _refuse_misspelt_variables()
    try:
        values = tomllib.loads(config.read_text("utf-8-sig")) if config else {}
        return Settings(**(_anchor_paths(values, config.absolute().parent) if config else values))
    except ValidationError as error:
        causes = "; ".join(
            f"{'.'.join(map(str, problem['loc'])) or 'settings'}: "
            + problem["msg"]
            .removeprefix("Value error, ")
            .replace("Extra inputs are not permitted", "there is no such setting")
            for problem in error.errors()
        )
        raise UnusableInputError("bad_settings", f"The settings are wrong. {causes}.") from None
    except SettingsError as error:
        raise UnusableInputError(
            "bad_settings", f"An environment variable is not valid JSON: {error}."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UnusableInputError("bad_settings", f"{config} is not TOML: {error}.") from None


def _anchor_paths(value: Any, folder: Path, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _anchor_paths(item, folder, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_anchor_paths(item, folder) for item in value]
    if key in _PATH_KEYS and isinstance(value, str):
        return folder / Path(value).expanduser()
    return value


def _refuse_misspelt_variables() -> None:
    """SIDELIGHT_DICOM_HOST would otherwise be ignored without a word."""
    for section, field in Settings.model_fields.items():
        if isinstance(field.default, _Section):
            for name in type(field.default).model_fields:
                if (wrong := f"{_PREFIX}{section}_{name}".upper()) in os.environ:
                    right = f"{_PREFIX}{section}__{name}".upper()
                    raise UnusableInputError("bad_settings", f"Spell {wrong} as {right}.")
