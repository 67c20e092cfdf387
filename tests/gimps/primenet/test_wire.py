"""Replies as real servers write them, and as broken ones do."""

import gzip
import os
import ssl
import time

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from gimps_files import AID
from primenet_server import Drop, PrimeNet, Raw
from scops.gimps.files import tasks
from scops.gimps.primenet import addresses, protocol, transport
from scops.gimps.primenet.failures import Halted, NoReply, quoted

SUCCESS = "pnErrorResult=0\npnErrorDetail=SUCCESS\n"


def line_for(fields):
    return protocol.work_line(
        protocol.parse_reply(f"{SUCCESS}k={AID.lower()}\n{fields.replace(' ', chr(10))}\n==END==")
    )


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_detail_may_span_lines_and_follow_a_warning_of_phps(end):
    detail = [
        "LL test completes a double check --",
        "pnErrorResult=9",
        "B1=5 was used",
        "CPU credit is 1,234.5 GHz-days.",
    ]
    text = end.join(
        ["<b>Warning</b>: x", "pnErrorResult=0", f"pnErrorDetail={end.join(detail)}", "un=Ada L", "==END==", ""]
    )
    reply = protocol.parse_reply(text)
    assert (reply.code, reply.detail.split("\n"), reply.credit, reply.fields["un"]) == (0, detail, 1234.5, "Ada L")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<html>Time-out</html>",
        f"{SUCCESS}k={AID}\nw=150\nn=12",
        "pnErrorResult=0\n==END==",
        "pnErrorResult=x\npnErrorDetail=\n==END==",
    ],
)
def test_a_reply_that_is_cut_short_or_lacks_its_verdict_is_none(text):
    assert protocol.parse_reply(text) is None


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        ("w=2 n=50804297 sf=67.0 ef=68", "Factor=K,50804297,67,68"),
        ("w=3 A=1 b=2 n=250013 c=-1 B1=50000 B2=1000000", "Pminus1=K,1,2,250013,-1,50000,1000000"),
        ("w=4 A=1.0 b=2 n=124647911 c=-1 sf=77 saved=1.3", "Pfactor=K,1,2,124647911,-1,77,1.3"),
        ("w=100 n=70198703 sf=75 p1=0", "Test=K,70198703,75,0"),
        ("w=101 n=70198703 sf=75 p1=1", "DoubleCheck=K,70198703,75,1"),
        ("w=150 A=1 b=2 n=124647911 c=-1 kf=", "PRP=K,1,2,124647911,-1"),
        ("w=150 A=1 b=2 n=82997591 c=-1 sf=76 saved=0 base=3 rt=1 dc=1", "PRPDC=K,1,2,82997591,-1,76,0,3,1"),
        ("w=150 A=1 b=2 n=10007 c=-1 rt=5 kf=240169", 'PRP=K,1,2,10007,-1,99,0,3,5,"240169"'),
        ("w=200 A=1 b=2 n=82997591 c=-1 ns=162105", "Cert=K,1,2,82997591,-1,162105"),
    ],
)
def test_an_assignment_becomes_the_line_that_other_clients_write(fields, line):
    assert line_for(fields) == line.replace("K", AID)
    assert tasks.why_not(line_for(fields)) is None


@given(st.sampled_from(["2", "3", "101", "150", "200", "7"]), st.sampled_from(["n", "sf", "kf", "A"]), st.text())
def test_no_value_of_the_servers_adds_a_line_or_a_control_character(kind, key, value):
    fields = {"k": AID, "w": kind, "n": "1277", "sf": "20", "ef": "21", key: value}
    assert protocol.work_line(protocol.Reply(0, fields)).isprintable()
    assert "\x1b" not in quoted(f"\x1b{value}")
    assert AID not in quoted(f"{value}k={AID}").upper()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Raw(b"x" * (1 << 20)), "over 65,536 bytes"),
        (Raw(gzip.compress(bytes(1 << 24)), headers={"Content-Encoding": "gzip"}), "over 65,536 bytes"),
        (Raw("pnErrorResult=0", length=99), "did not answer"),
        (Raw("", 302, {"Location": "/stand-in/elsewhere"}), "HTTP status 302"),
    ],
)
def test_a_reply_is_limited_and_a_failure_names_no_secret(server, reply, message):
    server.fail(None, reply)
    with pytest.raises(NoReply, match=message) as caught:
        _ = transport.request("PrimeNet", f"{server.url}/page", {"k": AID}).text
    assert AID not in str(caught.value)
    assert len(server.requests) == 1


def test_a_server_whose_certificate_is_not_trusted_gets_no_request(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    (server := PrimeNet(context)).fail(None, Raw("hello"))
    with pytest.raises(NoReply, match="certificate verify failed"):
        transport.request("PrimeNet", f"{server.url}/page")
    assert server.requests == []
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    assert transport.request("PrimeNet", f"{server.url}/page").text == "hello"
    server.close()


def test_a_proxy_is_used_and_named_for_all_but_this_computer(server, monkeypatch):
    (proxy := PrimeNet()).fail(None, Drop())
    server.fail(None, Raw("hello"))
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/stand-in"))
    monkeypatch.setenv("no_proxy", "other")
    assert transport.request("PrimeNet", f"{server.url}/page").text == "hello"
    monkeypatch.setattr(addresses, "require_allowed", lambda url: None)  # both addresses are this test's own
    monkeypatch.setattr(addresses, "is_loopback", lambda url: False)
    with pytest.raises(NoReply, match="did not answer through the proxy"):
        transport.request("PrimeNet", f"{server.url}/page")
    assert (len(server.requests), len(proxy.requests)) == (1, 1)
    proxy.close()


def test_a_log_has_no_key_from_a_result_that_a_users_command_echoes():
    assert AID not in tasks.without_keys(f"""ended with status 1: {{"aid": "{AID}"}} {{'aid':'{AID}'}}""")


def test_an_upload_is_no_faster_than_its_limit(server):
    server.fail(None, Raw("{}"))
    began, data = time.monotonic(), os.urandom(200_000)
    transport.request("PrimeNet", f"{server.url}/part", files={"Data": (None, data)}, bytes_per_second=500_000)
    assert time.monotonic() - began > 0.35
    assert server.requests[0].body == data


@pytest.mark.parametrize(
    ("named", "server", "used"),
    [
        ("http://proofs.invalid/up.php?a=1", None, "https://proofs.invalid/up.php?a=1"),
        ("http://proofs.invalid/up.php?a=1", "http://127.0.0.1:81/x/", "http://127.0.0.1:81/x/up.php?a=1"),
        ("https://localhost:81/x/up.php?a=1", "http://127.0.0.1:81/x/", "http://127.0.0.1:81/x/up.php?a=1"),
        ("/up/?a=1", "http://127.0.0.1:81/", "http://127.0.0.1:81/up/?a=1"),
    ],
)
def test_a_proof_goes_over_tls_or_under_the_given_server(named, server, used):
    assert addresses.for_upload(named, server) == used


def test_the_tests_may_use_no_address_but_this_computers():
    """This compares names alone, and opens no connection."""
    addresses.require_allowed("http://127.0.0.1:81/")
    with pytest.raises(Halted, match="not this computer"):
        addresses.require_allowed("https://primenet.invalid/")
