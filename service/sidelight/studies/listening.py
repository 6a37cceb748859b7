"""The listener's process. Apart from the web, many senders at once can't slow a page down."""

import gc
from functools import partial

from sidelight.pacs.listener import Listener
from sidelight.settings import Settings
from sidelight.storage import audit
from sidelight.storage.database import Database, connect
from sidelight.studies.child import Progress, answer_calls
from sidelight.studies.receiving import receive_instance


class Listening:
    def __init__(self, settings: Settings, _: Progress) -> None:
        self._settings = settings
        self._database = Database(connect(settings))  # The parent has migrated it.

    def start(self) -> int:
        store = partial(receive_instance, self._settings, self._database)
        self._listener = Listener(self._settings.dicom, store, self._audit)
        gc.freeze()  # A full collection of the libraries' objects would stall every sender.
        self._listener.start()
        return self._listener.port

    def stop(self) -> None:
        self._listener.stop()

    def _audit(self, action: str, caller: str, address: str) -> None:
        with self._database.session() as session:
            audit.record(session, action, caller, detail=f"from {address}")


if __name__ == "__main__":
    answer_calls(Listening)
