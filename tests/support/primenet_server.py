"""A stand-in for PrimeNet, its proof server and mersenne.ca, on the loopback address. Nothing here uses scops.

It checks each request's fields against the protocol, and each result against gmpy2. What it finds wrong goes into
`complaints`. It takes one request at a time, so a request that the client has given up is still done before the next.
"""

import contextlib
import email.parser
import hashlib
import itertools
import json
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import gmpy2

import gimps_files

USER, CREDIT = "ada", 1.25
MERSENNE = {"A": 1, "b": 2, "c": -1}
# The keys that each kind of result must have, and those that it may.
RESULT_KEYS = {
    1: ("sf f", "ef"),
    4: ("sf ef", ""),
    2: ("A b c B1 f", "B2"),
    5: ("A b c B1", "B2"),
    100: ("rd sc ec", ""),
    101: ("sc ec", ""),
    150: ("A b c rd rt base ec gbz", "sc nkf pp ph"),
    151: ("A b c base ec gbz", "sc nkf pp ph"),
    200: ("A b c s3 ec", "sc"),
}


def prp(n, **more):
    return {"w": 150, "n": n, **MERSENNE, **more}


def double_check(n, p1=1):
    return {"w": 101, "n": n, "sf": 20, "p1": p1}


def tf(n, low, high):
    return {"w": 2, "n": n, "sf": low, "ef": high}


def pm1(n, b1, b2):
    return {"w": 3, "n": n, **MERSENNE, "B1": b1, "B2": b2}


def cert(n, squarings=100):
    return {"w": 200, "n": n, **MERSENNE, "ns": squarings}


def start_value(n):
    return gimps_files.chain(n, 20)[-1]


def md5(data):
    return hashlib.md5(data).hexdigest()


@dataclass
class Request:
    kind: str  # a transaction, or the last part of the path
    fields: dict
    body: bytes = b""


@dataclass
class Reserved:
    work: dict
    machine: str
    worker: int


@dataclass
class Upload:
    size: int
    data: bytearray = field(default_factory=bytearray)


class Raw:
    """An HTTP reply."""

    def __init__(self, body, status=200, headers=(), length=None):
        self.body, self.status, self.headers = body.encode() if isinstance(body, str) else body, status, dict(headers)
        self.length = len(self.body) if length is None else length


class Drop:
    """No reply. The connection ends at once, or when the client has given up."""

    def __init__(self, waits=False):
        self.waits = waits


def v5(code=0, detail="SUCCESS", **fields):
    lines = [f"pnErrorResult={code}", f"pnErrorDetail={detail}", *(f"{key}={value}" for key, value in fields.items())]
    return Raw("\n".join([*lines, "==END==", ""]))


class PrimeNet:
    """`pool` has the work to hand out. `interfere` gets each request and the function that serves it."""

    def __init__(self, tls=None):
        self.pool, self.large_pool, self.heeds_preferences = [], [], False
        self.requests, self.complaints, self.returned = [], [], []
        self.computers, self.reserved, self.large = {}, {}, {}
        self.options, self.preferences, self.options_count = {}, {}, 0
        self.credited, self.expected_proofs, self.uploads, self.proofs = Counter(), {}, {}, {}
        self.refusals = {}  # the code for each result that will never be credited
        self.interfere = lambda request, serve: serve()
        self._keys = (md5(b"key %d" % count).upper() for count in itertools.count())
        self._http = HTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"owner": self}))
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._http.server_port}/stand-in"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def made(self, kind):
        return [request.fields for request in self.requests if request.kind == kind]

    def fail(self, kind, failure, times=1, after_serving=False):
        """The next requests of that kind get `failure` in place of their reply."""
        earlier, left = self.interfere, [times]

        def interfere(request, serve):
            if kind not in (None, request.kind) or left[0] <= 0:
                return earlier(request, serve)
            left[0] -= 1
            if after_serving:
                serve()
            return failure

        self.interfere = interfere

    def serve(self, request):
        try:
            if request.kind in ("uc", "po", "ga", "ra", "ap", "ar", "au"):
                fields = dict(request.fields)
                assert (fields.pop("px"), fields.pop("v")) == ("GIMPS", "0.95")
                assert (fields.pop("ss"), fields.pop("sh")) == ("19191919", "ABCD" * 8)
                computer = fields.pop("g")
                assert re.fullmatch("[0-9a-f]{32}", computer)
                if fields.pop("t") != "uc" and computer not in self.computers:
                    return v5(30, "unregistered CPU")
                return getattr(self, f"_{request.kind}")(computer, **fields)
            return getattr(self, f"_{re.sub('[-.]', '_', request.kind)}")(request.body, **request.fields)
        except Exception as error:
            self.complaints.append(f"{request.kind} {request.fields}: {error!r}")
            return v5(7, "parameter")

    def _uc(self, computer, hg, a, c, L1, L2, np, hp, m, s, h, r, u, cn, f="", wg="", L3=0):
        assert re.fullmatch("[0-9a-f]{32}", hg)
        assert re.fullmatch(r"(Linux64|Windows64|Mac OS X 64-bit),\w+,v[\w.]+", a)
        assert 8 <= len(c) <= 64
        assert max(len(u), len(cn)) <= 20
        assert all(int(each) > 0 for each in (L1, np, hp, m, s, h, r, int(L2) - 256))
        if u.lower() not in (USER, "anonymous"):
            return v5(21, f"no such user: {u}")
        if self.computers.setdefault(computer, hg) != hg:
            return v5(33, "hardware differs")
        user = USER if u.lower() == USER else "admin_user_anon"
        return v5(g=computer, u=user, un="Ada L", cn=cn, od=self.options_count)

    def _po(self, computer, c="", w=None, **options):
        assert options.keys() <= {"nw", "DaysOfWork", "DayMemory", "NightMemory"}
        self.options |= {name: int(value) for name, value in options.items()}
        if w:
            self.preferences = {**(self.preferences if c else {}), c: int(w)}
        self.options_count += bool(w or options)
        return v5(w=self._preference(c), **self.options, od=self.options_count)

    def _preference(self, worker):
        return self.preferences.get(worker, self.preferences.get("", 0))

    def _ga(self, computer, c, a=None, cert=None, **ranges):
        assert ranges.keys() <= {"min", "max", "sf", "ef", "disk"}
        place = self.computers[computer], int(c)  # a machine that has had to take a new ID keeps its assignments
        if a is not None:
            own = [(key, each) for key, each in self.reserved.items() if (each.machine, each.worker) == place]
            if a == "0":
                return v5(a=len(own))
            return v5(k=own[int(a) - 1][0], **own[int(a) - 1][1].work) if int(a) <= len(own) else v5(40, "none")
        wanted = {101: [101], 150: [150], 12: [2], 4: [3, 4]}.get(self._preference(c)) if self.heeds_preferences else []
        for work in self.pool:
            if work["w"] == 200 if cert else work["w"] != 200 and (not wanted or work["w"] in wanted):
                self.pool.remove(work)
                return v5(k=self.reserve(work, *place), **work)
        return v5(40, "No assignment available")

    def reserve(self, work, machine, worker=0):
        self.reserved[key := next(self._keys)] = Reserved(work, machine, worker)
        return key

    def _ra(self, computer, c, w, n, **fields):
        needed = {"2": "sf ef", "100": "sf p1", "101": "sf p1", "3": "A b C B1"}.get(w, "A b C sf saved")
        assert fields.keys() - {"B2"} == {*needed.split()}
        if any(each.work["n"] == int(n) for each in self.reserved.values()):
            return v5(40, "already assigned")
        work = {"w": int(w), "n": int(n), **{name.replace("C", "c"): value for name, value in fields.items()}}
        return v5(k=self.reserve(work, self.computers[computer], int(c)))

    def _ap(self, computer, k, c, p, d, e, stage="", fftlen=0):
        assert re.fullmatch(r"\d\d?\.\d{4}", p)
        assert min(int(c), int(d) - 1, int(e), int(fftlen), 10 - len(stage)) >= 0
        return v5() if k in self.reserved else v5(43, f"no such assignment key, k={k}, g={computer}")

    def _au(self, computer, k):
        if k not in self.reserved:
            return v5(43, "no such assignment key")
        self.returned.append(self.reserved.pop(k).work)
        return v5()

    def _ar(self, computer, k, n, r, d, m, fftlen=None, **fields):
        result, n, r = json.loads(m), int(n), int(r)
        needed, optional = ({*keys.split()} for keys in RESULT_KEYS[r])
        assert needed <= fields.keys() <= needed | optional
        assert (result["program"]["name"], result["exponent"], str(result.get("aid", 0))) == ("scops", n, k)
        if self.credited[identity(result)]:
            return v5(40, "This computer has already sent in this result")
        if identity(result) in self.refusals or (k != "0" and k not in self.reserved):
            return v5(self.refusals.setdefault(identity(result), 43), "refused")
        work = self.reserved[k].work if k != "0" else {}
        _check_result(n, r, fields, result, work)
        if work:
            goes_on = (r == 5 and work["w"] >= 100) or (r == 4 and int(fields["ef"]) < int(work["ef"]))
            assert d == ("0" if goes_on else "1")
            if not goes_on:
                del self.reserved[k]
        if "ph" in fields:
            self.expected_proofs[fields["ph"]] = n, int(fields["pp"]), result.get("known-factors", ())
        self.credited[identity(result)] += 1
        return v5(0, f"processing result for M{n} --\nB1=none is a match --\nCPU credit is {CREDIT} GHz-days.")

    def _proof_upload(self, body, UserID, Exponent, FileSize, FileMD5):
        if FileMD5 in self.proofs:
            return Raw(json.dumps({"error_status": 409, "error_description": "Proof already uploaded"}), 409)
        if (UserID, int(Exponent)) != (USER, self.expected_proofs.get(FileMD5, [0])[0]):
            return Raw(json.dumps({"error_status": 401, "error_description": "Unauthorized"}), 401)
        upload = self.uploads.setdefault(FileMD5, Upload(int(FileSize)))
        return Raw(json.dumps({"URLToUse": f"{self.url}/part?n={Exponent}", **_need(upload)}))

    def _part(self, body, n, FileMD5, DataOffset, DataSize, DataMD5):
        upload = self.uploads[FileMD5]
        assert (int(DataOffset), int(DataSize), DataMD5) == (len(upload.data), len(body), md5(body))
        assert len(body) <= 8_000_000
        upload.data += body
        if len(upload.data) < upload.size:
            return Raw(json.dumps(_need(upload)))
        assert md5(upload.data) == FileMD5
        exponent, power, factors = self.expected_proofs[FileMD5]
        assert not power or upload.data == gimps_files.proof(exponent, power, factors)
        self.proofs[FileMD5] = bytes(upload.data)
        return Raw(json.dumps({"FileUploaded": True}))

    def _proof_get_data(self, body, aid):
        n = self.reserved[aid].work["n"]
        value = gimps_files.packed(start_value(n), n)
        return Raw(md5(value).upper().encode() + value)

    def _tf1G_php(self, body, gimps_login, cpu, worker, **fields):
        assert gimps_login == USER
        own = [line for line, holder in self.large.items() if holder == worker]
        if "unreserve-all" in fields:
            self.returned += [line for line in own if self.large.pop(line)]
            return Raw(json.dumps({"unreserved_count": len(own)}))
        if "myassignments" not in fields:
            assert 10**9 <= int(fields["min_exponent"]) < int(fields["max_exponent"]) < 2**32
            assert (fields["download_worktodo"], fields["stages"]) == ("1", "1")
            count = int(fields["max_assignments"])
            own, self.large_pool = self.large_pool[:count], self.large_pool[count:]
            self.large |= dict.fromkeys(own, worker)
        return Raw("".join(f"{line}\r\n" for line in own))

    def _submit_results_php(self, body, gimps_login, **query):
        assert (gimps_login, query) == (USER, {"json": "1"})
        repeated, lines = [], body.decode().splitlines()
        for line, result in zip(lines, map(json.loads, lines), strict=True):
            assert result["checksum"]["checksum"] == gimps_files.tf_checksum(result)
            if self.credited[identity(result)]:
                repeated.append(line)
                continue
            self.credited[identity(result)] += 1
            self.large.pop(f"Factor=N/A,{result['exponent']},{result['bitlo']},{result['bithi']}", None)
        new = len(lines) - len(repeated)
        counts = {"accepted": {"TF": new}, "rejected": len(repeated), "unknown": 0, "ghd": {"TF": CREDIT * new}}
        answer = {"user_message": "Thanks", "results": counts | {"factors": {"new": 0}}}
        return Raw(json.dumps(answer | {"lines": {"rejected": {"Duplicate": repeated} if repeated else []}}))


def identity(result):
    return result["exponent"], result["worktype"], result.get("bithi"), result.get("aid")


def _need(upload):
    return {"need": {str(len(upload.data)): upload.size - 1}}


def _check_result(n, r, fields, result, work):
    assert {fields.get(name, str(value)) == str(value) for name, value in MERSENNE.items()} == {True}
    factors = [int(factor) for factor in fields.get("f", "").split(",") if factor]
    assert all(gmpy2.powmod(2, n, factor) == 1 for factor in factors)
    if r in (1, 4):
        assert result["checksum"]["checksum"] == gimps_files.tf_checksum(result)
        assert factors == gimps_files.small_factors(n, int(fields["sf"]), int(fields["sf"]) + 1)
    elif r == 200:
        assert fields["s3"] == gimps_files.cert_hash(n, start_value(n), work["ns"])
    elif r >= 100:
        modulus = gmpy2.bit_mask(n)
        residue = gimps_files.chain(n, n - 2, 4, 2)[-1] if r < 150 else gmpy2.powmod(3, modulus - 1, modulus)
        assert int(fields.get("rd", "1" if r == 151 else "0"), 16) == residue % 2**64 or "nkf" in fields


class _Handler(BaseHTTPRequestHandler):
    owner = None

    def do_GET(self):
        parts = urlsplit(self.path)
        fields, body = dict(parse_qsl(parts.query, keep_blank_values=True)), b""
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (kind := self.headers.get("Content-Type", "")).startswith("multipart"):
            message = email.parser.BytesParser().parsebytes(f"Content-Type: {kind}\r\n\r\n".encode())
            for part in content.split(b"--" + message.get_boundary().encode())[1:-1]:
                head, _, value = part[:-2].partition(b"\r\n\r\n")
                if (name := re.search(rb' name="(\w+)"', head)[1].decode()) in ("Data", "results_file"):
                    body = value
                else:
                    fields[name] = value.decode()
        else:
            fields |= parse_qsl(content.decode())
        name = parts.path.removeprefix("/stand-in/").removesuffix("/")
        self.owner.requests.append(request := Request(fields["t"] if name == "v5server" else name, fields, body))
        reply = self.owner.interfere(request, lambda: self.owner.serve(request))
        with contextlib.suppress(OSError):
            self._answer(reply)

    do_POST = do_GET

    def _answer(self, reply):
        if isinstance(reply, Drop):
            if reply.waits:
                self.connection.recv(1)
            return
        self.send_response(reply.status)
        for name, value in {"Content-Type": "text/plain; charset=utf-8", "Content-Length": reply.length}.items():
            self.send_header(name, str(value))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *arguments):
        pass
