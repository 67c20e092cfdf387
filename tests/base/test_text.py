"""Text as people save it."""

import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scops.base.errors import InputError
from scops.base.text import cleaned, decode, printable, read_text


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")), st.sampled_from([1, 50]))
def test_unicode_comes_back_whatever_its_encoding(text, lines):
    text = "F0 29.9\n" * lines + text
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"):
        assert decode(text.encode(encoding)) == text
    assert decode(f"\ufeff{text}".encode("utf-16-be")) == text


@pytest.mark.parametrize("text", ["", "José", 'user = "Søren Müller"\n', "// 5° in 3 µs, “fast”\n"])
def test_windows_1252_is_read_however_short_the_text(text):
    assert decode(text.encode("cp1252")) == text


@given(st.binary(max_size=20))
def test_a_comment_in_any_code_page_leaves_the_other_lines_as_they_are(comment):
    assert decode(b"Test=127 # " + comment + b"\nTest=521").split("\n")[-1] == "Test=521"


def test_a_line_that_powershell_appended_in_utf_16_is_read():
    text = decode(b"wait = true\r\n" + 'user = "me"\r\n'.encode("utf-16-le") + b"\n")
    assert [cleaned(line) for line in text.split("\n")[:2]] == ["wait = true", 'user = "me"']


def test_a_file_may_reach_the_limit_but_not_pass_it(tmp_path):
    (path := tmp_path / "a.par").write_bytes(b"a\r\nb\rc\n")
    assert read_text(path, 7) == "a\nb\nc\n"
    with pytest.raises(InputError, match=r"a\.par is too large.* 6 bytes"):
        read_text(path, 6)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such device")
def test_a_file_without_an_end_is_refused():
    with pytest.raises(InputError, match="too large"):
        read_text(Path("/dev/zero"), 1000)


def test_nothing_printable_steers_a_terminal():
    assert printable("Zoë\t\x1b]0;x\x07\x9b2J\rb\u202e\r\n") == "Zoë\t\\x1b]0;x\\x07\\x9b2J\\rb\\u202e\n"
