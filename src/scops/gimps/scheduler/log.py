"""`scops.log`, which is renamed and begun afresh before it grows large."""

import contextlib
import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from scops.base.text import printable

_LARGEST_BYTES, _OLDER_FILES = 2_000_000, 4


class Log(RotatingFileHandler):
    """Any thread may write. A log that cannot be written is no reason to stop the work."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            folder / "scops.log", "a", _LARGEST_BYTES, _OLDER_FILES, "utf-8", delay=True, errors="backslashreplace"
        )

    def write(self, line: str) -> None:
        self.handle(logging.makeLogRecord({"msg": printable(line)}))

    def handleError(self, record: logging.LogRecord) -> None:
        pass

    def close(self) -> None:
        with contextlib.suppress(OSError):
            super().close()
