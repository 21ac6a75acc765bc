"""Learning while a person labels. One thread renews the guesses; another does the slow work."""

import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Self

from twoview.errors import InputError
from twoview.labelling.accuracy import Accuracy
from twoview.messages import VERBOSE, say
from twoview.run.labelling import Labelling

QUEUED, FEWEST_QUEUED = 20, 10
# The full classifier waits for a pause, and a run is too large to write after every label.
PAUSE, LONGEST_WAIT, BETWEEN_SAVES = 1.5, 20.0, 30.0


class Background:
    def __init__(self, session: Labelling) -> None:
        self.session, self.queue = session, session.suggested(QUEUED)
        self.accuracy: Accuracy | None = None
        self.problem = ""
        # The labels' digest at the last time that each step was done.
        self.relearned = self.assessed = self.saved = ""
        self._changed, self._stopping = threading.Event(), threading.Event()
        self._changed_at = self._assessed_at = time.monotonic()
        self._saved_at = -BETWEEN_SAVES
        self._threads = [
            threading.Thread(target=self._loop, args=step, daemon=True)
            for step in ((self._relearn, self._changed), (self._assess, self._stopping))
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    @property
    def digest(self) -> str:
        return self.session.state.kept.digest

    def wake(self) -> None:
        self._changed_at = time.monotonic()
        self._changed.set()

    def _loop(self, step: Callable[[], None], signal: threading.Event) -> None:
        VERBOSE.set(False)
        if signal is self._stopping and sys.platform == "linux":  # There, it holds for one thread
            os.nice(10)
        while not self._stopping.is_set():
            try:
                step()
            except Exception as error:  # The labels are safe, and the next one may mend it
                self.problem = str(error)
                say(error if isinstance(error, InputError | OSError) else traceback.format_exc())
                self._stopping.wait(1)
            signal.wait(0.1)

    def _relearn(self) -> None:
        woken, digest = self._changed.is_set(), self.digest
        self._changed.clear()
        if digest != self.relearned or woken:
            try:
                self.session.relearn()
            finally:
                self.relearned = digest
            if sum(map(self.session.is_open, self.queue)) <= FEWEST_QUEUED:
                self.queue = self.session.suggested(QUEUED)

    def _assess(self) -> None:
        now, digest = time.monotonic(), self.digest
        paused = now - self._changed_at > PAUSE
        if digest == self.assessed:
            self._assessed_at = now
        elif paused or now - self._assessed_at > LONGEST_WAIT:
            try:
                self.accuracy, self.problem = self.session.accuracy(), ""
            finally:
                self.assessed, self._assessed_at = digest, time.monotonic()
            self._changed.set()
            return
        if paused and self.saved != self.assessed and now - self._saved_at > BETWEEN_SAVES:
            self.saved, self._saved_at = self.assessed, now
            if not self.session.save():
                self._saved_at = -BETWEEN_SAVES
