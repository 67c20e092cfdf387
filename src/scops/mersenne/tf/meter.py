"""The speed of trial factoring, in GHz-days of GIMPS's credit a day."""

import time

from scops.mersenne.tf.finder import Finder

DAY_SECONDS = 86400


class TfMeter:
    """Its clock starts at once, and leaves out the finder's compiling, choosing and self-tests."""

    def __init__(self, finder: Finder) -> None:
        self.ghz_days = self.seconds = 0.0
        self._finder = finder
        self._began = self._clock()

    @property
    def ghz_days_per_day(self) -> float:
        return DAY_SECONDS * self.ghz_days / self.seconds if self.seconds > 0 else 0.0

    def mark(self, ghz_days: float) -> None:
        """So much has been done by now."""
        self.ghz_days, self.seconds = ghz_days, self._clock() - self._began

    def _clock(self) -> float:
        return time.perf_counter() - self._finder.ready_seconds
