"""Sources from files, with includes and options; and the cache under several processes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import scops
from scops.compiler import cache

PUT = "kernel void put(global int *out) { *out = VALUE; }"
RUN = """if True:
    import sys, numpy, scops
    device = scops.device(sys.argv[1], sys.argv[2])
    out = device.empty((), numpy.int32)
    print(flush=True), sys.stdin.read()
    device.compile(sys.argv[3], {"VALUE": 42})["put"](out, global_size=1)
    print(out.get())
"""


def result(device, program, **more):
    out = device.empty((), np.int32)
    program["put"](out, global_size=1, **more)
    return out.get()


def test_editing_only_an_included_file_rebuilds_and_leaves_a_built_program_as_it_was(device, tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "put.cl").write_text(f'#include "near.h"\n{PUT}')
    (tmp_path / "near.h").write_text("#include <far.h>\n#define VALUE (FAR + NEAR)")
    programs = []
    for value in (10, 20):
        (tmp_path / "far" / "far.h").write_text(f"#define FAR {value}")
        programs.append(device.compile(tmp_path / "put.cl", include=tmp_path / "far", options="-D NEAR=1"))
    assert [result(device, program) for program in programs] == [11, 21]
    assert result(device, programs[0], global_offset=1) == 11


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "cp1252"])
def test_a_source_and_its_includes_are_read_as_windows_saves_them(encoding, cpu, tmp_path):
    (tmp_path / "put.cl").write_bytes(f'#include "größe.h"\r\n{PUT}'.encode(encoding))
    (tmp_path / "größe.h").write_bytes("#define VALUE \\\r\n 42 // in µs\r\n".encode(encoding))
    assert result(cpu, cpu.compile(tmp_path / "put.cl")) == 42


def test_a_comment_in_shift_jis_does_not_hide_the_next_line(cpu, tmp_path):
    source = "kernel void put(global int *out) {\n*out = 40; // 変換表\n*out += 2;\n}".encode("cp932")
    assert b"\\\n" in source
    (tmp_path / "put.cl").write_bytes(source)
    assert result(cpu, cpu.compile(tmp_path / "put.cl")) == 42


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a home")
@pytest.mark.parametrize("home", ["", "/dev/null/home"])
def test_a_kernel_runs_without_a_home_to_write_in(home, cpu, tmp_path):
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name and name != "HOME"}
    environment |= {"TMPDIR": str(tmp_path), **({"HOME": home} if home else {})}
    script = "import pwd\npwd.getpwuid = lambda user: {}[user]\n" + RUN
    command = [sys.executable, "-c", script, "cpu", cpu.api, PUT]
    assert subprocess.check_output(command, env=environment, input=b"").split() == [b"42"]
    assert any(tmp_path.glob("scops-cache-*/scops/programs/*.program"))


def test_build_options_reach_the_compiler_and_the_cache_key(device):
    options = ([], ["-cl-fast-relaxed-math"])
    source = f"#ifdef __FAST_RELAXED_MATH__\n#define VALUE 1\n#else\n#define VALUE 0\n#endif\n{PUT}"
    assert [result(device, device.compile(source, options=given)) for given in options] == [0, 1]


def test_an_error_in_a_file_names_that_file_and_line(device, tmp_path):
    (tmp_path / "put.cl").write_text(f"\n\n{PUT}")
    with pytest.raises(scops.CompileError, match=r"put\.cl:3\b"):
        device.compile(tmp_path / "put.cl")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": Path("absent.cl")}, r"cannot read absent\.cl"),
        ({"source": "kernels/put.cl"}, r"give Path\('kernels/put\.cl'\)"),
        ({"source": PUT.encode()}, "not bytes"),
        ({"source": PUT, "include": 3}, "include takes"),
        ({"source": PUT, "defines": ["VALUE"]}, "defines takes"),
        ({"source": PUT, "options": "O3"}, "not a build option"),
    ],
)
def test_compile_says_what_is_wrong_with_its_arguments(cpu, arguments, message):
    with pytest.raises(scops.Error, match=message):
        cpu.compile(**arguments)


def test_eight_processes_share_one_empty_cache_and_a_truncated_entry_is_rebuilt(device, monkeypatch, tmp_path):
    monkeypatch.setenv("SCOPS_CACHE_DIR", str(tmp_path))
    command = [sys.executable, "-c", RUN, device.id, device.api, PUT]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(8)]
    for process in processes:
        process.stdout.readline()
    for process in processes:  # all start to compile at once
        process.stdin.close()
    for process in processes:
        with process:
            assert process.stdout.read().split() == [b"42"]
    [entry] = cache.folder().iterdir()
    entry.write_bytes(entry.read_bytes()[: entry.stat().st_size // 2])
    for builds in (cache.builds() + 1,) * 2:
        assert result(device, device.compile(PUT, {"VALUE": 42})) == 42
        assert cache.builds() == builds
