"""A pynetdicom PACS whose answers a test can choose."""

from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification

from tests.support.service import free_port


class StandInPacs:
    def __init__(self, name="pacs", refused_classes=(), tls=None):
        self.port = free_port()
        self.destination = {"name": name, "ae_title": "PACS", "host": "127.0.0.1"}
        self.destination["port"] = self.port
        self.received = []
        self.answer = lambda dataset: 0x0000
        self._tls = tls
        self._entity = AE("PACS")
        self._entity.add_supported_context(Verification)
        for context in AllStoragePresentationContexts:
            if context.abstract_syntax not in refused_classes:
                self._entity.add_supported_context(context.abstract_syntax)

    def __enter__(self):
        self._server = self._entity.start_server(
            ("127.0.0.1", self.port),
            block=False,
            ssl_context=self._tls,
            evt_handlers=[(evt.EVT_C_STORE, self._store)],
        )
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def _store(self, event):
        status = self.answer(event.dataset)
        if status == 0:
            self.received.append(event.dataset)
        return status
