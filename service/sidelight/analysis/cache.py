"""Readings of single stacks, kept so that a position is analysed while the next one arrives."""

from collections import OrderedDict
from collections.abc import Callable

from sidelight.analysis.scan import StackReading
from sidelight.imaging.stack import Stack
from sidelight.inference.model import Model


class ReadingCache:
    """Holds the most recently used readings. Each is a few megabytes: no volume is kept."""

    def __init__(self, size: int = 16) -> None:
        self._size = size
        self._readings: OrderedDict[object, StackReading] = OrderedDict()

    def reading(self, stack: Stack, model: Model, read: Callable[[], StackReading]) -> StackReading:
        card = model.card
        # An image that a person replaced keeps its UID, but not its file.
        files = tuple(instance.path for instance in stack.instances)
        key = (
            stack.id,
            stack.header_position,
            hash(files),
            card.version,
            card.threshold,
            str(card.checksums),
        )
        reading = self._readings.pop(key, None) or read()
        if reading.repeatable:
            self._readings[key] = reading
            if len(self._readings) > self._size:
                self._readings.popitem(last=False)
        return reading
