"""How bodies are read and JSON is written."""

import codecs
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

import pydantic_core
from flask import Request, abort
from flask.json.provider import JSONProvider
from werkzeug.routing import IntegerConverter, Map
from werkzeug.utils import cached_property
from werkzeug.wsgi import LimitedStream, get_input_stream

from sidelight.web.context import current

SPOOL_BYTES = 256 << 10
MAX_ID = 2**31 - 1


class StrictJson(JSONProvider):
    """No NaN either way, and nesting ends at the parser's 200 levels."""

    def loads(self, s: str | bytes, **kwargs: Any) -> Any:
        data = s.encode() if isinstance(s, str) else s
        return pydantic_core.from_json(data.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)

    def dumps(self, obj: Any, **kwargs: Any) -> str:
        return pydantic_core.to_json(obj, inf_nan_mode="null", fallback=_from_numpy).decode()


def _from_numpy(value: Any) -> Any:
    return value.tolist()


class _CappedStream(LimitedStream):
    def readall(self) -> bytes:
        """Werkzeug would pass off the start of an overlong chunked body as the whole."""
        data = super().readall()
        if self.is_exhausted:
            abort(413)
        return data


class GuardedRequest(Request):
    @cached_property
    def stream(self) -> IO[bytes]:
        if self.content_length is None and self.environ.get("wsgi.input_terminated"):
            limit = self.max_content_length or 0
            return cast(IO[bytes], _CappedStream(self.input_stream, limit, is_max=True))
        return get_input_stream(self.environ, max_content_length=self.max_content_length)

    def on_json_loading_failed(self, e: ValueError | None) -> Any:
        if e is None:
            abort(415, "Send JSON, with the header 'Content-Type: application/json'.")
        abort(400, f"The body is not valid JSON: {e}.")

    def _get_file_stream(self, *args: Any, **kwargs: Any) -> IO[bytes]:
        return spool()


def spool(memory_bytes: int = SPOOL_BYTES) -> IO[bytes]:
    """Uploads hold patient data, so they wait in the data folder and not in the system's."""
    return SpooledTemporaryFile(memory_bytes, "rb+", dir=str(current().settings.data_dir))


class IdConverter(IntegerConverter):
    """A number that no table can hold names no page."""

    regex = r"[0-9]{1,10}"

    def __init__(self, url_map: Map, **options: Any) -> None:
        options.setdefault("max", MAX_ID)
        super().__init__(url_map, **options)
