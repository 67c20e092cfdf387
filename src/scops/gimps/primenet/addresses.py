"""Where each service of GIMPS is: at its real address, or under the one that `--server` gave."""

import ipaddress
import os
from urllib.parse import urlsplit, urlunsplit

from scops.base.errors import InputError
from scops.gimps.primenet.failures import Declined, Halted

PRIMENET, PROOFS, MERSENNE_CA = "PrimeNet", "the proof server", "mersenne.ca"
LOOPBACK_ONLY = "SCOPS_LOOPBACK_ONLY"  # the tests set this variable, so that none can reach a real server
_ROOTS = {
    PRIMENET: "https://v5.mersenne.org/",
    PROOFS: "https://www.mersenne.org/",
    MERSENNE_CA: "https://www.mersenne.ca/",
}


def parse_server(text: str) -> str:
    """The value of `--server`, with a slash at its end. Raises InputError."""
    try:
        parts = urlsplit(text.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.query or parts.fragment or any(mark in text.strip() for mark in "@\\ "):
        raise InputError(f"--server takes an address such as http://127.0.0.1:8080, not {text[:80]!r}")
    return urlunsplit((parts.scheme, parts.netloc, parts.path.rstrip("/").removesuffix("/v5server") + "/", "", ""))


def of(service: str, path: str, server: str | None) -> str:
    return (server or _ROOTS[service]) + path


def for_upload(named: str, server: str | None) -> str:
    """Where a proof goes when the server has named that address: over TLS, or else under `server`."""
    try:
        parts = urlsplit(named)
    except ValueError:
        raise Declined(f"{PROOFS} named an address that is none") from None
    if not server:
        return urlunsplit(("https", parts.netloc or urlsplit(_ROOTS[PROOFS]).netloc, parts.path, parts.query, ""))
    path = f"/{parts.path.lstrip('/')}".removeprefix(urlsplit(server).path).lstrip("/")
    return server + path + (f"?{parts.query}" if parts.query else "")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_allowed(url: str) -> None:
    if os.environ.get(LOOPBACK_ONLY) and not is_loopback(url):
        raise Halted(f"{LOOPBACK_ONLY} is set, and {urlsplit(url).hostname} is not this computer")
