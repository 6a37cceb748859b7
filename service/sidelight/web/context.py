"""What every request can reach."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from flask import current_app

from sidelight.rates import RateLimiter
from sidelight.settings import Settings
from sidelight.storage.database import Database

MAX_UPLOADS = 32


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    ready: Callable[[], bool]
    now: Callable[[], datetime]
    rates: RateLimiter = field(default_factory=RateLimiter)
    uploads: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(MAX_UPLOADS))


def current() -> Context:
    context: Context = current_app.extensions["sidelight"]
    return context
