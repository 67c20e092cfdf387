"""What the build options and the vendor make of the language: its version, extensions and predefined names."""

import re
from collections.abc import Sequence

from scops.base.errors import CompileError
from scops.compiler.includes import INCLUDE_FOLDER
from scops.compiler.passing import ADDRESS_MODES, CHANNEL_ORDERS, CHANNEL_TYPES, FILTERS
from scops.compiler.source import Vendor
from scops.compiler.translator.library import CLOCK_SCOPES

PRELUDE_FILE = "<opencl.h>"
SINGLE_PRECISION = "-cl-single-precision-constant"

_KNOWN_FLAG = re.compile(
    r"""-cl-(single-precision-constant|denorms-are-zero|fp32-correctly-rounded-divide-sqrt|opt-disable|mad-enable
           |no-signed-zeros|unsafe-math-optimizations|finite-math-only|fast-relaxed-math|std=CL(1\.0|2\.0|3\.0)
           |uniform-work-group-size|no-subgroup-ifp|nv-verbose|nv-opt-level=\d|nv-maxrregcount=[1-9]\d{0,3})
       |-O[0-5s]?|-g|-w|-W[\w=-]+""",
    re.VERBOSE,
)
_ATOMICS = [
    f"{kind}_{set}_atomics" for kind in ("global_int32", "local_int32", "int64") for set in ("base", "extended")
]
_EXTENSIONS = [
    f"cl_khr_{name}"
    for name in ("fp64", "fp16", "byte_addressable_store", "3d_image_writes", "subgroups", "kernel_clock", *_ATOMICS)
]
_FEATURES = [f"__opencl_c_{name}" for name in ("images", "fp64", "int64", "subgroups", "3d_image_writes")]
_FEATURES_OF_2 = [
    f"__opencl_c_{name}"
    for name in """generic_address_space program_scope_global_variables read_write_images atomic_order_acq_rel
        atomic_order_seq_cst atomic_scope_device""".split()  # noqa: SIM905
]
_NVIDIA_MACROS = {"__NV_CL_C_VERSION": 120, "__NVPTX__": 1, "cl_nv_pragma_unroll": 1, "cl_nv_compiler_options": 1}
_WIDTHS = (2, 3, 4, 8, 16)
# Formats that a kernel may name, though no image of scops has them.
_OTHER_FORMATS = {"RGB": 0x10B4, "Rx": 0x10BA, "RGx": 0x10BB, "RGBx": 0x10BC}
_OTHER_FORMATS |= {"UNORM_SHORT_565": 0x10D4, "UNORM_SHORT_555": 0x10D5, "UNORM_INT_101010": 0x10D6}
# clang leaves these out where a macro made the code, and it cannot see that here.
_NEEDLESS_WARNINGS = ("parentheses-equality", "constant-logical-operand", "unused-value", "tautological-compare")


class Dialect:
    """Flags that it does not know are ignored, until `check_flags` refuses them."""

    def __init__(self, flags: Sequence[str], vendor: Vendor | None) -> None:
        self.flags, self.vendor = flags, vendor
        self.version = max(120, int(self._last(r"-cl-std=CL(\d\.\d)", "1.2").replace(".", "")) * 10)
        self.registers = int(self._last(r"-cl-nv-maxrregcount=(\d+)", "0")) or None
        self.is_relaxed = bool({"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"}.intersection(flags))

    def _last(self, pattern: str, default: str) -> str:
        return next((match[1] for flag in self.flags[::-1] if (match := re.fullmatch(pattern, flag))), default)

    def check_flags(self, name: str) -> None:
        for flag in self.flags:
            if not _KNOWN_FLAG.fullmatch(flag):
                problem = f"scops cannot translate the build option '{flag}' to CUDA"
                raise CompileError(f"{name}: error: {problem}. An OpenCL driver that has it is given it as it is")

    @property
    def clang_options(self) -> list[str]:
        """OpenCL C 3.0 is 2.0 with optional features, so it is parsed as that."""
        # Macros decide which overloads clang declares, and preprocessed text has none: fma would quietly take floats.
        macros = [*_EXTENSIONS, *_FEATURES, "__opencl_subgroup_builtins"]
        macros += ["__opencl_c_named_address_space_builtins"] if self.version == 120 else _FEATURES_OF_2
        return [
            "-cl-std=CL1.2" if self.version == 120 else "-cl-std=CL2.0",
            *("-target", "nvptx64-nvidia-nvcl"),  # every pointer has 64 bits there, as it has in C++
            *("-Xclang", "-cl-ext=-all," + ",".join(f"+{name}" for name in _EXTENSIONS)),
            *(f"-D{name}" for name in macros),
            *(f"-Wno-{name}" for name in (*_NEEDLESS_WARNINGS, "unknown-warning-option")),
            *(flag for flag in self.flags if flag in (SINGLE_PRECISION, "-w") or flag.startswith("-W")),
        ]

    def prelude(self) -> str:
        """What an OpenCL C compiler predefines."""
        macros = dict.fromkeys(_EXTENSIONS, 1)
        macros |= {"__OPENCL_VERSION__": self.version, "__OPENCL_C_VERSION__": self.version}
        macros |= {"__FAST_RELAXED_MATH__": 1} if "-cl-fast-relaxed-math" in self.flags else {}
        macros |= {f"__opencl_c_kernel_clock_scope_{scope}": 1 for scope in CLOCK_SCOPES}
        macros |= _NVIDIA_MACROS if self.vendor == "nvidia" else {}
        macros |= dict.fromkeys([*_FEATURES, *_FEATURES_OF_2], 1) if self.version > 120 else {}
        constants = {**CHANNEL_ORDERS, **CHANNEL_TYPES, **_OTHER_FORMATS}
        constants |= {f"ADDRESS_{name.upper()}": value for name, value in ADDRESS_MODES.items()}
        constants |= {f"FILTER_{name.upper()}": value for name, value in FILTERS.items()}
        constants |= {"NORMALIZED_COORDS_FALSE": 0, "NORMALIZED_COORDS_TRUE": 1}
        macros |= {f"CLK_{name}": value for name, value in constants.items()}
        lines = [header("opencl.h"), *(f"#define {name} {value}" for name, value in macros.items())]
        lines.append("#pragma OPENCL EXTENSION cl_khr_fp16 : enable")
        for scalar in ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"):
            lines += [f"typedef {scalar} {scalar}{n} __attribute__((ext_vector_type({n})));" for n in _WIDTHS]
            lines += [f"#define as_{scalar}{n}(x) __builtin_astype((x), {scalar}{n})" for n in ("", *_WIDTHS)]
        lines += [f"#define as_{name}(x) __builtin_astype((x), {name})" for name in ("size_t", "intptr_t", "uintptr_t")]
        lines += [f"ulong clock_read_{scope}(void); uint2 clock_read_hilo_{scope}(void);" for scope in CLOCK_SCOPES]
        return "\n".join([*lines, header("opencl2.h") if self.version > 120 else ""]) + "\n"


def header(name: str) -> str:
    return f'#line 1 "<{name}>"\n' + (INCLUDE_FOLDER / name).read_text("utf-8")
