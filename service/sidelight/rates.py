"""Counts of recent events, kept in one process's memory."""

import threading
from collections import Counter
from collections.abc import Hashable
from datetime import datetime


class RateLimiter:
    """Counts start afresh each minute, which also bounds their memory."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._minute = 0
        self._counts: Counter[Hashable] = Counter()

    def allows(self, key: Hashable, per_minute: int, now: datetime) -> bool:
        """Count one event, and say whether it is within the limit."""
        with self._lock:
            counts = self._counts_at(now)
            counts[key] += 1
            return counts[key] <= per_minute

    def has_counted(self, key: Hashable, now: datetime) -> bool:
        with self._lock:
            return key in self._counts_at(now)

    def _counts_at(self, now: datetime) -> Counter[Hashable]:
        if (minute := int(now.timestamp() // 60)) != self._minute:
            self._minute = minute
            self._counts.clear()
        return self._counts
