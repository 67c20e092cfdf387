"""OpenCL's built-in functions by name: which header has each, and how it treats vectors."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Form = Literal["lanewise", "predicate", "whole"]


class Function(NamedTuple):
    header: str
    form: Form
    """A lanewise function is written for scalars. So is a predicate, whose true is -1 in a vector."""


_ATOMICS = "add and cmpxchg dec inc max min or sub xchg xor"
_NAMES: dict[tuple[str, Form], str] = {
    ("builtins.h", "lanewise"): """abs clamp clz mad24 mad_hi max min mul24 mul_hi popcount rotate
        acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi erf erfc exp exp10 exp2 expm1 fabs fdim
        floor fma fmax fmin fmod hypot ldexp log log10 log1p log2 mad mix pow powr remainder rint round rsqrt sin sinh
        sinpi sqrt tan tanh trunc
        native_cos native_divide native_exp native_log native_recip native_rsqrt native_sin native_sqrt""",
    ("builtins.h", "predicate"): "isfinite isinf isnan signbit",
    ("builtins.h", "whole"): """get_global_id get_global_offset get_global_size get_group_id get_local_id get_local_size
        get_num_groups get_work_dim barrier mem_fence read_mem_fence write_mem_fence all any dot select""",
    ("atomics.h", "whole"): " ".join(f"atomic_{name}" for name in _ATOMICS.split()),
    ("saturation.h", "lanewise"): "abs_diff add_sat hadd mad_sat rhadd sub_sat upsample",
    ("maths.h", "lanewise"): """acospi asinpi atan2pi atanpi bitselect degrees divide fract frexp ilogb lgamma lgamma_r
        logb maxmag minmag modf nan nextafter pown radians recip remquo rootn sign sincos smoothstep step tanpi tgamma
        native_exp10 native_exp2 native_log10 native_log2 native_powr native_tan""",
    ("maths.h", "predicate"): """isequal isgreater isgreaterequal isless islessequal islessgreater isnormal isnotequal
        isordered isunordered""",
    (
        "geometry.h",
        "whole",
    ): "cross distance fast_distance fast_length fast_normalize length normalize shuffle shuffle2",
    ("memory.h", "whole"): """async_work_group_copy async_work_group_strided_copy prefetch wait_group_events
        vload vload_half vstore vstore_half""",
    ("images.h", "whole"): """get_image_channel_data_type get_image_channel_order get_image_dim get_image_height
        get_image_width read_image write_image""",
}
FUNCTIONS = {name: Function(*key) for key, names in _NAMES.items() for name in names.split()}

_ORDER = ("vector.h", "builtins.h", "c_rules.h", "atomics.h", "saturation.h", "maths.h", "geometry.h", "memory.h")


def with_dependencies(headers: Iterable[str]) -> list[str]:
    """What to put before a program that uses these headers, in order."""
    needed = {"vector.h", "builtins.h", *headers}
    if "images.h" in needed:
        needed |= {"saturation.h", "memory.h"}
    return [header for header in (*_ORDER, "images.h") if header in needed]
