"""One HTTP request, with limits on the reply's size and time. No message has the URL, since that holds the secrets."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from scops.base.version import VERSION
from scops.gimps.primenet import addresses
from scops.gimps.primenet.failures import NoReply, quoted

TIMEOUT_SECONDS = 180.0
LARGEST_REPLY = 1 << 16
_SLOWEST_BYTES_PER_SECOND = 10_000  # a longer reply has more time
_PIECE_BYTES = 1 << 14


@dataclass(frozen=True)
class HttpReply:
    service: str
    status: int
    body: bytes
    retry_after: float

    @property
    def text(self) -> str:
        return self.content.decode("utf-8-sig", "replace")

    @property
    def content(self) -> bytes:
        """The body of a successful reply. Raises NoReply."""
        if self.status != 200:
            raise self.failure()
        return self.body

    def json(self) -> Mapping[str, Any]:
        """The JSON object, whatever the status. Raises NoReply."""
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(self.body), dict):
                return found
        raise self.failure()

    def failure(self) -> NoReply:
        what = "a reply that is not in its protocol" if self.status == 200 else f"HTTP status {self.status}"
        return NoReply(f"{self.service} gave {what}", retry_after=self.retry_after)


def request(
    service: str,
    url: str,
    query: Mapping[str, Any] | None = None,
    form: Mapping[str, Any] | None = None,
    files: Mapping[str, tuple[str | None, bytes]] | None = None,
    largest: int = LARGEST_REPLY,
    bytes_per_second: float = 0,
) -> HttpReply:
    """Makes a POST if there is a form or a file, and else a GET. It never retries, and follows no redirection.

    Raises NoReply, or Halted.
    """
    addresses.require_allowed(url)
    headers = {"User-Agent": f"scops/{VERSION}", "Accept-Encoding": "identity"}
    direct = {"no_proxy": urlsplit(url).hostname or ""} if addresses.is_loopback(url) else {}
    route = ""
    try:
        with requests.Session() as session:
            method = "POST" if form or files else "GET"
            prepared = requests.Request(method, url, headers, files, form, query).prepare()
            if bytes_per_second and isinstance(prepared.body, bytes):
                prepared.body = _paced(prepared.body, bytes_per_second)
            settings = session.merge_environment_settings(url, direct, True, None, None)
            route = " through the proxy" if requests.utils.select_proxy(url, settings["proxies"]) else ""
            # The session's own `send` would read all of a redirection's body, however long.
            with session.get_adapter(url).send(prepared, timeout=TIMEOUT_SECONDS, **settings) as response:
                body = _read(service, response.raw, largest)
                return HttpReply(service, response.status_code, body, _retry_after(response.headers))
    except (OSError, urllib3.exceptions.HTTPError) as error:
        causes = [*_causes(error)]
        is_unsent = any(isinstance(cause, urllib3.exceptions.ConnectTimeoutError) for cause in causes)  # or refused
        is_late = isinstance(causes[-1], TimeoutError)
        reason = "it timed out" if is_late else getattr(causes[-1], "strerror", None) or type(causes[-1]).__name__
        raise NoReply(f"{service} did not answer{route}: {quoted(reason)}", may_have_acted=not is_unsent) from None


def _read(service: str, raw: urllib3.BaseHTTPResponse, largest: int) -> bytes:
    body, began = bytearray(), time.monotonic()
    while piece := raw.read1(_PIECE_BYTES, decode_content=True):
        body += piece
        if len(body) > largest:
            raise NoReply(f"{service} gave a reply of over {largest:,} bytes")
        if time.monotonic() - began > TIMEOUT_SECONDS + len(body) / _SLOWEST_BYTES_PER_SECOND:
            raise NoReply(f"{service} did not answer: it timed out")
    return bytes(body)


def _paced(body: bytes, bytes_per_second: float) -> Iterator[bytes]:
    for start in range(0, len(body), _PIECE_BYTES):
        due = time.monotonic() + _PIECE_BYTES / bytes_per_second
        yield body[start : start + _PIECE_BYTES]
        if start + _PIECE_BYTES < len(body):
            time.sleep(max(0.0, due - time.monotonic()))


def _retry_after(headers: Mapping[str, str]) -> float:
    with contextlib.suppress(KeyError, ValueError, OverflowError, urllib3.exceptions.InvalidHeader):
        return float(urllib3.Retry().parse_retry_after(headers["Retry-After"]))
    return 0.0


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
