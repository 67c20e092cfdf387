"""Record-size plans compile for AMD's cards with clang, and keep their points in registers. Nothing is run."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from cards import SMALL_CARD

from scops.mersenne import catalogue
from scops.mersenne.two_pass.passes import column_pass, row_pass

EXPONENT = 136279841
CLANG = "clang-19"  # 15 gives a work-item of gfx1100 only half of its registers
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")
SWITCHES = ["daz_opt_off", "unsafe_math_off", "finite_only_off", "correctly_rounded_sqrt_off", "abi_version_400"]
ROCM = replace(SMALL_CARD, local_memory=64 << 10)
# Those libraries predate gfx1100. The few built-ins that scops calls are the same as on gfx1030.
CHIPS = {
    "gfx803": (SMALL_CARD, ["isa_version_803", "wavefrontsize64_on"]),
    "gfx906": (ROCM, ["isa_version_906", "wavefrontsize64_on"]),
    "gfx1100": (ROCM, ["isa_version_1030", "wavefrontsize64_off"]),
}


@pytest.mark.skipif(not (shutil.which(CLANG) and LIBRARIES.is_dir()), reason=f"needs {CLANG} and rocm-device-libs")
@pytest.mark.parametrize("engine", catalogue.ENGINES)
@pytest.mark.parametrize("chip", CHIPS)
def test_the_kernels_of_a_product_spill_next_to_nothing(chip, engine):
    limits, switches = CHIPS[chip]
    command = [CLANG, "-x", "cl", "-cl-std=CL1.2", "-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib", "-O3"]
    for name in ["opencl", "ocml", "ockl", *(f"oclc_{switch}" for switch in SWITCHES + switches)]:
        command += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(LIBRARIES / f"{name}.bc")]
    plan, spills = catalogue.named(engine, EXPONENT, limits), {}
    factoring = chip == "gfx906"  # P-1's kernels too, on one chip
    passes = row_pass(plan, limits, factoring), column_pass(plan, EXPONENT, limits, factoring)
    for source in (source for one in passes for source in one.sources if source.name != "convert.cl"):
        text = replace(source, defines={"SCOPS_PTX": 0}).flattened()
        built = subprocess.run(
            [*command, "-S", "-o", "-", "-"], input=text, capture_output=True, text=True, check=False
        )
        assert built.returncode == 0, built.stderr
        spills |= dict(re.findall(r"\.name: +(\w+)\n.*?\.vgpr_spill_count: +(\d+)", built.stdout, re.DOTALL))
    assert {"square_rows", "carry_columns", "mend_seams"} <= spills.keys()
    assert ({"triple_columns", "multiply_rows_by_difference"} <= spills.keys()) == factoring
    assert max(map(int, spills.values())) <= 16
