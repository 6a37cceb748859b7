"""The undecoded values of chosen attributes, read from a file up to its pixels.

A study has a thousand files, and pydicom spends most of its time on a header in converting values.
Leaving them as bytes is several times quicker, and lets a report copy an identity exactly.
"""

import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from pydicom import uid
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataset import Dataset
from pydicom.filereader import data_element_generator, read_dataset
from pydicom.valuerep import TEXT_VR_DELIMS

from sidelight.errors import UnusableInputError

MAX_ELEMENTS = 20_000
MAX_TEXT_BYTES = 4096
MAX_VALUE_BYTES = 64 * 2**20
MAX_INFLATED_BYTES = 512 * 2**20

_PIXEL_DATA = 0x7FE00010
_TRANSFER_SYNTAX = 0x00020010
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")

# Bytes by keyword. A sequence is a list of the same.
Values = dict[str, Any]


class Wanted:
    """The keywords to keep, at any depth."""

    def __init__(self, keywords: Iterable[str]) -> None:
        self.keywords = {keyword_dict[keyword]: keyword for keyword in keywords}
        self.sequences = {tag for tag in self.keywords if dictionary_VR(tag) == "SQ"}

    def pick(self, dataset: Dataset) -> Values:
        values: Values = {}
        for tag, element in list(dataset.items()):
            number = int(tag)
            if number in self.sequences:
                values[self.keywords[number]] = [self.pick(item) for item in dataset[tag].value]
            elif number in self.keywords:
                value = element.value or b""
                if not isinstance(value, bytes) or len(value) > MAX_TEXT_BYTES:
                    raise ValueError("not a plain value")
                values[self.keywords[number]] = value
        return values


@dataclass(frozen=True, slots=True)
class Attributes:
    """`pixel_offset` is None where the file ends before its pixels."""

    values: Values
    transfer_syntax: str
    pixel_offset: int | None
    pixel_length: int


class _StopAtPixels:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._elements = 0
        self.offset: int | None = None
        self.length = 0

    def __call__(self, tag: int, vr: str | None, length: int) -> bool:
        self._elements += 1
        if self._elements > MAX_ELEMENTS:
            raise ValueError("too many elements")
        if int(tag) != _PIXEL_DATA:
            return False
        self.offset, self.length = self._file.tell(), length
        return True


def read_attributes(path: Path, wanted: Wanted) -> Attributes:
    """Raises UnusableInputError with the code `not_dicom` or `damaged`."""
    try:
        with path.open("rb") as file:
            start = file.read(132)
            if start[128:] == b"DICM":
                return _read(file, wanted)
            if start[:2] in _FIRST_GROUPS:  # Old archives write no preamble.
                file.seek(0)
                return _read(file, wanted)
    except OSError as error:
        raise UnusableInputError("damaged", error.strerror or "The file is cut short.") from error
    except Exception as error:  # pydicom raises many kinds on bytes that make no sense.
        raise UnusableInputError("damaged", "The file's header is damaged.") from error
    raise UnusableInputError("not_dicom", "This is not a DICOM file.")


def _read(file: BinaryIO, wanted: Wanted) -> Attributes:
    syntax: str = uid.ImplicitVRLittleEndian
    for element in data_element_generator(
        file, False, True, lambda tag, vr, length: tag >> 16 != 2, defer_size=1024
    ):
        if int(element.tag) == _TRANSFER_SYNTAX:
            syntax = as_text(element.value)
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        file = BytesIO(inflater.decompress(file.read(MAX_INFLATED_BYTES), MAX_INFLATED_BYTES))
        if inflater.unconsumed_tail:
            raise ValueError("inflates past the limit")
    pixels = _StopAtPixels(file)
    dataset = read_dataset(
        file,
        is_implicit_VR=syntax == uid.ImplicitVRLittleEndian,
        is_little_endian=syntax != uid.ExplicitVRBigEndian,
        stop_when=pixels,
        defer_size=MAX_VALUE_BYTES,
        specific_tags=list(wanted.keywords),
    )
    return Attributes(wanted.pick(dataset), syntax, pixels.offset, pixels.length)


def as_text(value: bytes | None) -> str:
    """For UIDs, dates and code strings, which are ASCII."""
    return (value or b"").decode("latin-1").strip("\0 ")


@lru_cache(maxsize=256)
def as_numbers(value: bytes | None) -> tuple[float, ...]:
    """The numbers of a DS or IS value, or none unless all are finite."""
    try:
        numbers = tuple(map(float, as_text(value).split("\\")))
    except ValueError:
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()


def as_number(value: bytes | None) -> float | None:
    return next(iter(as_numbers(value)), None)


def as_integer(value: bytes | None) -> int | None:
    number = as_number(value)
    return None if number is None else int(number)


def as_words(values: Mapping[str, bytes], keyword: str) -> str:
    """A name or description, in the file's own character set."""
    encodings = convert_encodings(as_text(values.get("SpecificCharacterSet")).split("\\"))
    return decode_bytes(values.get(keyword, b""), encodings, TEXT_VR_DELIMS).strip("\0 ")
