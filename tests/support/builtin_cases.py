"""Every built-in function and operator of OpenCL C 1.2 on numbers, for each type and width, with its error bound.

In an expression, `a b c` are any values of the case's type and `x y z` tame ones, within 4 of zero. `i` and `u` are
integers of the same size, `n` is an int, `w` and `e` are a value and an int to write to, `p` points at values in global
memory, and `s` and `h` are private room for values and halves.

`extension_cases` adds halves, sub-groups and generic pointers.
"""

import itertools
from typing import NamedTuple

SIGNED, UNSIGNED = ("char", "short", "int", "long"), ("uchar", "ushort", "uint", "ulong")
FLOATS = ("float", "double")
SCALARS = (*SIGNED, *UNSIGNED, *FLOATS)
REALS = ("half", *FLOATS)
SIZES = dict(zip((*SCALARS, "half"), (1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2), strict=True))
WIDTHS = (1, 2, 3, 4, 8, 16)
MODES = ("", "_rte", "_rtz", "_rtp", "_rtn")

# In ulp, from section 7.4 of the specification.
ULPS = {
    0: "ceil(a) copysign(a,b) fabs(a) floor(a) fma(a,b,c) fmod(a,b) ldexp(a,n) logb(a) nextafter(a,b) remainder(a,b) "
    "rint(a) round(a) trunc(a) fdim(a,b) fract(a,&w) (fract(a,&w),w) modf(a,&w) (modf(a,&w),w) frexp(a,&e) "
    "remquo(a,b,&e) nan(u) sign(a) step(a,b) bitselect(a,b,c) select(a,b,i) select(a,b,u) a+b a-b a*b -a +a (w=a,w+=b) "
    "(w=a,w-=b) (w=a,w*=b)",
    2: "cbrt(a) log1p(a) rsqrt(a) degrees(a) radians(a)",
    3: "exp(a) exp2(a) exp10(a) expm1(a) log(a) log2(a) log10(a) sqrt(a) a/b (w=a,w/=b)",
    4: "acos(a) acosh(a) asin(a) asinh(a) cos(a) cosh(a) cospi(a) hypot(a,b) sin(a) sinh(a) sinpi(a) sincos(a,&w) "
    "(sincos(a,&w),w)",
    5: "acospi(a) asinpi(a) atan(a) atanh(a) atanpi(a) tan(a) tanh(a)",
    6: "atan2(a,b) atan2pi(a,b) tanpi(a)",
    16: "erf(a) erfc(a) pow(a,b) powr(a,b) rootn(a,n) tgamma(a)",
}
# The specification gives these no bound, or lets a zero have either sign.
NEARLY = "mad(x,y,z) mix(x,y,fabs(z)/4) smoothstep(-fabs(x)-1,fabs(y),z) lgamma(x) lgamma_r(x,&e)"
EXTREMES = "fmax(a,b) fmin(a,b) maxmag(a,b) minmag(a,b) max(x,y) min(x,y) clamp(a,-fabs(x),fabs(y))"
ROUGH = "cos(x) sin(x) tan(x/4) exp(x) exp2(x) exp10(x/4) log(@) log2(@) log10(@) divide(y,@) powr(@,y/4) recip(@) "
ROUGH += "rsqrt(@) sqrt(@)"
PREDICATES = "isfinite(a) isinf(a) isnan(a) isnormal(a) signbit(a) isequal(a,b) isnotequal(a,b) isgreater(a,b) "
PREDICATES += "isgreaterequal(a,b) isless(a,b) islessequal(a,b) islessgreater(a,b) isordered(a,b) isunordered(a,b)"
COMPARISONS = "a==b a!=b a<b a>b a<=b a>=b a&&b a||b !a"
INTEGER = """add_sat(a,b) sub_sat(a,b) hadd(a,b) rhadd(a,b) clamp(a,min(b,c),max(b,c)) clz(a) mad_hi(a,b,c) max(a,b)
    mad_sat(a,b,c) min(a,b) mul_hi(a,b) popcount(a) rotate(a,b) bitselect(a,b,c) select(a,b,i) select(a,b,u) a&b a|b a^b
    ~a +a a<<b a>>b (w=a,w&=b) (w=a,w|=b) (w=a,w^=b) (w=a,w<<=b) (w=a,w>>=b) (w=x,w++) (w=x,++w)
    (w=x,w--,w) (w=x,--w)"""
WRAPPING = "{0}+{1} {0}-{1} {0}*{1} -{0} (w={0},w+={1}) (w={0},w-={1}) (w={0},w*={1})"


class Case(NamedTuple):
    """`result` is the type of a lane of the result, which has `lanes` of them."""

    type: str
    width: int
    expression: str
    result: str
    lanes: int
    ulps: float = 0
    absolute: float | None = None
    """A difference that is allowed whatever the size of the result. With it, the sign of a zero does not count."""


def named(scalar, width):
    return f"{scalar}{width if width > 1 else ''}"


def signed(scalar):
    return SIGNED[SIZES[scalar].bit_length() - 1]


def every_case():
    for type, width in itertools.product(SCALARS, WIDTHS):
        yield from _cases(type, width, _floats if type in FLOATS else _integers, _conversions, _vectors)


def extension_cases():
    for width in WIDTHS:
        yield from _cases("half", width, _halves, _conversions, _vectors)
    for type, width in itertools.product((*SCALARS, "half"), WIDTHS):
        yield from _cases(type, width, _to_half, _generic_pointers, _sub_groups)


def is_extension(case):
    return "half" in (case.type, case.result) or needs_opencl_2(case.expression)


def needs_opencl_2(text):
    return "generic" in text or "sub_group" in text


def _cases(type, width, *families):
    for family in families:
        for expressions, result, lanes, *bounds in family(type, width, named("", width)):
            yield from (Case(type, width, one, result, lanes, *bounds) for one in expressions.split())


def _halves(type, width, n):
    epsilon = 2.0**-10
    for ulps, expressions in ULPS.items():
        yield expressions, type, width, min(ulps, 4 if ulps == 16 else 2)  # the bounds of cl_khr_fp16
    yield "(w=a*b,w-c)", type, width
    yield "pown(a,n)", type, width, 4, 0.0
    yield NEARLY, type, width, 4, 32 * epsilon
    yield EXTREMES, type, width, 0, 0.0
    yield PREDICATES, "short" if n else "int", width
    yield "ilogb(x+9) (frexp(a,&e),e) (remquo(x*99,y+5,&e),e%128)", "int", width
    if 1 < width <= 4:  # Intel's driver lacks the scalars
        yield "dot(x,y)", type, 1, 0, 32 * width * epsilon * 4
        yield "length(x) distance(x,y)", type, 1, 5.5 + 2 * width
        yield "normalize(x)", type, width, 4.5 + width, 0.0


def _to_half(type, width, n):
    yield " ".join(f"convert_half{n}{mode}(a)" for mode in MODES), "half", width


def _generic_pointers(type, width, n):
    own = f"(generic/**/{named(type, width)}*)&w"
    if n:
        yield f"vload{n}(1,(generic/**/{type}*)p+1) (vstore{n}(a,1,(generic/**/{type}*)s),vload{n}(1,s))", type, width
    if type in REALS:
        yield f"(fract(a,{own}),w) (modf(a,{own}),w)", type, width
        yield f"(frexp(a,(generic/**/int{n}*)&e),e)", "int", width


def _sub_groups(type, width, n):
    if n or (SIZES[type] < 4 and type != "half"):  # those need cl_khr_subgroup_extended_types
        return
    tame = "x" if type in REALS else "a"
    for kind in ("reduce", "scan_inclusive", "scan_exclusive"):
        # A sum of reals depends on its order, unless they are small whole numbers.
        summand = "rint(x)" if type in REALS else "x" if type in SIGNED else "a"
        yield f"sub_group_{kind}_add({summand})", type, 1, 0, 0.0
        yield f"sub_group_{kind}_min({tame}) sub_group_{kind}_max({tame})", type, 1, 0, 0.0
    yield "sub_group_broadcast(a,7u)", type, 1
    if type == "int":
        yield "sub_group_any(x>2&&y>2)!=0 sub_group_all(x<3||y<3)!=0", type, 1
        queries = "sub_group_local_id sub_group_id sub_group_size max_sub_group_size num_sub_groups"
        yield " ".join(f"get_{query}()" for query in queries.split()), "uint", 1


def _floats(type, width, n):
    epsilon = 2.0 ** (-23 if type == "float" else -52)
    for ulps, expressions in ULPS.items():
        yield expressions, type, width, ulps
    yield "pown(a,n)", type, width, 16, 0.0  # Intel's driver loses the sign of an underflow
    yield NEARLY, type, width, 16, 32 * epsilon
    yield EXTREMES, type, width, 0, 0.0
    yield PREDICATES, signed(type) if n else "int", width
    yield "ilogb(x+9) (frexp(a,&e),e) (remquo(x*99,y+5,&e),e%128) (lgamma_r(x+0x1p-10f,&e),e)", "int", width
    if n:
        yield "fmax(a,b.x) fmin(a,b.x) max(x,y.x) min(x,y.x) clamp(a,-fabs(x.x),fabs(y.x))", type, width, 0, 0.0
        yield "ldexp(a,n.x) step(a.x,b) a*b.x b.x-a", type, width
        yield "mix(x,y,fabs(z.x)/4) smoothstep(-fabs(x.x)-1,fabs(y.x),z)", type, width, 16, 32 * epsilon
    if type == "float":
        rough = ROUGH.replace("@", "fabs(x)+0.125f").split()
        yield " ".join(f"half_{call}" for call in rough), type, width, 8192
        yield " ".join(f"native_{call}" for call in rough), type, width, 8192, 2e-3
        yield f"vload_half{n}(1,(global/**/half*)p+1)", type, width
        yield f"vloada_half{n}(1,(global/**/half*)p)" if n else "", type, width
    for mode, a in itertools.product(MODES, ("", "a") if n else ("",)):
        yield f"(vstore{a}_half{n}{mode}(a,1,(half*)h),vload{a}_half{n}(1,(half*)h))", "float", width
    if width <= 4:
        yield "dot(x,y)", type, 1, 0, 32 * width * epsilon * 4
        yield "length(a) distance(x,y)", type, 1, 5.5 + 2 * width
        yield "normalize(x) normalize(x*0x1p100f) normalize(x*0x1p-100f)", type, width, 4.5 + width, 0.0
        yield "cross(x,y)" if width > 2 else "", type, width, 0, 96 * epsilon
        if type == "float":
            yield "fast_length(x) fast_distance(x,y)", type, 1, 8192
            yield "fast_normalize(x)", type, width, 8192, 0.0


def _integers(type, width, n):
    unsigned, divisor = "u" + signed(type), f"(b&({type})63|({type})1)"
    yield INTEGER, type, width
    yield WRAPPING.format(*"xy" if type in SIGNED else "ab"), type, width  # signed overflow has no meaning
    yield f"a/{divisor} a%{divisor} (w=a,w/={divisor}) (w=a,w%={divisor})", type, width
    yield "abs(a) abs_diff(a,b)", unsigned, width
    if SIZES[type] < 8:
        yield "upsample(a,u)", SCALARS[SCALARS.index(type) + 1], width
    if SIZES[type] == 4:
        yield "mul24(a>>17,b>>17) mad24(a>>17,b>>17,c>>2)", type, width
    if type in SIGNED:
        yield "any(a) all(a)", "int", 1
    if n:
        yield "min(a,b.x) max(a,b.x) clamp(a,min(b.x,c.x),max(b.x,c.x)) a<<b.x a>>b.x a^b.x b.x&a", type, width


def _conversions(type, width, n):
    for target, mode in itertools.product(SCALARS, MODES):
        operand = "a" if target in FLOATS or type not in REALS else "x*16" if target in SIGNED else "fabs(x*16)"
        yield f"convert_{target}{n}{mode}({operand})", target, width
        if target not in FLOATS:
            yield f"convert_{target}{n}_sat{mode}(a)", target, width
    for target, lanes in itertools.product(SCALARS, WIDTHS):
        if SIZES[target] * lanes == SIZES[type] * width and (3 not in (width, lanes) or width == lanes):
            yield f"as_{named(target, lanes)}(a)", target, lanes


def _vectors(type, width, n):
    yield COMPARISONS, signed(type) if n else "int", width
    yield "i?a:b", type, width
    if n:
        yield f"vload{n}(1,p+1) (vstore{n}(a,1,s+1),vload{n}(0,s+1+{n}))", type, width
    for lanes in (2, 4, 8, 16) if width not in (1, 3) and type != "half" else ():  # Intel's driver lacks those
        mask = f"vload{lanes}(1,(global/**/u{signed(type)}*)p)"
        yield f"shuffle(a,{mask}) shuffle2(a,b,{mask})", type, lanes
