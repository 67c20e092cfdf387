"""Compiles for AMD's cards with the real hipRTC, where that is installed. Nothing is run."""

from dataclasses import replace

import pytest

from cards import MI210, RX7900
from scops.base.errors import CompileError
from scops.compiler import hiprtc
from scops.compiler.hip import compile_for_hip
from scops.compiler.rtc import NoCompiler
from scops.compiler.source import Source
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.two_pass.engine import passes_of
from scops.mersenne.tf import plan as tf_plan
from scops.mersenne.tf.arithmetic import FAMILIES, of_kernel
from scops.mersenne.tf.classes import Level
from scops.runtime.backends.hip import probe

EXPONENT = 136279841
CHIPS = {"gfx90a": MI210, "gfx1100": RX7900}


@pytest.fixture(scope="module")
def build():
    try:
        compiler = hiprtc.find()
    except NoCompiler as error:
        pytest.skip(str(error))
    return lambda source, chip="gfx90a", registers=None: compile_for_hip(
        replace(source, defines={**source.defines, "SCOPS_PTX": 0}), compiler, chip, registers
    )


@pytest.mark.parametrize("engine", catalogue.ARITHMETICS)
@pytest.mark.parametrize("chip", CHIPS)
def test_every_kernel_of_a_record_size_test_and_of_p_minus_1_compiles_and_fits(build, chip, engine):
    limits, usage = CHIPS[chip], {}
    plan = catalogue.starting_with(engine, EXPONENT, limits)
    for one in passes_of(plan, EXPONENT, limits, True):
        for source in one.sources:
            usage |= build(source, chip, one.registers).usage
    assert {"square_rows", "carry_columns", "fix_up_carries", "triple_columns", "multiply_rows_by_difference"} <= {
        *usage
    }
    assert all(used.registers > 0 and used.spilled_bytes <= 64 for used in usage.values()), usage


@pytest.mark.parametrize("chip", CHIPS)
def test_every_factoring_kernel_compiles_and_fits(build, chip):
    level = Level(EXPONENT, 77)
    for family, kernels in FAMILIES.items():
        chosen = tf_plan.named(family, level, CHIPS[chip])
        for kernel in kernels:
            used = build(chosen.source(of_kernel(kernel, level), unrolled=True), chip, chosen.registers).usage["search"]
            assert (used.spilled_bytes, used.stack_bytes) == (0, 0)
            assert used.local_memory + chosen.local_memory <= 64 << 10


def test_the_trial_compiles_for_a_target_with_features(build):
    binary = build(Source(probe._SOURCE, defines={"GROUP": 256}), "gfx90a:sramecc+:xnack-")
    assert binary.image.startswith(b"\x7fELF")
    assert binary.usage["trial"].local_memory == 256 * 8


def test_each_kernel_has_its_own_usage(build):
    usage = build(
        Source("""
        kernel void norm(global int *x) { local int t[5000]; t[x[0]] = 1; barrier(1); x[1] = t[x[2]]; }
        kernel void stacked(global int *x) { volatile int t[300]; t[x[0]] = 1; x[1] = t[x[2]]; }""")
    ).usage
    assert (usage["norm"].local_memory, usage["norm"].stack_bytes, usage["stacked"].local_memory) == (20000, 0, 0)
    assert usage["stacked"].stack_bytes >= 1200


def test_more_than_64_kb_of_local_memory_is_refused(build):
    text = "kernel void big(global int *x) { local int t[16385]; t[x[0]] = 1; barrier(1); x[1] = t[x[2]]; }"
    with pytest.raises(CompileError, match=r"local memory \(65540\) exceeds limit"):
        build(Source(text))


def test_halves_sub_groups_relaxed_maths_and_opencl_2_compile(build):
    text = """
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        constant half TABLE[] = {0.1, 2};
        kernel void newer(global half4 *h, global atomic_int *n, local int *cells) {
          const int i = sub_group_scan_exclusive_max(atomic_fetch_add(n, 1)), *p = i ? cells : (int *)n;
          sub_group_barrier(CLK_LOCAL_MEM_FENCE);
          h[i] = normalize(fma(h[0], h[1], TABLE[i])) * sub_group_reduce_min(exp(h[2].x)) + (to_local(p) != 0);
        }"""
    assert build(Source(text, options="-cl-std=CL3.0 -cl-fast-relaxed-math"), "gfx1100").usage["newer"].registers


def test_every_family_of_built_in_functions_compiles(build):
    binary = build(
        Source(
            """
        typedef struct { char tag; float3 at; } Body;
        constant float4 TABLE[] = {(float4)(1), (float4)(INFINITY, NAN, 2, 3)};
        kernel void every(global float4 *x, global long *n, global half *h, local float *l, Body body,
                        read_only image2d_t in, sampler_t sampler, write_only image2d_t out) {
          const int i = get_global_id(0) + get_work_dim();
          float4 cosine, v = sincos(x[i], &cosine).wzyx + TABLE[i & 1] + vload_half4(i, h);
          event_t event = async_work_group_copy(l, (global float *)x, 4, 0);
          wait_group_events(1, &event);
          v += normalize(cross(v, cosine)) * smoothstep(0.f, 1.f, l[i]) + native_exp(v);
          v += read_imagef(in, sampler, v.xy);
          v.xyz = select(pown(v.xyz, 3), body.at, isless(v.xyz, body.at)) + convert_float(tgamma((double)v.w));
          n[i] = add_sat(n[i], convert_long_sat_rtp(v.x)) + mul_hi(n[0], n[1]) + atomic_inc((global int *)n);
          vstore_half4_rtz(v, i, h);
          write_imagef(out, (int2)(i), v);
          printf("%d %v4f\\n", i, v);
        }""",
            offsets=True,
        ),
        "gfx1100",
    )
    assert binary.usage["every"].registers > 0
    assert binary.takes_launch
    assert binary.prints
