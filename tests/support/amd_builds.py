"""Compiles for AMD's cards with clang. Nothing is run."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from real_cards import CARDS

CLANG = "clang-19"  # 15 gives a work-item of gfx1100 only half of its registers
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")
SWITCHES = ["daz_opt_off", "unsafe_math_off", "finite_only_off", "correctly_rounded_sqrt_off", "abi_version_400"]
# Those libraries predate gfx1100. The few built-ins that scops calls are the same as on gfx1030.
CHIPS = {
    "gfx803": (CARDS["RX 480"].limits("opencl"), ["isa_version_803", "wavefrontsize64_on"]),
    "gfx906": (CARDS["Radeon VII"].limits("opencl"), ["isa_version_906", "wavefrontsize64_on"]),
    "gfx1030": (CARDS["RX 6800"].limits("opencl"), ["isa_version_1030", "wavefrontsize64_off"]),
    "gfx1100": (CARDS["RX 7900 XTX"].limits("opencl"), ["isa_version_1030", "wavefrontsize64_off"]),
}


def spills(source, chip):
    """The registers that each kernel spills. Skips the test where there is no compiler."""
    if not (shutil.which(CLANG) and LIBRARIES.is_dir()):
        pytest.skip(f"needs {CLANG} and rocm-device-libs")
    command = [CLANG, "-x", "cl", "-cl-std=CL1.2", "-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib", "-O3"]
    for name in ["opencl", "ocml", "ockl", *(f"oclc_{switch}" for switch in SWITCHES + CHIPS[chip][1])]:
        command += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(LIBRARIES / f"{name}.bc")]
    text = replace(source, defines={**source.defines, "SCOPS_PTX": 0}).flattened()
    built = subprocess.run([*command, "-S", "-o", "-", "-"], input=text, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr
    found = re.findall(r"\.name: +(\w+)\n.*?\.vgpr_spill_count: +(\d+)", built.stdout, re.DOTALL)
    return {kernel: int(count) for kernel, count in found}
