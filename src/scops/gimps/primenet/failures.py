"""The ways in which a request fails, which decide when it is made again."""

import re

from scops.base.errors import Error
from scops.base.text import printable

_SECRET = re.compile(r"[0-9a-f]{32,}", re.IGNORECASE)  # an assignment's key, or the computer's ID
_LONGEST_QUOTE = 300


class NoReply(Error):
    """The server is out of reach or busy, or its reply is not in the protocol. It may have acted all the same."""

    def __init__(self, message: str, may_have_acted: bool = True, retry_after: float = 0) -> None:
        super().__init__(message)
        self.may_have_acted, self.retry_after = may_have_acted, retry_after


class Declined(Error):
    """The server works, but has not done this one thing. If that `is_lasting`, another try is of no use for now."""

    def __init__(self, message: str, is_lasting: bool = False) -> None:
        super().__init__(message)
        self.is_lasting = is_lasting


class NoWork(Error):
    """The server has no assignment of the kind that was asked for."""


class Halted(Error):
    """No more requests may be made until the user has acted."""


def quoted(text: object) -> str:
    """A server's words as one short line that is safe to print, and to post in public."""
    return printable(_SECRET.sub("[key]", " ".join(str(text).split()))[:_LONGEST_QUOTE])
