"""Attributes to Explicit VR Little Endian.

Two reports list a thousand images each, and every mark adds hundreds of elements. Through pydicom's
Dataset that takes longer than reading the study, and a patient's identity is decoded and encoded
again on the way. Here bytes stay the bytes that they were.
"""

import struct
import unicodedata
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.uid import ExplicitVRLittleEndian

from sidelight import __version__

IMPLEMENTATION_CLASS_UID = "2.25.508780175968261498029519185777771082"
IMPLEMENTATION_VERSION_NAME = f"SIDELIGHT_{__version__}"[:16]

# By keyword: text, numbers, items, or bytes to copy. None is left out.
Item = Mapping[str, Any]

_ITEM_TAG = b"\xfe\xff\x00\xe0"
_PACKED = {"US": "H", "UL": "L", "FL": "f"}
_LONG_LENGTH = {"SQ", "OB", "UC", "UT"}
_MAX_CHARACTERS = {"SH": 16, "LO": 64}
_SPELLED_OUT = str.maketrans(
    {"°": "deg", "µ": "u", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{SUPERSCRIPT MINUS}": "-"}
)


def encode_file(attributes: Item) -> bytes:
    meta = encode(
        {
            "FileMetaInformationVersion": b"\0\1",
            "MediaStorageSOPClassUID": attributes["SOPClassUID"],
            "MediaStorageSOPInstanceUID": attributes["SOPInstanceUID"],
            "TransferSyntaxUID": ExplicitVRLittleEndian,
            "ImplementationClassUID": IMPLEMENTATION_CLASS_UID,
            "ImplementationVersionName": IMPLEMENTATION_VERSION_NAME,
        }
    )
    meta_length = encode({"FileMetaInformationGroupLength": len(meta)})
    return b"".join([bytes(128), b"DICM", meta_length, meta, encode(attributes)])


def encode(item: Item) -> bytes:
    parts: list[bytes] = []
    for keyword in sorted(item, key=keyword_dict.__getitem__):
        if item[keyword] is not None:
            vr, head, length = _layout(keyword)
            value = _value(vr, item[keyword])
            if len(value) % 2:
                value += b"\0" if vr in ("UI", "OB") else b" "
            parts += head, length.pack(len(value)), value
    return b"".join(parts)


def plain(text: str) -> str:
    """Our own words in ASCII, which reads the same in whatever character set the study has."""
    if text.isascii():
        return text
    letters = unicodedata.normalize("NFKD", text.translate(_SPELLED_OUT))
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return unaccented.encode("ascii", "replace").decode()


@cache
def _layout(keyword: str) -> tuple[str, bytes, struct.Struct]:
    tag = keyword_dict[keyword]
    vr = dictionary_VR(tag)[:2]  # Of "OB or OW", our pictures are the first.
    head = struct.pack("<HH2s", tag >> 16, tag & 0xFFFF, vr.encode())
    return vr, head, struct.Struct("<2xL" if vr in _LONG_LENGTH else "<H")


def _value(vr: str, value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return plain(value)[: _MAX_CHARACTERS.get(vr)].encode()
    values = value if isinstance(value, list) else [value]
    if vr == "SQ":
        return b"".join(_ITEM_TAG + struct.pack("<L", len(e)) + e for e in map(encode, values))
    if vr in _PACKED:
        return struct.pack(f"<{len(values)}{_PACKED[vr]}", *values)
    return "\\".join(f"{number:.9g}" if vr == "DS" else str(number) for number in values).encode()
