"""multipart/related (RFC 2387), one part at a time. Werkzeug's parser takes only form data."""

from collections.abc import Callable, Iterator
from typing import IO

from sidelight.errors import UnusableInputError

BLOCK_BYTES = 256 << 10
MAX_HEADER_BYTES = 16 << 10


def read_parts(
    stream: IO[bytes], boundary: bytes, new_file: Callable[[], IO[bytes]], max_part_bytes: int
) -> Iterator[IO[bytes]]:
    """Each part's content in a file, which is closed when the next part is asked for."""
    delimiter = b"\r\n--" + boundary
    scanner = _Scanner(stream, b"\r\n")  # The first delimiter may open the body.
    scanner.skip_past(delimiter)
    while not scanner.starts_with(b"--"):
        scanner.skip_past(b"\r\n\r\n")
        with new_file() as file:
            for block in scanner.blocks_before(delimiter):
                if file.tell() + len(block) > max_part_bytes:
                    raise UnusableInputError(
                        "too_large", f"An instance is over the limit of {max_part_bytes >> 20} MB."
                    )
                file.write(block)
            file.seek(0)
            yield file


class _Scanner:
    def __init__(self, stream: IO[bytes], start: bytes) -> None:
        self._stream = stream
        self._buffer = bytearray(start)

    def starts_with(self, prefix: bytes) -> bool:
        while len(self._buffer) < len(prefix):
            self._read_more()
        return self._buffer.startswith(prefix)

    def blocks_before(self, marker: bytes) -> Iterator[bytearray]:
        while (found := self._buffer.find(marker)) < 0:
            yield self._buffer[: -len(marker)]  # The rest may be the marker's beginning.
            del self._buffer[: -len(marker)]
            self._read_more()
        yield self._buffer[:found]
        del self._buffer[: found + len(marker)]

    def skip_past(self, marker: bytes) -> None:
        skipped = 0
        for block in self.blocks_before(marker):
            skipped += len(block)
            if skipped > MAX_HEADER_BYTES:
                raise _malformed("has no boundary or end of headers where one is due")

    def _read_more(self) -> None:
        if not (block := self._stream.read(BLOCK_BYTES)):
            raise _malformed("ends before its closing boundary")
        self._buffer += block


def _malformed(cause: str) -> UnusableInputError:
    return UnusableInputError("bad_multipart", f"The multipart body {cause}.")
