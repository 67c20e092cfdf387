"""Instructions are counted by kind, for one kernel and what it calls."""

import pytest

from scops.compiler.cuda import compile_for_cuda
from scops.compiler.ptx import count_instructions
from scops.compiler.source import Source

PTX = """
.func (.param .b32 result) helper (.param .b32 x);
.visible .entry other() { add.s32 %r1, %r1, 1; }
.entry test(
    .param .u64 .ptr .global .align 4 test_param_0
)
.reqntid 8, 8, 1
{
    .reg .f32 %f<9>;  // add.f32 in a comment
    ld.param.u64 %rd1, [test_param_0];
    mov.u32 %r1, %tid.x;
$L__BB0_1:
    ld.global.nc.L1::no_allocate.v2.f32 {%f1, %f2}, [%rd1];
    lg2.approx.f32 %f1, %f1; lg2.approx.ftz.f32 %f2, %f2;
    setp.gt.f32 %p1, %f1, %f2;
    @!%p1 bra $L__BB0_1;
    { // callseq 0
    call.uni (result),
    helper,
    (
    x
    );
    }
    { .reg .u32 t; add.cc.u32 t, %r1, 1; }
    ret;
}
.func (.param .b32 result) helper (.param .b32 x) { div.rn.f32 %f1, %f1, %f2; mul.f32 %f1, %f1, %f1; ret; }
"""


def test_each_instruction_of_a_kernel_and_its_callees_is_counted_once():
    once = dict.fromkeys(["memory", "denormal", "special", "comparison", "integer", "division", "float"], 1)
    assert count_instructions(PTX, "test") == {**once, "branch": 2}
    assert count_instructions(PTX, "absent") == {}


@pytest.mark.parametrize(
    ("options", "kind"),
    [("-cl-fp32-correctly-rounded-divide-sqrt", "division"), ("", "denormal"), ("-cl-fast-relaxed-math", "special")],
)
def test_build_options_show_in_the_ptx_that_comes_with_a_cubin(nvrtc, options, kind):
    source = Source("kernel void test(global float *x) { *x = sqrt(*x) / x[1]; }", options=options, from_user=True)
    assert count_instructions(compile_for_cuda(source, nvrtc, 90).ptx.decode(), "test") == {"memory": 3, kind: 2}
