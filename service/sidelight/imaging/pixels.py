"""Stored pixels to HU, on several cores, straight into the caller's array."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from sidelight.errors import UnusableInputError
from sidelight.imaging.decoder import Decoder
from sidelight.imaging.headers import Frame
from sidelight.imaging.volume import AIR_HU

THREADS = min(os.cpu_count() or 1, 4)  # Each may start a decoder of its own.
MAX_HU = 32767

_NATIVE_SYNTAXES = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian)
READABLE_SYNTAXES = (
    *_NATIVE_SYNTAXES,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.HTJ2K,
    uid.JPEGBaseline8Bit,
)
# Maps from spectral CT. "US" (unspecified) is no reason to refuse: scanners put it on plain HU.
_NOT_HU = re.compile(r"MG|Z_?EFF|^EDW?$|PCT|%")


def rescale(frame: Frame) -> tuple[float, float] | None:
    """The slope and intercept that give HU, if the frame states them."""
    slope, intercept = frame.numbers("RescaleSlope"), frame.numbers("RescaleIntercept")
    if not slope or not intercept or slope[0] == 0 or _NOT_HU.search(frame.text("RescaleType")):
        return None
    return slope[0], intercept[0]


def read_frames(frames: Sequence[Frame], planes: Sequence[NDArray[np.int16]]) -> dict[int, str]:
    """Fill each plane with its frame's HU. Returns why, by index, for those that can't be read."""
    failures = {}

    def read_share(share: int) -> None:
        with closing(Decoder()) as decoder:
            for index in range(share, len(frames), THREADS):
                try:
                    _to_hu(frames[index], _stored_pixels(frames[index], decoder), planes[index])
                except UnusableInputError as error:
                    failures[index] = error.message

    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(read_share, range(THREADS)))
    return dict(sorted(failures.items()))


def _stored_pixels(frame: Frame, decoder: Decoder) -> NDArray[np.integer]:
    instance, attributes = frame.instance, frame.instance.attributes
    syntax = attributes.transfer_syntax
    if syntax not in READABLE_SYNTAXES:
        name = uid.UID(syntax).name if syntax in uid.UID_dictionary else "an unknown encoding"
        raise UnusableInputError("unsupported_syntax", f"there is no decoder for {name}")
    if attributes.pixel_offset is None:
        raise UnusableInputError("truncated", "the file is cut short")
    if syntax not in _NATIVE_SYNTAXES or instance.short("BitsAllocated") != 16:
        return decoder.decode(instance.path, frame.index or 0, frame.shape)

    order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
    kind = "i" if instance.short("PixelRepresentation") else "u"
    pixels = np.empty(frame.shape, f"{order}{kind}2")
    frame_count = len(instance.values.get("PerFrameFunctionalGroupsSequence") or [frame])
    if attributes.pixel_length != frame_count * pixels.nbytes:
        raise UnusableInputError("undecodable", "the pixels do not fit the header")
    try:
        with instance.path.open("rb") as file:
            file.seek(attributes.pixel_offset + (frame.index or 0) * pixels.nbytes)
            complete = file.readinto(pixels.data) == pixels.nbytes
    except OSError as error:
        raise UnusableInputError("unreadable", "the file can't be read") from error
    if not complete:
        raise UnusableInputError("truncated", "the file is cut short")
    return pixels


def _to_hu(frame: Frame, stored: NDArray[np.integer], hu: NDArray[np.int16]) -> None:
    if (scale := rescale(frame)) is None:
        raise UnusableInputError("no_rescale", "it states no rescale to HU")
    slope, intercept = scale
    stored = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    bits = 8 * stored.itemsize
    if (unused_bits := bits - (frame.instance.short("BitsStored") or bits)) > 0:
        stored <<= unused_bits  # They may hold an overlay, and they do not carry the sign.
        stored >>= unused_bits
    padding = _padding(frame, stored, slope, intercept)
    if slope == 1 and intercept.is_integer() and abs(intercept) <= MAX_HU and bits == 16:
        # The usual case stays in 16 bits: after the clip, the wrapping sum is exact.
        limits, shift = np.iinfo(stored.dtype), int(intercept)
        low, high = max(AIR_HU - shift, limits.min), min(MAX_HU - shift, limits.max)
        stored.clip(stored.dtype.type(low), stored.dtype.type(high), out=stored)
        values = stored.view(np.int16)
        values += np.int16(shift)
    else:
        values = np.rint(stored * slope + intercept).clip(AIR_HU, MAX_HU).astype(np.int16)
    if padding is not None:
        values[padding] = AIR_HU
    hu[...] = values


def _padding(
    frame: Frame, stored: NDArray[np.integer], slope: float, intercept: float
) -> NDArray[np.bool_] | None:
    """The padded pixels, unless they would come out as air anyway."""
    signed = stored.dtype.kind == "i"
    if (value := frame.instance.short("PixelPaddingValue", signed)) is None:
        return None
    limit = frame.instance.short("PixelPaddingRangeLimit", signed)
    low, high = sorted((value, value if limit is None else limit))
    if max(low * slope, high * slope) + intercept <= AIR_HU:
        return None
    # Padding reaches a corner. Some converters name water as padding in images that have none.
    if not any(low <= stored[row, column] <= high for row in (0, -1) for column in (0, -1)):
        return None
    return (stored >= low) & (stored <= high)
