"""Runs native work on another thread, so that the caller's can serve it and hear Ctrl-C."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, Generic, TypeVar

from quant_opt import _core

T = TypeVar("T")
Answer = TypeVar("Answer")

# Waits must poll, since a signal that another thread receives does not end them.
POLL_SECONDS = 0.1


class Task(Generic[T]):
    def __init__(self, work: Callable[[], T], job: _core.Job) -> None:
        self._work = work
        self._job = job
        self._outcome: Future[T] = Future()
        self._requests: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = (
            queue.SimpleQueue()
        )
        self._is_abandoned = False

    def ask(self, request: Callable[[], Answer]) -> Answer:
        """Lets the work call `request` on the caller's thread, to which a loader may be tied."""
        answer: Future[Answer] = Future()
        self._requests.put((request, answer))
        while not self._is_abandoned:
            if wait([answer], POLL_SECONDS).done:
                return answer.result()
        raise _core.Error("cancelled")

    def run(self) -> T:
        """Whatever a request raises, and KeyboardInterrupt, stops the work and is raised here."""
        thread = threading.Thread(target=self._do_work, name="quant_opt")
        thread.start()
        try:
            self._serve()
        finally:
            self._is_abandoned = True
            self._job.cancel()
            thread.join()
        return self._outcome.result()

    def _do_work(self) -> None:
        try:
            self._outcome.set_result(self._job.run(self._work))
        except BaseException as error:
            self._outcome.set_exception(error)
        self._requests.put(None)

    def _serve(self) -> None:
        while True:
            try:
                entry = self._requests.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            if entry is None:
                return
            request, answer = entry
            answer.set_result(request())
