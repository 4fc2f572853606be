"""Calls a function at a steady rate, whatever the executor is doing."""

import threading
import time
from collections.abc import Callable


class Metronome:
    def __init__(self, period_s: float, beat: Callable[[], None]) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(period_s, beat), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self, period_s: float, beat: Callable[[], None]) -> None:
        while not self._stopped.wait(period_s - time.monotonic() % period_s):
            beat()
