"""Every error that scops raises. A message says what failed, with the numbers, and what to do."""

import sys
from pathlib import Path

_BEYOND_PIP = ("uv-receipt.toml", "pipx_metadata.json", "python._pth")  # mark uv's tools, pipx's, and the Windows zip


class Error(Exception):
    """The base of every scops error."""


class InputError(Error, ValueError):
    """The request cannot be met as given: a bad value, an unknown device, or one that lacks what the job needs."""


class GroupTooLarge(InputError):
    """A built kernel allows only `limit` work-items in a group, which may be fewer than its device does."""

    def __init__(self, message: str, limit: int = 0) -> None:
        super().__init__(message)
        self.limit = limit


class CannotShare(InputError, BufferError):
    """Memory cannot be lent to another library, or borrowed from it. DLPack asks for a BufferError."""


class CompileError(Error):
    """A kernel source was refused. The message gives the file and line in that source."""


class DeviceError(Error):
    """A driver call failed."""


class OutOfMemory(DeviceError):
    """The device has too little free memory."""


class KernelFault(Error):
    """Debug mode caught a kernel doing what OpenCL leaves undefined. Its attributes are None where they are unknown."""

    kind: str  # "out of bounds", "race", "uninitialised", "divergence" or "other"
    kernel: str | None = None
    file: str | None = None
    line: int | None = None
    work_item: tuple[int, ...] | None = None  # its global id, along three axes
    group: tuple[int, ...] | None = None


class CheckFailed(Error):
    """A computation keeps failing its own checks."""


class StorageError(Error):
    """A file could not be read or written."""


class DamagedFile(StorageError):
    """A stored file is truncated or altered."""


def describe_foreign(error: BaseException) -> str:
    """The message for an exception that is none of these."""
    if isinstance(error, MemoryError):
        details = f" ({error})" if str(error) else ""
        return f"the computer ran out of memory{details}: close other programs, or raise this process's limit"
    return f"unexpected {type(error).__name__}: {error}"


def missing_extra(extra: str, purpose: str) -> str:
    """The sentence that tells a user how to install an optional part."""
    if any(Path(sys.prefix, name).exists() for name in _BEYOND_PIP):
        return f"{purpose} needs the '{extra}' extra: install scops again with that added (docs/guide/installing.md)"
    return f"{purpose} needs the '{extra}' extra: in the scops checkout, run  pip install \".[{extra}]\""
