"""An object that lives in a child process, which can be killed and never outlives its parent.

Calls and answers are lines of JSON on the child's stdin and stdout.
"""

import errno
import faulthandler
import json
import logging
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import psutil

from sidelight.errors import SidelightError, TemporaryError, UnusableInputError
from sidelight.logs import configure_logging, describe
from sidelight.settings import Settings

Progress = Callable[[float, str], None]
_WATCH_SECONDS = 0.25

log = logging.getLogger(__name__)


class Child:
    """The parent's side. `module` calls `answer_calls` when it is run.

    A call that fails raises TemporaryError if the disk is full, and otherwise UnusableInputError.
    """

    def __init__(self, module: str, settings: Settings) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._answers: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        threading.Thread(
            target=_read_lines, args=(self._process.stdout, self._answers.put), daemon=True
        ).start()
        self._send(settings.to_plain())

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(
        self,
        method: str,
        *,
        seconds: float,
        memory_mb: int | None = None,
        progress: Progress | None = None,
        **arguments: Any,
    ) -> Any:
        """One call at a time. Past either limit, the child is killed."""
        self._send({"method": method, "arguments": arguments, "seconds": seconds})
        try:
            answer = self._await(seconds, memory_mb, progress)
        except BaseException:
            self.kill()  # Or its late answer would be taken for the next call's.
            raise
        if "code" in answer:
            kind = TemporaryError if answer["code"] == "disk_full" else UnusableInputError
            raise kind(answer["code"], answer["message"])
        return answer["result"]

    def kill(self) -> None:
        for process in reversed(self._family()):
            with suppress(psutil.Error):
                process.kill()
        self._process.wait()
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def _await(
        self, seconds: float, memory_mb: int | None, progress: Progress | None
    ) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                answer = self._answers.get(timeout=_WATCH_SECONDS)
            except queue.Empty:
                if memory_mb and self._memory_mb() > memory_mb:
                    message = f"It needed more than {memory_mb} MB of memory."
                    raise UnusableInputError("out_of_memory", message) from None
                continue
            if answer is None:
                raise UnusableInputError("crashed", "Its process ended unexpectedly.")
            if "progress" not in answer:
                return answer
            if progress:
                progress(*answer["progress"])
        raise UnusableInputError("timed_out", f"It took longer than {seconds:g} s.")

    def _send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # If it is dead, the end of its answers says so.
            _write_line(self._process.stdin, message)

    def _family(self) -> list[psutil.Process]:
        if self.alive:
            with suppress(psutil.Error):
                process = psutil.Process(self._process.pid)
                return [process, *process.children(recursive=True)]
        return []

    def _memory_mb(self) -> float:
        total = 0
        for process in self._family():
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total / 2**20


def answer_calls(make: Callable[[Settings, Progress], object]) -> None:
    """The child's side: make the object, and call its methods until the parent is gone."""
    # A signal to the whole group is the parent's to act on: it stops us in good order.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not pass for an answer.
    calls: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

    def take(call: dict[str, Any] | None) -> None:
        if call is None:
            os._exit(0)
        calls.put(call)

    threading.Thread(target=_read_lines, args=(sys.stdin.buffer, take), daemon=True).start()
    settings = Settings(**calls.get())
    configure_logging(settings.log_level)
    target = make(settings, lambda *progress: _write_line(answers, {"progress": progress}))
    while True:
        call = calls.get()
        # Native code that hangs with the GIL would outlive a killed parent. This timer needs none.
        faulthandler.dump_traceback_later(call["seconds"] + 30, exit=True)
        _write_line(answers, _answer(getattr(target, call["method"]), call["arguments"]))
        faulthandler.cancel_dump_traceback_later()


def _answer(method: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"result": method(**arguments)}
    except SidelightError as error:
        return {"code": error.code, "message": error.message}
    except MemoryError:
        return {"code": "out_of_memory", "message": "It ran out of memory."}
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return {"code": "disk_full", "message": "The data folder's disk is full."}
        log.exception("a call failed", extra={"method": method.__name__})
        return {"code": "internal_error", "message": f"It met an error ({describe(error)})."}


def _write_line(stream: IO[bytes], message: dict[str, Any]) -> None:
    stream.write(json.dumps(message, default=str).encode() + b"\n")
    stream.flush()


def _read_lines(stream: IO[bytes], take: Callable[[dict[str, Any] | None], None]) -> None:
    """Pass on each message, and None at the end. A kill may leave the last line torn."""
    with stream, suppress(ValueError):
        for line in stream:
            take(json.loads(line))
    take(None)
