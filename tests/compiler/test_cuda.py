"""Translated kernels compile to the code that hand-written CUDA would give, once."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from scops.compiler.cuda import compile_for_cuda
from scops.compiler.source import Source


@pytest.fixture
def ptx(nvrtc):
    """A card newer than the compiler gets PTX."""
    old = replace(nvrtc, architectures=(90,))
    return lambda text, **defines: compile_for_cuda(Source(text, defines=defines), old, 100).image.decode()


@pytest.mark.parametrize("type", ["double2", "int4", "ulong2", "float4"])
def test_a_vector_of_16_bytes_moves_in_one_instruction(ptx, type):
    code = ptx(
        """kernel void test(global T *data) {
          local T cells[64];
          const uint t = get_local_id(0);
          cells[t] = data[t] * data[t];
          barrier(CLK_LOCAL_MEM_FENCE);
          data[t] = cells[t ^ 1];
        }""",
        T=type,
    )
    moves = re.findall(r"\b((?:ld|st)\.(?:global|shared))(?:\.v(\d))?\.[a-z](\d+)", code)
    assert [(move, int(lanes or 1) * int(bits)) for move, lanes, bits in moves] == [
        (move, 128) for move in ("ld.global", "st.shared", "ld.shared", "st.global")
    ]


def test_a_constant_table_is_loaded_only_for_an_index_known_at_run_time(ptx):
    text = """#include "scops.h"
        constant double2 TABLE[3] = {(double2)(1, 2), (double2)(3, 4), (double2)(5, 6)};
        FUNCTION double entry(constant double2 *table, int i) { return table[i].y; }
        kernel void test(global double *out, int n) { FOR(i, 3) out[i] *= entry(TABLE, INDEX); }"""
    assert "ld.const" not in ptx(text, INDEX="2 - i")
    assert "ld.const" in ptx(text, INDEX="n")


def test_work_item_ids_are_computed_in_32_bits(ptx):
    code = ptx("kernel void test(global int *out) { *out = get_local_id(0) / 3 + (int)get_global_id(0); }")
    assert "%tid.x" in code
    assert not re.search(r"(mul|mad|add|div)[\w.]*[su]64", code)


def test_inline_ptx_passes_through_and_takes_local_pointers_as_shared_addresses(ptx):
    code = ptx("""kernel void test(global double *out, local double *cells) {
        double2 v;
        __asm__ volatile("ld.shared.v2.f64 {%0, %1}, [%2]; // 100%%" : "=d"(v.x), "=d"(v.y) : "r"((uint)cells));
        __asm__ volatile("st.global.f64 " "[%0], %1;" : : "l"(out), "d"(v.x + v.y) : "memory");
    }""")
    assert re.search(r"ld\.shared\.v2\.f64 \{%fd\d+, %fd\d+\}, \[%r\d+\]; // 100%", code)
    assert re.search(r"mov\.u\d+\s+%\w+, __ocl_local_arguments", code)
    assert "cvta.shared" not in code


def test_turning_contraction_off_leaves_products_and_sums_apart(ptx):
    text = "kernel void test(global float *x) { x[0] = x[1] * x[2] + x[3]; }"
    assert "fma" in ptx(text)
    assert "fma" not in ptx("#pragma OPENCL FP_CONTRACT OFF\n" + text)


HUNGRY = """#include "scops.h"
    kernel __attribute__((reqd_work_group_size(64, 1, 1))) void test(global double2 *data) {
      local int cells[100];
      double2 v[16];
      FOR(i, 16) v[i] = data[64 * i + get_local_id(0)];
      cells[get_local_id(0)] = v[0].x;
      barrier(CLK_LOCAL_MEM_FENCE);
      FOR(i, 16) data[64 * i + get_local_id(0)] = v[i].yx * v[15 - i] + cells[i];
    }"""


def test_private_arrays_stay_in_registers_until_a_cap_makes_them_spill(nvrtc):
    free = compile_for_cuda(Source(HUNGRY), nvrtc, 90).usage["test"]
    capped = compile_for_cuda(Source(HUNGRY), nvrtc, 90, registers=32).usage["test"]
    assert (free.stack_bytes, free.spilled_bytes, free.local_memory) == (0, 0, 400)
    assert free.registers > 64
    assert capped.registers <= 32 < capped.spilled_bytes


@pytest.mark.parametrize("capability", [61, 75, 90])
def test_the_primitives_compile_for_old_and_new_cards(nvrtc, capability):
    text = """#include "scops.h"
        kernel void test(global ulong2 *p) { store_hinted(p, load_hinted(p + 1, CACHE_DROP), CACHE_KEEP); }"""
    binary = compile_for_cuda(Source(text, defines={"SCOPS_PTX": capability}), nvrtc, capability)
    assert binary.image.startswith(b"\x7fELF")


def test_threads_may_compile_at_once_and_a_changed_header_is_a_new_program(nvrtc):
    def kernels(name):
        source = Source('#include "a.cl"', headers={"a.cl": f"kernel void {name}(global int *x) {{ *x = 1; }}"})
        binary = compile_for_cuda(source, nvrtc, 90)
        return [*binary.kernels, *binary.usage]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(kernels, "abcd")) == [[name, name] for name in "abcd"]


def test_a_cache_hit_in_a_new_process_imports_no_parser(nvrtc):
    binary = compile_for_cuda(Source(HUNGRY), nvrtc, 90)
    script = f"""if True:
        import sys
        from scops.compiler import cuda, nvrtc, source
        assert cuda.missing_translator() is None
        print(cuda.compile_for_cuda(source.Source({HUNGRY!r}), nvrtc.choose(12090, 90), 90))
        assert "clang" not in sys.modules
    """
    result = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, check=True)
    assert result.stdout.strip() == repr(binary)
