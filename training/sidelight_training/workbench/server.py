"""The workbench on a loopback port, behind a token."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cheroot.wsgi import Server
from threadpoolctl import threadpool_limits

from sidelight.errors import UnusableInputError
from sidelight_training.workbench.app import create_app
from sidelight_training.workbench.jobs import Jobs
from sidelight_training.workbench.work import Work

HOST = "127.0.0.1"


@contextmanager
def serving(work: Work, port: int = 0) -> Iterator[str]:
    """Serve in the background and give the address. Port 0 takes a free one."""
    jobs, token = Jobs(), secrets.token_urlsafe(24)
    server = Server((HOST, port), create_app(work, jobs, token), request_queue_size=64)
    try:
        server.prepare()
    except OSError as error:
        message = f"Port {port} is taken or not allowed. Choose another with --port."
        raise UnusableInputError("port_unavailable", message) from error
    threading.Thread(target=server.serve, daemon=True).start()
    try:
        with threadpool_limits(1, "blas"):  # The folds and the views share the cores.
            yield f"http://{HOST}:{server.bind_addr[1]}/?token={token}"
    finally:
        jobs.cancel_all()
        server.stop()
