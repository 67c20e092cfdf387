"""What a formula may do: NumPy's functions by name, each with its OpenCL C for every kind of number.

In a template {0}, {1} and {2} are operands of the type {T} that NumPy would compute in, and {U} is an unsigned type
in which integers of that type wrap. Kinds are NumPy's: b, i, u and f.
"""

_SAME_NAME = "cbrt copysign cos cosh exp exp2 expm1 fabs hypot log log10 log1p log2 rint sin sinh sqrt tan tanh"
_INVERSES = "cos cosh sin sinh tan tan2 tanh"
_COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_SHIFTS_OUT = "(ulong){1} >= 8 * sizeof({T})"


def _call(function: str) -> str:
    return function + ("({0}, {1})" if function in ("atan2", "copysign", "hypot") else "({0})")


TEMPLATES: dict[str, dict[str, str]] = {
    "add": {"b": "{0} | {1}", "iu": "({U}){0} + ({U}){1}", "f": "{0} + {1}"},
    "subtract": {"iu": "({U}){0} - ({U}){1}", "f": "{0} - {1}"},
    "multiply": {"biu": "({U}){0} * ({U}){1}", "f": "{0} * {1}"},
    "square": {"iu": "({U}){0} * ({U}){0}", "f": "{0} * {0}"},
    "divide": {"f": "{0} / {1}"},
    "floor_divide": {
        "i": "{1} == 0 ? 0 : {1} == -1 ? -({U}){0} : {0} / {1} - ({0} % {1} != 0 && ({0} < 0) != ({1} < 0))",
        "u": "{1} == 0 ? 0 : {0} / {1}",
        "f": "scops_quotient_{T}({0}, {1})",
    },
    "remainder": {
        "i": "{1} == 0 || {1} == -1 ? 0 : {0} % {1} + ({0} % {1} != 0 && ({0} < 0) != ({1} < 0) ? {1} : 0)",
        "u": "{1} == 0 ? 0 : {0} % {1}",
        "f": "scops_remainder_{T}({0}, {1})",
    },
    "fmod": {"i": "{1} == 0 || {1} == -1 ? 0 : {0} % {1}", "u": "{1} == 0 ? 0 : {0} % {1}", "f": "fmod({0}, {1})"},
    "power": {
        "i": "{1} < 0 && {0} != 1 && {0} != -1 ? 0 : scops_power_{U}({0}, {1})",
        "u": "scops_power_{U}({0}, {1})",
        "f": "pow({0}, {1})",
    },
    "negative": {"iu": "-({U}){0}", "f": "-{0}"},
    "positive": {"iuf": "{0}"},
    "absolute": {"bu": "{0}", "i": "{0} < 0 ? -({U}){0} : ({U}){0}", "f": "fabs({0})"},
    "sign": {"iu": "({0} > 0) - ({0} < 0)", "f": "isnan({0}) ? {0} : ({T})(({0} > 0) - ({0} < 0))"},
    "minimum": {"biu": "{0} < {1} ? {0} : {1}", "f": "{0} < {1} || isnan({0}) ? {0} : {1}"},
    "maximum": {"biu": "{0} > {1} ? {0} : {1}", "f": "{0} > {1} || isnan({0}) ? {0} : {1}"},
    "fmin": {"biu": "{0} < {1} ? {0} : {1}", "f": "fmin({0}, {1})"},
    "fmax": {"biu": "{0} > {1} ? {0} : {1}", "f": "fmax({0}, {1})"},
    "bitwise_and": {"biu": "{0} & {1}"},
    "bitwise_or": {"biu": "{0} | {1}"},
    "bitwise_xor": {"biu": "{0} ^ {1}"},
    "invert": {"b": "!{0}", "iu": "~{0}"},
    "left_shift": {"iu": _SHIFTS_OUT + " ? 0 : ({U}){0} << {1}"},
    "right_shift": {"iu": _SHIFTS_OUT + " ? ({T})-({0} < 0) : {0} >> {1}"},
    "isnan": {"biu": "0", "f": "isnan({0}) != 0"},
    "isinf": {"biu": "0", "f": "isinf({0}) != 0"},
    "isfinite": {"biu": "1", "f": "isfinite({0}) != 0"},
    "signbit": {"f": "signbit({0}) != 0"},
    "where": {"biuf": "{0} ? {1} : {2}"},
    **{name: {"biu": "{0}", "f": _call(name)} for name in ("ceil", "floor", "trunc")},
    **{name: {"biuf": f"{{0}} {symbol} {{1}}"} for name, symbol in _COMPARISONS.items()},
    **{name: {"f": _call(name)} for name in _SAME_NAME.split()},
    **{f"arc{name}": {"f": _call(f"a{name}")} for name in _INVERSES.split()},
}
# NumPy's short cuts for an exponent that is a scalar. They differ from pow() in the last place, and at -0 and -inf.
SCALAR_POWER = "{1} == 2 ? {0} * {0} : {1} == 0.5f ? sqrt({0}) : {1} == -1 ? 1 / {0} : {1} == 1 ? {0} : pow({0}, {1})"
COMPARISONS = frozenset(_COMPARISONS)
ALIASES = {"abs": "absolute", "mod": "remainder", "pow": "power"} | {f"a{n}": f"arc{n}" for n in _INVERSES.split()}

# The functions that templates call, for a type that takes the place of @.
HELPERS = {
    "power": """
static @ scops_power_@(@ base, @ exponent) {
  @ product = 1;
  for (; exponent; exponent >>= 1, base *= base)
    if (exponent & 1) product *= base;
  return product;
}""",
    "remainder": """
static @ scops_remainder_@(@ a, @ b) {
  const @ rest = fmod(a, b);
  return rest == 0 ? copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}""",
    # floor(a / b) would be one too high where the division rounds up to a whole number, as in 1 // 0.1.
    "quotient": """
static @ scops_quotient_@(@ a, @ b) {
  if (b == 0) return a / b;
  const @ rest = fmod(a, b), near = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0)), whole = floor(near);
  return near == 0 ? copysign(near, a / b) : whole + (near - whole > 0.5f);
}""",
    "half": """
static float scops_half_@(@ x) {
  ushort bits;
  vstore_half_rte(x, 0, (half *)&bits);
  return vload_half(0, (half *)&bits);
}""",
}
