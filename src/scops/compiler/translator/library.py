"""OpenCL's built-in functions by name: which header has each, and how it treats vectors."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Form = Literal["lanewise", "predicate", "whole"]


class Function(NamedTuple):
    header: str
    form: Form
    """A lanewise function is written for scalars. So is a predicate, whose true is -1 in a vector."""


_ATOMICS = "add and cmpxchg dec inc max min or sub xchg xor"
_COLLECTIVES = ("reduce", "scan_inclusive", "scan_exclusive")
CLOCK_SCOPES = ("device", "work_group", "sub_group")
_NAMES: dict[tuple[str, Form], str] = {
    ("builtins.h", "lanewise"): """abs clamp clz ctz mad24 mad_hi max min mul24 mul_hi popcount rotate
        acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi erf erfc exp exp10 exp2 expm1 fabs fdim
        floor fma fmax fmin fmod hypot ldexp log log10 log1p log2 mad mix pow powr remainder rint round rsqrt sin sinh
        sinpi sqrt tan tanh trunc
        native_cos native_divide native_exp native_log native_recip native_rsqrt native_sin native_sqrt""",
    ("builtins.h", "predicate"): "isfinite isinf isnan signbit",
    ("builtins.h", "whole"): """get_global_id get_global_offset get_global_size get_group_id get_local_id get_local_size
        get_num_groups get_work_dim barrier mem_fence read_mem_fence write_mem_fence all any dot select
        get_enqueued_local_size get_global_linear_id get_local_linear_id work_group_barrier""",
    ("c11_atomics.h", "whole"): """atomic_init atomic_load atomic_store atomic_exchange atomic_compare_exchange_strong
        atomic_compare_exchange_weak atomic_fetch_add atomic_fetch_sub atomic_fetch_and atomic_fetch_or atomic_fetch_xor
        atomic_fetch_min atomic_fetch_max atomic_flag_test_and_set atomic_flag_clear atomic_work_item_fence
        to_global to_local to_private""",
    ("sub_groups.h", "whole"): """get_sub_group_size get_max_sub_group_size get_num_sub_groups get_sub_group_id
        get_enqueued_num_sub_groups get_sub_group_local_id sub_group_barrier sub_group_all sub_group_any
        sub_group_broadcast """
    + " ".join(f"sub_group_{form}_{name}" for form in _COLLECTIVES for name in ("add", "min", "max")),
    ("clocks.h", "whole"): " ".join(f"clock_read_{scope} clock_read_hilo_{scope}" for scope in CLOCK_SCOPES),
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
        get_image_width get_image_depth get_image_array_size read_image write_image""",
}
FUNCTIONS = {name: Function(*key) for key, names in _NAMES.items() for name in names.split()}

_NEEDS: dict[str, tuple[str, ...]] = {  # every header in order, with all the optional ones that it needs
    **dict.fromkeys(("vector.h", "builtins.h", "c_rules.h", "half.h", "atomics.h", "saturation.h", "geometry.h"), ()),
    "clocks.h": (),
    "maths.h": ("half.h",),
    "memory.h": ("half.h",),
    "c11_atomics.h": ("atomics.h",),
    "sub_groups.h": ("half.h", "saturation.h"),
    "images.h": ("half.h", "saturation.h"),
}


def with_dependencies(headers: Iterable[str]) -> list[str]:
    """What to put before a program that uses these headers, in order."""
    needed = {"vector.h", "builtins.h"}.union(*((header, *_NEEDS[header]) for header in headers))
    return [header for header in _NEEDS if header in needed]
