"""Decoding in a process of its own: the native decoders hold the GIL, and may crash on bad data.

The process reads one JSON request a line. It answers with a JSON line, and then with the pixels.
It ends when its input does, so it never outlives its parent.
"""

import faulthandler
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import get_frame
from pydicom.pixels import pixel_array

from sidelight.errors import UnusableInputError

FRAME_SECONDS = 120
MAX_CRASHES = 5
PIPE_BYTES = 2**20  # A usual slice passes in one write.
COMMAND = (sys.executable, "-P", "-m", __name__)

# pydicom would ask GDCM first, which takes twice as long over JPEG-LS.
_PLUGINS = {
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg"),
}
# GDCM's libjpeg only prints this, and returns a ruined picture. A few spare bytes are padding.
_CORRUPT = re.compile(rb"Corrupt JPEG data: (?!\d\d? extraneous)")


class Decoder:
    """Starts its process when first asked, and again after a crash. For one thread."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._crashes = 0

    def decode(self, path: Path, index: int, shape: tuple[int, int]) -> NDArray[np.integer]:
        if self._crashes < MAX_CRASHES:
            try:
                return self._ask(path, index, shape)
            except (EOFError, BrokenPipeError):
                self._crashes += 1
                self.close()
        raise UnusableInputError("decoder_crashed", "the decoder crashed")

    def _ask(self, path: Path, index: int, shape: tuple[int, int]) -> NDArray[np.integer]:
        if self._process is None:
            self._process = subprocess.Popen(
                COMMAND,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pipesize=PIPE_BYTES,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None and answers is not None
        requests.write(json.dumps([str(path), index, shape]).encode() + b"\n")
        requests.flush()
        if not (answer := answers.readline()):
            raise EOFError
        if (dtype := json.loads(answer)) is None:
            raise UnusableInputError("undecodable", "the pixels are damaged")
        pixels = np.empty(shape, dtype)
        if answers.readinto(pixels.data) < pixels.nbytes:  # type: ignore[attr-defined]
            raise EOFError
        return pixels

    def close(self) -> None:
        if self._process is not None:
            with suppress(BrokenPipeError), self._process as process:
                process.kill()
            self._process = None


def _decode(image: Dataset, index: int, printed: IO[bytes]) -> NDArray[np.integer]:
    printed.seek(0)
    printed.truncate()
    plugin = _PLUGINS.get(image.file_meta.TransferSyntaxUID, "")
    if plugin == "pyjpegls":
        _require_end_marker(image, index)
    pixels = pixel_array(image, index=index, raw=True, decoding_plugin=plugin)
    printed.seek(0)
    if _CORRUPT.search(printed.read()):
        raise ValueError("corrupt JPEG data")
    return pixels


def _require_end_marker(image: Dataset, index: int) -> None:
    """pyjpegls takes seconds to give up on a stream that has none."""
    count = int(image.get("NumberOfFrames") or 1)
    if b"\xff\xd9" not in get_frame(image.PixelData, index, number_of_frames=count):
        raise ValueError("the stream is cut short")


def _serve(printed: IO[bytes]) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    for stream in (sys.stdout, sys.stderr):  # What a decoder prints is no answer.
        os.dup2(printed.fileno(), stream.fileno())
    read_file = lru_cache(maxsize=1)(dcmread)
    for request in sys.stdin:
        path, index, shape = json.loads(request)
        faulthandler.dump_traceback_later(FRAME_SECONDS, exit=True)
        try:
            pixels = _decode(read_file(path, force=True), index, printed).reshape(shape)
        except Exception:  # Each decoder has its own ways to refuse.
            answers.write(b"null\n")
        else:
            answers.write(json.dumps(pixels.dtype.str).encode() + b"\n" + pixels.tobytes())
        answers.flush()
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    with tempfile.TemporaryFile(buffering=0) as file:
        _serve(file)
